//! Keeping a run on the terminal until it ends or the user leaves.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use couplet::{Error, Result};
use ratatui::{
    DefaultTerminal, Frame,
    crossterm::event::{self, Event, KeyCode, KeyModifiers},
    layout::{Constraint, Layout},
    style::{Color, Stylize},
    text::{Line, Span},
    widgets::Paragraph,
};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{
    text::{self, BOTTLENECK, FAILED, MARKS},
    view::RunView,
};

const REFRESH: Duration = Duration::from_millis(500);
/// Shares and speeds cover this many refreshes, so that they outlast a model's step.
const WINDOW: usize = 60;
const COLOURS: [Color; 4] = [Color::Blue, Color::Yellow, Color::DarkGray, Color::Cyan];

fn failed(cause: std::io::Error) -> Error {
    Error::io("use the terminal", cause)
}

pub fn follow(first: RunView) -> Result<()> {
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, signalled.clone()).map_err(failed)?;
    }
    let mut views = VecDeque::from([first]);
    let terminal = ratatui::try_init().map_err(failed);
    let ended = terminal.and_then(|mut it| watch(&mut it, &mut views, &signalled));
    ratatui::restore();
    match views.back().filter(|_| ended == Ok(true)) {
        Some(last) => crate::show(text::lines(last).join("\n") + "\n\nThe run has ended."),
        None => ended.map(drop),
    }
}

/// Returns whether it was the run that ended.
fn watch(
    terminal: &mut DefaultTerminal,
    views: &mut VecDeque<RunView>,
    signalled: &AtomicBool,
) -> Result<bool> {
    let (mut scroll, mut looked) = (0_u16, Instant::now());
    while !signalled.load(Relaxed) {
        if looked.elapsed() >= REFRESH {
            looked = Instant::now();
            let Some(view) = super::look(&views[0].run, views.front())? else {
                return Ok(true);
            };
            views.push_back(view);
            views.drain(..views.len().saturating_sub(WINDOW));
        }
        let lines = text::lines(&views[views.len() - 1]);
        let drawn = terminal.draw(|frame| draw(frame, &lines, &mut scroll));
        let page = drawn.map_err(failed)?.area.height;
        if !event::poll(REFRESH.saturating_sub(looked.elapsed())).map_err(failed)? {
            continue;
        }
        let Event::Key(key) = event::read().map_err(failed)? else {
            continue;
        };
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => break,
            KeyCode::Char('q') | KeyCode::Esc => break,
            KeyCode::Down | KeyCode::Char('j') => scroll = scroll.saturating_add(1),
            KeyCode::Up | KeyCode::Char('k') => scroll = scroll.saturating_sub(1),
            KeyCode::PageDown => scroll = scroll.saturating_add(page),
            KeyCode::PageUp => scroll = scroll.saturating_sub(page),
            _ => {}
        }
    }
    Ok(false)
}

fn draw(frame: &mut Frame<'_>, lines: &[String], scroll: &mut u16) {
    let [body, foot] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    *scroll = usize::from(*scroll).min(lines.len().saturating_sub(body.height.into())) as u16;
    let styled = lines.iter().enumerate().map(|(number, line)| match number {
        0 => Line::from(line.as_str().bold()),
        1 if line.starts_with(BOTTLENECK) => Line::from(line.as_str().yellow()),
        1 if line.starts_with(FAILED) => Line::from(line.as_str().red()),
        _ if lines[number - 1].is_empty() => Line::from(line.as_str().bold()),
        _ => coloured(line),
    });
    let styled = Paragraph::new(Vec::from_iter(styled));
    frame.render_widget(styled.scroll((*scroll, 0)), body);
    let [computing, regridding, waiting, _] = MARKS;
    let key = format!(
        "{computing} computing  {regridding} regridding  {waiting} waiting    ↑↓ scroll  q quit"
    );
    frame.render_widget(coloured(&key), foot);
}

/// Gives the marks of bars their colours.
fn coloured(line: &str) -> Line<'static> {
    Line::from_iter(line.split_inclusive(MARKS).flat_map(|piece| {
        let mark = MARKS.iter().position(|&mark| piece.ends_with(mark));
        let mark = mark.map(|mark| MARKS[mark].to_string().fg(COLOURS[mark]));
        let before = Span::raw(piece.trim_end_matches(MARKS).to_owned());
        [before].into_iter().chain(mark)
    }))
}

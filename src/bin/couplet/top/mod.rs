//! `couplet top`

mod screen;
mod text;
mod view;

use std::{io::IsTerminal, process::ExitCode};

use couplet::{
    Error, Result,
    observe::{self, Observer},
};
use view::RunView;

/// The version of what `--json` prints.
const VERSION: u32 = 1;

/// Shows a live run: how far each component is, what its time goes on, and who waits for whom.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  couplet top\n  \
                        couplet top demo --json | jq -r '.runs[0].bottleneck'")]
pub struct Args {
    /// The run's name [default: your only live run; several are listed]
    run: Option<String>,
    /// Print once, with shares and speeds since the run's start
    #[arg(long)]
    once: bool,
    /// Print once, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut views = Vec::new();
    if let Some(run) = &args.run {
        views.push(RunView::new(&Observer::open(run)?, None)?);
    } else {
        for run in observe::runs()? {
            // One may have ended since it was listed, or belong to another release.
            match look(&run, None) {
                Ok(view) => views.extend(view),
                Err(error) => crate::tell(format_args!("warning: {run}: {error}")),
            }
        }
    }
    match &views[..] {
        _ if args.json => {
            let all = serde_json::json!({ "version": VERSION, "runs": views });
            crate::show(format_args!("{all:#}"))?;
        }
        [] => return Err(Error::invalid("none of your runs is live on this host")),
        [view] if args.once || !std::io::stdout().is_terminal() => {
            crate::show(text::lines(view).join("\n"))?;
        }
        [_] => screen::follow(views.remove(0))?,
        _ => crate::show(text::list(&views).join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The run is opened for each look, so that a `top` left in a terminal holds none of its memory.
fn look(run: &str, earlier: Option<&RunView>) -> Result<Option<RunView>> {
    let view = |observer| RunView::new(&observer, earlier);
    Observer::find(run)?.map(view).transpose()
}

//! A plot with logarithmic axes: lines through medians, with a bar for the quartiles of each.

use maud::{Markup, html};

use super::judge::Quartiles;

/// In pixels.
const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 290.0;
const LEFT: f64 = 66.0;
const RIGHT: f64 = WIDTH - 8.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 44.0;
/// The room between the frame and the outer points.
const INSET: f64 = 24.0;
/// About the width of a character.
const CHARACTER: f64 = 5.8;
/// The distance between the lines' points, where all have the same x.
const DODGE: f64 = 16.0;
const MOST_TICKS: usize = 9;

pub struct Marker {
    pub x: f64,
    pub label: String,
    pub y: Quartiles,
}

pub struct Curve {
    pub name: String,
    /// Its class in the style sheet.
    pub class: &'static str,
    /// In the order of x.
    pub points: Vec<Marker>,
}

pub struct Chart {
    pub title: String,
    pub x_name: &'static str,
    /// Words for a value of y.
    pub show: fn(f64) -> String,
    /// A value of y that is always in view, with a rule of its own.
    pub baseline: Option<f64>,
    pub lines: Vec<Curve>,
}

/// From values to pixels.
struct PixelScale {
    values: [f64; 2],
    pixels: [f64; 2],
}

impl PixelScale {
    fn at(&self, value: f64) -> f64 {
        let ([low, high], [from, to]) = (self.values, self.pixels);
        let share = if high > low {
            (value / low).ln() / (high / low).ln()
        } else {
            0.5
        };
        ((from + share * (to - from)) * 10.0).round() / 10.0
    }
}

fn extent(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, 0.0], |[low, high], value| {
        [low.min(value), high.max(value)]
    })
}

/// Round numbers that enclose a range: as many in each power of ten as there is room for.
fn ticks([low, high]: [f64; 2]) -> Vec<f64> {
    let with = |digits: &[f64]| {
        let all =
            (-12..=15).flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)));
        let all = Vec::from_iter(all);
        let first = all.iter().rposition(|&tick| tick < low).unwrap_or(0);
        let last = all
            .iter()
            .position(|&tick| tick > high)
            .unwrap_or(all.len() - 1);
        all[first..=last].to_vec()
    };
    let choices = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0][..], &[1.0, 2.0, 5.0]]
        .into_iter()
        .map(with);
    choices
        .into_iter()
        .find(|ticks| ticks.len() <= MOST_TICKS)
        .unwrap_or_else(|| with(&[1.0]))
}

impl Chart {
    pub fn render(&self) -> Markup {
        let points = || self.lines.iter().flat_map(|line| &line.points);
        let heights = points().flat_map(|point| [point.y.lower, point.y.upper]);
        let ticks = ticks(extent(heights.chain(self.baseline)));
        let x = PixelScale {
            values: extent(points().map(|point| point.x)),
            pixels: [LEFT + INSET, RIGHT - INSET],
        };
        let y = PixelScale {
            values: extent(ticks.iter().copied()),
            pixels: [BOTTOM, TOP],
        };
        let mut labelled: Vec<&Marker> = Vec::new();
        for point in points() {
            let is_clear_of = |other: &&Marker| {
                let widths = CHARACTER * (point.label.len() + other.label.len()) as f64;
                (x.at(point.x) - x.at(other.x)).abs() >= widths / 2.0
            };
            if labelled.iter().all(is_clear_of) {
                labelled.push(point);
            }
        }
        let dodge = if x.values[0] < x.values[1] {
            0.0
        } else {
            DODGE
        };
        let shift = |index: usize| dodge * (index as f64 - (self.lines.len() - 1) as f64 / 2.0);
        let rule = |value| format!("M{LEFT} {}H{RIGHT}", y.at(value));
        html! {
            figure {
                figcaption { (self.title) }
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(self.title) {
                    @for &tick in &ticks {
                        path.grid d=(rule(tick)) {}
                        text.quiet x=(LEFT - 6.0) y=(y.at(tick) + 4.0) text-anchor="end" { (plain((self.show)(tick))) }
                    }
                    @if let Some(value) = self.baseline { path.baseline d=(rule(value)) {} }
                    @for point in labelled {
                        path.grid d={ "M" (x.at(point.x)) " " (TOP) "V" (BOTTOM + 4.0) } {}
                        text.quiet x=(x.at(point.x)) y=(BOTTOM + 18.0) text-anchor="middle" { (point.label) }
                    }
                    text.quiet x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 6.0) text-anchor="middle" { (self.x_name) }
                    @for (index, line) in self.lines.iter().enumerate().rev() {
                        g class={ "series " (line.class) } transform={ "translate(" (shift(index)) ")" } {
                            polyline points={ @for point in &line.points { (x.at(point.x)) "," (y.at(point.y.median)) " " } } {}
                            @for point in &line.points {
                                path d={ "M" (x.at(point.x)) " " (y.at(point.y.lower)) "V" (y.at(point.y.upper)) } {}
                                circle cx=(x.at(point.x)) cy=(y.at(point.y.median)) r="3.2" {
                                    title { (line.name) ", " (point.label) ": " ((self.show)(point.y.median)) }
                                }
                            }
                        }
                    }
                }
                .legend { @for line in &self.lines { span { b class=(line.class) {} (line.name) } } }
            }
        }
    }
}

/// A round number with its unit, without the zeros that end its fraction.
fn plain(label: String) -> String {
    let (number, unit) = label.split_once(' ').unwrap_or((&label, ""));
    let number = number
        .parse::<f64>()
        .map_or(number.to_owned(), |it| it.to_string());
    format!("{number} {unit}")
}

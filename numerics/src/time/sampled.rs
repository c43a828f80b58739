//! What a field's samples stand for, and which time filters that allows.

use serde::{Deserialize, Serialize};

use super::{Filter, Schedule};
use crate::{
    element::DType,
    error::{Result, refuse},
    quantity::{Circle, Quantity},
    words::words,
};

words! {
    /// What a `data` component sends between its records.
    pub enum Between as "value of `between`" {
        /// The straight line between them.
        Linear = "linear",
        /// The record that holds at the time.
        Hold = "hold",
    }
}

/// What a producer knows of the time that each of its samples stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Span {
    /// Nothing: a sample is the value at its time.
    #[default]
    Instant,
    /// It lies on the line between means over longer intervals.
    Line,
    /// It is the mean over the step that starts at its time.
    Mean,
    /// It is the sum over that step.
    Sum,
}

/// How several values of a field make one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mixing {
    /// By arithmetic.
    #[default]
    Numbers,
    /// They do not: one of them is picked.
    Classes,
    /// As unit vectors.
    Directions(Circle),
}

impl Mixing {
    /// That of a quantity in these units.
    pub fn of(quantity: Quantity, units: Option<&str>) -> Self {
        match quantity {
            Quantity::Class => Self::Classes,
            Quantity::Direction => Self::Directions(Circle::of(units)),
            _ => Self::Numbers,
        }
    }

    /// The full turn, if the values are directions.
    pub fn circle(self) -> Option<Circle> {
        match self {
            Self::Directions(circle) => Some(circle),
            _ => None,
        }
    }
}

/// A field as one consumer takes it, as far as a time filter must know.
#[derive(Clone, Copy, Debug)]
pub struct Sampled {
    /// What its samples stand for.
    pub span: Span,
    /// How its values mix.
    pub mixing: Mixing,
    /// The producer's element type.
    pub dtype: DType,
    /// What the consumer multiplies the values by, with any conversion of units.
    pub scale: Option<f64>,
    /// What it adds after that.
    pub offset: Option<f64>,
    /// Whether the consumer gives a `scale` of its own.
    pub names_scale: bool,
}

/// How a reduction departs from plain arithmetic on the producer's values.
///
/// A consumer applies its `scale` and `offset` to the result, yet they count before the reduction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Folding {
    /// It does not.
    #[default]
    Plain,
    /// A negative `scale` makes the least value the greatest.
    Reversed,
    /// In a sum, each valid sample but one adds this: the `offset` in the producer's units.
    Shifted(f64),
    /// A mean is that of unit vectors.
    Circular(Circle),
}

impl Folding {
    /// That of numbers with a consumer's `scale` and `offset`.
    pub fn of(filter: Filter, scale: Option<f64>, offset: Option<f64>) -> Self {
        let (scale, offset) = (scale.unwrap_or(1.0), offset.unwrap_or(0.0));
        match filter {
            Filter::Min | Filter::Max if scale < 0.0 => Self::Reversed,
            Filter::Sum if offset != 0.0 => Self::Shifted(offset / scale),
            _ => Self::Plain,
        }
    }
}

impl Sampled {
    /// How `filter` folds these samples. Refuses one that has no meaning for them.
    pub(super) fn folding(&self, filter: Filter) -> Result<Folding> {
        const AS_NUMBERS: &str = "or quantity = \"mean\" to treat them as plain numbers";
        match (self.mixing, filter) {
            (Mixing::Classes, Filter::Mean | Filter::Sum | Filter::Linear) => refuse!(
                "it holds classes, which time = \"{filter}\" would mix. Use \"instant\" or \
                 \"hold\", {AS_NUMBERS}"
            ),
            (Mixing::Directions(_), Filter::Sum | Filter::Min | Filter::Max) => refuse!(
                "it holds directions, which have no \"{filter}\". Use time = \"mean\", {AS_NUMBERS}"
            ),
            (Mixing::Directions(circle), Filter::Mean) => return Ok(Folding::Circular(circle)),
            _ => (),
        }
        match Folding::of(filter, self.scale, self.offset) {
            Folding::Shifted(_) if !self.dtype.is_float() => refuse!(
                "a sum of {} values cannot count an `offset`; send them with dtype = \"f64\"",
                self.dtype
            ),
            Folding::Shifted(shift) if !shift.is_finite() => {
                refuse!("a sum cannot count an `offset` beside scale = 0")
            }
            folding => Ok(folding),
        }
    }

    /// Refuses to guess what a consumer with another period than the producer's wants of intervals,
    /// and to give a whole sum to each of the steps that share it, unless the consumer scales it.
    pub(super) fn check_periods(
        &self,
        sends: Schedule,
        gets: Schedule,
        named: Option<Filter>,
    ) -> Result<()> {
        let (sent, got) = (sends.period(), gets.period());
        let (what, fitting, other) = match self.span {
            _ if sent == got => return Ok(()),
            Span::Instant => return Ok(()),
            Span::Line | Span::Mean => ("means", "mean", "sum"),
            Span::Sum => ("sums", "sum", "mean"),
        };
        if named.is_none() && gets.lies_on(&sends) {
            refuse!(
                "its records are {what} over intervals, and of those sent every {sent} a get every \
                 {got} would take only one. Say time = \"{fitting}\" or \"{other}\" for all of \
                 them, or \"instant\" for that one"
            );
        }
        let repeats = match named {
            Some(Filter::Hold | Filter::Linear) => !self.names_scale,
            named => named.is_none(),
        };
        if self.span == Span::Sum && repeats && !gets.lies_on(&sends) {
            refuse!(
                "its records are sums over intervals, sent every {sent}. Give the producer \
                 every = \"{got}\", and it sends each step's share. To take them as instants, give \
                 it attributes.cell_methods = \"time: point\""
            );
        }
        Ok(())
    }
}

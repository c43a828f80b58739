//! Round numbers for axes, and bands of colour between them.

use super::canvas::Colour;

/// Equal steps between round numbers.
#[derive(Clone, Copy)]
pub struct Steps {
    size: f64,
    /// The multiples of `size` at the two ends.
    first: i64,
    last: i64,
}

impl Steps {
    /// Steps of 1, 2 or 5 times a power of ten, about `most` or fewer, that cover a range.
    pub fn covering([low, high]: [f64; 2], most: u32) -> Self {
        let magnitude = low.abs().max(high.abs());
        // A constant field still needs a width, and a nearly constant one labels that differ.
        let least = if magnitude > 1e-290 {
            magnitude * 1e-7
        } else {
            0.1
        };
        let wanted = (high / f64::from(most) - low / f64::from(most)).max(least);
        let power = 10f64.powf(wanted.log10().floor());
        let mut sizes = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
        let size = sizes.find(|&size| size >= wanted);
        Self::of(size.unwrap_or(10.0 * power), [low, high])
    }

    /// Steps of this size that cover a range.
    pub fn of(size: f64, [low, high]: [f64; 2]) -> Self {
        let first = (low / size).floor() as i64;
        let last = ((high / size).ceil() as i64).max(first + 1);
        Self { size, first, last }
    }

    pub fn count(self) -> usize {
        (self.last - self.first) as usize
    }

    /// The numbers between the steps, and at both ends.
    pub fn edges(self) -> impl Iterator<Item = f64> {
        (self.first..=self.last).map(move |multiple| multiple as f64 * self.size)
    }

    /// An edge, with as many digits as tell it from the next.
    pub fn label(self, edge: f64) -> String {
        let exponent = |number: f64| (number.abs().log10() + 1e-9).floor() as i32;
        match exponent(self.size) {
            _ if edge == 0.0 => "0".into(),
            power @ -4..=4 => format!("{edge:.*}", (-power).max(0) as usize),
            power => format!("{edge:.*e}", (exponent(edge) - power).max(0) as usize),
        }
    }

    /// The step that holds a value. The outer ones take all that lies beyond them.
    pub fn index(self, value: f64) -> usize {
        let multiple = (value / self.size).floor() as i64;
        (multiple.clamp(self.first, self.last - 1) - self.first) as usize
    }

    /// A colour for each step. Steps on both sides of zero go from blue to red, with the palest
    /// colour at zero; steps of one sign go from dark to light.
    pub fn colours(self) -> Vec<Colour> {
        let colour = |step: usize| {
            let middle = step as f64 + 0.5;
            if self.first >= 0 || self.last <= 0 {
                return colorous::VIRIDIS.eval_continuous(middle / self.count() as f64);
            }
            let reach = self.last.max(-self.first) as f64;
            let signed = (self.first as f64 + middle) / reach;
            colorous::RED_YELLOW_BLUE.eval_continuous(0.5 - 0.5 * signed)
        };
        Vec::from_iter((0..self.count()).map(|step| colour(step).into_array()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_has_the_same_colour_however_lopsided_the_range() {
        let beside_zero = |range| {
            let steps = Steps::of(1.0, range);
            [-0.5, 0.5].map(|value| steps.colours()[steps.index(value)])
        };
        let pale = |[red, green, _]: Colour| red > 235 && green > 235;
        for range in [[-10.0, 10.0], [-2.0, 30.0], [-30.0, 1.0]] {
            assert!(beside_zero(range).into_iter().all(pale), "{range:?}");
        }
    }

    #[test]
    fn labels_are_round_and_cover_the_range() {
        for (range, expected) in [
            ([-3.0, 31.0], "-10 0 10 20 30 40"),
            ([0.11, 0.29], "0.10 0.15 0.20 0.25 0.30"),
            ([1e-7, 3.4e-6], "0 1e-6 2e-6 3e-6 4e-6"),
            ([0.0, 0.0], "0 0.1"),
        ] {
            let steps = Steps::covering(range, 4);
            let labels = Vec::from_iter(steps.edges().map(|edge| steps.label(edge)));
            assert_eq!(labels.join(" "), expected);
        }
    }
}

//! The work on a field's values: the writer fills in all of them, and the reader checks each.
//!
//! A field's bits count up from a number that depends on its step, its index and its direction, so
//! a value that is stale or out of place is wrong. mpi.c has the same loops.

use std::{hint::black_box, time::Instant};

use couplet::{Error, Result};

/// Which values a field holds.
#[derive(Clone, Copy)]
pub struct ValuePattern {
    pub step: u64,
    pub field: usize,
    pub is_answer: bool,
}

impl ValuePattern {
    /// The bits of the value at `index`, which are those of a number between 1 and 2.
    #[inline]
    fn value(self, index: usize) -> u64 {
        let message = 2 * self.step + u64::from(self.is_answer);
        let mixed =
            (message.wrapping_mul(0x9e37_79b1)).wrapping_add(self.field as u64 * 0x85eb_ca6b);
        1f64.to_bits() + mixed % (1 << 48) + index as u64
    }

    /// Writes the values from index `first` on.
    #[inline]
    pub fn fill(self, values: &mut [f64], first: usize) {
        fill(bytemuck::cast_slice_mut(values), self.value(first));
    }

    /// Fails unless these are the values from index `first` on.
    #[inline]
    pub fn check(self, values: &[f64], first: usize) -> Result<()> {
        if is_right(bytemuck::cast_slice(values), self.value(first)) {
            return Ok(());
        }
        let right = (first..).zip(values);
        let right = right.take_while(|(index, value)| value.to_bits() == self.value(*index));
        let (index, field, step) = (first + right.count(), self.field, self.step);
        Err(Error::invalid(format!(
            "value {index} of field {field} is wrong in step {step}"
        )))
    }
}

numerics::vectorized! {
    fn fill(values: &mut [u64], first: u64) {
        for (index, value) in values.iter_mut().enumerate() {
            *value = first + index as u64;
        }
    }
}

numerics::vectorized! {
    fn is_right(values: &[u64], first: u64) -> bool {
        let mut wrong = 0;
        for (index, value) in values.iter().enumerate() {
            wrong |= value ^ (first + index as u64);
        }
        wrong == 0
    }
}

/// The seconds that filling and checking 16 KiB take, with no exchange. Every side reports this, to
/// show that its loops are compiled as well as the others'.
pub fn time_of_work_alone() -> f64 {
    const TRIES: usize = 20;
    const PASSES: u64 = 16;
    #[repr(align(64))]
    struct Aligned([u64; 2048]);
    let mut values = Aligned([0; _]);
    let tries = (0..TRIES).map(|_| {
        let start = Instant::now();
        for pass in 0..PASSES {
            fill(black_box(&mut values.0), pass);
            black_box(is_right(black_box(&values.0), pass));
        }
        start.elapsed().as_secs_f64() / PASSES as f64
    });
    tries.fold(f64::INFINITY, f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: ValuePattern = ValuePattern {
        step: 7,
        field: 2,
        is_answer: false,
    };

    #[test]
    fn any_wrong_bit_is_found_and_named() {
        let mut rng = fastrand::Rng::with_seed(31);
        for count in 1..200 {
            let mut values = vec![0.0; count];
            SAMPLE.fill(&mut values, 1000);
            SAMPLE.check(&values, 1000).unwrap();
            let index = rng.usize(..count);
            values[index] = f64::from_bits(values[index].to_bits() ^ (1 << rng.u32(..64)));
            assert_eq!(
                SAMPLE.check(&values, 1000).unwrap_err().to_string(),
                format!("value {} of field 2 is wrong in step 7", 1000 + index)
            );
        }
    }

    #[test]
    fn a_field_that_is_stale_echoed_swapped_or_shifted_is_wrong() {
        let mut values = [0.0; 8];
        SAMPLE.fill(&mut values, 0);
        let is_answer = true;
        let others = [
            ValuePattern { step: 8, ..SAMPLE },
            ValuePattern { field: 3, ..SAMPLE },
            ValuePattern {
                is_answer,
                ..SAMPLE
            },
        ];
        assert!(others.iter().all(|other| other.check(&values, 0).is_err()));
        assert!(SAMPLE.check(&values, 1).is_err());
    }
}

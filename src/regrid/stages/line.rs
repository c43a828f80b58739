//! One row of a field on its way through the kernel.

use crate::regrid::{simd::WeightedRows, weights::axis::Tap};

/// What is regridded, side by side. Each is zero where the source has no data.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::regrid) enum Channel {
    /// The value times its fraction; of a vector, the Cartesian x component.
    Value,
    /// The fraction, which is 1 unless the source has one.
    Weight,
    /// 1. Used only beside a fraction; otherwise `Weight` says the same.
    Valid,
    /// A vector's Cartesian y component.
    Y,
    /// A vector's Cartesian z component.
    Z,
}

/// The channels that a field needs.
pub(in crate::regrid) fn channels(fraction: bool, vector: bool) -> &'static [Channel] {
    use Channel::*;
    match (fraction, vector) {
        (false, false) => &[Value, Weight],
        (true, false) => &[Value, Weight, Valid],
        (false, true) => &[Value, Weight, Y, Z],
        (true, true) => &[Value, Weight, Valid, Y, Z],
    }
}

/// The channels, and one more row to work in.
const STRIPS: usize = 6;
const CACHE_LINE: usize = 64 / size_of::<f64>();

/// Numbers that start on a cache line. The memory is kept for the next use.
#[derive(Default)]
pub(in crate::regrid) struct Buffer {
    data: Vec<f64>,
    start: usize,
}

impl Buffer {
    pub fn reserve(&mut self, len: usize) {
        if self.data.len() < len + CACHE_LINE {
            self.data = vec![0.0; len + CACHE_LINE];
            self.start = (self.data.as_ptr().addr() / size_of::<f64>()).wrapping_neg() % CACHE_LINE;
        }
    }

    pub fn get(&self) -> &[f64] {
        &self.data[self.start..]
    }

    pub fn get_mut(&mut self) -> &mut [f64] {
        &mut self.data[self.start..]
    }
}

/// A row of each channel.
#[derive(Default)]
pub(in crate::regrid) struct Line {
    buffer: Buffer,
    width: usize,
    stride: usize,
    /// The row has no gaps and no huge values, and only `Value` is written.
    pub full: bool,
}

impl Line {
    pub fn resize(&mut self, width: usize) {
        self.width = width;
        self.stride = width.next_multiple_of(CACHE_LINE);
        self.buffer.reserve(STRIPS * self.stride);
    }

    pub fn get(&self, channel: Channel) -> &[f64] {
        &self.buffer.get()[channel as usize * self.stride..][..self.width]
    }

    /// In whole cache lines, the last of which ends in anything.
    pub fn padded(&self, channel: Channel) -> &[[f64; CACHE_LINE]] {
        let padded = &self.buffer.get()[channel as usize * self.stride..][..self.stride];
        padded.as_chunks().0
    }

    pub fn get_mut(&mut self, channel: Channel) -> &mut [f64] {
        &mut self.buffer.get_mut()[channel as usize * self.stride..][..self.width]
    }

    /// Every channel in order, then a spare row.
    pub fn strips(&mut self) -> [&mut [f64]; STRIPS] {
        let mut rest = self.buffer.get_mut();
        std::array::from_fn(|_| {
            let strip;
            (strip, rest) = std::mem::take(&mut rest).split_at_mut(self.stride);
            &mut strip[..self.width]
        })
    }

    /// Makes this a row without data, ready to be added to.
    pub fn clear(&mut self, channels: &[Channel]) {
        self.full = false;
        for &channel in channels {
            let weight = matches!(channel, Channel::Weight | Channel::Valid);
            self.get_mut(channel).fill(if weight { 0.0 } else { -0.0 });
        }
    }

    /// Adds `weight` times another line.
    pub fn add(&mut self, weight: f64, other: &Self, channels: &[Channel]) {
        for &channel in channels {
            let term = WeightedRows::new(&[Tap { index: 0, weight }], |_| other.get(channel));
            term.add(self.get_mut(channel), false);
        }
    }
}

//! Writing regridded rows into the caller's arrays, by the shortest way that the options allow.

use std::ops::Range;

use super::{
    convert::{blank, missing_value, narrow},
    finish::{Count, Finish, Sheet, Tally},
    line::{Channel, Line},
};
use crate::{
    element::{CellsMut, DType},
    error::Result,
    regrid::{
        separable::{
            blocks::{Column, Float, LANES},
            pass_x::PassX,
            prefetch::{self, Prefetcher, Span},
            stencil::Stencil,
        },
        simd::{WeightedRows, hide},
        weights::axis::Tap,
    },
};

/// A stretch of the caller's arrays.
#[derive(Default)]
pub(in crate::regrid) struct Destination<'o> {
    values: Option<CellsMut<'o>>,
    coverage: Option<&'o mut [f64]>,
    /// Where the stretch starts in the whole arrays.
    start: usize,
}

impl<'o> Destination<'o> {
    pub fn new(values: Option<CellsMut<'o>>, coverage: Option<&'o mut [f64]>) -> Self {
        Self {
            values,
            coverage,
            start: 0,
        }
    }

    /// The stretches before and from a place in the whole arrays.
    pub fn split(&mut self, place: usize) -> [Destination<'_>; 2] {
        self.borrow().cut(place)
    }

    /// The stretches between these rising places.
    pub fn split_all(&mut self, places: impl Iterator<Item = usize>) -> Vec<Destination<'_>> {
        let mut all = vec![self.borrow()];
        for place in places {
            let halves = all.pop().map(|last| last.cut(place));
            all.extend(halves.into_iter().flatten());
        }
        all
    }

    fn borrow(&mut self) -> Destination<'_> {
        Destination {
            values: self
                .values
                .as_mut()
                .map(|CellsMut { dtype, bytes }| CellsMut {
                    dtype: *dtype,
                    bytes,
                }),
            coverage: self.coverage.as_deref_mut(),
            start: self.start,
        }
    }

    fn cut(self, place: usize) -> [Self; 2] {
        let at = place - self.start;
        let values = self.values.map(|CellsMut { dtype, bytes }| {
            let (before, after) = bytes.split_at_mut(at * dtype.size());
            (
                CellsMut {
                    dtype,
                    bytes: before,
                },
                CellsMut {
                    dtype,
                    bytes: after,
                },
            )
        });
        let (values, coverage) = (
            values.unzip(),
            self.coverage.map(|c| c.split_at_mut(at)).unzip(),
        );
        [
            Destination {
                values: values.0,
                coverage: coverage.0,
                start: self.start,
            },
            Destination {
                values: values.1,
                coverage: coverage.1,
                start: place,
            },
        ]
    }
}

/// Finishes the rows of one level of the tile.
pub(in crate::regrid) struct Writer<'w, 'o, S: Sheet = Stencil> {
    pub finish: &'w Finish<'w, S>,
    /// The level, counted in the tile.
    pub k: usize,
    pub destination: &'w mut Destination<'o>,
    pub tally: &'w mut Tally,
}

impl<S: Sheet> Writer<'_, '_, S> {
    fn place(&self, j: usize) -> usize {
        self.finish.stencil.place(self.finish.route, self.k, j) - self.destination.start
    }

    /// Whether a cell of row `j` is its sum over its weight, and nothing else is wanted.
    fn is_plain(&self, j: usize, full: bool) -> bool {
        let finish = self.finish;
        finish.stencil.is_covered(j)
            && finish.cover(self.k, j) == 1.0
            && (finish.rule.scale, finish.rule.offset) == (1.0, 0.0)
            && (full
                || !finish.rule.whole_cell
                    && finish.projection.is_none()
                    && finish.donors.is_none())
            && finish.correction.is_none()
            && finish.count == Count::Nothing
            && self.destination.coverage.is_none()
    }

    /// Writes row `j` straight from the terms of its values and, unless they are of full lines,
    /// those of its weights. False if it takes more than that.
    pub fn write_terms(
        &mut self,
        j: usize,
        values: &WeightedRows<f64>,
        weights: Option<&WeightedRows<f64>>,
    ) -> bool {
        if !self.is_plain(j, weights.is_none()) {
            return false;
        }
        match self.destination.values.as_ref().map(|out| out.dtype) {
            Some(DType::F64) => self.write_as::<f64>(j, values, weights),
            Some(DType::F32) => self.write_as::<f32>(j, values, weights),
            _ => false,
        }
    }

    fn write_as<D: Float>(
        &mut self,
        j: usize,
        values: &WeightedRows<f64>,
        weights: Option<&WeightedRows<f64>>,
    ) -> bool {
        let Finish {
            route,
            stencil,
            rule,
            ..
        } = self.finish;
        let (place, mask) = (self.place(j), self.finish.mask(self.k, j));
        let (Some(out), Ok(missing)) = (
            &mut self.destination.values,
            missing_value::<D>(route.options.missing),
        ) else {
            return false;
        };
        let out = &mut out.typed()[place..][..stencil.cover(j).0.len()];
        let least = rule.min_coverage.max(0f64.next_up());
        match weights {
            None => values.write(out),
            Some(weights) if values.write_mean(weights, least, missing, out) => (),
            Some(_) => return false,
        }
        if let Some(mask) = mask {
            hide(out, mask, missing);
        }
        true
    }

    /// Writes full rows straight from the source's columns. False if it takes more.
    pub fn write_columns(
        &mut self,
        rows: Range<usize>,
        (across, columns): (&PassX, &[Column]),
        ahead: &mut Prefetcher,
    ) -> bool {
        fn split<D>(out: &mut [D], count: usize, [len, stride]: [usize; 2]) -> [&mut [D]; LANES] {
            let mut rows = out.chunks_mut(stride).take(count);
            std::array::from_fn(|_| {
                rows.next()
                    .map_or_else(Default::default, |row| &mut row[..len])
            })
        }
        let (j, count) = (rows.start, rows.len());
        let plain = rows.into_iter().all(|j| self.is_plain(j, true))
            && self.finish.mask(self.k, j).is_none();
        let widths = [
            self.finish.stencil.cover(j).0.len(),
            self.finish.route.shape[2],
        ];
        let place = self.place(j);
        match self.destination.values.as_mut().filter(|_| plain) {
            Some(out) if out.dtype == DType::F64 => across.blend::<f64>(
                columns,
                split(&mut out.typed()[place..], count, widths),
                ahead,
            ),
            Some(out) if out.dtype == DType::F32 => across.blend::<f32>(
                columns,
                split(&mut out.typed()[place..], count, widths),
                ahead,
            ),
            _ => return false,
        }
        true
    }

    /// The memory of the values of so many rows from `j` on, as far as it is this writer's.
    pub fn span(&self, j: usize, count: usize) -> Option<Span> {
        let CellsMut { dtype, bytes } = self.destination.values.as_ref()?;
        let rest = bytes.get(self.place(j) * dtype.size()..)?;
        let len = count * self.finish.route.shape[2] * dtype.size();
        Some(prefetch::span(&rest[..len.min(rest.len())]))
    }

    /// Writes row `j` as one that nothing reaches.
    pub fn write_nothing(&mut self, j: usize) -> Result<()> {
        let place = self.place(j)..self.place(j) + self.finish.stencil.cover(j).0.len();
        if let Some(out) = &mut self.destination.coverage {
            out[place.clone()].fill(0.0);
        }
        match &mut self.destination.values {
            Some(out) => blank(out, place, self.finish.route.options.missing),
            None => Ok(()),
        }
    }

    /// Finishes row `j` in its line, and writes it.
    pub fn write(&mut self, j: usize, line: &mut Line) -> Result<()> {
        let whole = |channel| {
            WeightedRows::new(
                &[Tap {
                    index: 0,
                    weight: 1.0,
                }],
                |_| line.get(channel),
            )
        };
        let weights = (!line.full).then(|| whole(Channel::Weight));
        if self.write_terms(j, &whole(Channel::Value), weights.as_ref()) {
            return Ok(());
        }
        self.finish.resolve(self.k, j, line);
        let [values, .., coverage] = line.strips();
        if let Some(correction) = self.finish.correction {
            correction.apply(values);
        }
        let place = self.place(j);
        if let Some(out) = &mut self.destination.coverage {
            out[place..place + coverage.len()].copy_from_slice(coverage);
        }
        if let Some(out) = &mut self.destination.values {
            narrow(values, out, place, self.finish.route.options.missing)?;
        }
        if self.finish.count != Count::Nothing {
            self.finish.tally(j, line, self.tally);
        }
        Ok(())
    }
}

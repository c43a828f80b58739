//! From the producers' tiles of a field to one consumer's tile, by copying or through the pipeline.

use std::{ops::Range, sync::Arc};

use super::{
    options::{Conserve, RegridOptions},
    pipeline::Pipeline,
    plan::{PreparedTransfer, VectorComponent},
    route::Route,
    sample::{DataOfPart, Direction, Part, TransferOutput},
    simd::LANES,
    threads::Threads,
};
use crate::{
    error::{Result, refuse},
    grid::{Grid, Tile},
    quantity::Quantity,
};

/// Summing fewer fields together saves less than keeping their sums costs.
const FEWEST_SUMMED_AHEAD: usize = 3;

/// The parts of a vector's two components. They are numbered through `east`, then `north`.
pub struct VectorParts<'p> {
    /// Those of the first component.
    pub east: &'p [Part],
    /// Those of the second.
    pub north: &'p [Part],
    /// The component that the transfer gives.
    pub wanted: Direction,
}

/// One of the fields of a [`Transfer::sum_ahead`].
pub struct FieldAhead<'f, 'a> {
    /// The one whose next call takes the sums.
    pub transfer: &'f mut Transfer,
    /// The data of that call.
    pub data_of: DataOfPart<'f, 'a>,
}

/// The way from the parts of a field to one tile of a grid.
pub struct Transfer {
    prepared: Arc<PreparedTransfer>,
    pipeline: Pipeline,
}

impl Transfer {
    /// The most fields of one [`Transfer::sum_ahead`], which fill a vector.
    pub const COMPANY: usize = LANES;

    /// From `parts` of the source to `tile` of the target.
    pub fn new(
        source: &Grid,
        parts: &[Part],
        target: &Grid,
        tile: &Tile,
        options: &RegridOptions,
        threads: &Threads,
    ) -> Result<Self> {
        // A bearing is from true north, however a grid's vectors are turned.
        let unturned = |grid: &Grid| match grid.angles() {
            Some(angles) if options.quantity == Quantity::Direction => {
                grid.clone().with_angles(&vec![0.0; angles.len()])
            }
            _ => Ok(grid.clone()),
        };
        let [source, target] = options.meeting(&unturned(source)?, &unturned(target)?)?;
        let route = Route::new(&source, &target, tile, options)?;
        Ok(Self {
            prepared: PreparedTransfer::shared(route, &Vec::from_iter(parts), None, threads)?,
            pipeline: Pipeline::default(),
        })
    }

    /// Like [`Transfer::new`], for one component of a vector.
    pub fn vector(
        source: &Grid,
        parts: VectorParts,
        target: &Grid,
        tile: &Tile,
        options: &RegridOptions,
        threads: &Threads,
    ) -> Result<Self> {
        options.check_vector()?;
        source.expect_coordinates("`vector`")?;
        target.expect_coordinates("`vector`")?;
        let route = Route::new(source, &target.in_units_of(source)?, tile, options)?;
        let component = VectorComponent {
            wanted: parts.wanted,
            eastward_parts: parts.east.len(),
        };
        let parts = Vec::from_iter(parts.east.iter().chain(parts.north));
        Ok(Self {
            prepared: PreparedTransfer::shared(route, &parts, Some(component), threads)?,
            pipeline: Pipeline::default(),
        })
    }

    /// Says that the caller leaves out the cells that come as NaN, so that even a copy hides a fault.
    pub(super) fn leave_nan_out(&mut self) {
        self.pipeline.leaves_nan_out = true;
    }

    /// Promises that only the masks make gaps. A transfer that fills then finds its donors at once, and
    /// [needs](Transfer::needs) no more than it takes from. A call that meets another hole fails.
    pub fn confine(&mut self, threads: &Threads) -> Result<()> {
        let (route, options) = (&self.prepared.route, &self.prepared.route.options);
        // Directions that cancel make gaps of their own.
        let has_fixed_donors = options.fills()
            && options.conserve == Conserve::None
            && options.quantity != Quantity::Direction;
        match has_fixed_donors && !route.tile.is_empty() {
            true => self.pipeline.confine(&self.prepared, threads),
            false => Ok(()),
        }
    }

    /// Whether [`Transfer::apply`] asks for this part.
    pub fn reads(&self, part: usize) -> bool {
        match &self.pipeline.confined_to {
            Some(parts) => parts.binary_search(&part).is_ok(),
            None => self.prepared.reads(part),
        }
    }

    /// The elements of a part's data on which any output can depend, as rising ranges that do not touch.
    /// With `conserve`, and with `fill` unless it is [confined](Transfer::confine), those are whole levels.
    pub fn needs(&self, part: usize) -> Vec<Range<usize>> {
        let prepared = &*self.prepared;
        match prepared
            .built_plan()
            .filter(|_| self.pipeline.confined_to.is_some())
        {
            Some(plan) => prepared.elements(part, self.pipeline.offsets(plan, part)),
            None => prepared.needs(part),
        }
    }

    /// The part and the range of its elements that the output would be, given the same element
    /// type and data without a fraction or a later sample.
    #[inline]
    pub fn unchanged(&self) -> Option<(usize, Range<usize>)> {
        self.prepared.copies.as_ref()?.unchanged.clone()
    }

    /// Whether its next call would gain from [`Transfer::sum_ahead`].
    #[inline]
    pub fn wants_company(&self) -> bool {
        self.pipeline.takes_sums && self.pipeline.summed.is_none()
    }

    /// Whether both have the same grids, tiles and options, so that they can be summed together.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.prepared, &other.prepared)
    }

    /// Does most of the work of each transfer's next [`Transfer::apply`], in much less time than they would
    /// take one by one. That call must have the same data, unless [`Transfer::forget_sums`] comes first. No
    /// result changes, and a fault is left for that call to report.
    ///
    /// The transfers are [alike](Transfer::is_like) and [want company](Transfer::wants_company). There are at
    /// most [`Transfer::COMPANY`], and with too few it does nothing.
    pub fn sum_ahead(fields: &mut [FieldAhead], threads: &Threads) {
        assert!(fields.len() <= Self::COMPANY);
        if fields.len() < FEWEST_SUMMED_AHEAD {
            return;
        }
        let first = &*fields[0].transfer;
        assert!(
            fields
                .iter()
                .all(|it| it.transfer.is_like(first) && it.transfer.wants_company())
        );
        let pipelines = Vec::from_iter(fields.iter().map(|it| (&it.transfer.pipeline, it.data_of)));
        let summed = Pipeline::sum_ahead(&first.prepared, &pipelines, threads);
        for (field, summed) in fields.iter_mut().zip(summed.unwrap_or_default()) {
            field.transfer.pipeline.summed = Some(summed);
        }
    }

    /// Says that the next call has other data than [`Transfer::sum_ahead`] was given.
    #[inline]
    pub fn forget_sums(&mut self) {
        self.pipeline.summed = None;
    }

    /// Fills the tile's cells of the output. After an error they are unspecified.
    #[inline]
    pub fn apply(
        &mut self,
        data_of: DataOfPart,
        mut output: TransferOutput,
        threads: &Threads,
    ) -> Result<()> {
        let (prepared, route) = (&*self.prepared, &self.prepared.route);
        let check_len = |what: &str, len: Option<usize>| match len {
            Some(len) if len != route.array_len => {
                refuse!("the {what} has {len} values, but needs {}", route.array_len)
            }
            _ => Ok(()),
        };
        check_len("target", output.values.as_ref().map(|it| it.len()))?;
        check_len("coverage", output.coverage.as_ref().map(|it| it.len()))?;
        if let Some(values) = &mut output.values {
            if route.options.missing.is_some() {
                route.options.check_output(values.dtype)?;
            }
            if let Some(copies) = &prepared.copies
                && copies.apply(route, &prepared.producers.parts, data_of, values)?
            {
                output.values = None;
            }
        }
        let wants_more =
            output.values.is_some() || output.coverage.is_some() || output.integral.is_some();
        match wants_more && !route.tile.is_empty() {
            true => self.pipeline.run(prepared, data_of, output, threads),
            false => Ok(()),
        }
    }
}

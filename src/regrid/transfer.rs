//! From the producers' tiles of a field to one consumer's tile.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    ExactSum, RegridOptions, Threads,
    copy::Copies,
    layout::Held,
    separable::Separable,
    sparse::Sparse,
    stages::{listed::Listed, writer::Destination},
    weights::axis::Weights,
};
use crate::{
    element::{Cells, CellsMut},
    error::{Result, refuse},
    grid::{Grid, Tile},
};

/// One producer's tile. Its data is packed, without the halo. Parts must not overlap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub tile: Tile,
    /// A value that means "missing", besides NaN.
    pub missing: Option<f64>,
}

/// A part's data at one time.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub values: Cells<'a>,
    /// The share of each cell that the value holds for. A cell with 0 is valid and adds nothing,
    /// whatever its value; one with NaN is missing.
    pub fraction: Option<&'a [f64]>,
}

/// What a part gives to one call.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub sample: Sample<'a>,
    /// A second sample and its weight, to interpolate in time. A cell is missing if either is.
    pub later: Option<(Sample<'a>, f64)>,
}

impl<'a> Piece<'a> {
    /// The piece that is these values alone.
    pub fn plain(values: Cells<'a>) -> Self {
        Self {
            sample: Sample {
                values,
                fraction: None,
            },
            later: None,
        }
    }
}

/// Gives the piece of a part, by its number.
pub(super) type Pieces<'f, 'a> = &'f (dyn Fn(usize) -> Piece<'a> + Sync);

/// Where the results of a call go.
pub(crate) struct Output<'a> {
    /// The caller's array, with its halo.
    pub values: CellsMut<'a>,
    /// The share of each cell that had data, in an array of the same shape.
    pub coverage: Option<&'a mut [f64]>,
    /// Receives the area integral of what was delivered, without scale and offset, and before it
    /// is rounded to the output's type.
    pub integral: Option<&'a mut ExactSum>,
}

/// A component of a vector pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Direction {
    East,
    North,
}

/// What every way of transferring needs to know.
pub(super) struct Route {
    pub source: Grid,
    pub target: Grid,
    pub tile: Tile,
    pub options: RegridOptions,
    /// The source's levels for each of the tile's.
    pub vertical: Weights,
    /// The grids have the same cells on a level.
    pub same_columns: bool,
    /// Of the caller's array.
    pub shape: [usize; 3],
    pub array_len: usize,
    /// Which cells of a level count, if the tile is the rectangle around a list.
    pub listed: Option<Vec<bool>>,
}

impl Route {
    pub fn new(source: &Grid, target: &Grid, tile: &Tile, options: &RegridOptions) -> Result<Self> {
        options.check(source, target)?;
        tile.check(target)?;
        let shape = tile.shape(target);
        let levels = (0..if tile.is_empty() { 0 } else { shape[0] }).map(|k| tile.level(k));
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            tile: tile.clone(),
            options: options.clone(),
            vertical: Weights::vertical(source, target, options.vertical, levels)?,
            same_columns: options.keeps_columns(source, target),
            listed: None,
            shape,
            array_len: tile.array_len(target),
        })
    }

    /// The route between whole grids for their horizontal weights alone. Their levels need not fit.
    pub fn horizontal(source: &Grid, target: &Grid, options: &RegridOptions) -> Result<Self> {
        let (from, to) = (source.surface(), target.surface());
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            ..Self::new(&from, &to, &Tile::whole(&to), options)?
        })
    }

    /// Where the caller's array has the first cell of the tile's row `j` on its level `k`.
    pub fn place(&self, k: usize, j: usize) -> usize {
        let ([_, rows, columns], [halo_x, halo_y]) = (self.shape, self.tile.halo_widths());
        (k * rows + halo_y + j) * columns + halo_x
    }

    fn hold(&self, first: usize, parts: &[Part]) -> Result<Vec<Held>> {
        let hold = |(part, number): (&Part, usize)| {
            part.tile.check(&self.source)?;
            Ok(Held::new(number, part, &self.source))
        };
        parts.iter().zip(first..).map(hold).collect()
    }
}

/// What weighs the source's cells.
#[expect(clippy::large_enum_variant, reason = "it is boxed as a whole")]
enum Kernel {
    Separable(Separable, Option<Listed>),
    Sparse(Sparse),
}

impl Kernel {
    fn new(
        route: &Route,
        parts: Vec<Held>,
        partner: Option<(Direction, Vec<Held>)>,
        threads: &Threads,
    ) -> Result<Box<Self>> {
        let factors = route.options.is_separable(&route.source, &route.target);
        Ok(Box::new(if factors {
            let listed = Listed::new(route)?;
            let route = listed.as_ref().map_or(route, |listed| &listed.route);
            Self::Separable(Separable::new(route, parts, partner), listed)
        } else {
            Self::Sparse(Sparse::new(route, parts, partner, threads)?)
        }))
    }

    fn reads(&self, part: usize) -> bool {
        match self {
            Self::Separable(separable, _) => separable.parts().any(|held| held.number == part),
            Self::Sparse(sparse) => sparse.parts().any(|held| held.number == part),
        }
    }
}

/// The way from the parts of a field to one tile of a grid.
pub(crate) struct Transfer {
    route: Route,
    /// For equal grids.
    copies: Option<Copies>,
    /// Beside `copies`, it is built by the first call that asks for more than they give.
    kernel: Option<Box<Kernel>>,
}

impl Transfer {
    pub fn new(
        source: &Grid,
        parts: &[Part],
        target: &Grid,
        tile: &Tile,
        options: &RegridOptions,
        threads: &Threads,
    ) -> Result<Self> {
        let route = Route::new(source, target, tile, options)?;
        let parts = route.hold(0, parts)?;
        Self::scalar(route, parts, threads)
    }

    /// One component of a vector pair. Parts are numbered through `east`, then `north`.
    #[expect(clippy::too_many_arguments, reason = "those of `new`, and the pair")]
    pub fn vector(
        source: &Grid,
        east: &[Part],
        north: &[Part],
        wanted: Direction,
        target: &Grid,
        tile: &Tile,
        options: &RegridOptions,
        threads: &Threads,
    ) -> Result<Self> {
        options.check_vector()?;
        source.expect_coordinates("`vector`")?;
        target.expect_coordinates("`vector`")?;
        let route = Route::new(source, target, tile, options)?;
        let (east, north) = (route.hold(0, east)?, route.hold(east.len(), north)?);
        let (own, other) = match wanted {
            Direction::East => (east, north),
            Direction::North => (north, east),
        };
        // On a plane, or if no value moves, east stays east.
        let stays =
            route.same_columns && source.angles() == target.angles() && !options.reads_everything();
        if stays || !source.is_spherical() || tile.is_empty() {
            return Self::scalar(route, own, threads);
        }
        let kernel = Some(Kernel::new(&route, own, Some((wanted, other)), threads)?);
        Ok(Self {
            route,
            copies: None,
            kernel,
        })
    }

    fn scalar(route: Route, parts: Vec<Held>, threads: &Threads) -> Result<Self> {
        let options = &route.options;
        let copied = route.same_columns
            && route.vertical.is_selection()
            && !options.rescales()
            && !options.reads_everything();
        let (copies, kernel) = if copied || route.tile.is_empty() {
            (Some(Copies::new(&route, &parts)), None)
        } else {
            (None, Some(Kernel::new(&route, parts, None, threads)?))
        };
        Ok(Self {
            route,
            copies,
            kernel,
        })
    }

    /// Whether [`Transfer::apply`] asks for this part.
    pub fn reads(&self, part: usize) -> bool {
        let mut copied = self.copies.iter().flat_map(Copies::parts);
        copied.any(|held| held.number == part)
            || self
                .kernel
                .as_ref()
                .is_some_and(|kernel| kernel.reads(part))
    }

    /// The part and the range of its elements that the output would be, given the same element
    /// type and a piece without a fraction or a later sample.
    pub fn unchanged(&self) -> Option<(usize, Range<usize>)> {
        self.copies.as_ref()?.unchanged(&self.route)
    }

    /// Fills the tile's cells of the output. After an error they are unspecified.
    #[inline]
    pub fn apply<'a>(
        &mut self,
        pieces: &(dyn Fn(usize) -> Piece<'a> + Sync),
        mut out: Output<'_>,
        threads: &Threads,
    ) -> Result<()> {
        let (route, len) = (&self.route, self.route.array_len);
        if out.values.bytes.len() != len * out.values.dtype.size() {
            refuse!(
                "the target has {} values, but needs {len}",
                out.values.len()
            );
        }
        if let Some(coverage) = out.coverage.as_ref().filter(|c| c.len() != len) {
            refuse!(
                "the coverage has {} values, but needs {len}",
                coverage.len()
            );
        }
        if route.options.missing.is_some() {
            route.options.check_output(out.values.dtype)?;
        }
        let copied = match &self.copies {
            Some(copies) => copies.apply(route, pieces, &mut out.values)?,
            None => false,
        };
        if copied && (out.coverage.is_none() && out.integral.is_none() || route.tile.is_empty()) {
            return Ok(());
        }
        self.weigh(pieces, out, !copied, threads)
    }

    /// Out of line, to keep a small copy quick. The values are left alone unless it `writes`.
    #[inline(never)]
    fn weigh(
        &mut self,
        pieces: Pieces,
        out: Output,
        writes: bool,
        threads: &Threads,
    ) -> Result<()> {
        let route = &self.route;
        let kernel = match &mut self.kernel {
            Some(kernel) => kernel,
            unbuilt => {
                let parts = self.copies.iter().flat_map(Copies::parts).cloned();
                unbuilt.insert(Kernel::new(route, parts.collect(), None, threads)?)
            }
        };
        match &mut **kernel {
            Kernel::Sparse(sparse) => {
                let destination = Destination::new(writes.then_some(out.values), out.coverage);
                sparse.apply(route, pieces, destination, out.integral, threads)
            }
            Kernel::Separable(separable, listed) => {
                let fill = |route: &Route, out: Output| {
                    let destination = Destination::new(writes.then_some(out.values), out.coverage);
                    separable.apply(route, pieces, destination, out.integral, threads)
                };
                match listed {
                    Some(listed) => listed.apply(route, out, writes, fill),
                    None => fill(route, out),
                }
            }
        }
    }
}

//! The regridder for plain slices.

use std::fmt;

use super::{Direction, Output, Part, Piece, RegridOptions, Threads, Transfer};
use crate::{
    element::{Cells, CellsMut, Element},
    error::Result,
    grid::{Grid, Tile},
    time::fraction,
};

/// Regrids whole fields from one grid to another, with the kernel that a `get` uses.
///
/// Fields are stored `[level][y][x]`, in any element type. A source cell is missing if it is NaN,
/// masked, or has the value given to [`Regridder::with_source_missing`].
pub struct Regridder {
    source: Grid,
    target: Grid,
    options: RegridOptions,
    sentinel: Option<f64>,
    threads: Threads,
    /// For a scalar, for east, for north and beside a fraction, each built by its first use.
    transfers: [Option<Transfer>; 4],
}

impl Regridder {
    /// A regridder that works on the calling thread.
    pub fn new(source: &Grid, target: &Grid, options: &RegridOptions) -> Result<Self> {
        options.check(source, target)?;
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            options: options.clone(),
            sentinel: None,
            threads: Threads::new(1),
            transfers: Default::default(),
        })
    }

    /// The same regridder, for sources in which this value means "missing".
    #[must_use]
    pub fn with_source_missing(self, sentinel: f64) -> Self {
        Self {
            sentinel: Some(sentinel),
            transfers: Default::default(),
            ..self
        }
    }

    /// The same regridder, sharing large fields among so many threads. The results do not change.
    #[must_use]
    pub fn with_threads(self, count: usize) -> Self {
        Self {
            threads: Threads::new(count),
            ..self
        }
    }

    /// Regrids `source` into `target`. After an error, the values of `target` are unspecified.
    pub fn apply<S: Element, D: Element>(&mut self, source: &[S], target: &mut [D]) -> Result<()> {
        self.apply_with(source, None, target, None)
    }

    /// Like [`Regridder::apply`], with the `fraction` of each source cell that its value holds
    /// for, such as that under sea ice, and giving the `coverage` of each target cell. A
    /// fraction that lies outside 0 to 1 by more than rounding is an error.
    pub fn apply_with<S: Element, D: Element>(
        &mut self,
        source: &[S],
        fraction: Option<&[f64]>,
        target: &mut [D],
        coverage: Option<&mut [f64]>,
    ) -> Result<()> {
        let (values, grid) = (Cells::new(source), &self.source);
        // The transfer refuses arrays of any other length.
        if let Some(fraction) = fraction.filter(|it| [it.len(), source.len()] == [grid.len(); 2]) {
            let whole = Tile::whole(grid);
            fraction::check(fraction, values, self.sentinel, grid, whole.runs(grid))?;
        }
        let mut piece = Piece::plain(values);
        piece.sample.fraction = fraction;
        self.run(None, &[piece], CellsMut::new(target), coverage)
    }

    /// Regrids the eastward and the northward component of a vector field together, through
    /// Cartesian components, so that the result is right near the poles.
    pub fn apply_vector<S: Element, D: Element>(
        &mut self,
        source: [&[S]; 2],
        [east, north]: [&mut [D]; 2],
    ) -> Result<()> {
        let pieces = source.map(|values| Piece::plain(Cells::new(values)));
        self.run(Some(Direction::East), &pieces, CellsMut::new(east), None)?;
        self.run(Some(Direction::North), &pieces, CellsMut::new(north), None)
    }

    fn run<'o>(
        &mut self,
        wanted: Option<Direction>,
        pieces: &[Piece],
        values: CellsMut<'o>,
        coverage: Option<&'o mut [f64]>,
    ) -> Result<()> {
        let Self {
            source,
            target,
            options,
            threads,
            ..
        } = self;
        let has_fraction = pieces[0].sample.fraction.is_some();
        let kind = wanted.map_or(3 * usize::from(has_fraction), |wanted| 1 + wanted as usize);
        let transfer = match &mut self.transfers[kind] {
            Some(transfer) => transfer,
            unbuilt => {
                let parts = [Part {
                    tile: Tile::whole(source),
                    missing: self.sentinel,
                }];
                let tile = Tile::whole(target);
                let lowered = has_fraction
                    .then(|| options.beside_fraction())
                    .transpose()?;
                let options = lowered.as_ref().unwrap_or(options);
                unbuilt.insert(match wanted {
                    None => Transfer::new(source, &parts, target, &tile, options, threads)?,
                    Some(wanted) => Transfer::vector(
                        source, &parts, &parts, wanted, target, &tile, options, threads,
                    )?,
                })
            }
        };
        let out = Output {
            values,
            coverage,
            integral: None,
            board: None,
        };
        transfer.apply(&|part| pieces[part], out, &self.threads)
    }
}

impl fmt::Debug for Regridder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Regridder({} to {}, {:?})",
            self.source, self.target, self.options
        )
    }
}

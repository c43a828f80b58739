//! The regridder for plain slices.

use std::fmt;

use super::{
    options::RegridOptions,
    sample::{Direction, Part, PartData, TransferOutput},
    threads::Threads,
    transfer::{Transfer, VectorParts},
};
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
    /// One for each kind of input, built by its first use.
    transfers: [Option<Transfer>; 4],
}

#[derive(Clone, Copy)]
enum InputKind {
    Scalar,
    East,
    North,
    WithFraction,
}

impl Regridder {
    /// A regridder that works on the calling thread.
    pub fn new(source: &Grid, target: &Grid, options: &RegridOptions) -> Result<Self> {
        let options = options.settled(source, target)?;
        options.check(source, target)?;
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            options,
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
        let mut data = PartData::plain(values);
        data.sample.fraction = fraction;
        let kind = fraction.map_or(InputKind::Scalar, |_| InputKind::WithFraction);
        let output = TransferOutput {
            coverage,
            ..TransferOutput::plain(CellsMut::new(target))
        };
        self.run(kind, &[data], output)
    }

    /// Regrids the eastward and the northward component of a vector field together, through
    /// Cartesian components, so that the result is right near the poles.
    pub fn apply_vector<S: Element, D: Element>(
        &mut self,
        source: [&[S]; 2],
        [east, north]: [&mut [D]; 2],
    ) -> Result<()> {
        let data_of = source.map(|values| PartData::plain(Cells::new(values)));
        let [east, north] =
            [east, north].map(|values| TransferOutput::plain(CellsMut::new(values)));
        self.run(InputKind::East, &data_of, east)?;
        self.run(InputKind::North, &data_of, north)
    }

    fn run(&mut self, kind: InputKind, parts: &[PartData], output: TransferOutput) -> Result<()> {
        if self.transfers[kind as usize].is_none() {
            self.transfers[kind as usize] = Some(self.transfer_for(kind)?);
        }
        let transfer = self.transfers[kind as usize]
            .as_mut()
            .expect("it was built");
        transfer.apply(&|part| parts[part], output, &self.threads)
    }

    fn transfer_for(&self, kind: InputKind) -> Result<Transfer> {
        let (source, target, threads) = (&self.source, &self.target, &self.threads);
        let parts = [Part {
            missing: self.sentinel,
            ..Part::plain(Tile::whole(source))
        }];
        let tile = Tile::whole(target);
        let scalar = |options| Transfer::new(source, &parts, target, &tile, options, threads);
        let vector = |wanted| {
            let parts = VectorParts {
                east: &parts,
                north: &parts,
                wanted,
            };
            Transfer::vector(source, parts, target, &tile, &self.options, threads)
        };
        match kind {
            InputKind::Scalar => scalar(&self.options),
            InputKind::WithFraction => scalar(&self.options.beside_fraction()?),
            InputKind::East => vector(Direction::East),
            InputKind::North => vector(Direction::North),
        }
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

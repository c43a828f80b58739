//! Cells on the sphere that are known one by one, not as the product of two axes.

mod build;
mod given;
mod lattice;
mod part;
mod shapes;

use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::{sphere::Point, tree::Tree};
use crate::{
    error::{Error, Result},
    flat::{Flat, Packer, Unpacker},
};
pub use build::GridSize;
use given::Given;
pub use lattice::Lattice;
pub(super) use part::GridPart;
use shapes::Shapes;

/// A mesh. What follows from its coordinates is worked out at its first use, or found in the run.
pub struct Mesh {
    pub(super) given: Given,
    shapes: OnceLock<Shapes>,
    tree: OnceLock<Tree>,
    pub(super) key: OnceLock<u64>,
    /// The keys of the meshes that were found to have these cells up to rounding, or not to.
    pub(super) compared: Mutex<Vec<(u64, bool)>>,
}

impl Serialize for Mesh {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.given.with_absent_marked().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Mesh {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Given::deserialize(deserializer)?.with_absent_found();
        given.try_into().map_err(serde::de::Error::custom)
    }
}

impl TryFrom<Given> for Mesh {
    type Error = Error;

    fn try_from(mut given: Given) -> Result<Self> {
        let cells = given.check_centres()?;
        given.check_corners(cells)?;
        given.check_polygons()?;
        Ok(Self {
            given,
            shapes: OnceLock::new(),
            tree: OnceLock::new(),
            key: OnceLock::new(),
            compared: Mutex::default(),
        })
    }
}

impl Mesh {
    #[inline]
    fn shapes(&self) -> &Shapes {
        self.shapes.get_or_init(|| Shapes::new(&self.given))
    }

    /// The corners of a cell, anticlockwise; none if it has no area.
    #[inline]
    pub fn ring(&self, cell: usize) -> &[Point] {
        let Shapes { rings, starts, .. } = self.shapes();
        let starts = &starts[cell..cell + 2];
        &rings[starts[0]..starts[1]]
    }

    /// The area of each cell on the unit sphere; zero for one that repeats another.
    pub fn areas(&self) -> &[f64] {
        &self.shapes().areas
    }

    /// The centres in space; NaN for an absent cell.
    pub fn points(&self) -> &Flat<Point> {
        &self.shapes().lattice.centres
    }

    /// The cell that this one repeats, or itself.
    pub fn twin(&self, cell: usize) -> usize {
        let Shapes { areas, twins, .. } = self.shapes();
        if areas.get(cell) != Some(&0.0) {
            return cell;
        }
        let found = twins.binary_search_by_key(&cell, |pair| pair[0]);
        found.map_or(cell, |at| twins[at][1])
    }

    /// The centres of a curvilinear or a rotated grid, and those across its borders.
    pub fn lattice(&self) -> Lattice {
        self.shapes().lattice.clone()
    }

    /// Finds cells by where they are.
    pub fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| self.shapes().tree())
    }

    /// What a run keeps it under: a hash of its coordinates.
    pub fn key(&self) -> u64 {
        *self.key.get_or_init(|| {
            let mut packer = Packer::default();
            self.given.pack(&mut packer);
            packer.key("mesh")
        })
    }

    /// Packs it with all that follows from it. Of that, it keeps nothing itself.
    pub fn pack(&self, packer: &mut Packer) {
        let shapes = Shapes::new(&self.given);
        self.given.pack(packer);
        shapes.pack(packer);
        shapes.tree().pack(packer);
    }

    pub fn unpack(key: u64, packed: &mut impl Unpacker) -> Result<Self> {
        let given = Given::unpack(packed)?;
        Ok(Self {
            shapes: Shapes::unpack(given.shape, packed)?.into(),
            tree: Tree::unpack(packed)?.into(),
            key: key.into(),
            compared: Mutex::default(),
            given,
        })
    }
}

//! The target's side of the sparse kernel, whose rows are the chunks of a matrix.

use std::sync::Arc;

use super::{gather::frame, matrix::Matrix};
use crate::{
    grid::{Tile, sphere::Point},
    regrid::{
        Direction,
        stages::finish::Sheet,
        transfer::Route,
        weights::links::{Centres, centre},
    },
};

/// The valid cells of one level of the source.
#[derive(Default)]
pub(super) struct Donors {
    pub centres: Arc<Centres>,
    /// The channels of every cell.
    pub cells: Vec<[f64; 5]>,
}

/// A tile's cells, with their weights.
pub(super) struct Targets {
    pub matrix: Arc<Matrix>,
    tile: Tile,
    /// The target's mask in the tile's order, for one level or for each of the tile's.
    masks: Vec<Box<[bool]>>,
}

impl Targets {
    pub fn new(route: &Route, tile: &Tile, matrix: Arc<Matrix>) -> Self {
        let target = &route.target;
        let per_level = target.mask().is_some_and(|mask| mask.len() == target.len());
        let masks = (0..if per_level { route.vertical.len() } else { 1 }).filter_map(|k| {
            let mask = target.mask_level(route.tile.level(k))?;
            Some(tile.columns(target).map(|cell| mask[cell]).collect())
        });
        Self {
            matrix,
            tile: tile.clone(),
            masks: masks.collect(),
        }
    }

    /// The direction of the wanted component in each cell.
    pub fn directions(&self, route: &Route, wanted: Direction) -> Vec<Point> {
        let cells = self.tile.columns(&route.target);
        cells
            .map(|cell| frame(&route.target, cell)[wanted as usize])
            .collect()
    }

    /// The grid's index of each cell of row `j`.
    fn cell(&self, route: &Route, j: usize) -> impl Fn(usize) -> usize {
        let (first, nx) = (self.matrix.chunks[j].targets.start, route.target.shape()[2]);
        let (x, y, list) = (self.tile.x(), self.tile.y(), self.tile.cell_indices());
        move |i| match (list, first + i) {
            (Some(list), at) => list[at],
            (None, at) => (y.start + at / x.len()) * nx + x.start + at % x.len(),
        }
    }
}

impl Sheet for Targets {
    type Projection = Vec<Point>;
    type Donors = Donors;

    fn place(&self, route: &Route, k: usize, j: usize) -> usize {
        let (first, width) = (self.matrix.chunks[j].targets.start, self.tile.x().len());
        route.place(k, first / width) + first % width
    }

    fn cover(&self, j: usize) -> (&[f64], f64) {
        (&self.matrix.chunks[j].cover, 1.0)
    }

    fn is_covered(&self, j: usize) -> bool {
        self.matrix.chunks[j].covered
    }

    fn mask<'s>(&'s self, _: &'s Route, k: usize, j: usize) -> Option<&'s [bool]> {
        let mask = self.masks.get(k).or(self.masks.first())?;
        Some(&mask[self.matrix.chunks[j].targets.clone()])
    }

    fn area(&self, route: &Route, j: usize) -> impl Fn(usize) -> f64 {
        let cell = self.cell(route, j);
        move |i| route.target.area(cell(i))
    }

    fn project(
        &self,
        directions: &Vec<Point>,
        _: &Route,
        j: usize,
    ) -> impl Fn(usize, [f64; 3]) -> f64 {
        let directions = &directions[self.matrix.chunks[j].targets.clone()];
        move |i, vector| directions[i].dot(Point(vector))
    }

    fn donor<'s>(
        &'s self,
        donors: &'s Donors,
        route: &'s Route,
        j: usize,
    ) -> impl Fn(usize) -> Option<[f64; 5]> {
        let cell = self.cell(route, j);
        move |i| Some(donors.cells[donors.centres.nearest(centre(&route.target, cell(i)))?])
    }
}

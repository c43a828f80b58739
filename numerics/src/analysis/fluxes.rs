//! The divergence on a mesh: the flux out through a cell's edges, over its area.
//!
//! The wind on an edge is the mean of two quadratic fits, one around the cell on either side. So
//! what leaves one cell enters the next, and the order stays two where the mesh has kinks, as along
//! the seams of a cubed sphere. Winds are fitted as vectors in space, to which no pole is special.

use super::{Real, quadratic::Quadratic, share};
use crate::{
    error::Result,
    grid::{
        EARTH_RADIUS, Grid, Mesh,
        adjacency::{Adjacency, Neighbour},
        fit::Degree,
        sphere::{Point, edges},
    },
    memory::check_room,
    regrid::Threads,
};

/// Setting a cell up is about as much work as reading this many.
const SET_UP: usize = 1000;
/// Likewise for finding its divergence.
const APPLY: usize = 32;
/// About what a quadrilateral takes during the set-up: its neighbours, its fit and its stencils.
const BYTES_PER_CELL: usize = 1600;
/// The cells that a thread sets up at a time.
const BATCH: usize = 256;

/// Cells, each with the weights of its two components.
type FluxWeights = Box<[(usize, [f64; 2])]>;

pub(super) struct Fluxes {
    /// For each cell: from the fits on both sides, and for use beside a gap from its own alone.
    stencils: Vec<Option<[FluxWeights; 2]>>,
}

impl Fluxes {
    /// For the divergence of `(a, sign × b)`.
    pub fn new(grid: &Grid, mesh: &Mesh, sign: f64, threads: &Threads) -> Result<Self> {
        let cells = grid.level_len();
        check_room(cells, BYTES_PER_CELL)?;
        let neighbours = each(cells, threads, |cell| {
            let mut around = Vec::new();
            if mesh.areas()[cell] > 0.0 {
                Adjacency::Mesh(mesh).around(cell, &mut around);
            }
            around
        })?;
        let (centres, frames): (Vec<_>, Vec<_>) = (0..cells)
            .map(|cell| {
                let ([lon, lat], angles) = (grid.centre(cell), grid.angles());
                let [a, b] = Point::frame(lon, lat, angles.map_or(0.0, |angles| angles[cell]));
                (Point::at(lon, lat), [a, b * sign])
            })
            .unzip();
        let fits = each(cells, threads, |cell| {
            fit(mesh, &neighbours, &centres, cell)
        })?;
        let stencils = each(cells, threads, |cell| {
            let cell = mesh.twin(cell);
            let (own, area) = (fits[cell].as_ref()?, mesh.areas()[cell]);
            let (mut shared, mut alone) = (Vec::new(), Vec::new());
            for ((from, to), other) in
                edges(mesh.ring(cell)).zip(across(mesh.ring(cell), &neighbours[cell]))
            {
                let length = 2.0 * (from.chord(to) / 2.0).asin();
                let outward = from.normal(to).unit() * (-length / (area * EARTH_RADIUS));
                let flux = |(cell, weight): (usize, f64)| {
                    (cell, frames[cell].map(|axis| weight * outward.dot(axis)))
                };
                let other = other.and_then(|other| fits[other].as_ref()).unwrap_or(own);
                let both = own.along(from, to).chain(other.along(from, to));
                shared.extend(both.map(|(cell, weight)| flux((cell, weight / 2.0))));
                alone.extend(own.along(from, to).map(flux));
            }
            Some([shared, alone].map(merged))
        })?;
        Ok(Self { stencils })
    }

    pub fn apply<T: Real>(
        &self,
        [a, b]: [&[T]; 2],
        out: &mut [T],
        threads: &Threads,
    ) -> Result<()> {
        let cells = self.stencils.len();
        share(threads, APPLY * out.len(), out, 1, |first, out| {
            for (at, out) in (first..).zip(out) {
                let (a, b) = (&a[at - at % cells..], &b[at - at % cells..]);
                let sum = |stencil: &FluxWeights| -> f64 {
                    let terms = stencil.iter();
                    (terms.map(|&(i, [p, q])| p * a[i].to_f64() + q * b[i].to_f64())).sum()
                };
                let mut sums = self.stencils[at % cells].iter().flatten().map(sum);
                *out = T::cast_f64(sums.find(|sum| !sum.is_nan()).unwrap_or(f64::NAN));
            }
        })
    }
}

fn each<R: Send>(
    cells: usize,
    threads: &Threads,
    work: impl Fn(usize) -> R + Sync,
) -> Result<Vec<R>> {
    let firsts = Vec::from_iter((0..cells).step_by(BATCH));
    let batches = threads.map(&firsts, SET_UP * cells, |&first| {
        Vec::from_iter((first..cells.min(first + BATCH)).map(&work))
    })?;
    Ok(batches.into_iter().flatten().collect())
}

/// The cell across each edge of a ring, among those that touch it.
fn across(ring: &[Point], around: &[Neighbour]) -> impl Iterator<Item = Option<usize>> {
    (0..ring.len()).map(move |corner| {
        let has_edge =
            |it: &&Neighbour| it.has_corner(corner) && it.has_corner((corner + 1) % ring.len());
        around.iter().find(has_edge).map(|it| it.cell)
    })
}

/// To the cells that touch this one. On a border, or if those do not settle it, to the next too.
fn fit(
    mesh: &Mesh,
    neighbours: &[Vec<Neighbour>],
    centres: &[Point],
    cell: usize,
) -> Option<Quadratic> {
    let touching = |cell: usize| neighbours[cell].iter().map(|it| it.cell);
    let (ring, near) = (mesh.ring(cell), Vec::from_iter(touching(cell)));
    let to = |around: &[usize], least| Quadratic::new(cell, ring, around, centres, least);
    let inside = across(ring, &neighbours[cell]).all(|other| other.is_some());
    (inside.then(|| to(&near, Degree::Parabola)).flatten()).or_else(|| {
        let mut wider = Vec::from_iter(touching(cell).flat_map(touching).chain(near));
        wider.sort_unstable();
        wider.dedup();
        to(&wider, Degree::Plane)
    })
}

/// With one term for each cell.
fn merged(mut terms: Vec<(usize, [f64; 2])>) -> FluxWeights {
    terms.sort_by_key(|term| term.0);
    terms.dedup_by(|(cell, [p, q]), (kept, sum)| {
        if cell == kept {
            *sum = [sum[0] + *p, sum[1] + *q];
        }
        cell == kept
    });
    terms[..].into()
}

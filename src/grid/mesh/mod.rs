//! Cells on the sphere that are known one by one, not as the product of two axes.

mod build;
mod lattice;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    Axis, GridKind, check_cells,
    sphere::{self, Point},
};
use crate::error::{Error, Result, refuse};
pub use build::GridSize;
pub(crate) use lattice::Lattice;

/// Corners closer than this, in radians, are one.
const SAME_CORNER: f64 = 1e-13;
/// The cosine of the furthest that a corner may lie from the middle of its cell.
const WIDEST: f64 = 0.1;

/// What is serialised of a mesh, so that a received one is checked too.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Given {
    pub kind: GridKind,
    /// The rows and columns.
    pub shape: [usize; 2],
    /// Longitudes and latitudes.
    pub centres: [Vec<f64>; 2],
    /// Likewise, the same number for each cell.
    pub corners: [Vec<f64>; 2],
    /// The axes and the pole that the rest was made from.
    pub rotation: Option<([Axis; 2], [f64; 2])>,
}

/// A mesh with its polygons worked out.
#[derive(Deserialize)]
#[serde(try_from = "Given")]
pub(crate) struct Mesh {
    pub(super) given: Given,
    /// Each cell's distinct corners, anticlockwise.
    rings: Vec<Point>,
    /// Where each ring starts, and the last ends.
    starts: Vec<usize>,
    /// On the unit sphere.
    areas: Vec<f64>,
    /// The cells that repeat another.
    twins: HashMap<usize, usize>,
}

impl Serialize for Mesh {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.given.serialize(serializer)
    }
}

impl Given {
    fn check_centres(&mut self) -> Result<usize> {
        let [ny, nx] = self.shape;
        check_cells(1, ny, nx)?;
        if nx * ny == 0 {
            refuse!("the grid has no cells");
        }
        if self.kind == GridKind::Indexed {
            return Ok(0);
        }
        if self.centres.iter().any(|list| list.len() != nx * ny) {
            let [lons, lats] = self.centres.each_ref().map(Vec::len);
            refuse!(
                "there are {lons} longitudes and {lats} latitudes for {} cells",
                nx * ny
            );
        }
        check_places(&mut self.centres, "the centre", 1)?;
        Ok(nx * ny)
    }

    /// Also turns the NaN that pads a cell's corners into the corner before it.
    fn check_corners(&mut self, cells: usize) -> Result<usize> {
        let [lons, lats] = self.corners.each_ref().map(Vec::len);
        let count = lons / cells;
        if lons != lats || lons != count * cells || (count < 3) != (self.kind == GridKind::Points) {
            refuse!(
                "the corners have {lons} longitudes and {lats} latitudes; give the same number, \
                 3 or more, for each of the {cells} cells"
            );
        }
        let [lon, lat] = &mut self.corners;
        for i in (0..lons).filter(|i| i % count > 0) {
            if lon[i].is_nan() && lat[i].is_nan() {
                (lon[i], lat[i]) = (lon[i - 1], lat[i - 1]);
            }
        }
        check_places(&mut self.corners, "a corner", count)?;
        Ok(count)
    }

    fn centre(&self, cell: usize) -> Point {
        Point::at(self.centres[0][cell], self.centres[1][cell])
    }

    fn lattice(&self) -> Lattice {
        Lattice::new(self.shape[1], self.shape[0], |cell| self.centre(cell))
    }

    fn twins(&self) -> HashMap<usize, usize> {
        let [ny, nx] = self.shape;
        match &self.rotation {
            Some(([x, _], _)) => (0..ny)
                .flat_map(|y| (x.distinct()..nx).map(move |i| (y * nx + i, y * nx + x.twin(i))))
                .collect(),
            None if self.kind == GridKind::Curvilinear => {
                self.lattice().twins().into_iter().collect()
            }
            None => HashMap::new(),
        }
    }
}

fn check_places([lons, lats]: &mut [Vec<f64>; 2], what: &str, per_cell: usize) -> Result<()> {
    for (i, (lon, lat)) in lons.iter().zip(lats).enumerate() {
        if !(lon.abs() <= 1e4 && lat.abs() <= 90.0 + super::axis::PAST_POLE) {
            refuse!(
                "{what} of cell {} has longitude {lon:?} and latitude {lat:?}, which is no place \
                 on the sphere; are they swapped, or fill values?",
                i / per_cell
            );
        }
        *lat = lat.clamp(-90.0, 90.0);
    }
    Ok(())
}

impl TryFrom<Given> for Mesh {
    type Error = Error;

    fn try_from(mut given: Given) -> Result<Self> {
        let cells = given.check_centres()?;
        let count = match cells {
            0 => 0,
            _ => given.check_corners(cells)?,
        };
        let (mut rings, mut starts) = (Vec::with_capacity(cells * count), vec![0]);
        let (mut areas, mut crossed) = (Vec::with_capacity(cells), 0);
        let mut ring: Vec<Point> = Vec::new();
        for cell in 0..cells {
            let [lon, lat] = &given.corners;
            ring.clear();
            ring.extend((cell * count..(cell + 1) * count).map(|i| Point::at(lon[i], lat[i])));
            ring.dedup_by(|a, b| a.chord(*b) < SAME_CORNER);
            if ring.len() > 1 && ring[0].chord(ring[ring.len() - 1]) < SAME_CORNER {
                ring.pop();
            }
            let middle = ring.iter().fold(Point::default(), |sum, &p| sum + p).unit();
            if !ring.iter().all(|corner| corner.dot(middle) > WIDEST) {
                refuse!("cell {cell} spans nearly a hemisphere or more; are its corners right?");
            }
            let area = sphere::area(&ring);
            if area < 0.0 {
                ring.reverse();
            }
            crossed += usize::from(ring.len() == 4 && sphere::right_turns(&ring) == 2);
            let thin = ring.len() < 3 || area.abs() < SAME_CORNER * ring[0].chord(ring[1]);
            rings.extend(if thin { &[][..] } else { &ring });
            starts.push(rings.len());
            areas.push(if thin { 0.0 } else { area.abs() });
        }
        if crossed * 2 > cells {
            refuse!("the edges of the cells cross; give each cell's corners in turn around it");
        }
        let twins = given.twins();
        twins.keys().for_each(|&cell| areas[cell] = 0.0);
        Ok(Self {
            given,
            rings,
            starts,
            areas,
            twins,
        })
    }
}

impl Mesh {
    /// The corners of a cell, anticlockwise; none if it has no area.
    #[inline]
    pub fn ring(&self, cell: usize) -> &[Point] {
        &self.rings[self.starts[cell]..self.starts[cell + 1]]
    }

    /// The area of each cell on the unit sphere; zero for one that repeats another.
    pub fn areas(&self) -> &[f64] {
        &self.areas
    }

    /// The cell that this one repeats, or itself.
    pub fn twin(&self, cell: usize) -> usize {
        match self.areas.get(cell) {
            Some(0.0) => *self.twins.get(&cell).unwrap_or(&cell),
            _ => cell,
        }
    }

    /// The centres of a curvilinear or a rotated grid, and those across its borders.
    pub fn lattice(&self) -> Lattice {
        self.given.lattice()
    }

    /// The longitudes and latitudes of the centres, then those of the corners.
    pub(super) fn lists(&self) -> [&[f64]; 4] {
        let Given {
            centres: [a, b],
            corners: [c, d],
            ..
        } = &self.given;
        [a, b, c, d]
    }
}

//! Knowing a grid again at a restart, which may be on another processor.
//!
//! Many coordinates are derived: inferred corners, the angles of rows, Gaussian latitudes, the places
//! of a projection. Their last bits depend on the processor's sines, so a hash of them will not do.

use serde::Serialize;

use super::{Grid, sphere::Point};
use crate::flat::Packer;

/// A radian in a [`Likeness`].
const RADIAN: f64 = (1_u64 << 40) as f64;
/// Likenesses this close are of one grid. It is about 6 mm on the Earth.
const ROUNDING: u64 = 1 << 10;
/// Terms are summed as integers, in steps this many bits finer than those of a likeness.
const FINER: u32 = 12;
/// Angles count so much less, since those of small cells have fewer good digits.
const ANGLE: f64 = 1e-3;

/// A number that differs little between grids that differ only by rounding, and much between others.
/// Checkpoints store it, so it must stay the same in every release.
///
/// It is a hash of all that is exact, plus a sum of the coordinates on the sphere with weights that
/// look random. Cells of a mesh that are masked on all levels add nothing, since models drop blocks
/// that are all land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Likeness(pub u64);

/// A weight of either sign and a size from 0.5 to 1, for the term with this number.
fn weight(number: usize) -> f64 {
    let bits = xxhash_rust::xxh3::xxh3_64(&(number as u64).to_le_bytes());
    let size = 0.5 + (bits >> 32) as f64 / (1_u64 << 33) as f64;
    if bits & 1 == 0 { size } else { -size }
}

/// A direction that looks random, from three weights.
fn direction(first: usize) -> Point {
    Point([0, 1, 2].map(|axis| weight(first + axis)))
}

impl Likeness {
    /// That of a grid. It takes a pass over the cells, unless the grid is rectilinear.
    pub fn of(grid: &Grid) -> Self {
        Self(*grid.0.hashes.likeness.get_or_init(|| {
            let mut sum = 0_i128;
            let mut add =
                |term: f64| sum += i128::from((term * RADIAN * f64::from(1 << FINER)) as i64);
            let mut exact = Packer::default();
            exact.value(&Exact::of(grid));
            match grid.mesh() {
                Some(_) if !grid.has_coordinates() => (),
                Some(_) => add_cells(grid, &mut add),
                None if grid.is_lonlat() => {
                    let bounds = [grid.x_bounds(), grid.y_bounds()].map(<[_]>::as_flattened);
                    let all = [grid.x(), grid.y()].into_iter().chain(bounds).flatten();
                    (all.enumerate()).for_each(|(at, it)| add(weight(at) * it.to_radians()));
                }
                None => exact.value(&grid.surface().fingerprint()),
            }
            exact.key("likeness").wrapping_add((sum >> FINER) as u64)
        }))
    }

    /// How far it is from another, if that is only rounding.
    pub fn distance(self, other: Self) -> Option<u64> {
        let distance = (self.0.wrapping_sub(other.0) as i64).unsigned_abs();
        (distance <= ROUNDING).then_some(distance)
    }
}

impl std::fmt::Display for Likeness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// What no processor changes.
#[derive(Serialize)]
struct Exact<'g> {
    kind: String,
    shape: [usize; 3],
    levels: Option<&'g [f64]>,
    level_bounds: Option<&'g [[f64; 2]]>,
    mask: Option<u64>,
    has_angles: bool,
}

impl<'g> Exact<'g> {
    fn of(grid: &'g Grid) -> Self {
        Self {
            kind: grid.kind().to_string(),
            shape: grid.shape(),
            levels: grid.levels(),
            level_bounds: grid.level_bounds(),
            mask: (grid.mask()).map(|mask| xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(mask))),
            has_angles: grid.angles().is_some(),
        }
    }
}

/// Gives a term for each cell of a mesh that is unmasked on some level. Points in space serve, since
/// rounding may turn a longitude of 180° into -180°, and at a pole into any other.
fn add_cells(grid: &Grid, add: &mut impl FnMut(f64)) {
    let Some(mesh) = grid.mesh() else { return };
    for cell in grid.unmasked_columns() {
        let (centre, first) = (mesh.points()[cell], 8 * cell);
        let across = direction(first + 3);
        let corners = (mesh.ring(cell).iter()).map(|&it| across.dot(it - centre).abs());
        let angle = grid.angles().map_or(0.0, |angles| {
            let (sin, cos) = super::sphere::bearing(angles[cell]);
            ANGLE * (weight(first + 6) * sin + weight(first + 7) * cos)
        });
        add(direction(first).dot(centre) + across.0[0] * corners.sum::<f64>() + angle);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_alike(a: &Grid, b: &Grid) -> bool {
        Likeness::of(a).distance(Likeness::of(b)).is_some()
    }

    /// Rows and columns up to a pole, with corners on the seam, after a change to the numbers in them.
    fn cells(mut change: impl FnMut(usize, usize, f64) -> f64) -> Grid {
        let rows = Grid::named("global_3")
            .unwrap()
            .around_pole([180.0, 90.0])
            .unwrap();
        let ([lon, lat], [lons, lats]) = (rows.centres().unwrap(), rows.corners().unwrap());
        let lists = [lon, lat, lons, lats, &vec![180.0; lon.len()]].map(<[f64]>::to_vec);
        let [lon, lat, lons, lats, angles] = std::array::from_fn(|list| {
            Vec::from_iter((lists[list].iter().enumerate()).map(|(at, &it)| change(list, at, it)))
        });
        let grid = Grid::curvilinear_with_corners(120, 60, &lon, &lat, &lons, &lats);
        grid.unwrap().with_angles(&angles).unwrap()
    }

    #[test]
    fn other_last_bits_leave_a_grid_alike() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut rounded = |value: f64| match random.bool() {
            true if value.abs() == 180.0 => -value,
            true => value.next_up().next_up(),
            false => value.next_down(),
        };
        let (one, other) = (cells(|_, _, it| it), cells(|_, _, it| rounded(it)));
        assert!(one != other && is_alike(&one, &other));
        let gaussian = Grid::named("n320").unwrap();
        let lat = Vec::from_iter(gaussian.y().iter().map(|&it| rounded(it)));
        assert!(is_alike(
            &gaussian,
            &Grid::lonlat(gaussian.x(), &lat).unwrap()
        ));
    }

    #[test]
    fn a_small_change_to_any_number_makes_another_grid_unless_its_cell_is_masked() {
        let (plain, mask) = (
            cells(|_, _, it| it),
            Vec::from_iter((0..7200).map(|it| it != 4000)),
        );
        for (list, at, change) in [
            (0, 4000, 1e-5),
            (1, 4000, 1e-5),
            (2, 16_001, 1e-5),
            (3, 16_002, 1e-5),
            (4, 4000, 1e-2),
        ] {
            let moved = cells(|own, place, it| it + change * f64::from((own, place) == (list, at)));
            assert!(!is_alike(&plain, &moved), "list {list}");
            let [a, b] = [&plain, &moved].map(|it| it.clone().with_mask(&mask).unwrap());
            assert!(is_alike(&a, &b) && !is_alike(&a, &plain));
        }
        let rows = |x: f64, level| Grid::lonlat(&[0.0, x], &[0.0, 1.0])?.with_levels(&[level]);
        let [same, wider, deeper] =
            [rows(1.0, 5.0), rows(1.000_01, 5.0), rows(1.0, 6.0)].map(Result::unwrap);
        assert!(!is_alike(&same, &wider) && !is_alike(&same, &deeper));
    }

    #[test]
    fn what_checkpoints_hold_stays_the_same() {
        let found = [Grid::named("r8x4").unwrap(), cells(|_, _, it| it)]
            .map(|it| Likeness::of(&it).to_string());
        assert_eq!(found, ["2c0365ba5ab846ae", "bcca76bae95766d6"]);
    }
}

//! Diffusion on a sphere, which keeps the field's area integral.

use std::{f64::consts::TAU, ops::Range};

use couplet::{Error, Grid, Result};

/// One time step: explicit between rows, and implicit along them, where cells near a pole are narrow.
pub struct Diffusion {
    columns: usize,
    rows: Vec<DiffusionRow>,
}

struct DiffusionRow {
    /// The rows before and after, each with the share of their difference that a step takes over.
    neighbours: [(usize, f64); 2],
    /// The same share for the next cell in the row.
    along: f64,
}

impl Diffusion {
    /// `spread` is the diffusivity times the time step, on a sphere of radius 1.
    pub fn new(grid: &Grid, spread: f64) -> Result<Self> {
        let [_, ny, columns] = grid.shape();
        let row = |j: usize| {
            let [first, last] = grid.y_bounds()[j].map(f64::to_radians);
            let area = (last.sin() - first.sin()).abs();
            let across = |other: usize, edge: f64| {
                let distance = (grid.y()[other] - grid.y()[j]).to_radians().abs();
                let share = spread * edge.cos() / distance / area;
                (other, if other == j { 0.0 } else { share })
            };
            let width = TAU / columns as f64 * first.midpoint(last).cos();
            DiffusionRow {
                neighbours: [
                    across(j.saturating_sub(1), first),
                    across((j + 1).min(ny - 1), last),
                ],
                along: spread / (width * width),
            }
        };
        let rows = Vec::from_iter((0..ny).map(row));
        let taken = |row: &DiffusionRow| row.neighbours[0].1 + row.neighbours[1].1;
        match rows.iter().map(taken).fold(0.0, f64::max) {
            ..=1.0 => Ok(Self { columns, rows }),
            excess => Err(Error::invalid(format!(
                "--diffusion is {excess:.2} times what is stable with {ny} rows: lower it, or \
                 take a coarser --grid"
            ))),
        }
    }

    /// Fills `new`, which holds `rows`. `old` starts at the row `first` and has their neighbours too.
    pub fn apply(&self, old: &[f64], first: usize, new: &mut [f64], rows: Range<usize>) {
        let old = |j: usize| &old[(j - first) * self.columns..][..self.columns];
        for (j, new) in rows.zip(new.chunks_mut(self.columns)) {
            let [(before, a), (after, b)] = self.rows[j].neighbours;
            let (before, own, after) = (old(before), old(j), old(after));
            for i in 0..self.columns {
                new[i] = own[i] + a * (before[i] - own[i]) + b * (after[i] - own[i]);
            }
            smooth(new, self.rows[j].along);
        }
    }
}

/// Solves `new[i] - share × (new[i-1] - 2 new[i] + new[i+1]) = old[i]` around a ring, in place.
///
/// That factors into two exponentially weighted running means, one in each direction.
fn smooth(ring: &mut [f64], share: f64) {
    let memory = 2.0 * share / (1.0 + 2.0 * share + (1.0 + 4.0 * share).sqrt());
    let next = |mean: f64, value: &f64| memory * mean + (1.0 - memory) * value;
    for _ in 0..2 {
        // The mean at the seam after any number of laps.
        let mut mean = ring.iter().fold(0.0, next) / (1.0 - memory.powi(ring.len() as i32));
        for value in ring.iter_mut() {
            mean = next(mean, value);
            *value = mean;
        }
        ring.reverse();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spherical_harmonic_decays_at_its_analytic_rate() {
        // Of degree 2, so its Laplacian is -6 times itself.
        let harmonic = |lon: f64, lat: f64| (2.0 * lat.to_radians()).sin() * lon.to_radians().cos();
        let (grid, spread) = (Grid::named("n32").unwrap(), 1e-4);
        let rows = grid.y().iter();
        let old = rows.flat_map(|&lat| grid.x().iter().map(move |&lon| harmonic(lon, lat)));
        let (old, mut new) = (Vec::from_iter(old), vec![0.0; grid.len()]);
        let diffusion = Diffusion::new(&grid, spread).unwrap();
        diffusion.apply(&old, 0, &mut new, 0..64);
        for i in 8 * 128..56 * 128 {
            let rate = (new[i] - old[i]) / spread;
            assert!((rate + 6.0 * old[i]).abs() < 0.05, "{rate} in cell {i}");
        }
    }
}

//! The field with a given Laplacian, on a lon-lat grid: the globe, or a part of it with a border.
//!
//! The Laplacian is that of finite volumes, over five points. A Fourier transform along the rows
//! leaves one tridiagonal system for each wave, and all waves are eliminated side by side. Rows that
//! do not close the circle are closed by their mirror image: negated for a field that is zero on the
//! border, and as it is for one whose slope across the border is given.

use std::{f64::consts::PI, sync::Arc};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex, num_complex::Complex64};

use super::{
    Real,
    border::{Border, is_pole},
    share,
};
use crate::{
    error::{Result, refuse},
    grid::{EARTH_RADIUS, Grid},
    regrid::Threads,
};

/// The share of their spacing by which rounded longitudes may be off.
const EVEN: f64 = 0.01;
/// Solving for a cell is about as much work as reading this many.
const WORK: usize = 16;

/// What holds on the border of a region.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Boundary {
    /// The field is zero (Dirichlet).
    Zero,
    /// The field's slope across it is the wind along it (Neumann), and the field's mean is zero.
    WindAlong,
}

pub(super) struct Poisson {
    /// With the columns that repeat the first ones.
    nx: usize,
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
    /// Of each row, in sin(lat).
    areas: Vec<f64>,
    /// For the edge before each row, and after the last: its length over the step across it.
    links: Vec<f64>,
    /// The inverse pivots, by row and wave.
    pivots: Vec<f64>,
    /// The factor of a row's mirror image, if rows need one.
    mirror: Option<f64>,
    /// Whether the zonal means are free up to a constant, which is chosen to give a mean of zero.
    is_free: bool,
    /// Only for [`Boundary::WindAlong`].
    border: Option<Border>,
}

impl Poisson {
    pub fn new(grid: &Grid, boundary: Boundary) -> Result<Self> {
        if !grid.is_lonlat() || grid.x_axis().distinct().min(grid.y().len()) < 3 {
            refuse!(
                "it needs a lon-lat grid with three points or more on each axis, not {grid}; regrid \
                 the winds"
            );
        }
        let (x, edges, lat) = (grid.x_axis(), grid.y_bounds(), grid.y());
        let (columns, ny) = (x.distinct(), lat.len());
        let offset = |i: usize| (x.position(i) - x.position(0)).abs();
        let (n, step) = match x.is_closed() {
            true => (columns, 360.0 / columns as f64),
            false => (2 * columns, offset(columns - 1) / (columns - 1) as f64),
        };
        if (0..columns).any(|i| (offset(i) / step - i as f64).abs() > EVEN) {
            refuse!("it needs evenly spaced longitudes; regrid the winds");
        }
        let link = |edge: f64, step: f64| edge.to_radians().cos() / step.abs().to_radians();
        let mut links = vec![0.0; ny + 1];
        for j in 1..ny {
            links[j] = link(edges[j][0], lat[j] - lat[j - 1]);
        }
        for (at, row, edge) in [(0, 0, edges[0][0]), (ny, ny - 1, edges[ny - 1][1])] {
            if boundary == Boundary::Zero && !is_pole(edge) {
                // A file's bounds may put a row on the border itself.
                links[at] = link(edge, (edge - lat[row]).abs().max(1e-6));
            }
        }
        let (waves, half_step) = (n / 2 + 1, step.to_radians() / 2.0);
        let mut pivots = vec![0.0; ny * waves];
        for wave in 0..waves {
            let (number, mut last) = ((wave as f64 * PI / n as f64).sin() / half_step, 0.0);
            for j in 0..ny {
                // On a pole this is so large that only the zonal mean is left.
                let height = (edges[j][1] - edges[j][0]).abs().to_radians();
                let along = number * number * height / lat[j].to_radians().cos();
                last = 1.0 / (along + links[j + 1] + links[j] * (1.0 - links[j] * last));
                pivots[j * waves + wave] = last;
            }
        }
        let is_free = links[0] == 0.0 && links[ny] == 0.0;
        if is_free {
            // This holds the last row's mean at zero.
            pivots[(ny - 1) * waves] = 0.0;
        }
        let (mirror, border) = match boundary {
            Boundary::Zero => (-1.0, None),
            Boundary::WindAlong => (1.0, Some(Border::new(grid))),
        };
        let mut planner = RealFftPlanner::new();
        Ok(Self {
            nx: x.len(),
            forward: planner.plan_fft_forward(n),
            inverse: planner.plan_fft_inverse(n),
            areas: grid.y_axis().measures().to_vec(),
            links,
            pivots,
            mirror: (!x.is_closed()).then_some(mirror),
            is_free,
            border,
        })
    }

    /// Replaces each level by the field that has it for a Laplacian. `wind` is the pair of arrays that
    /// the levels were differentiated from.
    pub fn solve<T: Real>(
        &self,
        wind: [&[T]; 2],
        levels: &mut [T],
        threads: &Threads,
    ) -> Result<()> {
        if levels.iter().any(|value| !value.to_f64().is_finite()) {
            refuse!(
                "it needs the wind in every cell, and some are missing; fill them first, as \
                 regridding does with the option `fill`"
            );
        }
        let cells = self.nx * self.areas.len();
        if let Some(border) = &self.border {
            for (index, level) in levels.chunks_mut(cells).enumerate() {
                border.take_out(wind.map(|wind| &wind[index * cells..]), level);
            }
        }
        share(threads, WORK * levels.len(), levels, cells, |_, levels| {
            let mut spectra = vec![Complex64::default(); self.pivots.len()];
            (levels.chunks_mut(cells)).for_each(|level| self.solve_level(level, &mut spectra));
        })
    }

    fn solve_level<T: Real>(&self, level: &mut [T], spectra: &mut [Complex64]) {
        const FITS: &str = "the plan made the buffers, and real rows have real means";
        let (n, waves) = (self.forward.len(), self.forward.complex_len());
        let (mut line, mut scratch) = (vec![0.0; n], self.forward.make_scratch_vec());
        for (row, spectrum) in level.chunks(self.nx).zip(spectra.chunks_mut(waves)) {
            (line.iter_mut().zip(row)).for_each(|(out, value)| *out = value.to_f64());
            if let Some(factor) = self.mirror {
                let image = line.iter_mut().rev().zip(row);
                image.for_each(|(out, value)| *out = factor * value.to_f64());
            }
            (self
                .forward
                .process_with_scratch(&mut line, spectrum, &mut scratch))
            .expect(FITS);
        }
        self.remove_mean(spectra, waves);
        let scale = -EARTH_RADIUS * EARTH_RADIUS / n as f64;
        for (j, area) in self.areas.iter().enumerate() {
            for at in j * waves..(j + 1) * waves {
                let before = at.checked_sub(waves).map_or(0.0.into(), |at| spectra[at]);
                spectra[at] =
                    (spectra[at] * (scale * area) + before * self.links[j]) * self.pivots[at];
            }
        }
        for j in (1..self.areas.len()).rev() {
            for at in (j - 1) * waves..j * waves {
                spectra[at] += spectra[at + waves] * (self.links[j] * self.pivots[at]);
            }
        }
        self.remove_mean(spectra, waves);
        let mut scratch = self.inverse.make_scratch_vec();
        for (row, spectrum) in level.chunks_mut(self.nx).zip(spectra.chunks_mut(waves)) {
            spectrum[0].im = 0.0;
            if n % 2 == 0 {
                spectrum[waves - 1].im = 0.0;
            }
            (self
                .inverse
                .process_with_scratch(spectrum, &mut line, &mut scratch))
            .expect(FITS);
            for (out, &value) in row.iter_mut().zip(line.iter().cycle()) {
                *out = T::cast_f64(value);
            }
        }
    }

    fn remove_mean(&self, spectra: &mut [Complex64], waves: usize) {
        if !self.is_free {
            return;
        }
        let rows = spectra.iter().step_by(waves).zip(&self.areas);
        let total: f64 = rows.map(|(zonal, area)| zonal.re * area).sum();
        let mean = total / self.areas.iter().sum::<f64>();
        (spectra.iter_mut().step_by(waves)).for_each(|zonal| zonal.re -= mean);
    }
}

//! Turning a vector's two components into Cartesian ones, and back.

use crate::{
    grid::Grid,
    regrid::{
        sample::Direction,
        simd::{Plane, vectorized},
        tiles::patch::Patch,
    },
};

/// How many of x, y and z the wanted component depends on. True east has no z.
pub(in crate::regrid) fn components(wanted: Direction, target: &Grid) -> usize {
    match (wanted, target.angles()) {
        (Direction::East, None) => 2,
        _ => 3,
    }
}

/// The first two planes have the eastward and the northward component. They become x and y, and a
/// third becomes z. NaN in either makes all NaN.
pub(super) fn to_cartesian(patch: &Patch, grid: &Grid, planes: &mut [Plane]) {
    let ([first, second, rest @ ..], [east, north]) = (planes, patch.frames(grid)) else {
        return;
    };
    let width = patch.width().max(1);
    for (row, (u, v)) in first
        .chunks_mut(width)
        .zip(second.chunks_mut(width))
        .enumerate()
    {
        let factors = patch.north_factors(grid, row);
        if let [z] = rest {
            combine(
                &mut z[row * width..][..width],
                [u, v],
                [&east[2], &north[2]],
                factors[2],
            );
        }
        turn(u, v, [&east[0], &east[1], &north[0], &north[1]], factors[0]);
    }
}

/// Leaves the wanted component in `x`, from x and the other Cartesian components.
pub(in crate::regrid) fn from_cartesian(
    (patch, grid): (&Patch, &Grid),
    wanted: Direction,
    x: &mut [f64],
    others: &[Plane],
) {
    let (direction, width) = (&patch.frames(grid)[wanted as usize], patch.width());
    for (row, x) in x.chunks_mut(width).enumerate() {
        let factors = match wanted {
            Direction::East => [1.0; 3],
            Direction::North => patch.north_factors(grid, row),
        };
        let other = |axis: usize| Some(&others.get(axis)?[row * width..]);
        project(
            x,
            other(0).unwrap_or_default(),
            other(1),
            direction,
            factors,
        );
    }
}

vectorized! {
    fn turn(u: &mut [f64], v: &mut [f64], frame: [&[f64]; 4], factor: f64) {
        let (len, [ex, ey, nx, ny]) = (u.len(), frame);
        let (v, ex, ey, nx, ny) = (&mut v[..len], &ex[..len], &ey[..len], &nx[..len], &ny[..len]);
        for i in 0..len {
            let (east, north) = (u[i], v[i] * factor);
            (u[i], v[i]) = (east * ex[i] + north * nx[i], east * ey[i] + north * ny[i]);
        }
    }
}

vectorized! {
    fn combine(out: &mut [f64], pair: [&[f64]; 2], frame: [&[f64]; 2], factor: f64) {
        let (len, [u, v], [east, north]) = (out.len(), pair, frame);
        let (u, v, east, north) = (&u[..len], &v[..len], &east[..len], &north[..len]);
        for i in 0..len {
            out[i] = u[i] * east[i] + v[i] * factor * north[i];
        }
    }
}

vectorized! {
    fn project(
        x: &mut [f64], y: &[f64], z: Option<&[f64]>, direction: &[Vec<f64>; 3], factors: [f64; 3],
    ) {
        let len = x.len();
        let (y, dx, dy, dz) = (&y[..len], &direction[0][..len], &direction[1][..len], &direction[2][..len]);
        match z.map(|z| &z[..len]) {
            None => for i in 0..len {
                x[i] = (x[i] * dx[i] + y[i] * dy[i]) * factors[0];
            },
            Some(z) => for i in 0..len {
                x[i] = (x[i] * dx[i] + y[i] * dy[i]) * factors[0] + z[i] * dz[i] * factors[2];
            },
        }
    }
}

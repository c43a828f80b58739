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

/// Turns an eastward and a northward component into x, y and, if there is a third plane, z. NaN in
/// either makes all NaN.
pub(super) fn to_cartesian(patch: &Patch, grid: &Grid, pair: [&[f64]; 2], planes: &mut [Plane]) {
    let ([east, north], width) = (patch.frames(grid), patch.width().max(1));
    for (row, (u, v)) in pair[0].chunks(width).zip(pair[1].chunks(width)).enumerate() {
        for (axis, (plane, factor)) in planes.iter_mut().zip(patch.north_factors(row)).enumerate() {
            let out = &mut plane[row * width..][..width];
            combine(out, [u, v], [&east[axis], &north[axis]], factor);
        }
    }
}

/// Leaves the wanted component in `x`, from x and the other Cartesian components.
pub(in crate::regrid) fn from_cartesian(
    patch: &Patch,
    grid: &Grid,
    wanted: Direction,
    x: &mut [f64],
    others: &[Plane],
) {
    let (direction, width) = (&patch.frames(grid)[wanted as usize], patch.width());
    for (row, x) in x.chunks_mut(width).enumerate() {
        let factors = match wanted {
            Direction::East => [1.0; 3],
            Direction::North => patch.north_factors(row),
        };
        let other = |axis: usize| Some(&others.get(axis)?[row * width..]);
        let (y, z) = (other(0).unwrap_or_default(), other(1));
        project(x, y, z, direction, factors);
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

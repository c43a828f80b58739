//! Files that list the cells of a grid under fixed names: SCRIP's, ESMF's, and weight files.

use super::{
    cells::{self, BYTES_PER_CELL, Positions},
    mesh,
    signs::{degrees, positions},
};
use crate::{
    cf::{
        dataset::{Array, Dataset},
        weights::links::WeightSide,
    },
    error::{Result, refuse},
    grid::Grid,
    memory::check_room,
};

/// Rectilinear coordinates that went through radians in single precision differ by less, in degrees.
const ROUNDING: f64 = 1e-5;

/// What parts the polygons of a cell in an ESMF mesh that names no `polygon_break_value`.
const USUAL_BREAK: f64 = -8.0;

/// The grid of a SCRIP or ESMF grid file, with its mask, or `None` for any other file.
pub(in crate::cf) fn of_grid_file(dataset: &Dataset) -> Result<Option<Grid>> {
    let (grid, mask) = match scrip(dataset, "grid")? {
        Some(grid) => (Some(grid), "grid_imask"),
        None => (esmf_mesh(dataset)?, "elementMask"),
    };
    let (Some(grid), Some(mask)) = (&grid, dataset.array(mask)) else {
        return Ok(grid);
    };
    let open = dataset.values(mask)?.into_iter().enumerate();
    let open = open.map(|(cell, flag)| flag != 0.0 && !(cell < grid.len() && grid.is_masked(cell)));
    grid.clone().with_mask(&Vec::from_iter(open)).map(Some)
}

/// The source or the target of a weight file, if the file says where its cells are, or how many.
pub(in crate::cf) fn of_weights(dataset: &Dataset, side: WeightSide) -> Result<Option<Grid>> {
    let (prefix, letter) = side.pick([("src_grid", "a"), ("dst_grid", "b")]);
    let names = ["xc", "yc", "xv", "yv"].map(|name| format!("{name}_{letter}"));
    let dims = format!("{prefix}_dims");
    let found = scrip(dataset, prefix)
        .transpose()
        .or_else(|| listed(dataset, names, &dims).transpose());
    let (None, Some(dims)) = (&found, dataset.array(&dims)) else {
        return found.transpose();
    };
    match dataset.values(dims)?[..] {
        [nx, ny] => Grid::indexed((ny as usize, nx as usize)).map(Some),
        [cells] => Grid::indexed(cells as usize).map(Some),
        _ => Ok(None),
    }
}

fn scrip(dataset: &Dataset, prefix: &str) -> Result<Option<Grid>> {
    let names = ["center_lon", "center_lat", "corner_lon", "corner_lat"];
    listed(
        dataset,
        names.map(|name| format!("{prefix}_{name}")),
        &format!("{prefix}_dims"),
    )
}

/// `names` are those of the centres and the corners, and `dims` holds the columns and rows.
fn listed(dataset: &Dataset, names: [String; 4], dims: &str) -> Result<Option<Grid>> {
    let [Some(lon), Some(lat), lons, lats] = names.map(|name| dataset.array(&name)) else {
        return Ok(None);
    };
    check_room(lon.size(), BYTES_PER_CELL)?;
    let (centres, cells) = (positions(dataset, [lon, lat])?, lon.size());
    let corners = match lons.zip(lats) {
        Some((lons, lats)) => Some([degrees(dataset, lons, lon)?, degrees(dataset, lats, lat)?]),
        None => None,
    };
    if cells == 0 || lat.size() != cells || corners.iter().flatten().any(|it| it.len() % cells != 0)
    {
        refuse!("its centres and corners are not for the same number of cells");
    }
    let dims = dataset
        .array(dims)
        .map(|it| dataset.values(it))
        .transpose()?;
    let are_quads = corners.iter().flatten().all(|it| it.len() == 4 * cells);
    let shape = match dims.as_deref() {
        Some(&[nx, ny]) if nx * ny != cells as f64 => {
            refuse!("it has {cells} cells, but says that they are {nx} x {ny}")
        }
        Some(&[nx, ny]) if nx.min(ny) > 1.0 && are_quads => vec![ny as usize, nx as usize],
        _ => vec![cells],
    };
    if let [_, nx] = shape[..]
        && let Some(grid) = rectilinear(nx, &centres, corners.as_ref())
    {
        return Ok(Some(grid));
    }
    Ok(Some(cells::grid(&shape, centres, corners)?.grid))
}

/// The lon-lat grid that these cells are, if they are one.
fn rectilinear(nx: usize, [lon, lat]: &Positions, corners: Option<&Positions>) -> Option<Grid> {
    let lined_up = |cell: usize| {
        (lon[cell] - lon[cell % nx])
            .abs()
            .max((lat[cell] - lat[cell - cell % nx]).abs())
            < ROUNDING
    };
    (0..lon.len()).all(lined_up).then_some(())?;
    let extent = |values: [f64; 4]| {
        [f64::min, f64::max].map(|pick| values.into_iter().fold(values[0], pick))
    };
    let of_cell = |list: &[f64], cell: usize| [0, 1, 2, 3].map(|turn| list[4 * cell + turn]);
    // The first row may end in the pole, where longitudes mean nothing.
    let middle_row = lon.len() / nx / 2 * nx;
    let bounds = corners.map(|[lons, lats]| {
        let near = |x: usize, corner: f64| corner - 360.0 * ((corner - lon[x]) / 360.0).round();
        let columns = (0..nx).map(|x| extent(of_cell(lons, middle_row + x).map(|it| near(x, it))));
        let rows = (0..lat.len())
            .step_by(nx)
            .map(|cell| extent(of_cell(lats, cell)));
        (
            Vec::from_iter(columns.flatten()),
            Vec::from_iter(rows.flatten()),
        )
    });
    let ((lon_bounds, lat_bounds), rows) = (bounds.unzip(), lat.iter().copied().step_by(nx));
    Grid::lonlat_with_bounds(
        &lon[..nx],
        &Vec::from_iter(rows),
        lon_bounds.as_deref(),
        lat_bounds.as_deref(),
    )
    .ok()
}

/// ESMF's own format for meshes, which CESM uses.
fn esmf_mesh(dataset: &Dataset) -> Result<Option<Grid>> {
    let [Some(nodes), Some(table), Some(counts), centres] = [
        "nodeCoords",
        "elementConn",
        "numElementConn",
        "centerCoords",
    ]
    .map(|it| dataset.array(it)) else {
        return Ok(None);
    };
    let pairs = |array: &Array| -> Result<Positions> {
        if !matches!(array.shape()[..], [_, 2]) || array.word("units").ends_with('m') {
            refuse!(
                "{:?} must hold pairs of a longitude and a latitude",
                array.path
            );
        }
        let values = degrees(dataset, array, array)?;
        Ok([0, 1].map(|axis| values.iter().copied().skip(axis).step_by(2).collect()))
    };
    let counts = Vec::from_iter(dataset.values(counts)?.into_iter().map(|it| it as usize));
    let width = counts.iter().copied().max().unwrap_or(0).max(1);
    check_room(counts.len().saturating_mul(width), BYTES_PER_CELL / 4)?;
    // The rows of the table are padded to one length, or follow each other without padding.
    let (all, stride) = (
        dataset.values(table)?,
        table.dimensions.get(1).map(|it| it.len),
    );
    // The mark between polygons may be the fill value too.
    let stored = dataset.numbers(table, &table.whole())?;
    let stated_break = table.attributes.numbers("polygon_break_value");
    let polygon_break = stated_break.first().copied().unwrap_or(USUAL_BREAK);
    let (mut indices, mut start) = (Vec::new(), 0);
    for count in counts {
        let Some(row) = all.get(start..start + count) else {
            refuse!("numElementConn counts more nodes than elementConn has");
        };
        let mut nodes = stored[start..start + count].iter().rev();
        // Marks at the end of a row are only padding.
        if nodes.any(|&it| it != polygon_break) && nodes.any(|&it| it == polygon_break) {
            refuse!("elementConn has cells that are made of several polygons");
        }
        indices.extend(
            row.iter()
                .copied()
                .chain(std::iter::repeat(f64::NAN))
                .take(width),
        );
        start += stride.unwrap_or(count);
    }
    let first = table.attributes.numbers("start_index").first().copied();
    let centres = centres.map(pairs).transpose()?;
    Ok(Some(
        mesh::polygons(
            &indices,
            width,
            first.unwrap_or(1.0),
            pairs(nodes)?,
            centres,
        )?
        .grid,
    ))
}

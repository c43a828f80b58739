//! Weight files, as SCRIP, CDO and ESMF write them.

use std::path::Path;

use super::{
    dataset::{Array, Dataset},
    mesh::degrees,
    partial::Partial,
    store::failure,
};
use crate::{
    error::{Error, Result, refuse},
    grid::{EARTH_RADIUS, Grid, GridKind},
    regrid::{End, Method, WeightTable},
};

/// The names of a convention's variables; where there are two, for the source and the target.
struct Names {
    cells: [&'static str; 2],
    weights: &'static str,
    longitudes: [&'static str; 2],
    latitudes: [&'static str; 2],
    masks: [&'static str; 2],
    target_area: &'static str,
    target_cover: &'static str,
}

const SCRIP: Names = Names {
    cells: ["src_address", "dst_address"],
    weights: "remap_matrix",
    longitudes: ["src_grid_center_lon", "dst_grid_center_lon"],
    latitudes: ["src_grid_center_lat", "dst_grid_center_lat"],
    masks: ["src_grid_imask", "dst_grid_imask"],
    target_area: "dst_grid_area",
    target_cover: "dst_grid_frac",
};

const ESMF: Names = Names {
    cells: ["col", "row"],
    weights: "S",
    longitudes: ["xc_a", "xc_b"],
    latitudes: ["yc_a", "yc_b"],
    masks: ["mask_a", "mask_b"],
    target_area: "area_b",
    target_cover: "frac_b",
};

/// The most cells that a file's 32-bit addresses count.
const MAX_CELLS: usize = i32::MAX as usize;

/// Reads a SCRIP or an ESMF weight file.
pub fn read_weights(path: impl AsRef<Path>) -> Result<WeightTable> {
    let path = path.as_ref();
    let table = Dataset::open(path).and_then(|dataset| read(&dataset));
    table.map_err(|error| error.context(format_args!("the weights {}", path.display())))
}

fn read(dataset: &Dataset) -> Result<WeightTable> {
    let array = |name: &str| dataset.index(name).map(|index| &dataset.arrays[index]);
    let optional = |name| array(name).map(|array| dataset.values(array)).transpose();
    let links = |names: &'static Names| {
        Some((
            names,
            [array(names.cells[0])?, array(names.cells[1])?],
            array(names.weights)?,
        ))
    };
    let Some((names, cells, weights)) = links(&SCRIP).or_else(|| links(&ESMF)) else {
        refuse!(
            "it has neither SCRIP's src_address, dst_address and remap_matrix nor ESMF's col, \
             row and S"
        );
    };
    let word = |name| {
        dataset
            .attributes
            .text(name)
            .unwrap_or("")
            .trim()
            .to_lowercase()
    };
    let (method, stride) = (
        word("map_method"),
        weights.dimensions.get(1).map_or(1, |d| d.len),
    );
    // Of a conservative link's three weights, the first is the first-order one.
    if !matches!(stride, 1 | 3) || method.contains("largest") {
        refuse!("its method, {method:?}, is more than a weighted sum of values");
    }
    let (sources, targets) = (dataset.values(cells[0])?, dataset.values(cells[1])?);
    let weights = dataset.values(weights)?;
    if sources.len() != targets.len() || weights.len() != stride * sources.len() {
        refuse!("its lists of cells and of weights differ in length");
    }
    let ends = [
        end(dataset, names, 0, &sources)?,
        end(dataset, names, 1, &targets)?,
    ];
    let divisor = match word("normalization").as_str() {
        "fracarea" => optional(names.target_cover)?.map(|covers| {
            covers
                .iter()
                .map(|&c| if c > 0.0 { c.recip() } else { 1.0 })
                .collect()
        }),
        "none" if method.contains("conserv") => match optional(names.target_area)? {
            None => refuse!("it is not normalised, and lacks {}", names.target_area),
            areas => areas,
        },
        "destarea" | "none" | "" => None,
        other => refuse!("its normalization is {other:?}, not fracarea, destarea or none"),
    };
    let links = (0..sources.len()).map(|i| {
        (
            targets[i] as usize - 1,
            sources[i] as usize - 1,
            weights[i * stride],
        )
    });
    let divisor = divisor.unwrap_or_default();
    WeightTable::from_links(dataset.shown.clone(), ends, links.collect(), |cell, sum| {
        sum / divisor.get(cell).unwrap_or(&1.0)
    })
}

/// What the file says of the source or the target, of which it uses these cells.
fn end(dataset: &Dataset, names: &Names, side: usize, used: &[f64]) -> Result<End> {
    let read = |names: [&str; 2]| {
        let array: Option<&Array> = dataset
            .index(names[side])
            .map(|index| &dataset.arrays[index]);
        array
            .map(|array| degrees(dataset, array, array))
            .transpose()
    };
    let (lon, lat, mask) = (
        read(names.longitudes)?,
        read(names.latitudes)?,
        read(names.masks)?,
    );
    let dims = read(["src_grid_dims", "dst_grid_dims"])?;
    let listed = lon.as_ref().or(mask.as_ref()).map(Vec::len);
    let cells = listed.or(dims.map(|dims| dims.iter().product::<f64>() as usize));
    let last = cells.unwrap_or(MAX_CELLS).min(MAX_CELLS);
    if let Some(cell) = used.iter().find(|cell| !(1.0..=last as f64).contains(cell)) {
        refuse!(
            "{} has cell {cell}, but cells count from 1 to {last}",
            names.cells[side]
        );
    }
    let Some(cells) = cells else {
        return Ok(End::at_least(
            used.iter().copied().fold(0.0, f64::max) as usize
        ));
    };
    Ok(End::new(cells.min(last), |cell| {
        let open = mask
            .as_ref()
            .is_none_or(|mask| mask.get(cell) != Some(&0.0));
        open.then_some([*lon.as_ref()?.get(cell)?, *lat.as_ref()?.get(cell)?])
    }))
}

/// Writes the weights that `method` gave between a source and a target as a SCRIP file, which
/// appears only when it is whole and must be none of the `inputs`.
pub fn write_weights(
    path: impl AsRef<Path>,
    table: &WeightTable,
    method: Method,
    grids: [&Grid; 2],
    inputs: &[&Path],
) -> Result<()> {
    let write = || {
        table.check(grids[0], grids[1])?;
        let grids = grids.map(Grid::surface);
        if let Some(grid) = grids
            .iter()
            .find(|it| !it.is_spherical() || it.len() > MAX_CELLS)
        {
            refuse!("a SCRIP file holds up to {MAX_CELLS} cells on the sphere, not {grid}");
        }
        if table.links().next().is_none() {
            refuse!("the grids do not overlap, so there are no weights");
        }
        let mut partial = Partial::claim(path.as_ref(), inputs)?;
        store(&partial.path, table, method, &grids).map_err(failure)?;
        partial
            .publish()
            .map_err(|cause| Error::io("write the file", cause))
    };
    write().map_err(|error| error.context(path.as_ref().display()))
}

fn store(
    path: &Path,
    table: &WeightTable,
    method: Method,
    grids: &[Grid; 2],
) -> netcdf::Result<()> {
    let (description, normalization) = match method {
        Method::Conservative => (
            "Conservative remapping using clipping on sphere",
            "fracarea",
        ),
        Method::Bilinear => ("Bilinear remapping", "none"),
        Method::Nearest => ("Nearest neighbor", "none"),
        Method::Idw => ("Distance weighted avg of nearest neighbors", "none"),
    };
    let mut file = netcdf::create_with(path, netcdf::Options::_64BIT_OFFSET)?;
    for (name, text) in [
        ("title", "Couplet remapping"),
        ("normalization", normalization),
        ("map_method", description),
        ("conventions", "SCRIP"),
        ("source_grid", &grids[0].to_string()),
        ("dest_grid", &grids[1].to_string()),
    ] {
        file.add_attribute(name, text)?;
    }
    let (mut cells, mut weights) = ([Vec::new(), Vec::new()], Vec::new());
    let mut covers = [vec![0.0; grids[0].len()], table.cover().to_vec()];
    for (target, source, weight) in table.links() {
        cells[0].push(source as f64 + 1.0);
        cells[1].push(target as f64 + 1.0);
        weights.push(weight);
        let (area, own) = (
            grids[1].area(target) * covers[1][target],
            grids[0].area(source),
        );
        if method == Method::Conservative && own > 0.0 && grids[1].twin(target) == target {
            covers[0][source] += weight * area / own;
        }
    }
    file.add_dimension("num_links", weights.len())?;
    file.add_dimension("num_wgts", 1)?;

    // Each with its dimension and its units; integers have none.
    let mut arrays = Vec::new();
    for (((side, grid), cells), cover) in ["src", "dst"].iter().zip(grids).zip(cells).zip(covers) {
        let [_, ny, nx] = grid.shape();
        let flat = matches!(grid.kind(), GridKind::Unstructured | GridKind::Points);
        let dims = [nx as f64, ny as f64][..if flat { 1 } else { 2 }].to_vec();
        let [size, rank] = ["size", "rank"].map(|what| format!("{side}_grid_{what}"));
        file.add_dimension(&size, grid.len())?;
        file.add_dimension(&rank, dims.len())?;
        arrays.push((format!("{side}_grid_dims"), rank, None, dims));
        let each = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..grid.len()).map(value));
        let area = each(&|cell| grid.area(cell) / (EARTH_RADIUS * EARTH_RADIUS));
        for (name, units, values) in [
            (
                "center_lon",
                Some("radians"),
                each(&|cell| grid.centre(cell)[0].to_radians()),
            ),
            (
                "center_lat",
                Some("radians"),
                each(&|cell| grid.centre(cell)[1].to_radians()),
            ),
            ("imask", None, each(&|_| 1.0)),
            ("area", Some("square radians"), area),
            ("frac", Some("unitless"), cover),
        ] {
            arrays.push((format!("{side}_grid_{name}"), size.clone(), units, values));
        }
        arrays.push((format!("{side}_address"), "num_links".into(), None, cells));
    }
    for (name, dimension, units, _) in &arrays {
        match units {
            Some(units) => {
                file.add_variable::<f64>(name, &[dimension])?
                    .put_attribute("units", *units)?;
            }
            None => drop(file.add_variable::<i32>(name, &[dimension])?),
        }
    }
    file.add_variable::<f64>(SCRIP.weights, &["num_links", "num_wgts"])?;
    file.enddef()?;
    let values = arrays.iter().map(|(name, .., values)| (&**name, values));
    for (name, values) in values.chain([(SCRIP.weights, &weights)]) {
        super::store::array(&mut file, name)?.put_values(values, ..)?;
    }
    file.close()
}

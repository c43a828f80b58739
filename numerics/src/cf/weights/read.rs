//! Reads a weight file.

use std::{collections::HashSet, path::Path};

use super::MAX_CELLS;
use crate::{
    cf::{dataset::Dataset, grids::signs::degrees},
    error::{Result, refuse},
    memory::check_room,
    regrid::{End, WeightTable},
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

/// About what a table takes for each link, and for each cell, while it is built.
const BYTES_PER_LINK: usize = 48;

/// Reads a SCRIP or an ESMF weight file.
pub fn read_weights(path: impl AsRef<Path>) -> Result<WeightTable> {
    let path = path.as_ref();
    let table = Dataset::open(path).and_then(|dataset| read(&dataset));
    table.map_err(|error| error.context(format_args!("the weights {}", path.display())))
}

/// Like [`read_weights`], from a dataset that is open.
pub fn weights_in(dataset: &Dataset) -> Result<WeightTable> {
    read(dataset).map_err(|error| error.context(format_args!("the weights {}", dataset.shown)))
}

fn read(dataset: &Dataset) -> Result<WeightTable> {
    let array = |name: &str| dataset.array(name);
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
    // xESMF gives each cell that it leaves unmapped a link with the weight NaN, and OASIS fills
    // its lists up with links of the weight 0 at the address 0.
    let all = (0..sources.len()).map(|i| (targets[i], sources[i], weights[i * stride]));
    let unmapped = all.clone().filter(|link| link.2.is_nan());
    let unmapped: HashSet<u64> = unmapped.map(|link| link.0.to_bits()).collect();
    let links = all.filter(|&(target, source, weight)| weight != 0.0 || target.min(source) >= 1.0);
    let ends = [
        end(dataset, names, 0, links.clone().map(|link| link.1))?,
        end(dataset, names, 1, links.clone().map(|link| link.0))?,
    ];
    // Whatever else a file calls its normalization, its weights are meant to be used as they are.
    let divisor = match word("normalization").as_str() {
        by_cover if by_cover.starts_with("frac") => optional(names.target_cover)?.map(|covers| {
            covers
                .iter()
                .map(|&c| if c > 0.0 { c.recip() } else { 1.0 })
                .collect()
        }),
        "none" if method.contains("conserv") => match optional(names.target_area)? {
            None => refuse!("it is not normalised, and lacks {}", names.target_area),
            areas => areas,
        },
        _ => None,
    };
    check_room(sources.len(), BYTES_PER_LINK)?;
    let links = links
        .filter(|link| !unmapped.contains(&link.0.to_bits()))
        .map(|(target, source, weight)| (target as usize - 1, source as usize - 1, weight));
    let divisor = divisor.unwrap_or_default();
    WeightTable::from_links(dataset.shown.clone(), ends, links.collect(), |cell, sum| {
        sum / divisor.get(cell).unwrap_or(&1.0)
    })
}

/// What the file says of the source or the target, of which it uses these cells.
fn end(
    dataset: &Dataset,
    names: &Names,
    side: usize,
    used: impl Iterator<Item = f64> + Clone,
) -> Result<End> {
    let read = |names: [&str; 2]| {
        let array = dataset.array(names[side]);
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
    if let Some(cell) = used
        .clone()
        .find(|cell| !(1.0..=last as f64).contains(cell))
    {
        refuse!(
            "{} has cell {cell}, but cells count from 1 to {last}",
            names.cells[side]
        );
    }
    let needed = used.fold(0.0, f64::max) as usize;
    check_room(cells.unwrap_or(needed), BYTES_PER_LINK)?;
    let Some(cells) = cells else {
        return Ok(End::at_least(needed));
    };
    Ok(End::new(cells.min(last), |cell| {
        let open = mask
            .as_ref()
            .is_none_or(|mask| mask.get(cell) != Some(&0.0));
        open.then_some([*lon.as_ref()?.get(cell)?, *lat.as_ref()?.get(cell)?])
    }))
}

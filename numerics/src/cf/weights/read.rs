//! Makes a weight file's links into weights that give means and coverages.

use std::{collections::HashSet, iter::repeat_n, path::Path};

use super::{
    MAX_CELLS,
    links::{FileLinks, StoredLink, WeightNames, WeightSide, read_file},
};
use crate::{
    cf::{dataset::Dataset, grids::signs::degrees},
    error::{Result, refuse},
    memory::check_room,
    regrid::{GridOutline, WeightTable},
};

/// About what a table takes for each link, and for each cell, while it is built.
const BYTES_PER_LINK: usize = 48;

/// Reads a weight file of SCRIP, ESMF or YAC.
pub fn read_weights(path: impl AsRef<Path>) -> Result<WeightTable> {
    read_file(path.as_ref(), read)
}

/// Like [`read_weights`], from a dataset that is open.
pub fn weights_in(dataset: &Dataset) -> Result<WeightTable> {
    read(dataset).map_err(|error| error.context(format_args!("the weights {}", dataset.shown)))
}

fn read(dataset: &Dataset) -> Result<WeightTable> {
    let array = |name: &str| dataset.array(name);
    let optional = |name| array(name).map(|array| dataset.values(array)).transpose();
    let stored = FileLinks::read(dataset)?;
    let names = stored.names;
    let word = |name| {
        dataset
            .attributes
            .text(name)
            .unwrap_or("")
            .trim()
            .to_lowercase()
    };
    let method = word("map_method");
    if !matches!(stored.weights_per_link, 1 | 3) || method.contains("largest") {
        refuse!("its method, {method:?}, is more than a weighted sum of values");
    }
    let has_gradients = |link: StoredLink| link.weights[1..].iter().any(|&it| it != 0.0);
    if stored.iter().any(has_gradients) {
        refuse!(
            "they are of second order, and need the field's gradients; leave them out and use \
             the method conservative2, or keep their first-order part with `ncks -d num_wgts,0`"
        );
    }
    let links_per_field = optional("num_links_per_src_field")?.unwrap_or_default();
    if links_per_field.iter().skip(1).any(|&links| links > 0.0) {
        refuse!("they combine several source fields, and a variable is regridded from one");
    }
    // xESMF gives each cell that it leaves unmapped a link with the weight NaN, and OASIS fills
    // its lists up with links of the weight 0 at the address 0.
    let unmapped = stored.iter().filter(|link| link.weights[0].is_nan());
    let unmapped: HashSet<u64> = unmapped.map(|link| link.target.to_bits()).collect();
    let is_real = |link: &StoredLink| link.weights[0] != 0.0 || link.target.min(link.source) >= 1.0;
    let links = stored.iter().filter(is_real);
    let ends = [
        end(
            dataset,
            names,
            WeightSide::Source,
            links.clone().map(|link| link.source),
        )?,
        end(
            dataset,
            names,
            WeightSide::Target,
            links.clone().map(|link| link.target),
        )?,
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
    check_room(stored.iter().len(), BYTES_PER_LINK)?;
    let links = links
        .filter(|link| !unmapped.contains(&link.target.to_bits()))
        .map(|link| {
            (
                link.target as usize - 1,
                link.source as usize - 1,
                link.weights[0],
            )
        });
    let divisor = divisor.unwrap_or_default();
    let cover = |cell, sum| sum / divisor.get(cell).unwrap_or(&1.0);
    let table = WeightTable::from_links(dataset.shown.clone(), ends, links.collect(), cover)?;
    Ok(match fixed_values(dataset, names)? {
        Some(values) => table.with_fixed_values(values),
        None => table,
    })
}

/// What YAC's method `fixed` has left in the file: a value or NaN for each target cell.
fn fixed_values(dataset: &Dataset, names: &WeightNames) -> Result<Option<Vec<f64>>> {
    const LISTS: [&str; 3] = [
        "fixed_values",
        "num_dst_per_fixed_value",
        "dst_address_fixed",
    ];
    let [values, counts, cells] = match LISTS.map(|name| dataset.array(name)) {
        [None, None, None] => return Ok(None),
        [Some(values), Some(counts), Some(cells)] => [values, counts, cells],
        _ => refuse!("its fixed values need all of {}", LISTS.join(", ")),
    };
    let (values, counts) = (dataset.values(values)?, dataset.values(counts)?);
    let cells = dataset.values(cells)?;
    let counted = counts.iter().map(|&count| count as usize);
    if values.len() != counts.len() || counted.clone().fold(0, usize::saturating_add) != cells.len()
    {
        refuse!("its lists of fixed values and of their cells differ in length");
    }
    // This refuses cells that the target lacks.
    end(dataset, names, WeightSide::Target, cells.iter().copied())?;
    let mut fixed = vec![f64::NAN; cells.iter().copied().fold(0.0, f64::max) as usize];
    let each = (values.iter().zip(counted)).flat_map(|(&value, count)| repeat_n(value, count));
    for (&cell, value) in cells.iter().zip(each) {
        fixed[cell as usize - 1] = value;
    }
    Ok(Some(fixed))
}

/// What the file says of the source or the target, of which it uses these cells.
fn end(
    dataset: &Dataset,
    names: &WeightNames,
    side: WeightSide,
    used: impl Iterator<Item = f64> + Clone,
) -> Result<GridOutline> {
    let read = |names: [&str; 2]| {
        let array = dataset.array(side.pick(names));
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
            "it names cell {cell} of the {}, whose cells count from 1 to {last}",
            side.pick(["source", "target"])
        );
    }
    let needed = used.fold(0.0, f64::max) as usize;
    check_room(cells.unwrap_or(needed), BYTES_PER_LINK)?;
    let Some(cells) = cells else {
        return Ok(GridOutline::at_least(needed));
    };
    Ok(GridOutline::new(cells.min(last), |cell| {
        let open = mask
            .as_ref()
            .is_none_or(|mask| mask.get(cell) != Some(&0.0));
        open.then_some([*lon.as_ref()?.get(cell)?, *lat.as_ref()?.get(cell)?])
    }))
}

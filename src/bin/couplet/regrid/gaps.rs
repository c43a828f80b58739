//! A file has no mask, only gaps. Those that never move stand in for one, where a method needs it.

use couplet::{
    Grid, RegridOptions, Result, Tile,
    cf::Reader,
    regrid::{Fill, Method},
};
use numerics::cf::{FieldIndex, details::*};

use super::workspace::borrow;

/// Whether a mask on the source gives another result than the same gaps would.
pub fn matter_to(options: &RegridOptions) -> bool {
    options.fill == Fill::Creep
        || options.method == Method::Gaussian
        || options.neighbours.is_some()
}

/// The grid, masked where a variable is missing in every record.
pub fn masked(grid: Grid, reader: &Reader, buffer: &mut Vec<u64>) -> Result<Grid> {
    let variable = reader.variable();
    let (values, mut mask) = (borrow::<f64>(buffer, grid.len())?, vec![false; grid.len()]);
    let members = |record| (0..variable.members()).map(move |member| FieldIndex { record, member });
    for field in (0..variable.records()).flat_map(members) {
        reader.read_member(field, &Tile::whole(&grid), values)?;
        for (has_data, &value) in mask.iter_mut().zip(&*values) {
            *has_data |= !value.is_nan() && Some(value) != variable.missing;
        }
        if !mask.contains(&false) {
            break;
        }
    }
    grid.with_mask(&mask)
}

//! The warning for cells that nobody produces and that a consumer's `fill` would hide.
//!
//! Their usual cause is a model that shares its grid out among the ranks of an `MPI_COMM_WORLD` that
//! other programs are in too.

use std::collections::{BTreeMap, BTreeSet};

use numerics::internals::GridInternals;

use super::{Declarations, Field, Grids, Plan};
use crate::{grid::Grid, regrid::Fill, show};

/// One warning for each such field.
pub(crate) fn warnings(plan: &Plan, tasks: &[Declarations], grids: &Grids) -> Vec<String> {
    // By the fields that make up one name, the components that fill it.
    let mut filled: BTreeMap<Vec<usize>, BTreeSet<&str>> = BTreeMap::new();
    for (task, planned) in tasks.iter().zip(&plan.tasks) {
        // Each source of a merge is meant to cover only a part.
        let single = planned
            .inlets
            .iter()
            .flatten()
            .filter(|it| it.sources.len() == 1);
        for source in single
            .map(|inlet| &inlet.sources[0])
            .filter(|it| it.regrid.fill != Fill::None)
        {
            let fields = Vec::from_iter(source.readers.iter().map(|id| id.field));
            for parts in fields.chunk_by(|&a, &b| plan.fields[a].name == plan.fields[b].name) {
                filled
                    .entry(parts.to_vec())
                    .or_default()
                    .insert(&task.component);
            }
        }
    }
    let warning = |(fields, consumers): (Vec<usize>, BTreeSet<&str>)| {
        let fields = Vec::from_iter(fields.into_iter().map(|index| &plan.fields[index]));
        let [lacking, all] = unproduced(&fields, &grids[&fields[0].grid])?;
        Some(format!(
            "no task of {} produces {lacking} of the {all} unmasked cells of {:?}, and `fill` hides \
             that from {}. Mask those cells, or check the tiles: programs that one `mpirun` starts \
             share MPI_COMM_WORLD",
            show::list(fields.iter().map(|field| &field.component)),
            fields[0].name,
            show::list(consumers),
        ))
    };
    filled.into_iter().filter_map(warning).collect()
}

/// On the levels that are produced at all: the unmasked cells in no tile if there are any, and all of them.
fn unproduced(fields: &[&Field], grid: &Grid) -> Option<[usize; 2]> {
    let tiles = || {
        fields
            .iter()
            .flat_map(|field| field.parts.iter())
            .map(|(_, tile)| tile)
    };
    // Tiles do not overlap.
    if tiles().map(|tile| tile.cells(grid)).sum::<usize>() == grid.len() {
        return None;
    }
    let [levels, rows, columns] = grid.shape();
    let unmasked = |cells: std::ops::Range<usize>| match grid.mask() {
        Some(_) => cells.filter(|&cell| !grid.is_masked(cell)).count(),
        None => cells.len(),
    };
    let (plane, mut produced, mut used) = (rows * columns, 0, vec![false; levels]);
    for run in tiles()
        .flat_map(|tile| tile.runs(grid))
        .filter(|run| run.len > 0)
    {
        produced += unmasked(run.global..run.global + run.len);
        used[run.global / plane..=(run.global + run.len - 1) / plane].fill(true);
    }
    let used = (0..levels).filter(|&level| used[level]);
    let all: usize = used
        .map(|level| unmasked(level * plane..(level + 1) * plane))
        .sum();
    (produced < all).then(|| [all - produced, all])
}

//! Dealing out a checkpoint. One process reads all of its indexes, and tells each outlet which
//! saved tiles have its cells.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::Run;
use crate::{
    checkpoint::format::{DATA, INDEX, Manifest, PartIndex, SavedTile, read_json, refusal},
    error::Result,
    grid::Grid,
    plan::{Field, Fingerprints, Grids, Plan},
};

/// A saved tile, and the file that has its values.
#[derive(Serialize, Deserialize)]
pub(crate) struct Saved {
    pub file: String,
    pub tile: SavedTile,
}

/// Lists, for each outlet of each task, the records of the [`Saved`] tiles that it needs.
pub(super) fn deal_out(
    run: &Run,
    dir: &Path,
    manifest: &Manifest,
    plan: &mut Plan,
    grids: &Grids,
) -> Result<()> {
    let fingerprints = Fingerprints::new(grids);
    let numbered = plan.fields.iter().enumerate();
    let numbers: HashMap<_, _> = numbered
        .map(|(n, it)| ((&*it.component, &*it.name), n))
        .collect();
    // By field, then by part.
    let none = |field: &Field| vec![Vec::new(); field.parts.len()];
    let mut needed = Vec::from_iter(plan.fields.iter().map(none));
    let (mut holders, mut shown) = (HashMap::new(), BTreeSet::new());
    for stem in manifest
        .files
        .keys()
        .filter_map(|it| it.strip_suffix(INDEX))
    {
        let owner = stem.rsplit_once('.').map_or("", |(owner, _)| owner);
        if !plan.fields.iter().any(|field| field.component == owner) {
            continue;
        }
        let index: PartIndex = read_json(dir, &format!("{stem}{INDEX}"))?;
        if (index.time, index.component.as_str()) != (manifest.time, owner) {
            let reason = format_args!("{stem}{INDEX} belongs to another checkpoint");
            return Err(refusal(dir, reason));
        }
        for mut tile in index.tiles {
            let Some(&number) = numbers.get(&(owner, &*tile.field)) else {
                continue;
            };
            let field = &plan.fields[number];
            let holders = holders.entry((field.tiling, field.grid));
            let holders = holders.or_insert_with(|| Holders::new(field, &grids[&field.grid]));
            let mut parts = holders.of(&tile);
            // Every part learns from one tile which samples there are, even if it lacks them.
            if !tile.items.is_empty() && shown.insert(number) {
                parts.extend(0..field.parts.len());
            }
            // Integrals have no cells, so the first part takes them all over.
            parts.extend((!tile.in_flight.is_empty()).then_some(0));
            let budgets = std::mem::take(&mut tile.in_flight).into_iter();
            tile.in_flight = budgets
                .map(|(key, it)| (fingerprints.update(&key), it))
                .collect();
            let file = format!("{stem}{DATA}");
            let record = run.segment.append(&Saved { file, tile })?;
            parts
                .iter()
                .for_each(|&part| needed[number][part].push(record));
        }
    }
    for task in &mut plan.tasks {
        let own = |&(field, part): &(usize, usize)| std::mem::take(&mut needed[field][part]);
        task.saved = task.outlets.iter().map(own).collect();
    }
    Ok(())
}

/// Which of a field's parts has each run of cells, in the order of the grid.
struct Holders(Vec<HeldCells>);

struct HeldCells {
    cells: Range<usize>,
    part: usize,
}

impl Holders {
    fn new(field: &Field, grid: &Grid) -> Self {
        let mut runs = Vec::new();
        for (part, (_, tile)) in field.parts.iter().enumerate() {
            runs.extend(tile.runs(grid).map(|run| HeldCells {
                cells: run.global..run.global + run.len,
                part,
            }));
        }
        runs.sort_unstable_by_key(|held| (held.cells.start, held.cells.end));
        Self(runs)
    }

    fn of(&self, saved: &SavedTile) -> BTreeSet<usize> {
        let mut parts = BTreeSet::new();
        for &[start, len] in &saved.cells {
            let later = &self.0[self.0.partition_point(|held| held.cells.end <= start)..];
            let met = later
                .iter()
                .take_while(|held| held.cells.start < start.saturating_add(len));
            parts.extend(met.map(|held| held.part));
        }
        parts
    }
}

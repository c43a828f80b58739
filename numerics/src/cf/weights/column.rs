//! Reads a SCRIP file as OASIS3-MCT does: as a matrix, to multiply by as it is.

use std::path::Path;

use super::links::{FileLinks, StoredLink, read_file};
use crate::{
    cf::dataset::Dataset,
    error::{Result, refuse},
    regrid::{GridOutline, WeightTable},
};

/// One of the up to five weights that each link of a file has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WeightColumn {
    /// Which one, from 0.
    pub index: usize,
    /// The number of cells of the source and of the target.
    pub cells: [usize; 2],
    /// Whether a link to a cell outside a grid is left out, rather than refused.
    pub skip_bad_links: bool,
}

impl WeightColumn {
    /// The weights in this column. They may have any sign and any sum.
    pub fn read(self, path: &Path) -> Result<WeightTable> {
        read_file(path, |dataset| self.table(dataset))
    }

    fn table(self, dataset: &Dataset) -> Result<WeightTable> {
        let [source_cells, target_cells] = self.cells;
        let cell = |address: f64, cells: usize| {
            (1.0..=cells as f64)
                .contains(&address)
                .then(|| address as usize - 1)
        };
        let mut links = Vec::new();
        for (link, stored) in (1..).zip(FileLinks::read(dataset)?.iter()) {
            let StoredLink {
                source,
                target,
                weights,
            } = stored;
            let Some(&weight) = weights.get(self.index).filter(|it| it.is_finite()) else {
                refuse!("link {link} has no number as its weight {}", self.index + 1);
            };
            match (cell(source, source_cells), cell(target, target_cells)) {
                (Some(source), Some(target)) => links.push((target, source, weight)),
                // OASIS fills its lists up with links of the weight 0 at the address 0.
                _ if self.skip_bad_links || weight == 0.0 => {}
                _ => refuse!(
                    "link {link} goes from cell {source} to cell {target}, but the grids have \
                     cells 1 to {source_cells} and 1 to {target_cells}"
                ),
            }
        }
        let ends = self.cells.map(|cells| GridOutline::new(cells, |_| None));
        WeightTable::from_links(dataset.shown.clone(), ends, links, |_, _| 1.0)
    }
}

//! Reads a SCRIP file as OASIS3-MCT does: as a matrix, to multiply by as it is.

use std::path::Path;

use crate::{
    cf::dataset::Dataset,
    error::{Result, refuse},
    regrid::{End, WeightTable},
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
        let table = Dataset::open(path).and_then(|dataset| self.table(&dataset));
        table.map_err(|error| error.context(format_args!("the weights {}", path.display())))
    }

    fn table(self, dataset: &Dataset) -> Result<WeightTable> {
        let values = |name: &str| match dataset.array(name) {
            Some(array) => dataset.values(array),
            None => refuse!("it lacks {name}"),
        };
        let (sources, targets) = (values("src_address")?, values("dst_address")?);
        let matrix = values("remap_matrix")?;
        let columns = matrix.len() / sources.len().max(1);
        if sources.len() != targets.len() || matrix.len() != columns * sources.len() {
            refuse!("its lists of cells and of weights differ in length");
        }
        let cell = |side: usize, address: f64| {
            let inside = (1.0..=self.cells[side] as f64).contains(&address);
            inside.then(|| address as usize - 1)
        };
        let mut links = Vec::new();
        for (link, weights) in matrix.chunks(columns.max(1)).enumerate() {
            let (source, target, link) = (sources[link], targets[link], link + 1);
            let Some(&weight) = weights.get(self.index).filter(|it| it.is_finite()) else {
                refuse!("link {link} has no number as its weight {}", self.index + 1);
            };
            match (cell(0, source), cell(1, target)) {
                (Some(source), Some(target)) => links.push((target, source, weight)),
                // OASIS fills its lists up with links of the weight 0 at the address 0.
                _ if self.skip_bad_links || weight == 0.0 => {}
                _ => refuse!(
                    "link {link} goes from cell {source} to cell {target}, but the grids have \
                     cells 1 to {} and 1 to {}",
                    self.cells[0],
                    self.cells[1]
                ),
            }
        }
        let ends = self.cells.map(|cells| End::new(cells, |_| None));
        WeightTable::from_links(dataset.shown.clone(), ends, links, |_, _| 1.0)
    }
}

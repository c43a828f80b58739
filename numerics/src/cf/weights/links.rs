//! The links of a weight file, as SCRIP and ESMF store them.

use std::path::Path;

use crate::{
    cf::dataset::Dataset,
    error::{Result, refuse},
};

/// One of the two grids of a weight file.
#[derive(Clone, Copy, Debug)]
pub enum WeightSide {
    /// The grid that values come from.
    Source,
    /// The grid that they go to.
    Target,
}

impl WeightSide {
    /// This side's member of a pair.
    pub(in crate::cf) fn pick<T>(self, [source, target]: [T; 2]) -> T {
        match self {
            Self::Source => source,
            Self::Target => target,
        }
    }
}

/// The names of a convention's variables; where there are two, for the source and the target.
pub(super) struct WeightNames {
    pub cells: [&'static str; 2],
    weights: &'static str,
    pub longitudes: [&'static str; 2],
    pub latitudes: [&'static str; 2],
    pub masks: [&'static str; 2],
    pub target_area: &'static str,
    pub target_cover: &'static str,
}

const SCRIP: WeightNames = WeightNames {
    cells: ["src_address", "dst_address"],
    weights: "remap_matrix",
    longitudes: ["src_grid_center_lon", "dst_grid_center_lon"],
    latitudes: ["src_grid_center_lat", "dst_grid_center_lat"],
    masks: ["src_grid_imask", "dst_grid_imask"],
    target_area: "dst_grid_area",
    target_cover: "dst_grid_frac",
};

const ESMF: WeightNames = WeightNames {
    cells: ["col", "row"],
    weights: "S",
    longitudes: ["xc_a", "xc_b"],
    latitudes: ["yc_a", "yc_b"],
    masks: ["mask_a", "mask_b"],
    target_area: "area_b",
    target_cover: "frac_b",
};

/// What `read` makes of the weight file at `path`.
pub(in crate::cf) fn read_file<T>(
    path: &Path,
    read: impl FnOnce(&Dataset) -> Result<T>,
) -> Result<T> {
    let outcome = Dataset::open(path).and_then(|dataset| dataset.unless_failed(read(&dataset)));
    outcome.map_err(|error| error.context(format_args!("the weights {}", path.display())))
}

/// A link as the file has it. Cells count from 1, and nothing says yet that the grids have them.
#[derive(Clone, Copy)]
pub(super) struct StoredLink<'a> {
    pub source: f64,
    pub target: f64,
    /// That of the value, and then any of its gradients.
    pub weights: &'a [f64],
}

pub(super) struct FileLinks {
    pub names: &'static WeightNames,
    sources: Vec<f64>,
    targets: Vec<f64>,
    weights: Vec<f64>,
    pub weights_per_link: usize,
}

impl FileLinks {
    pub fn read(dataset: &Dataset) -> Result<Self> {
        let arrays = |names: &'static WeightNames| {
            let [sources, targets] = names.cells.map(|name| dataset.array(name));
            Some((names, sources?, targets?, dataset.array(names.weights)?))
        };
        let Some((names, sources, targets, weights)) = arrays(&SCRIP).or_else(|| arrays(&ESMF))
        else {
            refuse!(
                "it has neither SCRIP's src_address, dst_address and remap_matrix nor ESMF's col, \
                 row and S"
            );
        };
        let weights_per_link = weights.dimensions.get(1).map_or(1, |it| it.len.max(1));
        let count = sources.size();
        if targets.size() != count || weights.size() != count.saturating_mul(weights_per_link) {
            refuse!("its lists of cells and of weights differ in length");
        }
        Ok(Self {
            names,
            sources: dataset.values(sources)?,
            targets: dataset.values(targets)?,
            weights: dataset.values(weights)?,
            weights_per_link,
        })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = StoredLink<'_>> + Clone {
        let cells = self.sources.iter().zip(&self.targets);
        let links = cells.zip(self.weights.chunks(self.weights_per_link));
        links.map(|((&source, &target), weights)| StoredLink {
            source,
            target,
            weights,
        })
    }
}

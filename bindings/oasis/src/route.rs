//! From an entry's remapping to grids and options of the core.

use std::{collections::HashMap, path::Path};

use couplet::{Consume, Error, Fill, Grid, Method, Normalize, Result, grid::EARTH_RADIUS};
use couplet_namcouple::{Entry, Interpolation, Namcouple, Normalization, Side};
use numerics::cf::WeightColumn;

use crate::{
    census::Party,
    files::{GridFiles, InputFile, is_there},
};

/// The most weights of a link: one for the field, and one for each of `fld2` to `fld5`.
const MAX_COLUMNS: usize = 5;

/// How one field gets from the source's cells to the target's.
pub struct Remapping {
    /// The source's and the target's, with a level for each member of a bundle.
    pub grids: [Grid; 2],
    /// Their rows and columns in files.
    pub shapes: [[usize; 2]; 2],
    /// The consumer's options, once for each weight of a link. The results are added up.
    pub columns: Vec<Consume>,
    /// The file of the weights, unless the field is copied or Couplet makes them.
    pub weights: Option<String>,
}

/// What Couplet's method needs to know of a grid.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GridDetail {
    Centres,
    /// Rows and columns, or else cells, as far as the files have them.
    Neighbours,
    Cells,
}

/// Makes routes, and reads each grid once.
#[derive(Default)]
pub struct Remappings(HashMap<(String, GridDetail), Grid>);

impl Remappings {
    pub fn route(
        &mut self,
        namcouple: &Namcouple,
        entry: &Entry,
        ends: [&Party; 2],
    ) -> Result<Remapping> {
        let [source, target] = ends;
        if source.bundle != target.bundle {
            refuse!(
                "{:?} is a bundle of {}, but {:?} one of {}",
                source.field,
                source.bundle,
                target.field,
                target.bundle
            );
        }
        let files = entry.weight_files();
        let mut found = None;
        for file in &files {
            if found.is_none() && is_there(file)? {
                found = Some(file);
            }
        }
        let mut route = match (found, entry.interpolation, &entry.mapping) {
            (None, Some(method), _) => self.interpolated(entry, ends, method).map_err(|error| {
                error.context(format_args!(
                    "without {}, Couplet makes the weights",
                    files.join(" or ")
                ))
            })?,
            (Some(file), ..) | (.., Some(file)) => multiplied(namcouple, entry, ends, file)?,
            (None, None, None) => copied(entry, ends)?,
        };
        if source.bundle > 1 {
            let members = Vec::from_iter((1..=source.bundle).map(|it| it as f64));
            let [from, to] = route.grids.map(|grid| grid.with_levels(&members));
            route.grids = [from?, to?];
        }
        Ok(route)
    }

    fn interpolated(
        &mut self,
        entry: &Entry,
        ends: [&Party; 2],
        method: Interpolation,
    ) -> Result<Remapping> {
        let geometries = match method {
            Interpolation::Conservative { .. } => [GridDetail::Cells; 2],
            Interpolation::Bilinear | Interpolation::Bicubic => {
                [GridDetail::Neighbours, GridDetail::Centres]
            }
            Interpolation::InverseDistance { .. } | Interpolation::Gaussian { .. } => {
                [GridDetail::Centres; 2]
            }
        };
        let mut side = |side: &Side, index: usize| {
            let shape = GridFiles(&side.grid).shape()?;
            let size = shape[0] * shape[1];
            check_size(side, ends[index], size, "grids.nc")?;
            let key = (side.grid.clone(), geometries[index]);
            if !self.0.contains_key(&key) {
                let grid = read_grid(&GridFiles(&side.grid), shape, key.1);
                let grid =
                    grid.map_err(|error| error.context(format_args!("the grid {}", side.grid)))?;
                self.0.insert(key.clone(), grid);
            }
            Ok::<_, Error>((self.0[&key].clone(), file_shape(side, size)))
        };
        let (source, target) = (side(&entry.source, 0)?, side(&entry.target, 1)?);
        // But for CONSERV, OASIS gives every unmasked cell a value. Masked cells get 0.
        let filled = Consume::new().missing(0.0).fill(Fill::Nearest);
        let options = match method {
            Interpolation::Bilinear => filled.method(Method::Bilinear),
            Interpolation::Bicubic => filled.method(Method::Bicubic),
            Interpolation::InverseDistance { neighbours } => {
                filled.method(Method::Idw).neighbours(neighbours)
            }
            Interpolation::Gaussian {
                neighbours,
                variance,
            } => {
                // Two of so many neighbouring cells are about this far apart on average.
                let apart = 0.5
                    * (neighbours as f64).sqrt()
                    * spacing(&GridFiles(&entry.source.grid).centres()?);
                let options = filled.method(Method::Gaussian).neighbours(neighbours);
                options.spread(apart * variance.sqrt())
            }
            Interpolation::Conservative {
                normalization,
                second_order,
            } => {
                let options = filled.method(match second_order {
                    true => Method::Conservative2,
                    false => Method::Conservative,
                });
                match normalization {
                    Normalization::CoveredPartOrNearest => options,
                    Normalization::CoveredPart => options.fill(Fill::None),
                    Normalization::WholeCell => options.fill(Fill::None).normalize(Normalize::Cell),
                }
            }
        };
        Ok(Remapping {
            grids: [source.0, target.0],
            shapes: [source.1, target.1],
            columns: vec![options],
            weights: None,
        })
    }
}

/// The rows and columns of a grid that nothing but the partitions and the namcouple describe.
pub fn own_shape(side: &Side, party: &Party) -> Result<[usize; 2]> {
    let (size, origin) = match (party.grid_size, side.shape) {
        (Some(size), _) => (size, "ig_size"),
        (None, Some([ny, nx])) => (ny * nx, "the namcouple"),
        (None, None) => (party.end(), "its partitions"),
    };
    check_size(side, party, size, origin)?;
    Ok(file_shape(side, size))
}

/// Refuses partitions that do not fit a grid of the `size` that its `origin` gives.
fn check_size(side: &Side, party: &Party, size: usize, origin: &str) -> Result<()> {
    let (field, component, grid) = (party.field, party.component, &side.grid);
    if party.grid_size.is_some_and(|given| given != size) || party.end() > size {
        let given = party.grid_size.unwrap_or(party.end());
        refuse!("{component} defines {field:?} on {given} cells, but {origin} gives {grid} {size}");
    }
    Ok(())
}

/// The namcouple's sizes shape only files, so wrong ones are no fault.
fn file_shape(side: &Side, size: usize) -> [usize; 2] {
    let fits = |[ny, nx]: &[usize; 2]| ny * nx == size;
    side.shape.filter(fits).unwrap_or([1, size])
}

fn indexed([ny, nx]: [usize; 2]) -> Result<Grid> {
    Grid::indexed((ny, nx))
}

fn copied(entry: &Entry, [source, target]: [&Party; 2]) -> Result<Remapping> {
    let shapes = [
        own_shape(&entry.source, source)?,
        own_shape(&entry.target, target)?,
    ];
    let [from, to] = shapes.map(|[ny, nx]| ny * nx);
    if from != to {
        refuse!(
            "{:?} has {from} cells and {:?} has {to}, so the entry needs MAPPING or SCRIPR, or \
             its partitions need ig_size",
            source.field,
            target.field
        );
    }
    let mut options = Consume::new();
    // Without a missing value, the core can copy while the send is still under way.
    options.missing = (!source.covers(from)).then_some(0.0);
    Ok(Remapping {
        grids: [indexed(shapes[0])?, indexed(shapes[0])?],
        shapes,
        columns: vec![options],
        weights: None,
    })
}

fn multiplied(
    namcouple: &Namcouple,
    entry: &Entry,
    ends: [&Party; 2],
    path: &str,
) -> Result<Remapping> {
    let file = InputFile::open(path)?;
    let cells = [
        file.dimension("src_grid_size")?,
        file.dimension("dst_grid_size")?,
    ];
    check_size(&entry.source, ends[0], cells[0], path)?;
    check_size(&entry.target, ends[1], cells[1], path)?;
    let columns = match (file.dimension("num_wgts")?, entry.interpolation) {
        (
            _,
            Some(Interpolation::Conservative {
                second_order: false,
                ..
            }),
        ) => 1,
        (count @ 1..=MAX_COLUMNS, _) => count,
        (count, _) => {
            refuse!("{path} has {count} weights for each link; the most is {MAX_COLUMNS}")
        }
    };
    let column = |index| {
        let column = WeightColumn {
            index,
            cells,
            skip_bad_links: namcouple.skip_bad_links,
        };
        couplet::interop::product_with(Path::new(path), column)
    };
    let shapes = [
        file_shape(&entry.source, cells[0]),
        file_shape(&entry.target, cells[1]),
    ];
    Ok(Remapping {
        grids: [indexed(shapes[0])?, indexed(shapes[1])?],
        shapes,
        columns: (0..columns).map(column).collect(),
        weights: Some(path.to_owned()),
    })
}

fn read_grid(files: &GridFiles, [ny, nx]: [usize; 2], geometry: GridDetail) -> Result<Grid> {
    let [lon, lat] = files.centres()?;
    let corners = match geometry {
        GridDetail::Centres => None,
        GridDetail::Neighbours if !files.has_corners()? => None,
        GridDetail::Neighbours | GridDetail::Cells => Some(files.corners(ny * nx)?),
    };
    let grid = match corners {
        Some([x, y]) if ny > 1 && x.len() == 4 * lon.len() => {
            Grid::curvilinear_with_corners(nx, ny, &lon, &lat, &x, &y)
        }
        Some([x, y]) => Grid::unstructured(&lon, &lat, &x, &y),
        None if ny > 1 && geometry == GridDetail::Neighbours => {
            Grid::curvilinear(nx, ny, &lon, &lat)
        }
        None => Grid::points(&lon, &lat),
    };
    grid?.with_mask(&files.mask()?)
}

/// The median distance in km from a centre to the nearest other one, over a sample of the centres.
fn spacing([lon, lat]: &[Vec<f64>; 2]) -> f64 {
    const SAMPLE: usize = 63;
    let points = Vec::from_iter(lon.iter().zip(lat).map(|(lon, lat)| {
        let (lon, lat) = (lon.to_radians(), lat.to_radians());
        [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
    }));
    let nearest = |from: &[f64; 3]| {
        let square = |to: &[f64; 3]| (0..3).map(|k| (from[k] - to[k]).powi(2)).sum::<f64>();
        // Cells that repeat each other, in a halo or at a fold, are no neighbours.
        let others = points.iter().map(square).filter(|&square| square > 1e-14);
        others.fold(4.0, f64::min).sqrt()
    };
    let sample = points.iter().step_by(points.len().div_ceil(SAMPLE));
    let mut chords = Vec::from_iter(sample.map(nearest));
    chords.sort_by(f64::total_cmp);
    chords[chords.len() / 2] * EARTH_RADIUS / 1000.0
}

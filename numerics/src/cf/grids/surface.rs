//! Reads the grid that [`locate`](super::horizontal::locate) has found.

use super::{
    axes, cells,
    horizontal::{Horizontal, projection_beside},
    projection, reduced,
    signs::positions,
};
use crate::{
    cf::dataset::{Array, Dataset, Surface, transposed},
    error::{Result, refuse},
    grid::{Grid, sphere::Point},
};

/// The grid of `array`, and the places of its dimensions among the array's, the slowest first.
pub(in crate::cf) fn surface(
    dataset: &Dataset,
    array: &Array,
    found: &Horizontal,
) -> Result<(Surface, Vec<usize>)> {
    let places = found.places(array)?;
    let surface = match *found {
        Horizontal::LonLat(axes) => axes::lonlat(dataset, axes),
        Horizontal::Plane(axes) => axes::plane(dataset, axes),
        Horizontal::Rotated { axes, pole, cells } => {
            let key = Vec::from_iter(axes.into_iter().chain([pole]).chain(cells.map(|it| it[0])));
            dataset.surface(&key, || rotated(dataset, axes, pole, cells))
        }
        Horizontal::Projected(axes @ [x, y], mapping) => dataset.surface(&[x, y, mapping], || {
            projection::read(dataset, axes, mapping)
        }),
        Horizontal::Cells(pair @ [lon, lat]) => {
            let listed = dataset.surface(&pair, || cells::read(dataset, pair))?;
            match projection_beside(dataset, array, lon) {
                Some((own @ [x, y], mapping)) => dataset
                    .surface(&[lon, lat, x, y, mapping], || {
                        Ok(projection::add_to(listed, dataset, own, mapping))
                    }),
                None => Ok(listed),
            }
        }
        Horizontal::Polygons(ref geometry) => {
            dataset.surface(&[geometry.container], || geometry.read(dataset))
        }
        Horizontal::ReducedCells(pair @ [lon, lat]) => {
            dataset.surface(&[lat, lon], || reduced::from_points(dataset, pair))
        }
        Horizontal::ReducedRows {
            along,
            latitudes,
            counts,
        } => {
            let read = || reduced::from_rows(dataset, latitudes, counts);
            let surface = dataset.surface(&[latitudes, counts], read)?;
            if surface.grid.len() != along.len {
                let (name, cells) = (&along.name, surface.grid.len());
                refuse!(
                    "its reduced Gaussian grid has {cells} cells, but {name:?} has {}",
                    along.len
                );
            }
            Ok(surface)
        }
        Horizontal::Mesh(ref topology) => {
            dataset.surface(&topology.key(), || topology.read(dataset))
        }
        Horizontal::Assumed(grid, _) => Ok(grid.clone().into()),
        Horizontal::Unusable(_) | Horizontal::Absent => unreachable!("they have no places"),
    };
    Ok((surface?, places))
}

/// A rotated grid, unless the longitudes and latitudes of its `cells` say otherwise. Those are
/// believed, since they are what plots show, so that a fault in them would have been noticed.
fn rotated(
    dataset: &Dataset,
    axes: [&Array; 2],
    pole: &Array,
    cells: Option<[&Array; 2]>,
) -> Result<Surface> {
    let stated = axes::rotated(dataset, axes, pole);
    let Some(pair) = cells else { return stated };
    // The grid's rows run along the rotated longitude, however the cells are stored.
    let flipped = pair[0].dimensions[0] == axes[0].dimensions[0];
    let shape = [0, 1].map(|place| pair[0].dimensions[place].len);
    let in_rows = |list: Vec<f64>| match flipped {
        true => transposed(&list, &shape, &[1, 0]),
        false => list,
    };
    let Ok(centres) = positions(dataset, pair).map(|lists| lists.map(in_rows)) else {
        return stated;
    };
    let cause = match &stated {
        Ok(surface) if agrees(&surface.grid, &centres) => return stated,
        Ok(_) => "contradicts".into(),
        Err(fault) => format!("cannot be used ({fault}), unlike"),
    };
    let own = match flipped {
        true => cells::grid(&[shape[1], shape[0]], centres, None),
        false => cells::read(dataset, pair),
    };
    let Ok(mut own) = own else { return stated };
    let [pole, lon, lat] = [pole, pair[0], pair[1]].map(|it| &it.path);
    own.notes.push(format!(
        "the rotated pole {pole:?} {cause} the coordinates {lon:?} and {lat:?}, so those were used"
    ));
    Ok(own)
}

/// Whether most of these centres lie within a third of a cell of the grid's own.
fn agrees(grid: &Grid, [lon, lat]: &[Vec<f64>; 2]) -> bool {
    let [low, high] = grid.y_bounds()[grid.y().len() / 2];
    // Files often give them with two or three decimals.
    let near = ((high - low).abs() / 3.0).max(0.01).to_radians();
    let is_far = |&cell: &usize| {
        let [x, y] = grid.centre(cell);
        Point::at(x, y).chord(Point::at(lon[cell], lat[cell])) > near
    };
    2 * (0..lon.len()).filter(is_far).count() <= lon.len()
}

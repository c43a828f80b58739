//! Reads the grids that are not rectilinear.

use super::horizontal::in_radians;
use crate::{
    cf::{
        dataset::{Array, Dataset},
        describe,
    },
    error::{Result, refuse},
    grid::{Grid, sphere::Point},
};

/// The attributes with which a UGRID mesh names its parts.
pub(in crate::cf) const TOPOLOGY: [&str; 10] = [
    "mesh",
    "node_coordinates",
    "edge_coordinates",
    "face_coordinates",
    "face_node_connectivity",
    "face_edge_connectivity",
    "face_face_connectivity",
    "edge_node_connectivity",
    "edge_face_connectivity",
    "boundary_node_connectivity",
];

/// The values of an array, in degrees if those of `like` are in radians.
pub(in crate::cf) fn degrees(dataset: &Dataset, array: &Array, like: &Array) -> Result<Vec<f64>> {
    let mut values = dataset.values(array)?;
    if in_radians(array) || in_radians(like) && array.word("units").is_empty() {
        values
            .iter_mut()
            .for_each(|angle| *angle = angle.to_degrees());
    }
    Ok(values)
}

fn both(dataset: &Dataset, [lon, lat]: [&Array; 2]) -> Result<[Vec<f64>; 2]> {
    Ok([degrees(dataset, lon, lon)?, degrees(dataset, lat, lat)?])
}

/// Values that are stored corner by corner, cell by cell.
fn transposed(values: &[f64], corners: usize) -> Vec<f64> {
    let cells = values.len() / corners.max(1);
    (0..values.len())
        .map(|i| values[i % corners * cells + i / corners])
        .collect()
}

/// The corners of each cell, if the coordinate names them and they are there.
fn corners(dataset: &Dataset, coordinate: &Array) -> Result<Option<Vec<f64>>> {
    let Some(&array) = dataset.named_by(coordinate, "bounds").first() else {
        return Ok(None);
    };
    let values = degrees(dataset, array, coordinate)?;
    Ok(Some(match &array.dimensions[..] {
        [cells @ .., _] if cells == coordinate.dimensions => values,
        [corners, cells @ ..] if cells == coordinate.dimensions => transposed(&values, corners.len),
        _ => refuse!(
            "the bounds {:?} lack the dimensions of {:?} and one for the corners",
            array.path,
            coordinate.path
        ),
    }))
}

/// A curvilinear grid, polygons or points, from a longitude and a latitude for each cell.
pub(in crate::cf) fn cells(dataset: &Dataset, coordinates: [&Array; 2]) -> Result<Grid> {
    let [lon, lat] = both(dataset, coordinates)?;
    let corners = corners(dataset, coordinates[0])?.zip(corners(dataset, coordinates[1])?);
    match (&coordinates[0].dimensions[..], corners) {
        ([.., y, x], None) => Grid::curvilinear(x.len, y.len, &lon, &lat),
        ([.., y, x], Some((lons, lats))) => {
            Grid::curvilinear_with_corners(x.len, y.len, &lon, &lat, &lons, &lats)
        }
        (_, Some((lons, lats))) => Grid::unstructured(&lon, &lat, &lons, &lats),
        (_, None) => Grid::points(&lon, &lat),
    }
}

pub(in crate::cf) fn rotated(
    dataset: &Dataset,
    axes: [&Array; 2],
    mapping: &Array,
) -> Result<Grid> {
    let number = |name| mapping.attributes.numbers(name).first().copied();
    let pole = ["grid_north_pole_longitude", "grid_north_pole_latitude"];
    let [Some(lon), Some(lat)] = pole.map(number) else {
        refuse!(
            "the rotated pole {:?} needs both {} and {}",
            mapping.path,
            pole[0],
            pole[1]
        );
    };
    if let Some(turn) = number("north_pole_grid_longitude").filter(|&turn| turn != 0.0) {
        refuse!("the rotated pole has north_pole_grid_longitude = {turn}; only 0 is supported");
    }
    describe::lonlat(dataset, axes)?.around_pole([lon, lat])
}

/// The faces of a UGRID mesh, from the table of their nodes, in which they lie along dimension
/// `along`.
pub(in crate::cf) fn faces(
    dataset: &Dataset,
    table: &Array,
    along: usize,
    nodes: [&Array; 2],
    centres: Option<[&Array; 2]>,
) -> Result<Grid> {
    let (mut indices, count) = (
        dataset.values(table)?,
        table.dimensions[1 - along].len.max(1),
    );
    if along == 1 {
        indices = transposed(&indices, count);
    }
    let first = table
        .attributes
        .numbers("start_index")
        .first()
        .copied()
        .unwrap_or(0.0);
    let nodes = both(dataset, nodes)?;
    let known = nodes[0].len().min(nodes[1].len());
    if let Some(index) = indices.iter().find(|&&index| index - first >= known as f64) {
        refuse!(
            "{:?} has node {index}, but there are {known}, counted from {first}",
            table.path
        );
    }
    let [lons, lats] = nodes.map(|list| {
        let corner = |&i: &f64| {
            if i >= first {
                list[(i - first) as usize]
            } else {
                f64::NAN
            }
        };
        Vec::from_iter(indices.iter().map(corner))
    });
    let [lon, lat] = match centres {
        Some(centres) => both(dataset, centres)?,
        None => {
            let middle = |(lons, lats): (&[f64], &[f64])| -> (f64, f64) {
                let corners = lons.iter().zip(lats).filter(|(lon, _)| !lon.is_nan());
                let sum = corners.fold(Point::default(), |sum, (&x, &y)| sum + Point::at(x, y));
                sum.degrees().into()
            };
            let (lon, lat) = lons
                .chunks(count)
                .zip(lats.chunks(count))
                .map(middle)
                .unzip();
            [lon, lat]
        }
    };
    Grid::unstructured(&lon, &lat, &lons, &lats)
}

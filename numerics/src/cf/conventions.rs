//! Puts what a file says in other ways into CF's terms, so that the reader needs to know only those.

use super::{
    attributes::Attributes,
    dataset::{Array, Dataset},
    dimensions::{ArrayAxis, AxisRole, bounds_array},
    grids::{
        mesh::{NODE_COUNTS, is_mesh},
        signs::{SIGNS, has_angle_units, is_position},
    },
};

/// So many copies of a repeated array are compared, evenly spread from the first to the last.
const COMPARED: usize = 8;

pub(super) fn translate(dataset: &mut Dataset) {
    name_mpas_mesh(dataset);
    mark_mesh_coordinates(dataset);
    mark_twins(dataset);
    let positions = |dataset: &Dataset| indices(dataset, is_position);
    loop {
        // A longitude keeps a dimension along which its latitude changes.
        let (mut repeating, mut changing) = (Vec::new(), Vec::new());
        for index in positions(dataset) {
            match &dataset.arrays[index] {
                array if repeats_position(dataset, array) => repeating.push(index),
                array => changing.push(&array.dimensions),
            }
        }
        repeating.retain(|&index| !changing.contains(&&dataset.arrays[index].dimensions));
        if repeating.is_empty() {
            break;
        }
        repeating
            .into_iter()
            .for_each(|index| dataset.drop_first_dimension(index));
    }
    positions(dataset)
        .into_iter()
        .for_each(|index| link_corners(dataset, index));
    for index in 0..dataset.arrays.len() {
        while let Some(bounds) = repeated_bounds(dataset, &dataset.arrays[index]) {
            dataset.drop_first_dimension(bounds);
        }
    }
}

fn indices(dataset: &Dataset, test: impl Fn(&Array) -> bool) -> Vec<usize> {
    Vec::from_iter((0..dataset.arrays.len()).filter(|&index| test(&dataset.arrays[index])))
}

fn set(dataset: &mut Dataset, path: &str, name: &str, text: &str) {
    if let Some(index) = dataset.index(path) {
        dataset.arrays[index].attributes.set(name, text);
    }
}

/// MPAS has the parts of a UGRID mesh under fixed names, in radians, and often no attributes.
fn name_mpas_mesh(dataset: &mut Dataset) {
    let on_sphere = dataset.attributes.text("on_a_sphere") != Some("NO");
    if dataset.array("lonCell").is_none() || !on_sphere {
        return;
    }
    for (signs, place) in SIGNS
        .iter()
        .flat_map(|it| ["Cell", "Vertex", "Edge"].map(|place| (it, place)))
    {
        let name = format!("{}{place}", signs.short);
        if dataset
            .array(&name)
            .is_some_and(|it| it.word("units").is_empty())
        {
            set(dataset, &name, "units", "radians");
        }
        set(dataset, &name, "standard_name", signs.long);
    }
    set(dataset, "verticesOnCell", "start_index", "1");
    set(dataset, "verticesOnCell", NODE_COUNTS, "nEdgesOnCell");
    dataset.add(Array {
        path: "MPAS mesh".into(),
        dimensions: Vec::new(),
        dtype: None,
        attributes: Attributes::default()
            .with("cf_role", "mesh_topology")
            .with("node_coordinates", "lonVertex latVertex")
            .with("face_coordinates", "lonCell latCell")
            .with("face_node_connectivity", "verticesOnCell"),
    });
}

/// What a mesh calls its coordinates needs no more than `lon` or `lat` in its name.
fn mark_mesh_coordinates(dataset: &mut Dataset) {
    let mut marks = Vec::new();
    for mesh in dataset.arrays.iter().filter(|it| is_mesh(it)) {
        let named =
            ["node", "edge", "face"].map(|it| dataset.named_by(mesh, &format!("{it}_coordinates")));
        for array in named.concat().into_iter().filter(|it| !is_position(it)) {
            let signs = SIGNS.iter().find(|signs| signs.by_hint(array));
            marks.extend(signs.map(|signs| (array.path.clone(), signs.long)));
        }
    }
    marks
        .iter()
        .for_each(|(path, name)| set(dataset, path, "standard_name", name));
}

/// Two arrays of angles on the same cells whose names differ only in `lon` and `lat`, such as
/// ICON's `clon` and `clat`, are the cells' positions, unless those have others.
fn mark_twins(dataset: &mut Dataset) {
    let is_rotated = |it: &Array| it.word("grid_mapping_name").starts_with("rotated");
    let has_pole = dataset.arrays.iter().any(is_rotated);
    let twin = |lon: &Array| {
        let name = lon.name().to_lowercase();
        let names = [("longitude", "latitude"), ("long", "lat"), ("lon", "lat")]
            .map(|(a, b)| name.replace(a, b));
        let is_twin = |it: &&Array| {
            let own = it.name().to_lowercase();
            own != name && names.contains(&own) && it.dimensions == lon.dimensions
        };
        let is_placed = || {
            dataset
                .within(lon)
                .iter()
                .any(|it| is_position(it) && !it.dimensions.is_empty())
        };
        // ICON calls true longitudes `grid_longitude`, which in rows and columns are rotated ones.
        let may_be_rotated = name == "rlon"
            || lon.word("standard_name").starts_with("grid_")
                && (has_pole || lon.dimensions.len() > 1);
        if !has_angle_units(lon) || !name.contains("lon") || may_be_rotated || is_placed() {
            return None;
        }
        let lat = dataset
            .arrays
            .iter()
            .find(is_twin)
            .filter(|it| has_angle_units(it))?;
        Some([lon.path.clone(), lat.path.clone()])
    };
    for pair in Vec::from_iter(dataset.arrays.iter().filter_map(twin)) {
        for (path, signs) in pair.iter().zip(&SIGNS) {
            set(dataset, path, "standard_name", signs.long);
        }
    }
}

/// Finds corners that the cells share, which xESMF calls `lon_b` and GEOS `corner_lons`.
fn link_corners(dataset: &mut Dataset, index: usize) {
    let centres = &dataset.arrays[index];
    let names = [
        format!("{}_b", centres.name()),
        format!("corner_{}", centres.name()),
    ];
    let mut found = names.iter().filter_map(|name| dataset.find(centres, name));
    if let Some(corners) = found.find(|it| it.has_edges_of(centres))
        && bounds_array(dataset, centres).is_none()
    {
        let name = corners.name().to_owned();
        dataset.arrays[index].attributes.set("bounds", name);
    }
}

/// Whether the first dimension of longitudes or latitudes only repeats them, as WRF's time does.
/// Of two dimensions it must be time, since the rows of a plain grid repeat its longitudes too.
fn repeats_position(dataset: &Dataset, array: &Array) -> bool {
    let is_time = || {
        let line = ArrayAxis::new(dataset, array, 0);
        let is_stated = line.coordinate.is_some() && !line.dimension.unlimited;
        line.meaning == Some(AxisRole::Time)
            && (is_stated || line.name().to_lowercase().contains("time"))
    };
    match array.dimensions.len() {
        0 | 1 => false,
        2 => is_time() && is_repeated(dataset, array),
        _ => is_repeated(dataset, array),
    }
}

/// The index of a coordinate's bounds if they are repeated along a dimension that it lacks, as
/// xarray leaves them when it joins files.
fn repeated_bounds(dataset: &Dataset, coordinate: &Array) -> Option<usize> {
    let bounds = bounds_array(dataset, coordinate)?;
    let has_more = bounds.dimensions.len() > coordinate.dimensions.len() + 1;
    (has_more
        && !coordinate.dimensions.contains(&bounds.dimensions[0])
        && is_repeated(dataset, bounds))
    .then(|| dataset.index(&bounds.path))?
}

/// Whether an array is the same, but for rounding, at each index of its first dimension.
fn is_repeated(dataset: &Dataset, array: &Array) -> bool {
    let Some(last) = array.dimensions[0].len.checked_sub(1) else {
        return false;
    };
    let mut others = Vec::from_iter((1..COMPARED).map(|k| (k * last).div_ceil(COMPARED - 1)));
    others.dedup();
    let same =
        |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * a.abs().max(1.0) || a.is_nan() && b.is_nan();
    last == 0
        || dataset.slice(array, 0).is_ok_and(|first| {
            let equals = |index| {
                dataset
                    .slice(array, index)
                    .is_ok_and(|it| it.iter().zip(&first).all(same))
            };
            others.into_iter().all(equals)
        })
}

//! The names of a vector's components, which say which way they point.

use crate::{
    cf::Attributes,
    grid::{Grid, GridKind},
    regrid::Direction,
};

/// CF's names for one component along a grid, and for the same towards east or north. `*` stands for
/// `x` or `y` in the former, and for `east` or `north` in the latter.
const NAMES: [[&str; 2]; 7] = [
    ["*_wind", "*ward_wind"],
    ["sea_water_*_velocity", "*ward_sea_water_velocity"],
    [
        "barotropic_sea_water_*_velocity",
        "barotropic_*ward_sea_water_velocity",
    ],
    ["sea_ice_*_velocity", "*ward_sea_ice_velocity"],
    ["sea_ice_*_displacement", "*ward_sea_ice_displacement"],
    ["land_ice_*_velocity", "*ward_land_ice_velocity"],
    ["surface_downward_*_stress", "surface_downward_*ward_stress"],
];

/// The two names of the component that has either.
struct Names {
    along_grid: String,
    by_compass: String,
}

impl Names {
    fn of(name: &str) -> Option<Self> {
        let spell = |[along_grid, by_compass]: [&str; 2]| {
            [("x", "east"), ("y", "north")].map(|(axis, point)| Self {
                along_grid: along_grid.replace('*', axis),
                by_compass: by_compass.replace('*', point),
            })
        };
        let name = name.replacen("grid_", "", 1);
        let mut all = NAMES.into_iter().flat_map(spell);
        all.find(|it| it.along_grid == name || it.by_compass == name)
    }
}

/// For a `standard_name` that says that a vector's component follows the grid's first axis, such as
/// `x_wind`, that of the other component.
pub(in crate::cf) fn second_component(first: &str) -> Option<String> {
    let words = first
        .split('_')
        .map(|word| if word == "x" { "y" } else { word });
    let second = Vec::from_iter(words)
        .join("_")
        .replace("grid_eastward", "grid_northward");
    (second != first && !first.starts_with("projection_")).then_some(second)
}

/// Whether a `standard_name` says that a vector's component follows either axis of its grid.
pub(super) fn follows_grid(standard_name: &str) -> bool {
    let has_axis = standard_name
        .split('_')
        .any(|word| word == "x" || word == "y");
    has_axis && standard_name.contains('_') && !standard_name.starts_with("projection_")
        || ["grid_eastward", "grid_northward"]
            .iter()
            .any(|it| standard_name.contains(it))
}

/// Whether the axes of a grid need not run east and north.
pub(super) fn is_turned(grid: &Grid) -> bool {
    !matches!(grid.kind(), GridKind::LonLat | GridKind::Plane)
}

/// Makes a variable's names say which way it points after going from `source` to `target`, alone or as
/// that `component` of a vector. A `standard_name` that has no known counterpart is dropped.
pub fn relabel(
    attributes: &mut Attributes,
    source: &Grid,
    target: &Grid,
    component: Option<Direction>,
) {
    let keeps_frames = component.is_none() || source.angles() == target.angles();
    if keeps_frames && source.has_columns_of(target) {
        return;
    }
    let name = attributes.text("standard_name").unwrap_or("").to_owned();
    let (is_along_grid, names) = (follows_grid(&name), Names::of(&name));
    let by_angles = component.filter(|_| source.angles().or(target.angles()).is_some());
    if let Some(component) = by_angles {
        let long_name = match (component, target.angles()) {
            (Direction::East, None) => "eastward component",
            (Direction::North, None) => "northward component",
            (Direction::East, Some(_)) => "component along the grid's x axis",
            (Direction::North, Some(_)) => "component along the grid's y axis",
        };
        attributes.set("long_name", long_name);
    }

    let renamed = if by_angles.is_some() && target.angles().is_some() {
        (names.map(|it| it.along_grid)).or(is_along_grid.then_some(name))
    } else if !is_along_grid {
        return;
    } else if by_angles.is_some() || !is_turned(source) && is_turned(target) {
        names.map(|it| it.by_compass)
    } else if is_turned(source) {
        let what = attributes.text("long_name").unwrap_or(&name);
        attributes.set("long_name", format!("{what}, along the source grid"));
        None
    } else {
        return;
    };
    match renamed {
        Some(name) => attributes.set("standard_name", name),
        None => *attributes = attributes.without(&["standard_name"]),
    }
}

//! Finds out on which kind of horizontal grid an array lies.

use crate::{
    cf::dataset::{Array, Dataset},
    units,
};

/// A one-dimensional coordinate of an array.
#[derive(Clone, Copy)]
pub(in crate::cf) struct Along<'a> {
    /// Its place among the array's dimensions.
    pub dimension: usize,
    pub coordinate: &'a Array,
}

pub(in crate::cf) enum Horizontal<'a> {
    LonLat([Along<'a>; 2]),
    Plane([Along<'a>; 2]),
    /// With the variable that has the pole.
    Rotated([Along<'a>; 2], &'a Array),
    /// A longitude and a latitude for each cell, along one dimension or two.
    Cells([&'a Array; 2]),
    /// The faces of a UGRID mesh.
    Faces {
        /// The nodes of each face, and which of its dimensions the faces lie along.
        table: (&'a Array, usize),
        nodes: [&'a Array; 2],
        centres: Option<[&'a Array; 2]>,
    },
    /// With the words that complete "it lies on".
    Unusable(String),
    /// The array is no map: a profile, a zonal mean, a table.
    Absent,
}

/// The signs by which a horizontal coordinate is known.
struct Signs {
    long: &'static str,
    short: &'static str,
    direction: &'static str,
    axis: &'static str,
}

const SIGNS: [Signs; 2] = [
    Signs {
        long: "longitude",
        short: "lon",
        direction: "east",
        axis: "x",
    },
    Signs {
        long: "latitude",
        short: "lat",
        direction: "north",
        axis: "y",
    },
];

impl Signs {
    fn by_attributes(&self, array: &Array) -> bool {
        let units = array.word("units").replace(['_', ' '], "");
        let direction = ["degrees", "degree", "deg"]
            .iter()
            .find_map(|start| units.strip_prefix(start));
        direction.is_some_and(|rest| rest == self.direction || rest == &self.direction[..1])
            || array.word("standard_name") == self.long
            || array.word("_CoordinateAxisType") == self.short
    }

    fn by_name(&self, array: &Array) -> bool {
        let names = [array.name().to_lowercase(), array.word("long_name")];
        may_be_angle(array)
            && names
                .iter()
                .any(|name| name == self.long || name == self.short)
    }

    fn is_sure(&self, array: &Array) -> bool {
        self.by_attributes(array) || self.by_name(array)
    }

    /// Weak enough to name a grid that is refused, never to read one.
    fn by_hint(&self, array: &Array) -> bool {
        self.by_attributes(array)
            || may_be_angle(array) && array.name().to_lowercase().contains(self.short)
    }
}

fn may_be_angle(array: &Array) -> bool {
    matches!(
        array.word("units").as_str(),
        "" | "deg" | "degree" | "degrees"
    ) || in_radians(array)
}

pub(in crate::cf) fn in_radians(array: &Array) -> bool {
    matches!(array.word("units").as_str(), "rad" | "radian" | "radians")
}

/// Whether the array holds longitudes or latitudes itself.
pub(in crate::cf) fn is_position(array: &Array) -> bool {
    SIGNS.iter().any(|signs| signs.is_sure(array))
}

/// The longitudes and latitudes of a file that describes a grid without a field on it.
pub(in crate::cf) fn lone_axes(dataset: &Dataset) -> Option<[&Array; 2]> {
    let [lon, lat] = SIGNS.each_ref().map(|signs| {
        dataset
            .arrays
            .iter()
            .find(|array| array.is_coordinate() && signs.by_attributes(array))
    });
    Some([lon?, lat?])
}

/// Where an array lies that names a UGRID mesh.
fn on_mesh<'a>(dataset: &'a Dataset, array: &Array, mesh: &Array) -> Option<Horizontal<'a>> {
    let coordinates = |place: &str| {
        let named = dataset.named_by(mesh, &format!("{place}_coordinates"));
        let [lon, lat] = SIGNS
            .each_ref()
            .map(|signs| named.iter().find(|it| signs.is_sure(it)));
        Some([*lon?, *lat?])
    };
    let location = array.word("location");
    if location != "face" {
        return coordinates(&location).map(Horizontal::Cells);
    }
    let table = *dataset.named_by(mesh, "face_node_connectivity").first()?;
    let along = table
        .dimensions
        .iter()
        .position(|it| array.dimensions.contains(it))?;
    (table.dimensions.len() == 2).then_some(Horizontal::Faces {
        table: (table, along),
        nodes: coordinates("node")?,
        centres: coordinates("face"),
    })
}

pub(in crate::cf) fn locate<'a>(dataset: &'a Dataset, array: &'a Array) -> Horizontal<'a> {
    let named = dataset.named_by(array, "coordinates");
    let is_named = |other: &Array| named.iter().any(|named| named.path == other.path);
    let mut candidates = dataset.within(array);
    candidates.sort_by_key(|other| (!other.is_coordinate(), !is_named(other)));
    let line = |test: &dyn Fn(&Array) -> bool| {
        candidates.iter().find_map(|&coordinate| {
            let dimension = array
                .dimensions
                .iter()
                .position(|one| coordinate.lies_along(one))?;
            test(coordinate).then_some(Along {
                dimension,
                coordinate,
            })
        })
    };
    let both = |[x, y]: [Option<Along<'a>>; 2]| Some([x?, y?]);
    let other = |words: &str| Horizontal::Unusable(words.into());

    if let Some(found) = dataset
        .named_by(array, "mesh")
        .first()
        .and_then(|mesh| on_mesh(dataset, array, mesh))
    {
        return found;
    }
    let pole = dataset.named_by(array, "grid_mapping").first().copied();
    let mapping = pole.map_or(String::new(), |found| found.word("grid_mapping_name"));
    let rotated = both(SIGNS.each_ref().map(|signs| {
        line(&|it| {
            it.word("standard_name") == format!("grid_{}", signs.long)
                || it.name() == format!("r{}", signs.short)
                || mapping.starts_with("rotated") && it.word("axis") == signs.axis
        })
    }));
    if let (Some(axes), Some(pole), "rotated_latitude_longitude") = (rotated, pole, &*mapping) {
        return Horizontal::Rotated(axes, pole);
    }

    let stated = both(
        SIGNS
            .each_ref()
            .map(|signs| line(&|it| it.is_coordinate() && signs.by_attributes(it))),
    );
    let surfaces = SIGNS.each_ref().map(|signs| {
        let surface = |it: &&Array| {
            it.dimensions.len() > 1 && (stated.is_none() || is_named(it)) && signs.by_hint(it)
        };
        Vec::from_iter(candidates.iter().copied().filter(surface))
    });
    if let ([lon, rivals @ ..], [lat, ..]) = (&surfaces[0][..], &surfaces[1][..])
        && lon.dimensions == lat.dimensions
    {
        let (lon_name, lat_name) = (&lon.path, &lat.path);
        return if !(SIGNS[0].is_sure(lon) && SIGNS[1].is_sure(lat)) {
            other(&format!(
                "a curvilinear grid, but {lon_name:?} and {lat_name:?} lack the units degrees_east and degrees_north"
            ))
        } else if !is_named(lon) && rivals.iter().any(|it| SIGNS[0].is_sure(it)) {
            other("one of several curvilinear grids, and has no `coordinates` to say which")
        } else if lon.dimensions.iter().rev().skip(2).any(|it| it.len > 1) {
            other(&format!(
                "a curvilinear grid that may move: {lon_name:?} has three dimensions"
            ))
        } else {
            Horizontal::Cells([lon, lat])
        };
    }
    if mapping.starts_with("rotated") || rotated.is_some() {
        return other("a rotated-pole grid without its pole, or its longitudes and latitudes");
    }
    let is_projected = !matches!(mapping.as_str(), "" | "latitude_longitude");

    let lines =
        stated.or_else(|| both(SIGNS.each_ref().map(|signs| line(&|it| signs.is_sure(it)))));
    match lines {
        Some([lon, lat]) if lon.dimension == lat.dimension => {
            return Horizontal::Cells([lon.coordinate, lat.coordinate]);
        }
        _ if is_projected => {
            return other(&format!(
                "a projected grid ({mapping}) without longitudes and latitudes"
            ));
        }
        Some(axes) => return Horizontal::LonLat(axes),
        None => (),
    }
    let hinted = both(SIGNS.each_ref().map(|signs| line(&|it| signs.by_hint(it))));
    if let Some([lon, lat]) = hinted.filter(|[lon, lat]| lon.dimension == lat.dimension) {
        let (lon, lat) = (&lon.coordinate.path, &lat.coordinate.path);
        return other(&format!(
            "an unstructured grid, but {lon:?} and {lat:?} lack the standard_name longitude and latitude, or the units degrees_east and degrees_north"
        ));
    }
    if ["grid_type", "CDI_grid_type"]
        .iter()
        .any(|name| array.word(name) == "unstructured")
        || array.attributes.get("mesh").is_some()
    {
        return other("an unstructured grid without longitudes and latitudes");
    }
    if array.dimensions.len() > 1
        && line(&|it| it.word("standard_name") == "projection_x_coordinate").is_some()
    {
        return other("a projected grid without longitudes and latitudes");
    }

    let is_length = |it: &Array| {
        it.attributes
            .text("units")
            .is_none_or(|it| units::conversion(it, "m").is_ok())
    };
    let axes = SIGNS
        .each_ref()
        .map(|signs| line(&|it| it.word("axis") == signs.axis && is_length(it)));
    match both(axes) {
        Some([x, y]) if x.dimension != y.dimension => Horizontal::Plane([x, y]),
        _ => Horizontal::Absent,
    }
}

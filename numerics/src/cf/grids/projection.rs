//! Projected grids that have only x, y and a `grid_mapping`.

use std::fmt::Write;

use proj4rs::{Proj, adaptors::transform_xy};

use super::{
    axes,
    cells::{self, BYTES_PER_CELL},
    signs::in_radians,
};
use crate::{
    cf::dataset::{Array, Dataset, Surface},
    error::{Error, Result, refuse},
    memory::check_room,
    units,
};

/// CF's name for each projection, PROJ's, and the parameters without which it is unknown.
const PROJECTIONS: [(&str, &str, &str); 12] = [
    ("albers_conical_equal_area", "aea", "lon_0 lat_1"),
    ("azimuthal_equidistant", "aeqd", "lon_0 lat_0"),
    ("geostationary", "geos", "lon_0 h"),
    ("lambert_azimuthal_equal_area", "laea", "lon_0 lat_0"),
    ("lambert_conformal_conic", "lcc", "lon_0 lat_0 lat_1"),
    ("lambert_cylindrical_equal_area", "cea", "lon_0"),
    ("mercator", "merc", "lon_0"),
    ("orthographic", "ortho", "lon_0 lat_0"),
    ("polar_stereographic", "stere", "lon_0 lat_0"),
    ("sinusoidal", "sinu", ""),
    ("stereographic", "stere", "lon_0 lat_0"),
    ("transverse_mercator", "tmerc", "lon_0 k_0"),
];

/// PROJ's name for each of CF's parameters that is one number.
const PARAMETERS: [(&str, &str); 7] = [
    ("lon_0", "straight_vertical_longitude_from_pole"),
    ("lon_0", "longitude_of_central_meridian"),
    ("lon_0", "longitude_of_projection_origin"),
    ("lat_0", "latitude_of_projection_origin"),
    ("k_0", "scale_factor_at_central_meridian"),
    ("k_0", "scale_factor_at_projection_origin"),
    ("h", "perspective_point_height"),
];

/// The attributes in which programs keep a PROJ string.
const STRINGS: [&str; 5] = [
    "proj4",
    "proj4text",
    "proj4_params",
    "proj4_string",
    "proj_params",
];

fn string(mapping: &Array) -> Option<&str> {
    STRINGS
        .iter()
        .find_map(|name| mapping.attributes.text(name))
}

/// Whether a mapping has a PROJ string for something other than longitude and latitude.
pub(super) fn has_definition(mapping: &Array) -> bool {
    string(mapping).is_some_and(|it| !it.contains("longlat") && !it.contains("latlon"))
}

/// The PROJ string for CF's attributes, but for the false origin.
fn definition(mapping: &Array) -> Result<String> {
    let kind = mapping.word("grid_mapping_name");
    let Some((_, short, needed)) = PROJECTIONS.iter().find(|it| it.0 == kind) else {
        let known = PROJECTIONS.map(|it| it.0).join(", ");
        refuse!("its grid_mapping_name {kind:?} is none of {known}");
    };
    let number = |name| mapping.attributes.numbers(name).first().copied();
    let mut given = Vec::from_iter(
        PARAMETERS
            .iter()
            .filter_map(|&(key, name)| Some((key, number(name)?))),
    );
    given.dedup_by_key(|it| it.0);
    let parallels = mapping.attributes.numbers("standard_parallel");
    match (*short, &parallels[..]) {
        ("lcc" | "aea", [first, .., last] | [first @ last]) => {
            given.extend([("lat_1", *first), ("lat_2", *last)])
        }
        (_, [only, ..]) => given.push(("lat_ts", *only)),
        _ => (),
    }
    let has = |key| given.iter().any(|it| it.0 == key);
    if let Some(key) = needed.split_whitespace().find(|&key| !has(key)) {
        let names = PARAMETERS.iter().filter(|it| it.0 == key).map(|it| it.1);
        let names = names.fold(String::new(), |all, name| all + " or " + name);
        refuse!("it lacks {}", names.get(4..).unwrap_or("standard_parallel"));
    }
    // Without a figure of the Earth, it is WGS 84.
    let flattening = number("inverse_flattening").filter(|&it| it != 0.0);
    match (
        number("earth_radius").or(number("semi_major_axis")),
        number("semi_minor_axis"),
        flattening,
    ) {
        (None, ..) => given.extend([("a", 6_378_137.0), ("rf", 298.257_223_563)]),
        (Some(a), None, Some(rf)) => given.extend([("a", a), ("rf", rf)]),
        (Some(a), b, _) => given.extend([("a", a), ("b", b.unwrap_or(a))]),
    }
    if let Some((_, radius)) = given
        .iter()
        .find(|it| it.0 == "a" && !(6e6..7e6).contains(&it.1))
    {
        refuse!("it gives the Earth a radius of {radius} m");
    }
    let mut text = format!("+proj={short}");
    for (key, value) in given {
        let _ = write!(text, " +{key}={value}");
    }
    if mapping.word("sweep_angle_axis") == "x" || mapping.word("fixed_angle_axis") == "y" {
        text += " +sweep=x";
    }
    Ok(text)
}

/// The curvilinear grid that these axes span. Cells beyond the Earth's edge are masked.
pub(super) fn read(dataset: &Dataset, axes: [&Array; 2], mapping: &Array) -> Result<Surface> {
    let about = |error: Error| error.context(format_args!("the projection {:?}", mapping.path));
    let number = |name| mapping.attributes.numbers(name).first().copied();
    let (text, origin) = match (definition(mapping), string(mapping)) {
        (Err(_), Some(text)) => (text.into(), [0.0; 2]),
        (text, _) => {
            let origin = ["false_easting", "false_northing"].map(|it| number(it).unwrap_or(0.0));
            (text.map_err(about)?, origin)
        }
    };
    let parse = |text: &str| {
        let refusal = |cause| about(Error::invalid(format!("{text:?} cannot be used: {cause}")));
        Proj::from_proj_string(text).map_err(refusal)
    };
    let from = parse(&text)?;
    let (a, b) = from.ellipse_parameters();
    let to = parse(&format!("+proj=longlat +a={a} +b={b}"))?;
    // A satellite's axes are scanning angles, which PROJ takes times its height.
    let scale = |axis: &Array| match (
        number("perspective_point_height"),
        axis.attributes.text("units"),
    ) {
        (Some(height), _) if in_radians(axis) => Ok(height),
        (_, None) => Ok(1.0),
        (_, Some(units)) => Ok(units::conversion(units, "m")?.scale / from.to_meter()),
    };
    let [x_scale, y_scale]: [Result<f64>; 2] = axes.map(scale);
    let (x_scale, y_scale) = (x_scale.map_err(about)?, y_scale.map_err(about)?);
    let shift = number("longitude_of_prime_meridian").unwrap_or(0.0);
    let place = |x: f64, y: f64| {
        let found = transform_xy(
            &from,
            &to,
            (x - origin[0]) * x_scale,
            (y - origin[1]) * y_scale,
        );
        found.map_or((f64::NAN, f64::NAN), |(lon, lat)| {
            (lon.to_degrees() + shift, lat.to_degrees())
        })
    };

    let plane = axes::plane(dataset, axes)?;
    let [_, ny, nx] = plane.shape();
    check_room(plane.len(), BYTES_PER_CELL)?;
    let all = || (0..ny).flat_map(|j| (0..nx).map(move |i| (i, j)));
    let centres: (Vec<_>, Vec<_>) = all()
        .map(|(i, j)| place(plane.x()[i], plane.y()[j]))
        .unzip();
    let corners = all().flat_map(|(i, j)| {
        let ([left, right], [low, high]) = (plane.x_bounds()[i], plane.y_bounds()[j]);
        [(left, low), (right, low), (right, high), (left, high)].map(|(x, y)| place(x, y))
    });
    let corners: (Vec<_>, Vec<_>) = corners.unzip();
    cells::grid(&[ny, nx], centres.into(), Some(corners.into())).map_err(about)
}

use super::*;
use crate::{
    Quantity::*,
    regrid::{Conserve, Direction as Component, Fill, Method, RegridOptions, Vertical},
};

/// From `name=text`, with semicolons between.
fn attributes(text: &str) -> Attributes {
    let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
    Attributes::from_iter(pairs.map(|(name, text)| (name.trim().into(), text.into())))
}

fn meaning(text: &str) -> Meaning {
    Meaning::of(&attributes(text))
}

fn grid(name: &str) -> Grid {
    Grid::named(name).unwrap()
}

#[test]
fn attributes_give_the_quantity() {
    let cases: [(Quantity, &[&str]); 5] = [
        (
            Mean,
            &[
                "",
                "cell_methods=area: sum; units=kg m-2",
                "cell_methods=time: sum",
                "units=m3 s-1",
                "flag_values=1 2; units=K",
                "standard_name=wind_from_direction; units=1",
                "standard_name=sea_surface_wave_directional_spread; units=degree",
                "standard_name=air_temperature_anomaly; units_metadata=temperature: on_scale",
                "flag_meanings=a b; couplet_quantity=mean",
            ],
        ),
        (
            Total,
            &["cell_methods=lat: lon: sum", "standard_name=cell_area"],
        ),
        (
            Class,
            &["flag_meanings=a b", "standard_name=soil_type; units=1"],
        ),
        (
            Direction,
            &[
                "standard_name=wind_from_direction; units=Degree true",
                "standard_name=sea_water_velocity_to_direction; units=radians",
                "standard_name=direction_of_sea_ice_velocity; units=degrees_T",
            ],
        ),
        (
            Difference,
            &[
                "units_metadata=temperature: difference",
                "standard_name=wind_from_direction; units=degree; cell_methods=time: range",
            ],
        ),
    ];
    for (quantity, texts) in cases {
        for text in texts {
            assert_eq!(meaning(text).quantity, quantity, "{text}");
        }
    }
}

#[test]
fn a_stated_quantity_is_stored_only_if_the_attributes_do_not_give_it() {
    for (text, quantity, is_stored) in [
        ("", Mean, false),
        ("", Direction, true),
        ("cell_methods=area: sum", Total, false),
        ("cell_methods=area: sum", Mean, true),
        ("units=kg s-1", Mean, true),
    ] {
        let mut stored = attributes(text);
        meaning(text).stated(Some(quantity)).write_to(&mut stored);
        assert_eq!(
            stored.get(QUANTITY_ATTRIBUTE).is_some(),
            is_stored,
            "{text}"
        );
        assert_eq!(Meaning::of(&stored).quantity, quantity);
    }
}

#[test]
fn classes_are_picked_whatever_the_other_options() {
    let treat = |options: RegridOptions, source: &Grid, target: &Grid| {
        let request = Request::new(&options, Spelling::Option);
        meaning("flag_values=1").treat(&request, source, target)
    };
    let (fine, coarse) = (grid("r8x4"), grid("r4x2"));
    let blending = RegridOptions {
        conserve: Conserve::Global,
        fill: Fill::Creep,
        ..RegridOptions::default()
    };
    let Treatment { options, notes } = treat(blending, &fine, &coarse).unwrap();
    assert_eq!(
        (options.method, options.conserve, options.fill),
        (Method::Largest, Conserve::None, Fill::Nearest)
    );
    assert!(notes[0].contains("nothing to conserve"));

    let points = Grid::points(&[1.0], &[2.0]).unwrap();
    let to_points = treat(RegridOptions::default(), &fine, &points).unwrap();
    assert_eq!(to_points.options.method, Method::Nearest);

    let linear = RegridOptions {
        vertical: Vertical::Linear,
        ..RegridOptions::default()
    };
    let layered = fine.with_levels(&[1.0, 3.0]).unwrap();
    let on = |level| coarse.clone().with_levels(&[level]).unwrap();
    assert!(treat(linear.clone(), &layered, &on(3.0)).is_ok());
    let refusal = treat(linear, &layered, &on(2.0)).err().unwrap().to_string();
    assert!(refusal.contains("quantity = \"mean\""), "{refusal}");
}

#[test]
fn names_say_which_way_a_component_points() {
    let rows =
        |lon: f64| Grid::curvilinear(2, 2, &[lon, 9.0, lon, 9.0], &[0.0, 1.0, 5.0, 6.0]).unwrap();
    let angled = |lon| rows(lon).with_angles_of_rows().unwrap();
    let (plain, coarse, east) = (grid("r8x4"), grid("r4x2"), Some(Component::East));
    for (name, source, target, component, expected) in [
        ("x_wind", &angled(1.0), &plain, east, Some("eastward_wind")),
        (
            "x_wind",
            &angled(1.0),
            &rows(1.0),
            east,
            Some("eastward_wind"),
        ),
        (
            "grid_eastward_wind",
            &angled(1.0),
            &plain,
            east,
            Some("eastward_wind"),
        ),
        ("ocean_heat_x_transport", &angled(1.0), &plain, east, None),
        ("eastward_wind", &plain, &angled(1.0), east, Some("x_wind")),
        ("x_wind", &angled(1.0), &angled(2.0), east, Some("x_wind")),
        ("x_wind", &angled(1.0), &rows(1.0), None, Some("x_wind")),
        ("x_wind", &angled(1.0), &plain, None, None),
        (
            "sea_water_y_velocity",
            &plain,
            &rows(1.0),
            None,
            Some("northward_sea_water_velocity"),
        ),
        ("x_wind", &plain, &coarse, east, Some("x_wind")),
        (
            "air_temperature",
            &angled(1.0),
            &plain,
            None,
            Some("air_temperature"),
        ),
    ] {
        let mut attributes = Attributes::default().with("standard_name", name);
        relabel(&mut attributes, source, target, component);
        assert_eq!(
            attributes.text("standard_name"),
            expected,
            "{name}, {source} to {target}"
        );
    }
}

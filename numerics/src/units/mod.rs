//! Conversion between units.

mod parse;
mod table;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
pub(crate) use table::Measures;
use table::{Unit, WATER};

/// The map from `x` to `scale * x + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    /// Applied first.
    pub scale: f64,
    /// Added after scaling.
    pub offset: f64,
}

impl Affine {
    /// The map that changes nothing.
    pub const IDENTITY: Self = Self {
        scale: 1.0,
        offset: 0.0,
    };

    /// The image of `value`.
    pub fn apply(self, value: f64) -> f64 {
        self.scale * value + self.offset
    }

    /// This map followed by `next`.
    #[must_use]
    pub fn then(self, next: Self) -> Self {
        Self {
            scale: next.scale * self.scale,
            offset: next.apply(self.offset),
        }
    }
}

/// The map that turns values in the units `from` into values in the units `to`.
///
/// Equal strings, known or not, and two spellings of one unit give exactly [`Affine::IDENTITY`].
pub fn conversion(from: &str, to: &str) -> Result<Affine> {
    conversion_of_ratio(from, to, None)
}

/// Like [`conversion`], where `from` may be known to be a `ratio` even if it does not say so.
pub(crate) fn conversion_of_ratio(from: &str, to: &str, ratio: Option<Measures>) -> Result<Affine> {
    if from.trim() == to.trim() {
        return Ok(Affine::IDENTITY);
    }
    let refusal = |reason| Error::invalid(format!("cannot convert {from:?} to {to:?}: {reason}"));
    let source = parse::unit(from).map_err(refusal)?;
    let target = parse::unit(to).map_err(refusal)?;
    if source.powers != target.powers {
        return Err(refusal(different_dimensions(source, target)));
    }
    if matches!((source.ratio().or(ratio), target.ratio()), (Some(a), Some(b)) if a != b) {
        return Err(refusal(
            "one is a ratio of masses and the other of moles or volumes, so the factor depends on \
             the substance. Leave the units out, and give that factor as `scale`"
                .into(),
        ));
    }
    let scale = source.times(target.power(-1)).size();
    if !scale.is_normal() {
        return Err(refusal("the factor between them is out of range".into()));
    }
    Ok(Affine {
        scale: tidy(scale),
        offset: tidy((source.zero - target.zero) / target.size()),
    })
}

/// Says that the dimensions differ, and what to do if only a density lies between them.
fn different_dimensions(source: Unit, target: Unit) -> String {
    let (from, to) = (source.dimension(), target.dimension());
    let quotient = source.times(target.power(-1));
    let mut for_water = [1, -1]
        .map(|power| quotient.times(WATER.power(power)))
        .into_iter();
    match for_water.find(|factor| factor.powers == [0; 6]) {
        Some(factor) => format!(
            "their dimensions differ by a density ({from} and {to}). For liquid water, of 1000 \
             kg m-3, leave the units out and give `scale` = {:?}",
            tidy(factor.size())
        ),
        None => format!("their dimensions differ ({from} and {to})"),
    }
}

/// What a `standard_name` says that a bare `1e-6` or `ppm` is a ratio of.
pub(crate) fn ratio_in(standard_name: &str) -> Option<Measures> {
    match standard_name.split("_fraction_of_").next() {
        Some("mass") => Some(Measures::MASS),
        Some("mole" | "volume") => Some(Measures::MOLES_OR_VOLUME),
        _ => None,
    }
}

/// Whether `units` are known, and are more than a plain number.
pub(crate) fn is_measure(units: &str) -> bool {
    parse::unit(units).is_ok_and(|unit| unit.powers != [0; 6] || unit.size() != 1.0)
}

/// The short decimal that `value` equals but for rounding, if there is one, so that the order in
/// which a unit's factors are written does not matter.
fn tidy(value: f64) -> f64 {
    let short: f64 = format!("{value:.9e}").parse().unwrap_or(value);
    if (short - value).abs() <= 4e-15 * value.abs() {
        short
    } else {
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_unit_are_the_exact_identity() {
        for spellings in [
            "degC|degC^1|Deg C|DEG C|deg_C|celsius|Celsius|C|°C|degrees_Celsius|degrees C|degree_C",
            "K|degK|kelvin|Kelvins|deg K|degrees Kelvin",
            "m s-1|M/S|m/s|meters/second|m.s^-1|metres per second|m s**-1|m·s⁻¹|m/sec",
            "W m-2|W/m^2|W/M**2|W/M2|Wm-2|J/(m2 s)|kg s-3|watts/m²",
            "hPa|MB|mb|millibars|hectopascals|100 Pa|mbar|HPA",
            "g/kg|G/KG|GR/KG|1e-3|0.001|g kg-1",
            "mm/day|mm d-1|MM/DAY|0.001 m/(24 h)",
            "kg m-2 s-1|kg/m2/s|kg/(m^2*s)|kg m^(-2) s^(-1)",
            "1|dimensionless|m2 m-2|fraction|(0 - 1)|-|[-]|",
            "m a-1|m/yr|km ka-1|m year-1",
            "ppmv|umol mol-1|1e-6|ppm|uL/L|cm3 m-3",
            "J kg-1|m2 s-2",
            "N/m2|Pa|10 dyne/cm2",
            "psu|PSU|PSS-78",
            "m|m of water equivalent|metres",
            "LOG10 #OBS|LOG10 #OBS",
        ] {
            let first = spellings.split('|').next().unwrap();
            for other in spellings.split('|') {
                assert_eq!(conversion(first, other), Ok(Affine::IDENTITY), "{other}");
            }
        }
    }

    #[test]
    fn conversions_equal_hand_calculations() {
        for (from, to, scale, offset) in [
            ("degC", "K", 1.0, 273.15),
            ("K", "Deg C", 1.0, -273.15),
            ("degC", "degF", 1.8, 32.0),
            ("K", "degF", 1.8, -459.67),
            ("degC/day", "K/h", 1.0 / 24.0, 0.0),
            ("hPa", "Pa", 100.0, 0.0),
            ("%", "1", 0.01, 0.0),
            ("m/s", "mm/day", 86_400_000.0, 0.0),
            ("centimeter/s", "km/h", 0.036, 0.0),
            ("Sv", "m3 s-1", 1e6, 0.0),
            ("MW", "mW", 1e9, 0.0),
            ("Gt", "kg", 1e12, 0.0),
            ("kyr", "a", 1000.0, 0.0),
            ("m common_year-1", "m/day", 1.0 / 365.0, 0.0),
            ("ha", "m2", 1e4, 0.0),
            ("kt", "km/h", 1.852, 0.0),
        ] {
            assert_eq!(
                conversion(from, to),
                Ok(Affine { scale, offset }),
                "{from} to {to}"
            );
        }
    }

    #[test]
    fn a_standard_name_says_what_a_bare_number_is_a_ratio_of() {
        let named = |name| conversion_of_ratio("1e-6", "kg kg-1", ratio_in(name));
        assert!(named("mole_fraction_of_carbon_dioxide_in_air").is_err());
        assert_eq!(named("mass_fraction_of_ozone_in_air").unwrap().scale, 1e-6);
    }

    #[test]
    fn a_refusal_names_both_units_and_the_reason() {
        for (from, to, reason) in [
            ("kg m-2 s-1", "mm/day", "`scale` = 86400.0"),
            ("m3 s-1", "kg/min", "`scale` = 60000.0"),
            ("ppmv", "kg kg-1", "ratio of masses"),
            ("g/(kg s)", "mol mol-1 s-1", "ratio of masses"),
            ("m3 m-3", "g/g", "ratio of masses"),
            ("psu", "1", "dimensions differ"),
            ("furlong", "m", "\"furlong\" is not"),
            ("MPA", "Pa", "\"MPA\" is not"),
            ("m/(s", "m/s", "bracket"),
            ("m^", "m", "power"),
            ("0 m", "m", "out of range"),
            (&"(".repeat(100_000), "m", "too long"),
        ] {
            let message = conversion(from, to).unwrap_err().to_string();
            assert!(
                [from, to, reason].iter().all(|part| message.contains(part)),
                "{message}"
            );
        }
    }
}

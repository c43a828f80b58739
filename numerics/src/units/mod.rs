//! Conversion between units.

mod parse;
mod table;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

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
    if from.trim() == to.trim() {
        return Ok(Affine::IDENTITY);
    }
    let refusal = |reason| Error::invalid(format!("cannot convert {from:?} to {to:?}: {reason}"));
    let source = parse::unit(from).map_err(refusal)?;
    let target = parse::unit(to).map_err(refusal)?;
    if source.powers != target.powers {
        let (source, target) = (source.dimension(), target.dimension());
        return Err(refusal(format!(
            "their dimensions differ ({source} and {target})"
        )));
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

/// Like [`conversion`], for a variable whose text attributes `attribute` looks up. If they say that
/// it is a difference of temperatures, the zeros of the scales do not count.
#[doc(hidden)]
pub fn conversion_for<'a>(
    from: &str,
    to: &str,
    attribute: impl Fn(&str) -> Option<&'a str>,
) -> Result<Affine> {
    let mut conversion = conversion(from, to)?;
    if conversion.offset == 0.0 {
        return Ok(conversion);
    }
    let word = |name| attribute(name).unwrap_or("").to_lowercase();
    let (metadata, name, methods) = (
        word("units_metadata"),
        word("standard_name"),
        word("cell_methods"),
    );
    let in_names = [
        "standard_error",
        "_anomaly",
        "difference",
        "change_over_time",
        "_depression",
    ];
    let in_methods = [": standard_deviation", ": range"];
    let is_difference = metadata.contains("difference")
        || !metadata.contains("on_scale")
            && (in_names.iter().any(|it| name.contains(it))
                || in_methods.iter().any(|it| methods.contains(it)));
    if is_difference {
        conversion.offset = 0.0;
    }
    Ok(conversion)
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
            "1|dimensionless|m2 m-2|fraction|(0 - 1)|",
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
        ] {
            assert_eq!(
                conversion(from, to),
                Ok(Affine { scale, offset }),
                "{from} to {to}"
            );
        }
    }

    #[test]
    fn a_refusal_names_both_units_and_the_reason() {
        for (from, to, reason) in [
            ("kg m-2 s-1", "mm/day", "dimensions differ"),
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

//! The known units and prefixes.

const BASES: [&str; 6] = ["kg", "m", "s", "K", "mol", "psu"];

/// A multiple of a product of base units.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    factor: f64,
    /// A power of ten, kept apart from `factor` so that prefixes cancel exactly.
    decade: i32,
    /// Of each of [`BASES`].
    pub powers: [i32; 6],
    /// Where a temperature scale starts, in kelvin. In a product a degree is a difference.
    pub zero: f64,
}

impl Unit {
    pub const fn number(factor: f64) -> Self {
        unit(factor, 0, [0; 6])
    }

    pub fn times(self, other: Self) -> Self {
        unit(
            self.factor * other.factor,
            self.decade.saturating_add(other.decade),
            std::array::from_fn(|base| self.powers[base].saturating_add(other.powers[base])),
        )
    }

    pub fn power(self, exponent: i32) -> Self {
        unit(
            self.factor.powi(exponent),
            self.decade.saturating_mul(exponent),
            self.powers.map(|power| power.saturating_mul(exponent)),
        )
    }

    /// In base units.
    pub fn size(self) -> f64 {
        self.factor * 10f64.powi(self.decade)
    }

    /// The base units, such as `kg m-2`.
    pub fn dimension(self) -> String {
        let factors = BASES
            .iter()
            .zip(self.powers)
            .filter_map(|(base, power)| match power {
                0 => None,
                1 => Some(base.to_string()),
                _ => Some(format!("{base}{power}")),
            });
        factors
            .reduce(|left, right| left + " " + &right)
            .unwrap_or("1".into())
    }
}

const fn unit(factor: f64, decade: i32, powers: [i32; 6]) -> Unit {
    Unit {
        factor,
        decade,
        powers,
        zero: 0.0,
    }
}

const fn mechanical(factor: f64, decade: i32, [kg, m, s]: [i32; 3]) -> Unit {
    unit(factor, decade, [kg, m, s, 0, 0, 0])
}

const fn seconds(count: f64) -> Unit {
    mechanical(count, 0, [0, 0, 1])
}

const fn degree(factor: f64, zero: f64) -> Unit {
    Unit {
        zero,
        ..unit(factor, 0, [0, 0, 0, 1, 0, 0])
    }
}

/// The tropical year of UDUNITS.
const YEAR: f64 = 31_556_925.974_7;

/// Symbols, names and value of the units that take prefixes.
const METRIC: [(&str, &str, Unit); 12] = [
    ("m", "meter metre", mechanical(1.0, 0, [0, 1, 0])),
    ("g", "gram gr gm", mechanical(1.0, -3, [1, 0, 0])),
    ("s", "second sec", seconds(1.0)),
    ("K", "kelvin", degree(1.0, 0.0)),
    ("mol", "mole", unit(1.0, 0, [0, 0, 0, 0, 1, 0])),
    ("Hz", "hertz", mechanical(1.0, 0, [0, 0, -1])),
    ("N", "newton", mechanical(1.0, 0, [1, 1, -2])),
    ("Pa", "pascal", mechanical(1.0, 0, [1, -1, -2])),
    ("bar", "bar", mechanical(1.0, 5, [1, -1, -2])),
    ("J", "joule", mechanical(1.0, 0, [1, 2, -2])),
    ("W", "watt", mechanical(1.0, 0, [1, 2, -3])),
    ("L l", "liter litre", mechanical(1.0, -3, [0, 3, 0])),
];

/// The units that take no prefix. `C` and `F` are temperatures and `Sv` a flow, as in the field.
const PLAIN: [(&str, Unit); 29] = [
    ("min minute", seconds(60.0)),
    ("h hr hour", seconds(3600.0)),
    ("d day dy", seconds(86400.0)),
    ("week", seconds(604_800.0)),
    ("month", seconds(YEAR / 12.0)),
    ("yr year", seconds(YEAR)),
    ("c celsius centigrade", degree(1.0, 273.15)),
    ("f fahrenheit", degree(5.0 / 9.0, 459.67 * 5.0 / 9.0)),
    ("mb", mechanical(1.0, 2, [1, -1, -2])),
    ("atm atmosphere", mechanical(101_325.0, 0, [1, -1, -2])),
    ("mmhg torr", mechanical(101_325.0 / 760.0, 0, [1, -1, -2])),
    ("mph", mechanical(0.447_04, 0, [0, 1, -1])),
    ("tonne", mechanical(1.0, 3, [1, 0, 0])),
    ("ha hectare", mechanical(1.0, 4, [0, 2, 0])),
    ("ly langley", mechanical(41_840.0, 0, [1, 0, -2])),
    ("dyn dyne", mechanical(1.0, -5, [1, 1, -2])),
    ("erg", mechanical(1.0, -7, [1, 2, -2])),
    ("kt knot", mechanical(1852.0 / 3600.0, 0, [0, 1, -1])),
    ("sv sverdrup", mechanical(1.0, 6, [0, 3, -1])),
    ("gpm", mechanical(1.0, 0, [0, 1, 0])),
    ("micron", mechanical(1.0, -6, [0, 1, 0])),
    ("ft foot feet", mechanical(0.3048, 0, [0, 1, 0])),
    ("inch inches", mechanical(0.0254, 0, [0, 1, 0])),
    (
        "dimensionless nondimensional unitless fraction rad radian",
        Unit::number(1.0),
    ),
    ("deg degree °", Unit::number(std::f64::consts::PI / 180.0)),
    ("% percent", unit(1.0, -2, [0; 6])),
    ("ppm ppmv", unit(1.0, -6, [0; 6])),
    ("ppb ppbv", unit(1.0, -9, [0; 6])),
    // Files give a salinity of 35 the units "1" as well as "1e-3", so neither converts.
    ("psu pss", unit(1.0, 0, [0, 0, 0, 0, 0, 1])),
];

const PREFIXES: [(&str, &str, i32); 14] = [
    ("", "", 0),
    ("P", "peta", 15),
    ("T", "tera", 12),
    ("G", "giga", 9),
    ("M", "mega", 6),
    ("k", "kilo", 3),
    ("h", "hecto", 2),
    ("da", "deca", 1),
    ("d", "deci", -1),
    ("c", "centi", -2),
    ("m", "milli", -3),
    ("u µ μ", "micro", -6),
    ("n", "nano", -9),
    ("p", "pico", -12),
];

/// The symbols that keep their meaning in another letter case. `MPA` is not one of them.
const CASELESS: &str = "m km cm mm g kg mg s K mol Hz N Pa hPa kPa mbar dbar J kJ W kW";

/// Whether the unit that `word` names is a temperature.
pub(super) fn is_temperature(word: &str) -> bool {
    lookup(word).is_some_and(|unit| unit.powers == degree(1.0, 0.0).powers)
}

/// The unit that one word stands for.
pub(super) fn lookup(word: &str) -> Option<Unit> {
    let lower = word.to_lowercase();
    symbol(word)
        .or_else(|| name(&lower))
        .or_else(|| name(lower.strip_suffix('s').filter(|stem| stem.len() > 1)?))
        .or_else(|| {
            symbol(
                CASELESS
                    .split(' ')
                    .find(|known| known.eq_ignore_ascii_case(word))?,
            )
        })
}

fn symbol(word: &str) -> Option<Unit> {
    prefixed(
        word,
        PREFIXES.map(|row| (row.0, row.2)),
        METRIC.map(|row| (row.0, row.2)),
    )
}

fn name(word: &str) -> Option<Unit> {
    find(word, &PLAIN).or_else(|| {
        prefixed(
            word,
            PREFIXES.map(|row| (row.1, row.2)),
            METRIC.map(|row| (row.1, row.2)),
        )
    })
}

fn find(word: &str, units: &[(&str, Unit)]) -> Option<Unit> {
    let row = units
        .iter()
        .find(|row| row.0.split(' ').any(|known| known == word));
    row.map(|row| row.1)
}

fn prefixed(word: &str, prefixes: [(&str, i32); 14], units: [(&str, Unit); 12]) -> Option<Unit> {
    prefixes.into_iter().find_map(|(spellings, decade)| {
        let stem = spellings
            .split(' ')
            .find_map(|prefix| word.strip_prefix(prefix))?;
        Some(find(stem, &units)?.times(unit(1.0, decade, [0; 6])))
    })
}

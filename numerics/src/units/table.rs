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
    /// Which measures of a substance were written above the line, and which below it. They cancel in
    /// `powers`, yet `kg kg-1` is not `mol mol-1`.
    above: Measures,
    below: Measures,
}

/// Ways to say how much of a substance there is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Measures {
    mass: bool,
    /// For a gas, a ratio of volumes is one of moles.
    moles_or_volume: bool,
}

impl Measures {
    const NONE: Self = Self::new(false, false);
    pub const MASS: Self = Self::new(true, false);
    pub const MOLES_OR_VOLUME: Self = Self::new(false, true);

    const fn new(mass: bool, moles_or_volume: bool) -> Self {
        Self {
            mass,
            moles_or_volume,
        }
    }

    fn of(powers: [i32; 6]) -> Self {
        match powers {
            [1, 0, 0, 0, 0, 0] => Self::MASS,
            [0, 3, 0, 0, 0, 0] | [0, 0, 0, 0, 1, 0] => Self::MOLES_OR_VOLUME,
            _ => Self::NONE,
        }
    }

    fn with(self, other: Self) -> Self {
        Self::new(
            self.mass || other.mass,
            self.moles_or_volume || other.moles_or_volume,
        )
    }
}

impl Unit {
    pub const fn number(factor: f64) -> Self {
        unit(factor, 0, [0; 6])
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            factor: self.factor * other.factor,
            decade: self.decade.saturating_add(other.decade),
            powers: std::array::from_fn(|base| {
                self.powers[base].saturating_add(other.powers[base])
            }),
            zero: 0.0,
            above: self.above.with(other.above),
            below: self.below.with(other.below),
        }
    }

    pub fn power(self, exponent: i32) -> Self {
        let (above, below) = match exponent {
            ..0 => (self.below, self.above),
            _ => (self.above, self.below),
        };
        Self {
            factor: self.factor.powi(exponent),
            decade: self.decade.saturating_mul(exponent),
            powers: self.powers.map(|power| power.saturating_mul(exponent)),
            zero: 0.0,
            above,
            below,
        }
    }

    /// The same unit as one factor of a product, which remembers whether it measures a substance.
    pub fn as_factor(self) -> Self {
        Self {
            above: self.above.with(Measures::of(self.powers)),
            below: self.below.with(Measures::of(self.power(-1).powers)),
            ..self
        }
    }

    /// The same unit, for a ratio of two amounts in this measure.
    pub const fn as_ratio_of(self, measure: Measures) -> Self {
        Self {
            above: measure,
            below: measure,
            ..self
        }
    }

    /// The one measure that stands both above and below the line, as mass does in `g kg-1 s-1`.
    pub fn ratio(self) -> Option<Measures> {
        let cancels = |measure| {
            [self.above, self.below]
                .iter()
                .all(|side| side.with(measure) == *side)
        };
        match (cancels(Measures::MASS), cancels(Measures::MOLES_OR_VOLUME)) {
            (true, false) => Some(Measures::MASS),
            (false, true) => Some(Measures::MOLES_OR_VOLUME),
            _ => None,
        }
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
        above: Measures::NONE,
        below: Measures::NONE,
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

/// The density of liquid water, 1000 kg m-3.
pub(super) const WATER: Unit = mechanical(1.0, 3, [1, -3, 0]);
const TONNE: Unit = mechanical(1.0, 3, [1, 0, 0]);

const fn parts_per(decade: i32) -> Unit {
    unit(1.0, -decade, [0; 6])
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
const PLAIN: [(&str, Unit); 32] = [
    ("min minute", seconds(60.0)),
    ("h hr hour", seconds(3600.0)),
    ("d day dy", seconds(86400.0)),
    ("week", seconds(604_800.0)),
    ("month", seconds(YEAR / 12.0)),
    ("yr year", seconds(YEAR)),
    ("common_year", seconds(365.0 * 86400.0)),
    ("c celsius centigrade", degree(1.0, 273.15)),
    ("f fahrenheit", degree(5.0 / 9.0, 459.67 * 5.0 / 9.0)),
    ("mb", mechanical(1.0, 2, [1, -1, -2])),
    ("atm atmosphere", mechanical(101_325.0, 0, [1, -1, -2])),
    ("mmhg torr", mechanical(101_325.0 / 760.0, 0, [1, -1, -2])),
    ("mph", mechanical(0.447_04, 0, [0, 1, -1])),
    ("tonne", TONNE),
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
    ("% percent", parts_per(2)),
    ("ppm", parts_per(6)),
    ("ppb", parts_per(9)),
    ("ppmv", parts_per(6).as_ratio_of(Measures::MOLES_OR_VOLUME)),
    ("ppbv", parts_per(9).as_ratio_of(Measures::MOLES_OR_VOLUME)),
    // Files give a salinity of 35 the units "1" as well as "1e-3", so neither converts.
    ("psu pss", unit(1.0, 0, [0, 0, 0, 0, 0, 1])),
];

/// The symbols of geology and glaciology. Other prefixes would clash with `Pa` and `ha`; `kt` is a knot.
const LARGE: [(&str, Unit); 7] = [
    ("a", seconds(YEAR)),
    ("ka kyr", mechanical(YEAR, 3, [0, 0, 1])),
    ("Ma Myr", mechanical(YEAR, 6, [0, 0, 1])),
    ("Ga Gyr", mechanical(YEAR, 9, [0, 0, 1])),
    ("t", TONNE),
    ("Mt", mechanical(1.0, 9, [1, 0, 0])),
    ("Gt", mechanical(1.0, 12, [1, 0, 0])),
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
        .or_else(|| find(word, &LARGE))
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

//! The grammar of units: products, quotients, powers and brackets.

use super::table::{self, Unit};

/// In bytes. It also bounds the depth of brackets.
const LONGEST: usize = 200;

/// Spellings outside the grammar that are common in files.
const IDIOMS: [(&str, &str); 19] = [
    ("**", "^"),
    (" per ", "/"),
    (" PER ", "/"),
    ("Wm-2", "W m-2"),
    ("Nm-2", "N m-2"),
    ("kgm-", "kg m-"),
    ("(0 - 1)", "1"),
    ("(0-1)", "1"),
    (" of water equivalent", ""),
    (" of equivalent water", ""),
    (" water equivalent", ""),
    ("PSS-78", "psu"),
    ("−", "-"),
    ("º", "°"),
    ("℃", "degC"),
    ("⁻", "-"),
    ("¹", "1"),
    ("²", "2"),
    ("³", "3"),
];

/// The unit that `text` stands for, or the reason why it has none.
pub(super) fn unit(text: &str) -> Result<Unit, String> {
    if text.len() > LONGEST {
        return Err(format!("units of more than {LONGEST} bytes are too long"));
    }
    if ["-", "[-]", "(-)"].contains(&text.trim()) {
        return Ok(Unit::number(1.0));
    }
    let text = IDIOMS.iter().fold(text.to_owned(), |text, (idiom, plain)| {
        text.replace(idiom, plain)
    });
    let mut parser = Parser { rest: &text };
    let unit = parser.product()?;
    match parser.rest {
        "" => Ok(unit),
        _ => Err("a bracket is closed but not opened".into()),
    }
}

struct Parser<'a> {
    rest: &'a str,
}

fn in_word(c: char) -> bool {
    c.is_alphabetic() || "_%°".contains(c)
}

impl Parser<'_> {
    fn eat(&mut self, signs: &[char]) -> bool {
        let after = self.rest.trim_start().strip_prefix(signs);
        after.map(|rest| self.rest = rest).is_some()
    }

    fn at_end(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.is_empty() || self.rest.starts_with(')')
    }

    /// Division binds as multiplication does, from the left.
    fn product(&mut self) -> Result<Unit, String> {
        let mut unit = match self.at_end() || self.rest.starts_with('/') {
            true => Unit::number(1.0),
            false => self.power()?,
        };
        while !self.at_end() {
            let divide = self.eat(&['/']);
            let _ = divide || self.eat(&['*', '.', '·']);
            unit = unit.times(self.power()?.power(if divide { -1 } else { 1 }));
        }
        Ok(unit)
    }

    fn power(&mut self) -> Result<Unit, String> {
        let base = self.base()?;
        let raised = self.eat(&['^']);
        let bracketed = raised && self.eat(&['(']);
        match self.number::<i32>() {
            // The first power of a temperature is still on its scale.
            Some(exponent) if !bracketed || self.eat(&[')']) => Ok(if exponent == 1 {
                base.as_factor()
            } else {
                base.power(exponent).as_factor()
            }),
            None if !raised => Ok(base.as_factor()),
            _ => Err("a power must be a whole number".into()),
        }
    }

    fn base(&mut self) -> Result<Unit, String> {
        if self.eat(&['(']) {
            let unit = self.product()?;
            return self
                .eat(&[')'])
                .then_some(unit)
                .ok_or("a bracket is not closed".into());
        }
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(|c: char| c.is_ascii_digit())
            && let Some(factor) = self.number()
        {
            return Ok(Unit::number(factor));
        }
        self.skip_degrees();
        let end = self.rest.find(|c| !in_word(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        let shown = if word.is_empty() { rest } else { word };
        self.rest = rest;
        table::lookup(word).ok_or_else(|| format!("{shown:?} is not a known unit"))
    }

    /// Passes over the first part of `degC`, `Deg C`, `degrees_Celsius` and their like.
    fn skip_degrees(&mut self) {
        for degrees in ["degrees", "degree", "deg", "°"] {
            if let Some((head, scale)) = self.rest.split_at_checked(degrees.len())
                && head.eq_ignore_ascii_case(degrees)
                && let scale = scale.trim_start_matches([' ', '_', '.'])
                && scale
                    .split(|c| !in_word(c))
                    .next()
                    .is_some_and(table::is_temperature)
            {
                self.rest = scale;
            }
        }
    }

    /// The longest number that the text starts with.
    fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        let (value, rest) = (1..=self.rest.len()).rev().find_map(|end| {
            let (head, rest) = self.rest.split_at_checked(end)?;
            Some((head.parse().ok()?, rest))
        })?;
        self.rest = rest;
        Some(value)
    }
}

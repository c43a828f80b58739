//! TOML as users type it, and errors that point at their line.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _},
};
use toml::{Value, de::DeTable};

use crate::{
    error::{Error, Result},
    time::Date,
    words::explain,
};

/// The text of an experiment file.
pub(super) struct Document<'a> {
    text: &'a str,
    path: &'a Path,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str, path: &'a Path) -> Self {
        Self { text, path }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let at = error.span().map(|span| span.start);
            self.error_at(at, explain(error.message()))
        })
    }

    /// An error at the line of the last of these nested keys that the file has.
    pub fn error(&self, keys: &[&str], message: impl Display) -> Error {
        let document = DeTable::parse(self.text).ok();
        let (mut table, mut at) = (document.as_ref().map(|table| table.get_ref()), None);
        for key in keys {
            if let Some((key, value)) = table.and_then(|table| table.get_key_value(*key)) {
                (table, at) = (value.get_ref().as_table(), Some(key.span().start));
            }
        }
        self.error_at(at, message)
    }

    fn error_at(&self, at: Option<usize>, message: impl Display) -> Error {
        let path = self.path.display();
        let Some(before) = at.and_then(|at| self.text.get(..at)) else {
            return Error::invalid(format!("{path}: {message}"));
        };
        let number = before.matches('\n').count() + 1;
        let line = self.text.lines().nth(number - 1).unwrap_or_default();
        let mut line: String = line.trim().replace('\r', " ").chars().take(120).collect();
        if let Some(space) = line.chars().find(|c| c.is_whitespace() && !c.is_ascii()) {
            line += &format!(
                "\nThis line has U+{:04X}, which only looks like a space",
                space as u32
            );
        }
        Error::invalid(format!("{path}, line {number}: {message}\n    {line}"))
    }
}

/// A date in quotes or in TOML's own notation.
pub(super) fn some_date<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Date>, D::Error> {
    let text = match Value::deserialize(input)? {
        Value::String(text) => text,
        Value::Datetime(date) => date.to_string(),
        _ => {
            return Err(D::Error::custom(
                "write a date, such as \"2005-01-31T06:00:00\"",
            ));
        }
    };
    text.parse().map(Some).map_err(D::Error::custom)
}

/// One path, or a list of them.
pub(super) fn paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    match Value::deserialize(input)? {
        Value::String(path) => Ok(vec![path.into()]),
        list => (list.try_into())
            .map_err(|_| D::Error::custom("write a path in quotes, or a list of them")),
    }
}

pub(super) fn some_paths<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Vec<PathBuf>>, D::Error> {
    paths(input).map(Some)
}

/// A list of names, or one text in which commas separate them.
pub(super) fn some_names<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Vec<String>>, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) => Ok(Some(text.split(',').map(|it| it.trim().into()).collect())),
        list => (list.try_into())
            .map_err(|_| D::Error::custom("write a name in quotes, or a list of them")),
    }
}

/// One name, which may well have a comma in it, or a list of names that is not empty.
pub(super) fn some_fields<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Vec<String>>, D::Error> {
    let names = match Value::deserialize(input)? {
        Value::String(name) => Some(vec![name]),
        list => list
            .try_into()
            .ok()
            .filter(|names: &Vec<_>| !names.is_empty()),
    };
    names
        .map(Some)
        .ok_or_else(|| D::Error::custom("write a name in quotes, or a list of them"))
}

/// The same for components, whose names have no commas, so that commas can join them.
pub(super) fn some_components<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<String>, D::Error> {
    Ok(some_fields(input)?.map(|names| names.join(",")))
}

/// The names of a vector's two components, or `false`, which gives two empty ones.
pub(super) fn some_pair<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<[String; 2]>, D::Error> {
    let pair = match Value::deserialize(input)? {
        Value::Boolean(false) => Some(Default::default()),
        list => (list.try_into::<Vec<String>>().ok()).and_then(|names| names.try_into().ok()),
    };
    pair.map(Some).ok_or_else(|| {
        D::Error::custom("write the names of both components, as in [\"u\", \"v\"], or false")
    })
}

/// A list of words. No shell splits it, so a string with spaces in it would be ambiguous.
pub(super) fn command<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let word = |word: Value| match word {
        Value::String(word) => Ok(word),
        Value::Integer(number) => Ok(number.to_string()),
        other => Err(D::Error::custom(format!("put {other} in quotes"))),
    };
    match Value::deserialize(input)? {
        Value::Array(words) => words.into_iter().map(word).collect(),
        Value::String(line) if line.contains(char::is_whitespace) => {
            let words: Vec<_> = line.split_whitespace().collect();
            let message = format!("no shell splits the command, so write it as a list: {words:?}");
            Err(D::Error::custom(message))
        }
        program => Ok(vec![word(program)?]),
    }
}

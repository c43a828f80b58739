//! The options of regridding from text, with the weight file that they name read in.

use std::{collections::BTreeMap, path::PathBuf};

use serde::de::DeserializeOwned;

use super::read::read_weights;
use crate::{
    error::{Result, refuse},
    quantity::Quantity,
    regrid::{Method, RegridOptions},
    words::{one_option, unknown},
};

impl RegridOptions {
    /// The defaults with these options set from text, as the experiment file would have them, with
    /// or without quotes.
    pub fn parse<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let (mut parsed, mut weight_file) = (Self::default(), None::<PathBuf>);
        let mut names_method = false;
        for (key, text) in options {
            names_method |= key == "method";
            macro_rules! set {
                ($($known:literal => $place:expr,)*) => {
                    match key {
                        $($known => $place = value(key, text)?,)*
                        _ => refuse!("{key} = {text}: {}", unknown("key", key, &[$($known),*])),
                    }
                };
            }
            set! {
                "quantity" => parsed.quantity,
                "method" => parsed.method,
                "weights" => weight_file,
                "bounded" => parsed.bounded,
                "neighbours" => parsed.neighbours,
                "spread" => parsed.spread,
                "normalize" => parsed.normalize,
                "min_coverage" => parsed.min_coverage,
                "fill" => parsed.fill,
                "conserve" => parsed.conserve,
                "vertical" => parsed.vertical,
                "missing" => parsed.missing,
                "scale" => parsed.scale,
                "offset" => parsed.offset,
            }
        }
        // A method that is named holds, also if it is the default, which classes would replace.
        if names_method && parsed.quantity == Quantity::Class && parsed.method == Method::default()
        {
            parsed.quantity = Quantity::Mean;
        }
        parsed.missing = parsed.missing.filter(|missing| !missing.is_nan());
        parsed.weights = weight_file.map(read_weights).transpose()?;
        Ok(parsed)
    }
}

fn value<T: DeserializeOwned + Default>(key: &str, text: &str) -> Result<T> {
    let mut table: BTreeMap<String, T> = one_option(key, text)?;
    Ok(table.remove(key).unwrap_or_default())
}

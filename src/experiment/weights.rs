//! Regridding options, with the weight file that they name read in.

use super::Consume;
use crate::{cf::read_weights, error::Result, regrid::RegridOptions};

impl Consume {
    pub(crate) fn regrid_with_weights(&self) -> Result<RegridOptions> {
        let read = |path| match self.bare {
            Some(column) => column.read(path),
            None => read_weights(path),
        };
        let weights = self.weights.as_deref().map(read).transpose()?;
        Ok(RegridOptions {
            weights,
            ..self.regrid()
        })
    }
}

impl RegridOptions {
    /// The defaults with these options set from text, as by [`Consume::set`].
    pub fn parse<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        Consume::for_regridding(options)?.regrid_with_weights()
    }
}

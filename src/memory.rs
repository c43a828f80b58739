//! Allocations whose size comes from the user. Rust aborts when one fails; these return an error.

use crate::{
    error::{Error, ErrorKind, Result},
    show,
};

/// `len` copies of `value`. `what` names them for the error.
pub(crate) fn filled<T: Clone>(value: T, len: usize, what: &str) -> Result<Vec<T>> {
    let mut values = Vec::new();
    (values.try_reserve_exact(len))
        .map_err(|_| lacking(len.saturating_mul(size_of::<T>()), what))?;
    values.resize(len, value);
    Ok(values)
}

fn lacking(bytes: usize, what: &str) -> Error {
    let message = format!(
        "there is no memory for {what} ({}). Use more tasks or a coarser grid, or check `ulimit -v`",
        show::bytes(bytes as u64)
    );
    Error::new(ErrorKind::Memory, message)
}

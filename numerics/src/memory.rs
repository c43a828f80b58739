//! Allocations whose size comes from the user. Rust aborts when one fails; these return an error.

use crate::{
    error::{Error, ErrorKind, Result},
    show,
};

/// `len` copies of `value`. `what` names them for the error.
pub fn filled<T: Clone>(value: T, len: usize, what: &str) -> Result<Vec<T>> {
    let mut values = Vec::new();
    (values.try_reserve_exact(len))
        .map_err(|_| lacking(len.saturating_mul(size_of::<T>()), what))?;
    values.resize(len, value);
    Ok(values)
}

/// Makes `values` at least `len` long.
pub fn grow<T: Clone + Default>(values: &mut Vec<T>, len: usize, what: &str) -> Result<()> {
    let more = len.saturating_sub(values.len());
    (values.try_reserve_exact(more))
        .map_err(|_| lacking(len.saturating_mul(size_of::<T>()), what))?;
    values.resize(values.len() + more, T::default());
    Ok(())
}

/// Refuses work that will hold `count` items of at least `size` bytes, in allocations that are many
/// or out of reach, if the system would not grant so much at once.
pub fn check_room(count: usize, size: usize) -> Result<()> {
    let (bytes, mut trial) = (count.saturating_mul(size), Vec::<u8>::new());
    let granted = trial.try_reserve_exact(bytes);
    std::hint::black_box(trial);
    granted.map_err(|_| lacking(bytes, &format!("{count} cells or points")))
}

fn lacking(bytes: usize, what: &str) -> Error {
    let message = format!(
        "there is no memory for {what} ({}). Use more tasks or a coarser grid, or check `ulimit -v`",
        show::bytes(bytes as u64)
    );
    Error::new(ErrorKind::Memory, message)
}

//! Between the element types and the numbers that the kernel works in, where NaN is "missing".

use std::ops::Range;

use crate::{
    element::{Cells, CellsMut, DType, Element, is_missing},
    error::{Error, Result, refuse},
    regrid::simd::vectorized,
    with_dtype,
};

/// Whether `value` is within the range of `T`, once rounded to it.
#[inline(always)]
fn fits<T: Element>(value: f64) -> bool {
    if T::DTYPE.is_float() {
        T::cast_f64(value).to_f64().is_infinite() == value.is_infinite()
    } else {
        let [least, greatest] = [f64::MIN, f64::MAX].map(|end| T::cast_f64(end).to_f64());
        (least..greatest + 1.0).contains(&value.round())
    }
}

#[cold]
fn misfit(value: impl std::fmt::Debug, dtype: DType) -> Error {
    Error::invalid(format!(
        "the value {value:?} does not fit {dtype}; ask for a wider type"
    ))
}

/// What an output of type `T` has where there is no data.
pub(in crate::regrid) fn missing_value<T: Element>(missing: Option<f64>) -> Result<T> {
    let (float, least) = (T::DTYPE.is_float(), T::cast_f64(f64::MIN));
    Ok(match missing {
        None if float => T::cast_f64(f64::NAN),
        None if least < T::default() => least,
        None => T::cast_f64(f64::MAX),
        Some(value) if fits::<T>(value) && (float || value.fract() == 0.0) => T::cast_f64(value),
        Some(value) => refuse!("missing = {value:?} does not fit {}", T::DTYPE),
    })
}

#[inline(always)]
fn as_f64<T: Element>(value: T) -> f64 {
    value.to_f64()
}

/// Writes the values from `start` on. Integers are rounded to nearest, halves away from zero.
pub(in crate::regrid) fn narrow(
    values: &[f64],
    out: &mut CellsMut,
    start: usize,
    missing: Option<f64>,
) -> Result<()> {
    let place = start..start + values.len();
    match out.dtype {
        DType::F32 => narrow_float::<f32>(values, &mut out.typed()[place], missing),
        DType::F64 => narrow_float::<f64>(values, &mut out.typed()[place], missing),
        dtype => {
            with_dtype!(dtype, T => narrow_integer::<T>(values, &mut out.typed()[place], missing))
        }
    }
}

vectorized! {
    /// False if an output is infinite.
    fn cast<T: Element>(values: &[f64], out: &mut [T], missing: f64) -> bool {
        let mut infinite = 0;
        for (out, &value) in out.iter_mut().zip(values) {
            *out = T::cast_f64(if value.is_nan() { missing } else { value });
            infinite |= u32::from(T::DTYPE == DType::F32 && out.to_f64().is_infinite());
        }
        infinite == 0
    }
}

fn narrow_float<T: Element>(values: &[f64], out: &mut [T], missing: Option<f64>) -> Result<()> {
    if !cast(values, out, missing_value::<T>(missing)?.to_f64())
        && let Some(value) = values.iter().find(|&&value| !fits::<T>(value))
    {
        return Err(misfit(value, T::DTYPE));
    }
    Ok(())
}

fn narrow_integer<T: Element>(values: &[f64], out: &mut [T], missing: Option<f64>) -> Result<()> {
    let missing = missing_value(missing)?;
    for (out, &value) in out.iter_mut().zip(values) {
        *out = match value {
            _ if value.is_nan() => missing,
            _ if fits::<T>(value) => T::cast_f64(value.round()),
            _ => return Err(misfit(value, T::DTYPE)),
        };
    }
    Ok(())
}

/// What stands for "missing" among exact integers. No element type reaches it.
pub(in crate::regrid) const NO_INTEGER: i128 = i128::MIN;

/// Reads integers from `start` on, with [`NO_INTEGER`] for the sentinel.
pub(in crate::regrid) fn widen_exactly(
    cells: Cells,
    start: usize,
    sentinel: Option<f64>,
    out: &mut [i128],
) {
    fn each<T: Element>(values: &[T], sentinel: Option<f64>, out: &mut [i128]) {
        for (out, &value) in out.iter_mut().zip(values) {
            *out = if is_missing(value, sentinel) {
                NO_INTEGER
            } else {
                value.to_i128()
            };
        }
    }
    with_dtype!(cells.dtype, T => each::<T>(&cells.typed()[start..], sentinel, out))
}

/// Like [`narrow`], exactly, for integers.
pub(in crate::regrid) fn narrow_exactly(
    values: &[i128],
    out: &mut CellsMut,
    start: usize,
    missing: Option<f64>,
) -> Result<()> {
    fn each<T: Element>(values: &[i128], out: &mut [T], missing: Option<f64>) -> Result<()> {
        let missing = missing_value(missing)?;
        for (out, &value) in out.iter_mut().zip(values) {
            *out = match T::cast_i128(value) {
                _ if value == NO_INTEGER => missing,
                cast if cast.to_i128() == value => cast,
                _ => return Err(misfit(value, T::DTYPE)),
            };
        }
        Ok(())
    }
    with_dtype!(out.dtype, T => each::<T>(values, &mut out.typed()[start..], missing))
}

/// Marks a stretch of the output as missing.
pub(in crate::regrid) fn blank(
    out: &mut CellsMut,
    place: Range<usize>,
    missing: Option<f64>,
) -> Result<()> {
    with_dtype!(out.dtype, T => out.typed::<T>()[place].fill(missing_value(missing)?));
    Ok(())
}

/// Whether a source with this sentinel already marks its gaps as the output must.
#[inline]
pub(in crate::regrid) fn marks_alike(
    dtype: DType,
    sentinel: Option<f64>,
    missing: Option<f64>,
) -> bool {
    match sentinel {
        None => !dtype.is_float() || missing.is_none_or(f64::is_nan),
        // Near the ends of a 64-bit type, several integers count as the sentinel.
        Some(sentinel) => {
            !dtype.is_float()
                && sentinel.abs() < (1u64 << 53) as f64
                && with_dtype!(dtype, T => missing_value::<T>(missing).map(as_f64) == Ok(sentinel))
        }
    }
}

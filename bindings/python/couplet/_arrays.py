"""Between the arrays that users have and the plain C-ordered ones that the extension takes."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._errors import InvalidError

Array = NDArray[Any]
Shape = tuple[int, ...]

FLOAT64 = np.dtype(np.float64)


def is_plain(array: object, dtype: np.dtype[Any]) -> bool:
    """Whether the extension can use this very array."""
    if type(array) is not np.ndarray or array.dtype != dtype:
        return False
    flags, base = array.flags, array.base
    if base is not None:
        # An array kept from an old slot may be the very memory that a call is about to write.
        owner = getattr(base, "base", base)
        if isinstance(owner, _core.Loan) and owner.over:
            return False
    return flags.c_contiguous and flags.aligned


def check_shape(array: Array, shape: Shape, what: str) -> None:
    if array.shape != shape:
        turned = ", so it looks transposed" if array.shape[::-1] == shape else ""
        raise InvalidError(f"{what} has shape {array.shape} and must have {shape}{turned}")


def numbers(given: ArrayLike, what: str) -> Array:
    """An array of real numbers, with its mask if it has one."""
    try:
        if isinstance(given, list | tuple) and _has_mask(given):
            given = np.ma.stack([numbers(item, what) for item in given])
        array = given if isinstance(given, np.ma.MaskedArray) else np.asarray(given)
    except ValueError as cause:
        raise InvalidError(f"{what} is no array: {cause}") from None
    if array.dtype.kind not in "biuf":
        raise InvalidError(f"{what} must hold real numbers, not {array.dtype}")
    return array


def _has_mask(given: object) -> bool:
    """Whether it is a masked array, or lists one. NumPy would drop the masks of those."""
    if isinstance(given, list | tuple):
        return any(map(_has_mask, given))
    return isinstance(given, np.ma.MaskedArray)


def take(
    given: Any, shape: Shape, dtype: np.dtype[Any], what: str, missing: float | None = None
) -> Array:
    """The values as a plain array. Masked cells become NaN, or `missing` among integers."""
    if is_plain(given, dtype) and given.shape == shape:
        return given  # type: ignore[no-any-return]
    array = numbers(given, what)
    check_shape(array, shape, what)
    if array.dtype.kind == "f":
        return _convert(np.ma.filled(array, np.nan), dtype, what)
    plain = _convert(np.ma.filled(array, 0), dtype, what)
    if np.ma.is_masked(array):
        if dtype.kind != "f" and missing is None:
            raise InvalidError(f"{what} has masked cells, which in {dtype} need a `missing` value")
        filler = np.nan if dtype.kind == "f" else _core.missing_value(missing, dtype)
        plain[np.ma.getmaskarray(array)] = filler
    return plain


def take_fraction(given: ArrayLike, shape: Shape, what: str) -> Array:
    """Like `take`; no part of a masked cell counts."""
    return take(np.ma.filled(numbers(given, what), 0), shape, FLOAT64, what)


def _convert(array: Array, dtype: np.dtype[Any], what: str) -> Array:
    """A plain array of exactly these values."""
    if array.dtype.kind == "f" and not np.can_cast(array.dtype, dtype):
        raise InvalidError(
            f"{what} has dtype {array.dtype}, which {dtype} cannot hold exactly: "
            f"round it yourself with .astype('{dtype}'), or declare a wider dtype"
        )
    if is_plain(array, dtype):
        return array
    plain = array.astype(dtype, order="C")
    if array.dtype.kind in "iu" and array.dtype != dtype:
        # A wide integer may be rounded past its type's end, where casting back is undefined.
        beyond = plain >= float(np.iinfo(array.dtype).max + 1) if dtype.kind == "f" else False
        with np.errstate(invalid="ignore"):
            changed = (plain.astype(array.dtype) != array) | ((plain < 0) != (array < 0)) | beyond
        if changed.any():
            raise InvalidError(f"{what} has the value {array[changed][0]}, which is no {dtype}")
    return plain


def stage(out: object, shape: Shape, what: str) -> Array:
    """The plain array to write for the caller's `out`: that itself, if it can be."""
    if not isinstance(out, np.ndarray):
        raise InvalidError(f"{what} must be a NumPy array, not {type(out).__name__}")
    check_shape(out, shape, what)
    if not out.flags.writeable:
        raise InvalidError(f"{what} is read-only")
    dtype = out.dtype if out.dtype.isnative else out.dtype.newbyteorder("=")
    data = out.data if isinstance(out, np.ma.MaskedArray) else out
    return data if is_plain(data, dtype) else np.empty(shape, dtype)


def stage_coverage(out: Array | None, shape: Shape, what: str) -> Array | None:
    if out is None:
        return None
    staged = stage(out, shape, what)
    if staged.dtype.kind != "f":
        raise InvalidError(f"{what} must hold floating-point numbers, not {staged.dtype}")
    return staged if staged.dtype == FLOAT64 else np.empty(shape)


def deliver(staged: Array, out: Array, missing: float | None, cells: Any = ...) -> None:
    """Completes `out` from the array that was written. A masked one masks what is missing."""
    if staged is out:
        return
    if not np.may_share_memory(staged, out):
        np.asarray(out)[cells] = staged[cells]
    if isinstance(out, np.ma.MaskedArray):
        out.mask = gaps(staged, missing, cells, out)


def gaps(values: Array, missing: float | None, cells: Any, former: Array | None = None) -> Array:
    """The mask of what is missing among some cells. The others keep that of `former`, if any."""
    filler, inside = _core.missing_value(missing, values.dtype), values[cells]
    if math.isnan(filler):
        found = np.isnan(inside)
    else:
        found = inside == values.dtype.type(filler)
        if values.dtype.kind == "f":
            found |= np.isnan(inside)
    if cells is ...:
        return np.asarray(found)
    mask = np.ma.getmaskarray(values if former is None else former).copy()
    mask[cells] = found
    return mask

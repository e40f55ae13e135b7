"""Validation of array arguments, and immutable arrays, whose digests and cached results stay valid."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fpwb.common.errors import FpwbError


def freeze_array(values: Any, dtype: Any = None) -> np.ndarray:
    """Return a read-only copy. Its buffer is a `bytes` object, so `setflags` cannot make it writable.

    Parameters
    ----------
    values : array_like
        Values to copy.
    dtype : dtype, optional
        Data type of the copy.

    Returns
    -------
    ndarray
    """
    array = np.asarray(values, dtype)
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def check_array(
    values: ArrayLike, name: str, shape: tuple[int | str, ...], *, finite: bool = True
) -> np.ndarray:
    """Return `values` as a numeric array, or raise FpwbError that names the parameter.

    Parameters
    ----------
    values : array_like
        Boolean, integer or floating-point values. They are neither copied nor converted.
    name : str
        Parameter name for the error message.
    shape : tuple of int or str
        Expected shape. A string, such as "n", names an axis of any length.
    finite : bool
        Reject NaN and infinity.

    Returns
    -------
    ndarray
    """
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise FpwbError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind not in "buif":
        raise FpwbError(f"{name} must be a numeric array; got {type(values).__name__} (dtype {array.dtype}).")
    axes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(isinstance(size, int) and size != length for size, length in axes):
        raise FpwbError(f"{name} must have shape ({', '.join(map(str, shape))}); got {array.shape}.")
    if finite and array.dtype.kind == "f" and not np.isfinite(array).all():
        raise FpwbError(f"{name} must be finite; got {np.sum(~np.isfinite(array))} NaN or infinite values.")
    return array

"""Argument checks for public functions. Arrays have `fpwb.common.arrays.check_array`."""

from numbers import Integral, Real

from fpwb.common.errors import FpwbError


def check_type(value: object, name: str, *types: type) -> None:
    """Raise FpwbError unless the parameter `name` is an instance of one of `types`.

    Parameters
    ----------
    value : object
        Argument to check.
    name : str
        Parameter name for the error message.
    *types : type
        Accepted types.
    """
    if not isinstance(value, types):
        expected = " or ".join(type_.__name__ for type_ in types)
        raise FpwbError(f"{name} must be of type {expected}; got {type(value).__name__}.")


def check_minimum(minimum: float, **arguments: float) -> None:
    """Raise FpwbError unless each argument is a number >= `minimum`, and an integer if `minimum` is one.

    Parameters
    ----------
    minimum : int or float
        Smallest valid value.
    **arguments : float
        Values to check, by parameter name.
    """
    type_, noun = (Integral, "an integer") if isinstance(minimum, int) else (Real, "a number")
    for name, value in arguments.items():
        if not (isinstance(value, type_) and minimum <= value < float("inf")):
            raise FpwbError(f"{name} must be {noun} of at least {minimum:g}; got {value!r}.")

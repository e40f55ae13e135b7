"""A print's feature vector under a Descriptor or a user's function.

Classifiers, experiments and galleries all compute features here, so no descriptor receives a name or label.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fpwb.common import FpwbError, NoRidgesError
from fpwb.core import Fingerprint
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.ridges import CoarseField, gradient_flow
from fpwb.texture.descriptor import Descriptor, describe_steps

type AnyDescriptor = Descriptor | Callable[[Fingerprint], Any]


def compute_coarse_field(print_: Fingerprint) -> CoarseField:
    """Return the field that a print's descriptors share. Raises NoRidgesError if its mask is empty."""
    coarse_field = gradient_flow(print_.standard)
    if not coarse_field.mask.any():
        raise make_no_ridges_error(print_)
    return coarse_field


def compute_vectors(print_: Fingerprint, descriptors: Sequence[AnyDescriptor]) -> dict[str, np.ndarray]:
    """Return one feature vector per descriptor, keyed by its index: "0", "1" and so on."""
    coarse_field = compute_coarse_field(print_)
    return {
        str(index): describe_steps(print_, descriptor, None, coarse_field).vector
        if isinstance(descriptor, Descriptor)
        else call_descriptor(print_, descriptor)
        for index, descriptor in enumerate(descriptors)
    }


def call_descriptor(print_: Fingerprint, descriptor: Callable[[Fingerprint], Any]) -> np.ndarray:
    """Call a user's function on the anonymized print, and validate its result, which may be a tensor."""
    try:
        result = descriptor(print_.strip_labels())
    except NoRidgesError as error:  # The original message lacks the print's name.
        raise make_no_ridges_error(print_) from error
    try:
        vector = np.array(result.tolist() if hasattr(result, "detach") else result, np.float32).ravel()
    except TypeError, ValueError:
        type_name = type(result).__name__
        raise FpwbError(f"descriptor must return numbers; got {type_name} for {print_.name}.") from None
    if not (vector.size and np.isfinite(vector).all()):
        raise FpwbError(f"descriptor must return finite numbers; got NaN, inf or no value for {print_.name}.")
    return vector


def check_descriptor(descriptor: Any) -> None:
    """Raise FpwbError unless `descriptor` is a Descriptor instance or a function."""
    if isinstance(descriptor, type) or not (isinstance(descriptor, Descriptor) or callable(descriptor)):
        raise FpwbError(f"descriptor must be a Descriptor(...) or a function of a print; got {descriptor!r}.")


def check_length(vector: np.ndarray, shape: tuple[int, ...], name: str) -> None:
    """Raise FpwbError unless the feature `vector` of the print `name` has the expected `shape`."""
    if vector.shape != shape:
        raise FpwbError(f"{name} has {vector.size} features; the expected length is {np.prod(shape)}.")

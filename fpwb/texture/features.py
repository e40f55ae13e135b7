"""Feature matrices for many prints, computed in parallel and memoized, with failures recorded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fpwb.common import Arrays, Failure, map_parallel, memoize
from fpwb.common.parallel import report_failures
from fpwb.core import Fingerprint, as_images
from fpwb.texture.descriptor import Descriptor
from fpwb.texture.vectors import AnyDescriptor, check_descriptor, check_length, compute_vectors


@dataclass(frozen=True, eq=False)
class Features:
    """The feature vectors of a sequence of prints.

    Attributes
    ----------
    vectors : (print count, feature count) float32 array
        One row per print; zeros for a print that failed.
    failures : list of Failure
        Index and reason of each print that failed.
    """

    vectors: np.ndarray = field(repr=False)
    failures: list[Failure]

    @property
    def usable(self) -> np.ndarray:
        """Boolean mask of the prints that did not fail."""
        return ~np.isin(np.arange(len(self.vectors)), [failure.index for failure in self.failures])


def compute_feature_sets(
    prints: Sequence[Fingerprint], descriptors: Sequence[AnyDescriptor]
) -> list[Features]:
    """Return the features for each descriptor, reading each print and finding its reference point once."""
    for descriptor in descriptors:
        check_descriptor(descriptor)
    prints = as_images(prints)
    results = map_parallel(memoize(compute_vectors, descriptors), prints, "Describing")
    return stack_features(results, prints.names)


def stack_features(results: Iterable[Arrays | Failure], names: Sequence[str]) -> list[Features]:
    """Stack the per-print `results` of `compute_vectors` into one matrix per descriptor."""
    matrices: list[np.ndarray] = []
    failures = []
    for row, result in enumerate(results):
        if isinstance(result, Failure):
            failures.append(result)
            continue
        matrices = matrices or [np.zeros((len(names), len(vector)), np.float32) for vector in result.values()]
        for matrix, vector in zip(matrices, result.values(), strict=True):
            check_length(vector, matrix.shape[1:], names[row])
            matrix[row] = vector
    report_failures(failures, len(names))
    return [Features(matrix, failures) for matrix in matrices]


def describe_all(prints: Sequence[Fingerprint], descriptor: AnyDescriptor = Descriptor()) -> Features:
    """Compute the feature vector of every print, in parallel.

    Parameters
    ----------
    prints : sequence of Fingerprint
    descriptor : Descriptor or callable
        Settings, or a function from a Fingerprint to a vector.

    Returns
    -------
    Features
        Prints that fail are listed in `failures`, with a warning.

    Raises
    ------
    FpwbError
        If every print fails, or the vectors differ in length.
    """
    return compute_feature_sets(prints, [descriptor])[0]

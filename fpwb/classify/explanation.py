"""Occlusion sensitivity: which parts of the orientation field support the predicted class."""

from dataclasses import dataclass, field

import numpy as np

from fpwb.classify.network import rotate_field
from fpwb.classify.orientation_features import FlowDescriptor
from fpwb.classify.pattern import ClassPrediction, classify_print
from fpwb.common import FpwbError
from fpwb.core import PATTERNS, Fingerprint
from fpwb.ridges.grids import upsample_grid

_OCCLUDER_SIZE = 8  # Cells: 64 px, enough to cover a core or a delta.
_MAX_POSITIONS = 16  # Per axis. On a larger image, the occluder grows instead.


@dataclass(frozen=True, eq=False)
class Explanation:
    """A class prediction with its occlusion sensitivity map, on 8 px cells at 500 dpi.

    Attributes
    ----------
    prediction : ClassPrediction
        The prediction.
    rival : str
        The alternative class.
    quarter_rotations : int
        Counter-clockwise 90 degree rotations applied before classification.
    vectors : (rows, columns, 2) array
        Doubled-angle orientation field, in the print's own rotation.
    support : (rows, columns) array
        Decrease in the log-odds of the predicted class against `rival` when the cell is occluded.
    """

    prediction: ClassPrediction
    rival: str
    quarter_rotations: int
    vectors: np.ndarray = field(repr=False)
    support: np.ndarray = field(repr=False)


def explain_class(print_: Fingerprint, rival: str | None = None) -> Explanation:
    """Classify a print repeatedly, each time with one square of its orientation field occluded.

    Parameters
    ----------
    print_ : Fingerprint
    rival : {"A", "L", "R", "T", "W"}, optional
        Alternative class, such as the true one. If None or the predicted class, the second most probable.

    Returns
    -------
    Explanation

    References
    ----------
    M. D. Zeiler and R. Fergus, "Visualizing and understanding convolutional networks", ECCV, 2014.
    """
    if rival not in (None, *PATTERNS):
        raise FpwbError(f"rival must be one of {', '.join(PATTERNS)}; got {rival!r}.")
    prediction, descriptor = classify_print(print_), FlowDescriptor(upright=False)
    vectors = descriptor.estimate_field(print_)
    rotations = descriptor.estimate_quarter_rotations(vectors)
    alternatives = [pattern for pattern in PATTERNS if pattern != prediction.pattern]
    rival = rival if rival in alternatives else max(alternatives, key=prediction.chances.__getitem__)

    def compute_log_odds(inputs: np.ndarray) -> float:
        features = descriptor.compute_features(rotate_field(inputs, rotations))
        logits = descriptor.compute_logits(features[None])[0]
        return logits[PATTERNS.index(prediction.pattern)] - logits[PATTERNS.index(rival)]

    (height, width, _), baseline = vectors.shape, compute_log_odds(vectors)
    step = max(_OCCLUDER_SIZE // 2, -(-max(height, width) // _MAX_POSITIONS))
    support = np.zeros((-(-height // step), -(-width // step)), np.float32)
    for index in np.ndindex(support.shape):
        square = tuple(slice(max(step * k - step // 2, 0), step * (k + 1) + step // 2) for k in index)
        if vectors[square].any():
            occluded = vectors.copy()
            occluded[square] = 0
            support[index] = baseline - compute_log_odds(occluded)
    return Explanation(prediction, rival, rotations, vectors, upsample_grid(support, step)[:height, :width])

"""Classification features from the orientation field."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import softmax

from fpwb.classify import network
from fpwb.common import Parameters, check_type, declare_parameter
from fpwb.core import Fingerprint
from fpwb.core.classes import MIRRORED_INDICES
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.ridges import FieldSettings, RidgeField, doubled, reference_point, ridge_field, segment_foreground
from fpwb.ridges.grids import downsample_by_two

_MIN_AREA = 64 * 64  # Foreground pixels: seven ridge periods squared.
_SATURATION = 0.65  # From this coherence, a cell has full weight.
_ROTATION_THRESHOLD = 0.9  # Probability of "not upright" from which the field is rotated.
_SECOND_SCALE = 0.8  # At this scale, the receptive field covers more of a large pattern.
_WINDOW_SIZE, _CENTER_OFFSET = 32, 40  # Without the network: in cells, and px below the reference point.


@dataclass(frozen=True)
class FlowDescriptor(Parameters):
    """Orientation field descriptor: a callable from a Fingerprint to a float32 vector.

    Each parameter is one step of the ablation study.
    """

    network: bool = declare_parameter(True, "Use the network's features; otherwise a crop around the core.")
    weighted: bool = declare_parameter(True, "Weight each cell by its coherence.")
    mirror: bool = declare_parameter(True, "Append the mirror image's features, with the loops swapped.")
    upright: bool = declare_parameter(True, "Let the network correct rotations by multiples of 90 degrees.")
    synthetic: bool = declare_parameter(False, "Use the network that was trained on generated fields only.")

    def __call__(self, print_: Fingerprint) -> np.ndarray:
        """Return the feature vector of `print_`. With `mirror`, its second half is of the mirror image."""
        return self.compute_features(self.estimate_field(print_))

    def compute_features(self, vectors: np.ndarray) -> np.ndarray:
        """Return the feature vector for the result of `estimate_field`."""
        views = [vectors, network.mirror_field(vectors)] if self.mirror else [vectors]
        return np.concatenate(
            list(map(self._pool_two_scales if self.network else downsample_by_two, views)), None
        )

    def estimate_field(self, print_: Fingerprint) -> np.ndarray:
        """Return the doubled-angle vectors of `print_` on 8 px cells; zero in the background."""
        check_type(print_, "print_", Fingerprint)
        field = estimate_pattern_field(print_)
        if field.mask.sum() * field.step**2 < _MIN_AREA:
            raise make_no_ridges_error(print_)
        weights = np.minimum(field.coherence / _SATURATION, 1) * field.mask if self.weighted else field.mask
        vectors = downsample_by_two(doubled(field.orientation, weights).astype(np.float32))
        if self.network:
            return network.rotate_field(
                vectors, self.estimate_quarter_rotations(vectors) if self.upright else 0
            )
        x, y = (reference_point(field) + (0, _CENTER_OFFSET)) / network.CELL - _WINDOW_SIZE / 2
        return cv2.warpAffine(vectors, np.array([[1, 0, -x], [0, 1, -y]]), (_WINDOW_SIZE, _WINDOW_SIZE))

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return the network's logits of A, L, R, T and W for each row of `features`. Requires `network`."""
        features = features.reshape(len(features), 1 + self.mirror, -1)
        logits = network.compute_logits(features, network.load_pattern_weights(self.synthetic))[..., :-1]
        return (logits[:, 0] + logits[:, 1, MIRRORED_INDICES]) / 2 if self.mirror else logits[:, 0]

    def estimate_quarter_rotations(self, vectors: np.ndarray) -> int:
        """Return the number of 90 degree rotations that make a field upright; 0 unless clearly rotated."""
        weights = network.load_pattern_weights(self.synthetic)

        def score_rotation(count: int) -> float:
            features = network.pool_features(network.rotate_field(vectors, count), weights)
            return softmax(network.compute_logits(features, weights))[-1]

        return 0 if score_rotation(0) < _ROTATION_THRESHOLD else min(range(4), key=score_rotation)

    def _pool_two_scales(self, vectors: np.ndarray) -> np.ndarray:
        """Average the pooled features of the field and of a reduced copy."""
        reduced = cv2.resize(vectors, None, fx=_SECOND_SCALE, fy=_SECOND_SCALE, interpolation=cv2.INTER_AREA)
        weights = network.load_pattern_weights(self.synthetic)
        return (network.pool_features(vectors, weights) + network.pool_features(reduced, weights)) / 2


def estimate_pattern_field(print_: Fingerprint) -> RidgeField:
    """Combine the spectral orientation, which is best for inked prints, with the mask that excludes text."""
    image = print_.standard
    return ridge_field(image, FieldSettings(method="spectra"), mask=segment_foreground(image))

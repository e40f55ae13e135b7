"""A small convolutional network that classifies an orientation field.

Global max pooling makes it independent of the reference point and the image size. One set of weights is
trained on generated fields only, and one on NIST-4 too. `scripts/train_pattern_network.py` rebuilds both.
"""

from pathlib import Path

import numpy as np

from fpwb.common.networks import Weights, apply_layers, load_weights

WEIGHTS, SYNTHETIC_WEIGHTS = (Path(__file__).with_name(name) for name in ("network.npz", "synthetic.npz"))
CELL = 8  # Side of an input cell, in px.
#: Kernel size, stride and output channels of each convolution. The final receptive field is 360 px.
LAYERS = ((5, 2, 24), (3, 1, 24), (3, 2, 48), (3, 1, 48), (3, 2, 64), (3, 1, 96))


def mirror_field(vectors: np.ndarray) -> np.ndarray:
    """Flip a doubled-angle field, or a batch of them, horizontally."""
    return vectors[..., ::-1, :] * np.array([1, -1], np.float32)


def rotate_field(vectors: np.ndarray, quarter_rotations: int) -> np.ndarray:
    """Rotate a doubled-angle field counter-clockwise. Each 90 degree rotation negates the vectors."""
    return np.rot90(vectors, quarter_rotations) * (-1) ** quarter_rotations


def load_pattern_weights(synthetic: bool) -> Weights:
    """Load the weights that were trained on generated fields only or, unless `synthetic`, on NIST-4 too."""
    return load_weights(SYNTHETIC_WEIGHTS if synthetic else WEIGHTS)


def pool_features(vectors: np.ndarray, weights: Weights) -> np.ndarray:
    """Apply the convolutions and global max pooling to a (rows, columns, 2) field."""
    return apply_layers(vectors, weights, LAYERS).max(axis=(0, 1))


def compute_logits(features: np.ndarray, weights: Weights) -> np.ndarray:
    """Map pooled features to the logits of A, L, R, T, W and "not upright"."""
    return features @ weights["output kernel"] + weights["output bias"]

"""Verification results with known score distributions."""

import numpy as np

from fpwb.experiments import Verification
from fpwb.experiments.pairs import choose_pairs, is_mated


def simulate_verification(finger_count, impression_count, separation, seed=0):
    """Draw unit normal scores whose means differ by `separation`.

    The finger accounts for half of the variance of a genuine score.
    """
    rng, fingers = np.random.default_rng(seed), np.arange(finger_count).repeat(impression_count)
    pairs = choose_pairs(fingers, np.inf)
    noise, finger_effects = rng.normal(size=len(pairs)), rng.normal(size=finger_count)[fingers[pairs[:, 0]]]
    genuine = separation + (noise + finger_effects) / 2**0.5
    return Verification(pairs, np.where(is_mated(pairs, fingers), genuine, noise), fingers)


def make_score_lists(genuine, impostor, **options):
    """Build the result of two score lists, whose fingers are unknown."""
    pairs = np.repeat([[0, 0], [0, 1]], [len(genuine), len(impostor)], axis=0)
    return Verification(pairs, np.r_[genuine, impostor], np.arange(2), independent=True, **options)

from itertools import combinations

import numpy as np
import pytest

import fpwb
from fpwb.minutiae.matching import THRESHOLD, matcher, pair_minutiae, prepare_template
from fpwb.minutiae.matching.pairing import PHASE_AGREEMENT
from fpwb.minutiae.matching.residue import find_residue


def extract_over_residue(print_, residue, contrast):
    layers = [np.minimum(image / np.percentile(image, 90), 1) for image in (print_.image, residue.image)]
    finger = np.pad(layers[0], ((0, 78), (0, 104)), constant_values=1)
    ghost = np.pad(layers[1], ((78, 0), (104, 0)), constant_values=1)
    return fpwb.extract_minutiae(
        fpwb.Fingerprint((245 * finger * (1 - contrast * (1 - ghost))).astype(np.uint8), 500)
    )


@pytest.fixture(scope="module")
def templates(prints):
    """Two impressions of each of five fingers, over one residue."""
    return [
        extract_over_residue(prints[3 * finger + k], prints[0], 0.7) for finger in range(1, 6) for k in (0, 1)
    ]


def test_shared_residue_matches_only_mates(templates):
    for (i, first), (j, second) in combinations(enumerate(templates), 2):
        assert (fpwb.match(first, second) >= THRESHOLD) == (i // 2 == j // 2)


def test_shared_residue_would_match_without_its_removal(templates, monkeypatch):
    monkeypatch.setattr(matcher, "find_residue", lambda *_: None)
    assert sum(fpwb.match(*pair) >= THRESHOLD for pair in combinations(templates[::2], 2)) >= 5


def test_pairs_after_residue_removal_index_original_minutiae(templates):
    for first, second in combinations(templates[::2], 2):
        pairing = pair_minutiae(first, second)
        i, j = pairing.pairs.T
        predicted = np.column_stack([first.points[i], np.ones(len(i))]) @ pairing.transform.T
        assert np.median(np.hypot(*(predicted - second.points[j]).T)) < 25
        assert np.hypot(*(first.points[i] - second.points[j]).T).min() > 0.5


def test_noisy_or_cropped_copy_is_not_residue(print_, extraction):
    noisy = np.clip(print_.image + np.random.default_rng(0).normal(0, 40, print_.image.shape), 0, 255)
    for image in noisy.astype(np.uint8), print_.image[160:, 80:]:
        assert fpwb.match(extraction, fpwb.extract_minutiae(fpwb.Fingerprint(image, 500))) > 2 * THRESHOLD


def test_residue_at_fixed_position_is_found_without_coincident_minutiae(templates):
    first, second = templates[0], templates[2]
    distances = np.linalg.norm(first.points[:, None] - second.points, axis=2).min(axis=1)
    a, b = prepare_template(first[distances > 3]), prepare_template(second)
    centers, _ = find_residue(a, b, np.zeros(PHASE_AGREEMENT + 1))
    x, y = np.median(centers + (a.poses[0, :2] - a.minutiae[0, :2]), axis=0)
    assert x > 300 and y > 300  # The residue is alone at the bottom right.


def test_common_padding_of_real_mates_is_not_residue(real_data):
    paths = real_data("nist4-extra").glob("?0427_*.jp2")
    a, b = (prepare_template(fpwb.extract_minutiae(fpwb.read_print(path, 500))) for path in paths)
    assert find_residue(a, b, np.zeros(PHASE_AGREEMENT + 1)) is None

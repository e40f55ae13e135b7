import numpy as np
import pytest

from fpwb import FpwbError, Minutiae
from fpwb.search import encode_neighborhoods, score_neighborhoods


def make_minutiae(seed, count=50):
    return Minutiae(np.random.default_rng(seed).random((count, 5)) * (280, 280, 360, 0, 1))


def transform_minutiae(minutiae, angle_deg, scale=1):
    points = minutiae.points @ (1, 1j) * scale * np.exp(-1j * np.radians(angle_deg)) + (900 + 700j)
    table = np.c_[points.real, points.imag, (minutiae.angle_deg + angle_deg) % 360, minutiae.table[:, 3:]]
    return Minutiae(table, 500 * scale)


CODES = np.array([encode_neighborhoods(make_minutiae(seed)) for seed in range(40)])


@pytest.mark.parametrize("angle_deg, scale", [(37, 1), (180, 1), (291, 2)])
def test_keys_are_invariant_to_pose_and_resolution(angle_deg, scale):
    code = encode_neighborhoods(transform_minutiae(make_minutiae(0), angle_deg, scale))
    np.testing.assert_array_equal(code[:, :8], CODES[0, :, :8])


def test_key_encodes_position_and_direction_in_anchor_frame():
    # The anchor points up. Its neighbor is 35 px ahead and 15 px to the right, and points the opposite way.
    table = [[100, 100, 90, 0, 1], [115, 65, 270, 0, 0.9], [400, 100, 0, 0, 0.5], [100, 400, 0, 0, 0.5]]
    row, column, direction = 8 + 1, 8 + 3, 8
    expected = [1 + (16 * row + column) * 16 + direction] + [0] * 7
    assert encode_neighborhoods(Minutiae(table))[0, :8].tolist() == expected


@pytest.mark.parametrize("quick", [False, True])
def test_score_finds_noisy_rotated_subset(quick):
    noise = np.random.default_rng(1).normal(0, (2, 2, 4, 0, 0), (35, 5))
    table = make_minutiae(7).table[:35] + noise + (10, 10, 0, 0, 0)
    scores = score_neighborhoods(transform_minutiae(Minutiae(table), 120), CODES, quick=quick)
    assert scores[7] > 2 * np.delete(scores, 7).max()


def test_score_selects_rows_and_gives_empty_code_zero():
    probe = make_minutiae(3)
    expected = score_neighborhoods(probe, CODES)[[5, 3]]
    np.testing.assert_array_equal(score_neighborhoods(probe, CODES, [5, 3]), expected)
    assert score_neighborhoods(probe, 0 * CODES[:1]).tolist() == [0]


def test_score_rejects_other_arrays():
    with pytest.raises(FpwbError, match="codes must be int16"):
        score_neighborhoods(make_minutiae(0), CODES[0])

"""The neighborhood index: a fixed-length code of a print's minutiae that is invariant to its pose.

A code holds the print's most reliable minutiae, the anchors. Each neighbor of an anchor is hashed to a key:
its quantized position and direction in the anchor's frame. A probe is not quantized. It becomes a table of
each key's log-likelihood ratio at each of its own anchors, so that adding a few rows compares one anchor of a
code with all of the probe's. The most similar pairs of anchors then vote for a common rigid transform.

Galleries store these codes, so a change to `encode_neighborhoods` requires a new format version.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0

from fpwb.common import FpwbError, kernel
from fpwb.core import Minutiae
from fpwb.core.minutiae import BIFURCATION
from fpwb.minutiae.matching import Template, prepare_template
from fpwb.minutiae.matching.cylinder_code import ANGLE, KIND, RELIABILITY, X, Y
from fpwb.minutiae.matching.ridge_map import MAP_STEP, PERIOD, QUALITY
from fpwb.ridges.grids import smooth_gaussian

F = np.float32
U8, U16, U64 = np.uint8, np.uint16, np.uint64
_ANCHOR_COUNT = 64
_FULL_LIMITS, _QUICK_LIMITS = (64, 32), (24, 16)  # counts of paired anchors and of voting pairs
#: Columns of a code: the neighbors' keys, the key of the anchor's kind and period, then x, y and direction.
_NEIGHBOR_COUNT, _KEY_COUNT = 7, 8
CODE_SHAPE = (_ANCHOR_COUNT, _KEY_COUNT + 3)

# Keys: 0 for none, then (row, column, direction) of a neighbor, then (kind, log period) of an anchor.
_GRID_SIZE, _CELL_SIZE, _DIRECTION_COUNT = 16, 10, 16  # a square of 160 px, centered on the anchor
_FIRST_PERIOD_KEY = 1 + _GRID_SIZE**2 * _DIRECTION_COUNT
_LOG_PERIODS = (np.arange(32, dtype=F) - 15.5) * 0.025  # relative to _MEAN_PERIOD
_KEY_LIMIT = _FIRST_PERIOD_KEY + 2 * len(_LOG_PERIODS)
_KEY_MASK = 8191  # The probe's table is padded to a power of two, so that no key can be out of bounds.
_MEAN_PERIOD = 144  # 9 px, in the ridge map's unit
_OFFSETS = (np.arange(_GRID_SIZE, dtype=F) - (_GRID_SIZE - 1) / 2) * _CELL_SIZE
_CELLS = (_OFFSETS + 1j * _OFFSETS[:, None]).ravel()
_DIRECTIONS = np.linspace(0, 2 * np.pi, _DIRECTION_COUNT, endpoint=False, dtype=F)
_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False, dtype=F)
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)

# The model of a mated neighborhood, tuned on NIST-4's fingers 1 to 800.
_REPEATABILITY = 0.8  # probability that a neighbor in the probe's foreground is found there too
_AREA_PER_MINUTIA = 1400  # px^2
_POSITION_SIGMA, _STRAIN = 3.0, 0.09  # px, and px per px from the anchor
_DIRECTION_KAPPA = 15.0  # von Mises concentration
_PERIOD_SIGMA, _NON_MATED_SIGMA = 0.05, 0.11  # of the log period: between mates, and between fingers
_CANDIDATE_COUNT = 20  # nearest minutiae of a probe's anchor that enter its table
# A table holds costs: _NEUTRAL_COST - _COSTS_PER_NAT * log-likelihood ratio. Eight of them fit in a byte.
_NEUTRAL_COST, _MAX_COST, _COSTS_PER_NAT = 23, 31, 4
_VOTE_DISTANCE, _VOTE_STRAIN, _VOTE_ANGLE = 12.0, 0.22, 0.6  # tolerances: px, px per px, radians


def encode_neighborhoods(minutiae: Minutiae | Template) -> np.ndarray:
    """Hash the neighborhoods of a print's minutiae into a code of fixed length.

    Parameters
    ----------
    minutiae : Minutiae or Template
        Extracted or read from a file, at any resolution.

    Returns
    -------
    (64, 11) int16 array
        A row per anchor: eight keys, which do not depend on rotation or translation, then x and y in pixels
        and the direction in 256ths of a circle. Unused rows and keys are 0.

    Raises
    ------
    NoRidgesError
        If the minutia count is below the matcher's minimum.
    """
    template = prepare_template(minutiae)
    table, offsets, angles = _compute_frames(template)
    cells = np.floor(np.array([offsets.imag, offsets.real]) / _CELL_SIZE).astype(int) + _GRID_SIZE // 2
    directions = np.rint(angles / _DIRECTIONS[1]).astype(int) % _DIRECTION_COUNT
    is_valid = ((cells >= 0) & (cells < _GRID_SIZE)).all(axis=0) & (offsets != 0)
    keys = is_valid * (1 + (cells[0] * _GRID_SIZE + cells[1]) * _DIRECTION_COUNT + directions)
    costs = np.where(is_valid, (abs(offsets) + 20) / table[:, RELIABILITY] ** 2, np.inf)  # near and reliable
    neighbors = np.argsort(costs, kind="stable")[:, :_NEIGHBOR_COUNT]
    code, anchors = np.zeros(CODE_SHAPE, np.int16), table[: len(keys)]
    code[: len(keys), : neighbors.shape[1]] = np.take_along_axis(keys, neighbors, axis=1)
    if template.period:
        bins = abs(_sample_log_periods(template, anchors)[:, None] - _LOG_PERIODS).argmin(axis=1)
        bins += len(_LOG_PERIODS) * (anchors[:, KIND] == BIFURCATION)
        code[: len(keys), _NEIGHBOR_COUNT] = _FIRST_PERIOD_KEY + bins
    code[:, _KEY_COUNT:] = _quantize_poses(anchors)
    return code


def score_neighborhoods(
    probe: Minutiae | Template, codes: ArrayLike, rows: Any = slice(None), quick: bool = False
) -> np.ndarray:
    """Score a probe against many codes, at any rotation and translation, in about a microsecond each.

    Parameters
    ----------
    probe : Minutiae or Template
    codes : (n, 64, 11) int16 array_like
        Results of `encode_neighborhoods`.
    rows : array_like or slice, optional
        Selects the codes to score, without copying them.
    quick : bool
        Use only the first 24 anchors of each code. This halves the time, and misses more partial prints.

    Returns
    -------
    float32 array
        Non-negative similarities. They rank candidates and, unlike `match`, have no calibrated threshold.

    Examples
    --------
    >>> import fpwb
    >>> templates = [fpwb.extract_minutiae(print_) for print_ in fpwb.open_dataset("sample")[:9]]
    >>> codes = [encode_neighborhoods(minutiae) for minutiae in templates[::3]]
    >>> int(score_neighborhoods(templates[4], codes).argmax())
    1
    """
    codes, template = np.ascontiguousarray(codes), prepare_template(probe)
    if codes.shape[1:] != CODE_SHAPE or codes.dtype != np.int16:
        raise FpwbError(f"codes must be int16 of shape (n, 64, 11); got {codes.dtype} {codes.shape}.")
    table, offsets, angles = _compute_frames(template)
    anchors, ratios = table[:_ANCHOR_COUNT], np.ones((_ANCHOR_COUNT, _KEY_LIMIT), F)
    ratios[: len(anchors), 1:_FIRST_PERIOD_KEY] = _compute_neighbor_ratios(template, table, offsets, angles)
    if template.period:
        ratios[: len(anchors), _FIRST_PERIOD_KEY:] = _compute_anchor_ratios(template, anchors)
    costs = np.rint(_NEUTRAL_COST - _COSTS_PER_NAT * np.log(ratios)).clip(0, _MAX_COST).astype(U8)
    costs = np.pad(costs.T, ((0, _KEY_MASK + 1 - _KEY_LIMIT), (0, 0))).ravel()
    limits = _QUICK_LIMITS if quick else _FULL_LIMITS
    return _scan_codes(costs, _quantize_poses(anchors), codes, np.arange(len(codes))[rows].copy(), *limits)


def _compute_frames(template: Template) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the minutiae by reliability. Return them, and their x + iy and angles in each anchor's frame."""
    table = template.minutiae[np.argsort(-template.minutiae[:, RELIABILITY], kind="stable")]
    points, angles = table[:, X] + 1j * table[:, Y], table[:, ANGLE]
    offsets = (points - points[:_ANCHOR_COUNT, None]) * np.exp(-1j * angles[:_ANCHOR_COUNT, None])
    return table, offsets, angles - angles[:_ANCHOR_COUNT, None]


def _quantize_poses(anchors: np.ndarray) -> np.ndarray:
    poses = np.zeros((_ANCHOR_COUNT, 3), np.int16)
    poses[: len(anchors)] = np.rint(anchors[:, [X, Y, ANGLE]] / (1, 1, _ANGLES[1]))
    return poses


def _sample_map(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the cells of a map at the points x + iy, or zeros outside it."""
    rows, columns = (np.array([points.imag, points.real]) / MAP_STEP + 1).astype(int)
    grid = np.pad(planes, ((1, 1), (1, 1), (0, 0)))
    return grid[rows.clip(0, grid.shape[0] - 1), columns.clip(0, grid.shape[1] - 1)]


def _sample_log_periods(template: Template, anchors: np.ndarray) -> np.ndarray:
    """Return the log period around each anchor, smoothed because a minutia disturbs it."""
    weights, periods = (template.ridges[..., plane].astype(F) for plane in (QUALITY, PERIOD))
    sums = smooth_gaussian(np.dstack([weights * np.log((periods + 1e-3) / _MEAN_PERIOD), weights]), 1.5)
    total, weight = _sample_map(sums, anchors[:, X] + 1j * anchors[:, Y]).T
    return total / (weight + 1e-6)


def _compute_von_mises(angles: np.ndarray, kappa: np.ndarray | float) -> np.ndarray:
    """Return the von Mises density, relative to the uniform one."""
    return np.exp(kappa * np.cos(angles)) / np.asarray(i0(kappa), F)


def _compute_neighbor_ratios(
    template: Template, table: np.ndarray, offsets: np.ndarray, angles: np.ndarray
) -> np.ndarray:
    """Return the likelihood ratio, mated to non-mated, of each neighbor key at each anchor.

    A mate's neighbor is near one of the probe's, unless it is spurious or outside the probe's foreground.
    A non-mated neighbor tends to be parallel to the anchor, with a concentration that falls with distance.
    """
    indices = np.argsort(abs(offsets))[:, None, 1 : _CANDIDATE_COUNT + 1]
    offsets, angles = (np.take_along_axis(array[:, None], indices, axis=2) for array in (offsets, angles))
    variances = (_POSITION_SIGMA + _STRAIN * abs(_CELLS[:, None])) ** 2
    squares = (offsets.real - _CELLS.real[:, None]) ** 2 + (offsets.imag - _CELLS.imag[:, None]) ** 2
    peak_densities = _AREA_PER_MINUTIA / 2 / np.pi / variances
    position_terms = np.exp(np.maximum(squares / (-2 * variances), -30)) * peak_densities
    angle_terms = _compute_von_mises(angles - _DIRECTIONS[:, None], _DIRECTION_KAPPA)
    paired_ratios = position_terms @ (angle_terms * table[indices, RELIABILITY]).mT
    background = 0.15 + 0.85 * _compute_von_mises(2 * _DIRECTIONS, 80 / (abs(_CELLS[:, None]) + 10))

    x, y, direction = table[:_ANCHOR_COUNT, [X, Y, ANGLE]].T[..., None]
    points = x + 1j * y + np.exp(1j * direction) * _CELLS
    unpaired_ratios = 1 - F(_REPEATABILITY / 255) * _sample_map(template.ridges[..., [QUALITY]], points)
    return (unpaired_ratios + paired_ratios * (_REPEATABILITY / background)).reshape(len(offsets), -1)


def _compute_anchor_ratios(template: Template, anchors: np.ndarray) -> np.ndarray:
    """Return the likelihood ratio of each key of a kind and a log period, at each anchor."""
    mated_z2 = ((_LOG_PERIODS - _sample_log_periods(template, anchors)[:, None]) / _PERIOD_SIGMA) ** 2
    non_mated_z2 = np.minimum(((_LOG_PERIODS - 0.05) / _NON_MATED_SIGMA) ** 2, 3)
    period_ratios = 0.1 + 0.9 * _NON_MATED_SIGMA / _PERIOD_SIGMA * np.exp((non_mated_z2 - mated_z2) / 2)
    kind_ratios = np.where((anchors[:, KIND, None] == BIFURCATION) == [False, True], 1.2, 0.75)
    return (kind_ratios[..., None] * period_ratios[:, None]).reshape(len(anchors), -1)


@kernel
def _scan_codes(
    costs: np.ndarray, poses: np.ndarray, codes: np.ndarray, rows: np.ndarray, limit: int, voter_count: int
) -> np.ndarray:
    """Pair `limit` anchors of a code with the probe's at minimum cost; sum the top pairs' votes.

    The loops have no branches and use narrow integers, so that the compiler vectorizes them. A cost with an
    index in its low bits gives the argmin in one reduction, and counting smaller costs replaces a sort.
    """
    scores, voters = np.empty(len(rows), F), np.empty((7, voter_count), F)
    pairs, order = np.empty(_ANCHOR_COUNT, np.int16), np.empty(_ANCHOR_COUNT, np.int16)
    partners = np.empty(_ANCHOR_COUNT, np.int16)
    for j in range(_ANCHOR_COUNT):
        pairs[j] = 0x7FFF
    for n in range(len(rows)):
        row = rows[n]
        for j in range(limit):
            min_key = U16(0xFFFF)
            for i in range(_ANCHOR_COUNT):
                cost = U8(0)
                for k in range(_KEY_COUNT):
                    cost = U8(cost + costs[U64(codes[row, j, k] & _KEY_MASK) * U64(_ANCHOR_COUNT) + U64(i)])
                min_key = min(min_key, U16(U16(cost) << 8 | i))
            pairs[j], partners[j] = (min_key >> 8) << 7 | j, min_key & 255
        for j in range(limit):
            rank = U16(0)
            for k in range(_ANCHOR_COUNT):
                rank = U16(rank + U16(pairs[k] < pairs[j]))
            order[rank] = j
        for v in range(voter_count):
            j = order[v]
            i = partners[j]
            rotation = (codes[row, j, _KEY_COUNT + ANGLE] - poses[i, ANGLE]) & 255
            voters[0, v], voters[1, v] = poses[i, X], poses[i, Y]
            voters[2, v], voters[3, v] = codes[row, j, _KEY_COUNT + X], codes[row, j, _KEY_COUNT + Y]
            voters[4, v], voters[5, v] = _COS[rotation], _SIN[rotation]
            voters[6, v] = max(_KEY_COUNT * _NEUTRAL_COST - (pairs[j] >> 7), 0)
        scores[n] = _sum_votes(voters)
    return scores


@kernel
def _sum_votes(voters: np.ndarray) -> F:
    """Return the square root of the weighted sum of rigid-transform consistencies between anchor pairs.

    One pair of each term is among the lower-cost half. The rows of `voters` are x and y in the
    probe, x and y in the code, the rotation's cosine and sine, and the weight. The mean of two rotations
    has a squared length of 1 - d^2 / 4, where d is their difference.
    """
    total = F(0)
    for u in range(voters.shape[1] // 2):
        for v in range(voters.shape[1]):
            ax, ay = voters[0, v] - voters[0, u], voters[1, v] - voters[1, u]
            bx, by = voters[2, v] - voters[2, u], voters[3, v] - voters[3, u]
            cos, sin = (voters[4, u] + voters[4, v]) / F(2), (voters[5, u] + voters[5, v]) / F(2)
            length_sq = ax * ax + ay * ay
            error_sq = (cos * ax - sin * ay - bx) ** 2 + (sin * ax + cos * ay - by) ** 2
            fit = F(1) - error_sq / (F(_VOTE_DISTANCE**2) + F(_VOTE_STRAIN**2) * length_sq)
            fit -= (F(1) - cos * cos - sin * sin) * F(4 / _VOTE_ANGLE**2)
            total += voters[6, u] * voters[6, v] * max(fit, F(0)) * F(length_sq > 0)
    return np.sqrt(total)

"""Rigid matching: find minutia pairs that are consistent with one transform, and measure each alignment.

`a` and `b` are the minutiae of two templates. `partner[i]` is the row of `b` that is paired with row i of
`a`, or -1, and `weight[i]` is the pair's goodness of fit, from 0 to 1. Inner loops are branchless and run
over contiguous arrays, so that the compiler vectorizes them.
"""

import numpy as np

from fpwb.common import kernel
from fpwb.minutiae.matching.cylinder_code import ANGLE, KIND, RELIABILITY, X, Y
from fpwb.minutiae.matching.ridge_map import MAP_STEP, ORIENTATION, ORIENTATION_UNIT, PERIOD, QUALITY

F = np.float32
#: A rigid transform from the first print to the second: cosine and sine of the rotation, then dx and dy.
type Transform = tuple[F, F, F, F]
#: The ridge maps of the two templates.
type Maps = tuple[np.ndarray, np.ndarray]

#: Columns of an alignment's measures. The last three are 0 until the ridge phases are compared.
SUPPORT, PAIRED, CLOSENESS, PRECISION, SAME_KIND, UNPAIRED, ORIENTATION_ERROR, PERIOD_ERROR = range(8)
ROTATION, SIMILARITY, PEAK_SIMILARITY, OVERLAP, SHARED_DETAIL, PHASE_AGREEMENT = range(8, 14)
#: A prediction has the rows X, Y, ANGLE and TOLERANCE: the radius within which a partner is accepted.
TOLERANCE = 3

NOMINAL_ROTATION = np.radians(60)  # two impressions rarely differ by more
_ROTATION_DISCOUNT = F(0.8)  # factor on the similarity of a pair that implies a larger rotation

# Two pairs are compatible if the segments between them have equal lengths, and rotate as the minutiae do.
_BASE_TOLERANCE = F(0.85)  # length tolerance of a zero-length segment, in units of `distance`
_STRAIN_LENGTH = F(350)  # px of segment length that add one such unit
_BEARING_FRACTION = F(1 / 4.5)  # of `angle`: the direction tolerance of a long segment

_RELAXATION_ROUNDS = 3
_SELF_SUPPORT = F(0.2)  # fraction of its support that an isolated pair keeps in each round
_DECISIVE_SUPPORT = 2.0  # above any impostor's, so the search stops
# A later pairing is abandoned after one of its two rounds if its closeness is below this fraction of the
# first pairing's, unless it is substantial: a third of the minutiae, less 3, so that fragments keep them all.
_MIN_RELATIVE_CLOSENESS = 0.9
_LEVER_ARM = 20.0  # px: in the rigid fit, a direction has the weight of a point at this distance
_SMOOTHING_RADIUS = F(25)  # px over which a pair's residual is interpolated
_RIGIDITY = F(0.1)  # prior weight of zero displacement, relative to that of a coincident pair
_EXTRA_TOLERANCE = F(0.6)  # fraction of `distance` added for a minutia with no pair nearby

_STRIDE = 3  # cells; the orientation field is smooth, so it is subsampled
_MAX_ORIENTATION_ERROR, _MAX_PERIOD_ERROR = 32, 24  # in the map's units: 22.5 degrees and 1.5 px
_PRIOR_CELLS, _PRIOR_ERROR = 2, 1 / 3  # with little overlap, both errors tend to this fraction of the maximum


@kernel
def _wrap_angle(angle: F) -> F:
    """Wrap an angle to [-pi, pi]."""
    return angle - F(2 * np.pi) * np.rint(angle / F(2 * np.pi))


@kernel
def _select_pairs(
    a: np.ndarray, b: np.ndarray, similarity: np.ndarray, size: int, max_rotation: F
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `size` most similar pairs within `max_rotation`, as rows of (i, j), and their similarity."""
    indices, values, count = np.empty(size, np.int64), np.zeros(size, np.float32), 0
    cutoff = F(0)
    for i in range(len(a)):
        for j in range(len(b)):
            if similarity[i, j] <= cutoff:
                continue
            rotation = abs(_wrap_angle(b[j, ANGLE] - a[i, ANGLE]))
            value = similarity[i, j] * (_ROTATION_DISCOUNT if rotation > NOMINAL_ROTATION else F(1))
            if value > cutoff and rotation <= max_rotation:
                k, count = np.uint64(min(count, size - 1)), min(count + 1, size)
                while k and values[k - np.uint64(1)] < value:  # insertion sort, descending
                    values[k], indices[k] = values[k - np.uint64(1)], indices[k - np.uint64(1)]
                    k -= np.uint64(1)
                values[k], indices[k] = value, i * len(b) + j
                cutoff = values[-1]
    pairs = np.empty((count, 2), np.int64)
    for m in range(count):
        pairs[m, 0], pairs[m, 1] = divmod(indices[m], len(b))
    return pairs, values[:count]


@kernel
def _compare_pairs(a: np.ndarray, b: np.ndarray, pairs: np.ndarray, distance: F, angle: F) -> np.ndarray:
    """Return, for every two pairs, how well one rigid transform fits both, from 0 to 1.

    It is 1 minus three squared errors, each relative to its tolerance: in the pairs' rotations, in the
    lengths of the segments that join them, and in those segments' bearings. For small t, t^2 = 2 (1 - cos t).
    """
    count = len(pairs)
    buffer, compatibility = np.empty((6, count), np.float32), np.empty((count, count), np.float32)
    a_x, a_y, b_x, b_y, cosines, sines = buffer[0], buffer[1], buffer[2], buffer[3], buffer[4], buffer[5]
    for k in range(count):
        i, j = pairs[k, 0], pairs[k, 1]
        a_x[k], a_y[k], b_x[k], b_y[k] = a[i, X], a[i, Y], b[j, X], b[j, Y]
        cosines[k], sines[k] = np.cos(b[j, ANGLE] - a[i, ANGLE]), np.sin(b[j, ANGLE] - a[i, ANGLE])
    for k in range(count):
        for m in range(count):
            ax, ay, bx, by = a_x[m] - a_x[k], a_y[m] - a_y[k], b_x[m] - b_x[k], b_y[m] - b_y[k]
            length_a, length_b = np.sqrt(ax * ax + ay * ay), np.sqrt(bx * bx + by * by)
            cos, sin = cosines[k] + cosines[m], sines[k] + sines[m]  # the direction of the mean rotation
            norm_sq = cos * cos + sin * sin  # 2 + 2 cos(difference of the rotations)
            dot, cross = ax * bx + ay * by, ax * by - ay * bx
            cosine = (dot * cos + cross * sin) / (length_a * length_b * np.sqrt(norm_sq) + F(1e-6))
            rotation = (F(4) - norm_sq) / (angle / F(2)) ** 2
            strain = ((length_a - length_b) / (distance * (_BASE_TOLERANCE + length_a / _STRAIN_LENGTH))) ** 2
            bearing = F(2) * (F(1) - cosine) / (_BEARING_FRACTION * angle + distance / (length_a + F(1))) ** 2
            is_distinct = F(min(length_a, length_b) > 0)
            compatibility[k, m] = max(F(1) - rotation - strain - bearing, F(0)) * is_distinct
    return compatibility


@kernel
def _propagate_support(similarity: np.ndarray, compatibility: np.ndarray) -> np.ndarray:
    """Run relaxation labeling: each pair iteratively gains support from the pairs compatible with it."""
    support = similarity.copy()
    for _ in range(_RELAXATION_ROUNDS):
        previous = support.copy()
        for k in range(len(similarity)):
            total = _SELF_SUPPORT * previous[k]
            for m in range(len(similarity)):
                total += compatibility[k, m] * previous[m]
            support[k] = similarity[k] * total
    return support


@kernel
def _seed_pairing(
    pairs: np.ndarray, compatibility: np.ndarray, support: np.ndarray, partner: np.ndarray, weight: np.ndarray
) -> None:
    """Initialize a pairing with the best-supported pair and those compatible with it; zero their support."""
    seed = support.argmax()
    max_support = support[seed]
    for i in range(len(partner)):
        partner[i], weight[i] = -1, 0
    for k in range(len(pairs)):
        w = F(1) if k == seed else compatibility[seed, k] * np.sqrt(support[k] / max_support)
        if w > weight[pairs[k, 0]]:
            partner[pairs[k, 0]], weight[pairs[k, 0]] = pairs[k, 1], w
        support[k] *= w == 0


@kernel
def fit_rigid_transform(a: np.ndarray, b: np.ndarray, partner: np.ndarray, weight: np.ndarray) -> Transform:
    """Fit a rotation and translation by weighted least squares. Directions count, so one pair suffices."""
    total = ax = ay = bx = by = dot = cross = 1e-9
    for i in range(len(a)):
        if partner[i] >= 0:
            j, w = partner[i], np.float64(weight[i])
            rotation = b[j, ANGLE] - a[i, ANGLE]
            total += w
            ax, ay, bx, by = ax + w * a[i, X], ay + w * a[i, Y], bx + w * b[j, X], by + w * b[j, Y]
            dot += w * (a[i, X] * b[j, X] + a[i, Y] * b[j, Y] + _LEVER_ARM**2 * np.cos(rotation))
            cross += w * (a[i, X] * b[j, Y] - a[i, Y] * b[j, X] + _LEVER_ARM**2 * np.sin(rotation))
    dot, cross = dot - (ax * bx + ay * by) / total, cross - (ax * by - ay * bx) / total  # about the centroids
    length = np.sqrt(dot * dot + cross * cross) + 1e-30
    cos, sin = dot / length, cross / length
    return F(cos), F(sin), F((bx - cos * ax + sin * ay) / total), F((by - sin * ax - cos * ay) / total)


@kernel
def _transform_point(rigid: Transform, x: F, y: F) -> tuple[F, F]:
    cos, sin, dx, dy = rigid
    return cos * x - sin * y + dx, sin * x + cos * y + dy


@kernel
def _predict_minutiae(
    a: np.ndarray, b: np.ndarray, partner: np.ndarray, weight: np.ndarray, distance: F
) -> np.ndarray:
    """Predict each minutia of `a` in `b`, as the rows X, Y, ANGLE and TOLERANCE.

    To allow for elastic distortion, the weighted mean residual of nearby pairs is added to the rigid fit.
    """
    rigid = fit_rigid_transform(a, b, partner, weight)
    prediction, sums = np.zeros((4, len(a)), np.float32), np.zeros((3, len(a)), np.float32)
    x, y, sum_x, sum_y, sum_w = prediction[X], prediction[Y], sums[0], sums[1], sums[2]
    for i in range(len(a)):
        x[i], y[i] = _transform_point(rigid, a[i, X], a[i, Y])
    for k in range(len(a)):
        if partner[k] >= 0:
            pair_x, pair_y, pair_weight = x[k], y[k], weight[k]
            dx, dy = b[partner[k], X] - pair_x, b[partner[k], Y] - pair_y
            for i in range(len(a)):
                decay = F(1) + ((x[i] - pair_x) ** 2 + (y[i] - pair_y) ** 2) / _SMOOTHING_RADIUS**2
                w = pair_weight * F(i != k) / (decay * decay)
                sum_x[i], sum_y[i], sum_w[i] = sum_x[i] + w * dx, sum_y[i] + w * dy, sum_w[i] + w
    rotation = np.arctan2(rigid[1], rigid[0])
    for i in range(len(a)):
        total = sum_w[i] + _RIGIDITY
        x[i], y[i] = x[i] + sum_x[i] / total, y[i] + sum_y[i] / total
        prediction[ANGLE, i] = a[i, ANGLE] + rotation
        prediction[TOLERANCE, i] = distance * (F(1) + _EXTRA_TOLERANCE * _RIGIDITY / total)
    return prediction


@kernel
def assign_pairs(
    expected: np.ndarray, b: np.ndarray, partner: np.ndarray, weight: np.ndarray, angle: float
) -> None:
    """Write a greedy one-to-one assignment to `partner` and `weight`.

    Each prediction takes the minutia of `b` that fits it best, unless a previous one fits it better.
    """
    inverse, buffer = np.empty(len(b), np.int64), np.zeros((5, len(b)), np.float32)
    b_x, b_y, b_angle, assigned_fit, fit = buffer[0], buffer[1], buffer[2], buffer[3], buffer[4]
    for j in range(len(b)):
        b_x[j], b_y[j], b_angle[j] = b[j, X], b[j, Y], b[j, ANGLE]
    for i in range(len(partner)):
        x, y, direction, radius = expected[X, i], expected[Y, i], expected[ANGLE, i], expected[TOLERANCE, i]
        best, best_fit, candidate_count = -1, F(0), 0
        for j in range(len(b)):
            distance_sq = ((b_x[j] - x) ** 2 + (b_y[j] - y) ** 2) / (radius * radius)
            fit[j] = F(1) - distance_sq - (_wrap_angle(b_angle[j] - direction) / F(angle)) ** 2
            candidate_count += fit[j] > 0
        for j in range(len(b) if candidate_count else 0):
            if fit[j] > max(best_fit, assigned_fit[j]):
                best, best_fit = j, fit[j]
        if best >= 0:
            if assigned_fit[best] > 0:
                partner[inverse[best]], weight[inverse[best]] = -1, 0
            inverse[best], assigned_fit[best] = i, best_fit
        partner[i], weight[i] = best, best_fit


@kernel
def _get_cell(ridges: np.ndarray, x: F, y: F) -> tuple[np.int64, np.int64, np.int64]:
    """Return the QUALITY, ORIENTATION and PERIOD at a point, or zeros outside the map."""
    i, j = int(np.floor(y / F(MAP_STEP))), int(np.floor(x / F(MAP_STEP)))
    if 0 <= i < ridges.shape[0] and 0 <= j < ridges.shape[1]:
        quality, orientation, period = ridges[i, j, QUALITY], ridges[i, j, ORIENTATION], ridges[i, j, PERIOD]
        return np.int64(quality), np.int64(orientation), np.int64(period)
    return np.int64(0), np.int64(0), np.int64(0)


@kernel
def _count_pairs(
    a: np.ndarray, b: np.ndarray, maps: Maps, partner: np.ndarray, rigid: Transform
) -> tuple[int, int, float]:
    """Count the pairs, the pairs of equal kind, and the unpaired minutiae in the overlap.

    An unpaired minutia is weighted by its reliability and by the other print's quality at its position.
    """
    (cos, sin, dx, dy), (a_map, b_map) = rigid, maps
    inverse = (cos, -sin, -cos * dx - sin * dy, sin * dx - cos * dy)
    pair_count, same_kind, unpaired_sum, is_paired = 0, 0, 0.0, np.zeros(len(b), np.float32)
    for i in range(len(a)):
        if partner[i] >= 0:
            pair_count, same_kind = pair_count + 1, same_kind + (a[i, KIND] == b[partner[i], KIND])
            is_paired[partner[i]] = 1
        else:
            quality = _get_cell(b_map, *_transform_point(rigid, a[i, X], a[i, Y]))[QUALITY]
            unpaired_sum += a[i, RELIABILITY] * quality
    for j in range(len(b)):
        quality = _get_cell(a_map, *_transform_point(inverse, b[j, X], b[j, Y]))[QUALITY]
        unpaired_sum += (F(1) - is_paired[j]) * b[j, RELIABILITY] * quality
    return pair_count, same_kind, unpaired_sum / 255


@kernel
def _compare_fields(a_map: np.ndarray, b_map: np.ndarray, rigid: Transform) -> tuple[float, float]:
    """Return the mean orientation and period errors in the overlap, from 0 to 1, weighted by quality."""
    rotation = int(np.rint(np.arctan2(rigid[1], rigid[0]) / ORIENTATION_UNIT))
    total = orientation_errors = period_errors = 0
    for row in range(0, a_map.shape[0], _STRIDE):
        for column in range(0, a_map.shape[1], _STRIDE):
            if a_map[row, column, PERIOD]:
                x, y = _transform_point(rigid, F((column + 0.5) * MAP_STEP), F((row + 0.5) * MAP_STEP))
                quality, orientation, period = _get_cell(b_map, x, y)
                w = quality * a_map[row, column, QUALITY] * (period > 0)
                error = abs((orientation - a_map[row, column, ORIENTATION] - rotation + 128) % 256 - 128)
                total += w
                orientation_errors += w * min(error, _MAX_ORIENTATION_ERROR)
                period_errors += w * min(abs(period - a_map[row, column, PERIOD]), _MAX_PERIOD_ERROR)
    prior = _PRIOR_CELLS * 255**2
    orientation_error = (orientation_errors / _MAX_ORIENTATION_ERROR + prior * _PRIOR_ERROR) / (total + prior)
    return orientation_error, (period_errors / _MAX_PERIOD_ERROR + prior * _PRIOR_ERROR) / (total + prior)


@kernel
def measure_alignment(
    a: np.ndarray, b: np.ndarray, maps: Maps, partner: np.ndarray, weight: np.ndarray, row: np.ndarray
) -> None:
    """Write an alignment's measures from PAIRED to ROTATION to `row`."""
    rigid = fit_rigid_transform(a, b, partner, weight)
    row[CLOSENESS], row[PRECISION], row[ROTATION] = weight.sum(), 0, abs(np.arctan2(rigid[1], rigid[0]))
    for i in range(len(a)):  # An unpaired minutia has weight 0.
        row[PRECISION] += weight[i] ** 3 * a[i, RELIABILITY] * b[partner[i], RELIABILITY]
    row[PAIRED], row[SAME_KIND], row[UNPAIRED] = _count_pairs(a, b, maps, partner, rigid)
    row[ORIENTATION_ERROR], row[PERIOD_ERROR] = _compare_fields(maps[0], maps[1], rigid)


@kernel
def align_templates(
    a: np.ndarray, b: np.ndarray, maps: Maps, similarity: np.ndarray, limits: tuple, tolerances: tuple
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Grow disjoint groups of well-supported pairs into complete pairings.

    `limits` is (shortlist, attempts) and `tolerances` is (distance, angle, rotation), as in Matcher but in
    radians. Returns the measures, partners and weights of each nonempty pairing within `rotation`.
    """
    (shortlist, attempts), (distance, angle, rotation) = limits, tolerances
    pairs, similarities = _select_pairs(a, b, similarity, shortlist, F(rotation + angle))
    compatibility = _compare_pairs(a, b, pairs, F(distance), F(angle))
    support = _propagate_support(similarities, compatibility)
    measures, count, rotated_count = np.zeros((attempts, PHASE_AGREEMENT + 1), np.float32), 0, 0
    partners, weights = np.empty((attempts, len(a)), np.int64), np.zeros((attempts, len(a)), np.float32)
    for _ in range(attempts if len(pairs) else 0):
        seed, partner, weight, row = support.argmax(), partners[count], weights[count], measures[count]
        (i, j), max_support = pairs[seed], support[seed]
        if max_support == 0:
            break
        _seed_pairing(pairs, compatibility, support, partner, weight)
        if abs(_wrap_angle(b[j, ANGLE] - a[i, ANGLE])) > NOMINAL_ROTATION:
            rotated_count += 1
            if 3 * (rotated_count - 1) >= attempts:  # Large rotations are rare: a third of the attempts.
                continue
        assign_pairs(_predict_minutiae(a, b, partner, weight, F(distance)), b, partner, weight, angle)
        if count and weight.sum() < _MIN_RELATIVE_CLOSENESS * min(measures[0, CLOSENESS], len(a) / 3 - 3):
            continue
        assign_pairs(_predict_minutiae(a, b, partner, weight, F(distance)), b, partner, weight, angle)
        measure_alignment(a, b, maps, partner, weight, row)
        row[SUPPORT] = max_support ** (1 / (_RELAXATION_ROUNDS + 1))
        count += row[PAIRED] > 0 and row[ROTATION] <= F(rotation)
        if row[SUPPORT] > _DECISIVE_SUPPORT:
            break
    return measures[:count], partners[:count], weights[:count]

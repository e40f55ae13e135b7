"""Local descriptors: each minutia's neighborhood as bit planes, in a frame aligned with its direction.

The first planes are Minutia Cylinder-Code (Cappelli, Ferrara and Maltoni, 2010): the cells that are near a
neighbor, for each of six relative directions. The next planes encode the ridge orientation in each cell, so
two minutiae are similar only if their local orientation fields are.
"""

import numpy as np

from fpwb.common import kernel
from fpwb.minutiae.matching.ridge_map import MAP_STEP, ORIENTATION, ORIENTATION_UNIT, PERIOD, QUALITY

F, U64 = np.float32, np.uint64
#: Columns of a template's minutiae. ANGLE is in radians, clockwise on screen; RELIABILITY is clipped quality.
X, Y, ANGLE, KIND, RELIABILITY = range(5)

RADIUS = 84.0  # px; holds about ten neighbors, and a larger cylinder suffers more elastic distortion
_GRID = (np.arange(12) - 5.5) * (2 * RADIUS / 12)
#: Cell centers, with x along the minutia's direction and y to its right.
CELLS = np.array([(x, y) for y in _GRID for x in _GRID if np.hypot(x, y) <= RADIUS * 1.03], np.float32)
WORD_COUNT = 2  # uint64 words per plane, with one bit per cell
_BIT_COUNT = 64 * WORD_COUNT
_CELL_X, _CELL_Y = np.pad(CELLS, ((0, _BIT_COUNT - len(CELLS)), (0, 0))).T.copy()

#: Planes of a cylinder: one per relative direction, the orientation code, and two validity masks.
DIRECTIONS, CODE_BITS = 6, 4
FOREGROUND, HAS_ORIENTATION = DIRECTIONS + CODE_BITS, DIRECTIONS + CODE_BITS + 1
PLANE_COUNT = HAS_ORIENTATION + 1
_KERNEL_RADIUS = 26.0  # px; the spatial kernel approximates a Gaussian of sigma 9
_KERNEL_POWER = 8  # the directional kernel approximates a Gaussian of sigma 0.5 radians
_BIN_ANGLES = np.arange(DIRECTIONS, dtype=F) * 2 * np.pi / DIRECTIONS
_BIN_COS, _BIN_SIN = np.cos(_BIN_ANGLES), np.sin(_BIN_ANGLES)
_MIN_DENSITY = 0.2

# Pseudocounts, which shrink the similarity of cylinders that have few valid cells in common.
_PRIOR_BITS, _PRIOR_CELLS, _PRIOR_CODE_BITS = F(30), F(5), F(3)
_BASE_SIMILARITY, _ORIENTATION_WEIGHT = F(0.1), F(0.3)


def encode_cylinders(minutiae: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """Return one bit per cell, packed as uint64 of shape (plane, word, minutia). Background is 0."""
    bits = np.zeros((len(minutiae), PLANE_COUNT, _BIT_COUNT), bool)
    cosines, sines = np.cos(minutiae[:, ANGLE]), np.sin(minutiae[:, ANGLE])
    _set_field_bits(minutiae, cosines, sines, ridges, bits)
    _set_density_bits(minutiae, cosines, sines, bits)
    words = np.packbits(bits, bitorder="little").view(np.uint64)
    planes = words.reshape(len(minutiae), PLANE_COUNT, WORD_COUNT).transpose(1, 2, 0).copy()
    planes[:DIRECTIONS] &= planes[FOREGROUND]
    planes[DIRECTIONS:FOREGROUND] &= planes[HAS_ORIENTATION]
    return planes


@kernel
def _set_density_bits(minutiae: np.ndarray, cosines: np.ndarray, sines: np.ndarray, bits: np.ndarray) -> None:
    """Set the bits of the cells with a high reliability-weighted neighbor density, by direction.

    Each neighbor contributes a spatial kernel times a directional kernel. These are powers of a parabola and
    of a cosine, which are faster than Gaussians.
    """
    threshold, weights = F(0), np.empty(_BIT_COUNT, np.float32)
    for i in range(len(minutiae)):
        threshold += F(_MIN_DENSITY / len(minutiae)) * minutiae[i, RELIABILITY]
    for i in range(len(minutiae)):
        cos, sin, density = cosines[i], sines[i], np.zeros((DIRECTIONS, _BIT_COUNT), np.float32)
        for j in range(len(minutiae)):
            dx, dy = minutiae[j, X] - minutiae[i, X], minutiae[j, Y] - minutiae[i, Y]
            if j == i or dx * dx + dy * dy >= F((RADIUS + _KERNEL_RADIUS) ** 2):
                continue
            x, y = cos * dx + sin * dy, cos * dy - sin * dx
            relative_cos, relative_sin = cos * cosines[j] + sin * sines[j], cos * sines[j] - sin * cosines[j]
            for cell in range(_BIT_COUNT):
                distance_sq = ((_CELL_X[cell] - x) ** 2 + (_CELL_Y[cell] - y) ** 2) / F(_KERNEL_RADIUS**2)
                weights[cell] = max(F(1) - distance_sq, F(0)) ** 4
            for direction in range(DIRECTIONS):
                cosine = relative_cos * _BIN_COS[direction] + relative_sin * _BIN_SIN[direction]
                weight = minutiae[j, RELIABILITY] * ((F(1) + cosine) / F(2)) ** _KERNEL_POWER
                for cell in range(_BIT_COUNT if cosine > 0 else 0):
                    density[direction, cell] += weight * weights[cell]
        for direction in range(DIRECTIONS):
            for cell in range(_BIT_COUNT):
                bits[i, direction, cell] = density[direction, cell] > threshold


@kernel
def _set_field_bits(
    minutiae: np.ndarray, cosines: np.ndarray, sines: np.ndarray, ridges: np.ndarray, bits: np.ndarray
) -> None:
    """Set the orientation code and the masks in `bits` (minutia, plane, cell).

    The orientation code is a Johnson counter: each bit is set for half of all orientations, offset from the
    previous bit, so the Hamming distance grows with the orientation difference.
    """
    orientations, indices = np.empty(_BIT_COUNT, np.uint8), np.empty((2, _BIT_COUNT), np.int32)
    for i in range(len(minutiae)):
        x, y, cos, sin = minutiae[i, X], minutiae[i, Y], cosines[i], sines[i]
        rotation = int(np.floor(-minutiae[i, ANGLE] / ORIENTATION_UNIT))
        for cell in range(_BIT_COUNT):
            indices[X, cell] = np.floor((x + cos * _CELL_X[cell] - sin * _CELL_Y[cell]) / F(MAP_STEP))
            indices[Y, cell] = np.floor((y + sin * _CELL_X[cell] + cos * _CELL_Y[cell]) / F(MAP_STEP))
        for cell in range(len(CELLS)):
            column, row = np.uint32(indices[X, cell]), np.uint32(indices[Y, cell])  # A negative one is large.
            if row < ridges.shape[0] and column < ridges.shape[1]:
                bits[i, FOREGROUND, cell] = ridges[row, column, QUALITY] > 0
                bits[i, HAS_ORIENTATION, cell] = ridges[row, column, PERIOD] > 0
                orientations[cell] = (ridges[row, column, ORIENTATION] + rotation) & 255
        for k in range(CODE_BITS):
            for cell in range(_BIT_COUNT):
                code = np.uint8(orientations[cell] + (128 * k + 64) // CODE_BITS)
                bits[i, DIRECTIONS + k, cell] = code >= 128


@kernel
def _count_bits(word: np.uint64) -> np.uint64:
    """Return the population count. LLVM compiles this idiom to one instruction."""
    word -= (word >> U64(1)) & U64(0x5555555555555555)
    word = (word & U64(0x3333333333333333)) + ((word >> U64(2)) & U64(0x3333333333333333))
    word = (word + (word >> U64(4))) & U64(0x0F0F0F0F0F0F0F0F)
    return (word * U64(0x0101010101010101)) >> U64(56)


@kernel
def compute_local_similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the similarity of every cylinder in `first` to every one in `second`, over their valid cells.

    It is the Dice coefficient of the neighbor bits, minus the Hamming distance of the orientation codes. A
    cell rarely has neighbors in two opposite directions, so those planes are merged for speed.
    """
    similarity = np.empty((first.shape[2], second.shape[2]), np.float32)
    for i in range(first.shape[2]):
        for j in range(second.shape[2]):
            cell_count = union = intersection = hamming = U64(0)
            for word in range(WORD_COUNT):
                valid_mask = first[FOREGROUND, word, i] & second[FOREGROUND, word, j]
                for plane in range(DIRECTIONS // 2):
                    a, b = first[plane, word, i], second[plane, word, j]
                    c, d = first[plane + DIRECTIONS // 2, word, i], second[plane + DIRECTIONS // 2, word, j]
                    union += _count_bits((a | b | c | d) & valid_mask)
                    intersection += _count_bits((a & b) | (c & d))
                valid_mask = first[HAS_ORIENTATION, word, i] & second[HAS_ORIENTATION, word, j]
                cell_count += _count_bits(valid_mask)
                for plane in range(DIRECTIONS, DIRECTIONS + CODE_BITS):
                    hamming += _count_bits((first[plane, word, i] ^ second[plane, word, j]) & valid_mask)
            dice = F(2) * F(np.int32(intersection)) / (F(np.int32(union + intersection)) + _PRIOR_BITS)
            mismatch = (F(np.int32(hamming)) + _PRIOR_CODE_BITS) / (F(np.int32(cell_count)) + _PRIOR_CELLS)
            similarity[i, j] = _BASE_SIMILARITY + dice - _ORIENTATION_WEIGHT * mismatch
    return similarity

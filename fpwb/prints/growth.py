"""Ridge growth by iterative Gabor filtering (Cappelli's SFinGe), and the minutiae of the result."""

from cmath import phase
from itertools import combinations

import cv2
import numpy as np

from fpwb.common import kernel

GRID_STEP = 2  # px per cell of the growth grid, which leaves at least four samples per ridge period
_RADIUS = 6  # of the Gabor filter, in cells
#: One (dy, dx) offset of each symmetric pair of filter taps.
_TAPS = [(dy, dx) for dy in range(_RADIUS + 1) for dx in range(-_RADIUS, _RADIUS + 1)]
_TAPS = [(dy, dx) for dy, dx in _TAPS if (dy, dx) > (0, 0) and dy**2 + dx**2 <= _RADIUS**2]
_TRACE_LENGTH = 14  # px of skeleton that determine a minutia's direction
_MAX_SPUR_LENGTH = 6  # px
_NEIGHBOR_OFFSETS = (1, 1 + 1j, 1j, -1 + 1j, -1, -1 - 1j, -1j, 1 - 1j)


def grow_ridges(seeds: np.ndarray, angle: np.ndarray, period: np.ndarray, passes: int) -> list[np.ndarray]:
    """Apply a contextual Gabor filter to `seeds` `passes` times, and return the state after each pass.

    All arrays are on the growth grid: `angle` is the ridge orientation, and `period` is in pixels. Ridges
    are positive, with an amplitude of about 1. Each seed expands into a patch of ridges; minutiae form
    where patches meet out of phase.
    """
    weights = _make_gabor_weights(angle, period / GRID_STEP)
    states, offsets = [seeds], np.array(_TAPS)
    for _ in range(passes):
        activation = np.tanh(3 * states[-1])
        states.append(weights[:, 0] * activation)
        _accumulate_taps(np.pad(activation, _RADIUS), weights, offsets, states[-1])
    return states


@kernel
def _accumulate_taps(state: np.ndarray, weights: np.ndarray, offsets: np.ndarray, output: np.ndarray) -> None:
    """Add each symmetric pair of taps of the padded `state`, times its map of `weights`, to `output`."""
    for y in range(len(output)):
        for tap in range(len(offsets)):
            dy, dx, row, weight = offsets[tap, 0], offsets[tap, 1], output[y], weights[y, tap + 1]
            forward_row = state[y + _RADIUS + dy, _RADIUS + dx :]
            backward_row = state[y + _RADIUS - dy, _RADIUS - dx :]
            for x in range(len(row)):
                row[x] += weight[x] * (forward_row[x] + backward_row[x])


def _make_gabor_weights(orientation: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Return the weights of the center and each tap pair, with zero mean and unit square-wave gain.

    Their shape is (rows, taps, columns). Per-row products avoid busy-waiting BLAS threads.
    """
    normal_x, normal_y = (2 * np.pi / period * function(orientation) for function in (np.sin, np.cos))
    taps = np.array([(0, 0), *_TAPS], np.float32)
    envelope = np.exp(-(taps**2).sum(axis=1) / (2 * (0.52 * float(period.mean())) ** 2))
    pair_envelope = envelope * np.where(taps.any(axis=1), 2, 1).astype(np.float32)
    weights = taps @ np.stack([normal_y, normal_x], axis=1)
    np.cos(weights, out=weights)
    weights -= (pair_envelope @ weights / pair_envelope.sum())[:, None]
    weights *= envelope[:, None] * (1.7 / pair_envelope.sum())
    return weights


def upsample_state(state: np.ndarray) -> np.ndarray:
    """Interpolate a growth state to the image resolution."""
    return cv2.resize(state, None, fx=GRID_STEP, fy=GRID_STEP, interpolation=cv2.INTER_LANCZOS4)


def find_true_minutiae(ridges: np.ndarray) -> np.ndarray:
    """Return the minutiae table of a noise-free binary ridge image, by thinning and crossing numbers."""
    from skimage.morphology import skeletonize

    skeleton = skeletonize(ridges)
    y, x = np.nonzero(skeleton)
    pixels, image = set((x + 1j * y).tolist()), np.pad(skeleton, 1)
    ring = np.array([image[y + 1 + int(step.imag), x + 1 + int(step.real)] for step in _NEIGHBOR_OFFSETS])
    crossings = (ring & ~np.roll(ring, 1, axis=0)).sum(axis=0)
    endings, bifurcations = ((x + 1j * y)[mask].tolist() for mask in (crossings == 1, crossings >= 3))
    spur_points = set()
    for ending in endings:
        if junctions := _trace_skeleton(ending, pixels, _MAX_SPUR_LENGTH)[0].intersection(bifurcations):
            spur_points |= {ending, *junctions}
    rows = [
        (point.real, point.imag, np.degrees(-phase(_compute_direction(point, pixels))) % 360, kind, 1)
        for kind, points in enumerate((endings, bifurcations))
        for point in points
        if point not in spur_points
    ]
    return np.array(rows, np.float32).reshape(-1, 5)


def _trace_skeleton(start: complex, pixels: set[complex], depth: int) -> tuple[set[complex], set[complex]]:
    """Return the visited pixels and the last frontier of a breadth-first search of `depth` steps."""
    visited_pixels, frontier = {start}, {start}
    for _ in range(depth):
        neighbors = {point + offset for point in frontier for offset in _NEIGHBOR_OFFSETS}
        frontier = (neighbors & pixels) - visited_pixels or frontier
        visited_pixels |= frontier
    return visited_pixels, frontier


def _compute_direction(point: complex, pixels: set[complex]) -> complex:
    """Return a vector from an ending into its ridge, or from a bifurcation between its closest branches."""
    tips = sorted((tip - point for tip in _trace_skeleton(point, pixels, _TRACE_LENGTH)[1]), key=phase)
    pairs = [(tip_a, tip_b) for tip_a, tip_b in combinations(tips, 2) if abs(tip_a - tip_b) > 2]
    return sum(min(pairs, key=lambda pair: abs(pair[0] - pair[1]), default=tips))

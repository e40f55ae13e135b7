"""Residue: a latent print on the sensor or the page, which appears unchanged in images of different fingers.

Unlike mated impressions, it aligns without rotation or distortion, and in only part of the overlap.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from fpwb.minutiae.matching.cylinder_code import ANGLE, KIND
from fpwb.minutiae.matching.pairing import PAIRED, ROTATION, UNPAIRED
from fpwb.minutiae.matching.ridge_fit import COSINE, WEIGHT, compare_phases
from fpwb.minutiae.matching.ridge_map import MAP_STEP, QUALITY, make_sample_points
from fpwb.minutiae.matching.template import Template

# A quick test, which excludes most mated pairs: the rotation, and the unpaired minutiae per pair.
_MAX_ROTATION, _MIN_UNPAIRED_RATIO = np.radians(12), 0.3
# Residue has this many minutiae that coincide under one translation, within this distance and angle.
_MIN_COINCIDENT_COUNT, _MAX_DISTANCE, _MAX_ANGLE = 3, 1.0, np.radians(5)
# Its ridges have at least this mean phase cosine and weight, in a window of cells.
_MIN_COSINE, _MIN_WEIGHT, _WINDOW = 0.95, 0.05, (5, 5)
_MIN_CELL_COUNT = 15  # of such cells; by chance, minutiae of mated prints coincide too
_GRID_ERROR = 0.75  # px; a translation this close to whole cells counts as one more minutia
_RADIUS = 32  # px around such a minutia or cell that belong to the residue
_MIN_OUTSIDE_COUNT = 20  # minutiae of both prints in the rest of the overlap


def _is_in_foreground(ridges: np.ndarray, points: np.ndarray) -> np.ndarray:
    column, row = np.clip(points // MAP_STEP + 1, 0, np.add(ridges.shape[1::-1], 1)).astype(int).T
    return np.pad(ridges[..., QUALITY], 1)[row, column] > 0


def _find_identical_ridges(a: Template, b: Template, translation: np.ndarray) -> np.ndarray:
    """Return the sample points of `a` around which the ridge phases are equal under `translation`."""
    points = make_sample_points(*a.ridges.shape[:2]).reshape(2, *a.ridges.shape[:2])
    means = cv2.blur(compare_phases(a.ridges, b.ridges, points + translation[:, None, None]), _WINDOW)
    cosines, weights = means[..., COSINE], means[..., WEIGHT]
    is_equal = ((cosines > _MIN_COSINE * weights) & (weights > _MIN_WEIGHT)).view(np.uint8)
    # The opening removes thin lines, such as the edge of padding that all the images of a set have.
    return points[:, cv2.morphologyEx(is_equal, cv2.MORPH_OPEN, np.ones((3, 3)), borderValue=0) > 0].T


def _iterate_candidates(a: Template, b: Template) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield translations that may superimpose residue, each with the points of `a` that then coincide."""
    i, j = np.nonzero(np.cos(a.minutiae[:, None, ANGLE] - b.minutiae[:, ANGLE]) > np.cos(_MAX_ANGLE))
    points, translations = a.minutiae[i, :ANGLE], b.minutiae[j, :ANGLE] - a.minutiae[i, :ANGLE]
    counts = cKDTree(translations).query_ball_point(translations, _MAX_DISTANCE, return_length=True)
    # Templates are cropped by whole cells, so residue at a fixed image position moves by whole cells.
    counts += (abs(translations - MAP_STEP * np.rint(translations / MAP_STEP)) < _GRID_ERROR).all(axis=1)
    if counts.max(initial=0) >= _MIN_COINCIDENT_COUNT:
        translation = translations[counts.argmax()]
        yield translation, points[np.hypot(*(translations - translation).T) < 2 * _MAX_DISTANCE]
    if a.poses is not None and b.poses is not None and a.has_phases and b.has_phases:  # At a fixed position.
        a_origin, b_origin = a.poses[0] - a.minutiae[0, :KIND], b.poses[0] - b.minutiae[0, :KIND]
        yield np.rint(a_origin - b_origin)[:ANGLE], points[:0]


def find_residue(a: Template, b: Template, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return points of the residue in `a` and in `b`, if the best alignment suggests any."""
    if measures[ROTATION] > _MAX_ROTATION or measures[UNPAIRED] < _MIN_UNPAIRED_RATIO * measures[PAIRED]:
        return None
    for translation, centers in _iterate_candidates(a, b):
        if a.has_phases and b.has_phases:
            if len(cells := _find_identical_ridges(a, b, translation)) < _MIN_CELL_COUNT:
                continue
            centers = np.vstack([centers, cells])
        is_partial = _count_outside(a, b, translation, centers) >= _MIN_OUTSIDE_COUNT
        return (centers, centers + translation) if is_partial else None
    return None


def _count_outside(a: Template, b: Template, translation: np.ndarray, centers: np.ndarray) -> int:
    """Count the minutiae of both prints that are in the overlap, but not near `centers`."""
    a_points, b_points = a.minutiae[:, :ANGLE], b.minutiae[:, :ANGLE]
    overlap = [
        a_points[_is_in_foreground(b.ridges, a_points + translation)],
        b_points[_is_in_foreground(a.ridges, b_points - translation)] - translation,
    ]
    return int(np.sum(cdist(np.vstack(overlap), centers).min(axis=1) > _RADIUS))


def remove_residue(template: Template, centers: np.ndarray) -> tuple[Template, np.ndarray]:
    """Return the template without its minutiae and ridges near `centers`, and the remaining rows.

    It has no patch descriptors, as the patches of the remaining minutiae extend into the residue.
    """
    rows = np.flatnonzero(cdist(template.minutiae[:, :ANGLE], centers).min(axis=1) > _RADIUS)
    ridges = template.ridges.copy()
    for center in (centers // MAP_STEP).astype(int).tolist():
        cv2.circle(ridges, center, _RADIUS // MAP_STEP, (0, 0, 0, 0), cv2.FILLED)
    return Template(template.minutiae[rows], ridges, template.guessed_dpi), rows

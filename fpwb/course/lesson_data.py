"""Select the prints for a lesson, so that a notebook runs to completion on any data set."""

from collections import Counter, defaultdict
from itertools import islice

import numpy as np

from fpwb.common import FpwbError
from fpwb.core import CLASS_NAMES, Dataset, Fingerprint
from fpwb.experiments.protocols import get_finger_keys
from fpwb.io import open_dataset
from fpwb.ridges import ridge_field

_MIN_FOREGROUND_AREA = 100 * 100  # px² at 500 dpi: about ten ridges across


def select_lesson_prints(
    prints: Dataset,
    max_count: int | None = None,
    *,
    fingers: int = 1,
    mated: int = 0,
    per_class: int = 0,
    impressions: tuple[int, ...] = (),
) -> Dataset:
    """Select usable prints, grouped by finger. Below a minimum count, report it and use the sample.

    Parameters
    ----------
    prints : Dataset
        Candidate prints. Those that are unreadable, or lack a required label, are skipped.
    max_count : int, optional
        Maximum number of prints.
    fingers, mated, per_class : int
        Minimum numbers of fingers: in total, with two or more impressions, and in each class.
    impressions : tuple of int
        Indices of the impressions to select from each finger: (0, -1) is the first and the last.
        The default is all.

    Returns
    -------
    Dataset
    """
    indices = _sort_indices_by_finger(prints, impressions)
    indices = [index for index in indices if prints.fingers[index] or not (mated or per_class)]
    indices = [index for index in indices if prints.classes[index] or not per_class]
    subset = prints[list(islice((index for index in indices if _has_foreground(prints, index)), max_count))]
    impression_counts = Counter(get_finger_keys(subset))
    finger_classes = dict(zip(subset.fingers, subset.classes, strict=True))
    class_counts = Counter(classes[0] for classes in finger_classes.values() if classes)
    if min(class_counts[label] for label in CLASS_NAMES) < per_class:
        requirement = f"{per_class} or more fingers of each of the five classes"
    elif sum(count > 1 for count in impression_counts.values()) < mated:
        requirement = f"{mated} or more fingers with two impressions each"
    elif len(impression_counts) < fingers:
        requirement = "a print with clear ridges" if fingers == 1 else f"prints of {fingers} or more fingers"
    else:
        return subset
    print(f"This needs {requirement}. Your prints do not have that, so the sample is used.")
    sample = open_dataset("sample")
    return sample[_sort_indices_by_finger(sample, impressions)][:max_count]


def _sort_indices_by_finger(prints: Dataset, impressions: tuple[int, ...]) -> list[int]:
    groups = defaultdict(list)
    for index, finger in enumerate(get_finger_keys(prints)):
        groups[finger].append(index)
    subsets = (sorted({group[k % len(group)] for k in impressions}) or group for group in groups.values())
    return [index for subset in subsets for index in subset]


def _has_foreground(prints: Dataset, index: int) -> bool:
    try:
        print_ = prints[index]
        if print_.truth:  # a generated print
            return True
        field = ridge_field(print_.standard)
    except FpwbError:
        return False
    return bool(field.mask.sum() * field.step**2 >= _MIN_FOREGROUND_AREA)


def find_foreground_point(print_: Fingerprint, x_offset: float = 0, y_offset: float = 0) -> tuple[int, int]:
    """Find the foreground point nearest to an offset from the foreground's centroid.

    Parameters
    ----------
    print_ : Fingerprint
        Print to segment.
    x_offset, y_offset : float
        Offset to the right and downward, as fractions of half the foreground's width and height.

    Returns
    -------
    x, y : int
        Coordinates in `print_.standard`, in pixels at 500 dpi.
    """
    field = ridge_field(print_.standard)
    cells = np.argwhere(field.mask)[:, ::-1]
    target = cells.mean(axis=0) + np.ptp(cells, axis=0) / 2 * (x_offset, y_offset)
    x, y = field.step * cells[np.linalg.norm(cells - target, axis=1).argmin()]
    return int(x), int(y)

"""The format-independent content of a template, and its validation."""

from typing import NamedTuple

import numpy as np

from fpwb.common import STANDARD_DPI, FpwbError

COLUMNS = ("x", "y", "angle_deg", "kind", "quality")
X, Y, ANGLE, KIND, QUALITY = range(len(COLUMNS))
KINDS = ("ending", "bifurcation", "other")
ENDING, BIFURCATION, OTHER = range(len(KINDS))
MAX_TEMPLATE_BYTES = 2**20  # over 15,000 minutiae in any format; a palm has about 2,000

_MINIMA, _MAXIMA = np.array([(-1e5, -1e5, -1e9, 0, 0), (1e5, 1e5, 1e9, OTHER, 1)])
_MIN_AREA_PER_MINUTIA = 100  # px² at 500 dpi: about one ridge period squared
_MIN_COUNT_FOR_SPACING = 5


class TemplateRecord(NamedTuple):
    """Rows of COLUMNS, with the image's resolution and (height, width) if the file states them.

    `dpi_implied` marks the 500 dpi of the NBIS formats, which have no resolution field.
    """

    table: np.ndarray
    dpi: float | None = None
    shape: tuple[int, int] | None = None
    dpi_guessed: bool = False
    dpi_implied: bool = False

    def to_standard_dpi(self) -> TemplateRecord:
        """Return the record in the pixel coordinates of a 500 dpi image."""
        scale = STANDARD_DPI / (self.dpi or STANDARD_DPI)
        table = self.table.astype(float)
        table[:, [X, Y]] = (table[:, [X, Y]] + 0.5) * scale - 0.5
        shape = self.shape and (round(self.shape[0] * scale), round(self.shape[1] * scale))
        return TemplateRecord(table, STANDARD_DPI, shape, self.dpi_guessed)


def check_template_size(byte_count: int, name: str) -> None:
    """Raise FpwbError if one print's template is larger than MAX_TEMPLATE_BYTES."""
    if byte_count > MAX_TEMPLATE_BYTES:
        hint = "a table of several prints needs an image column, and opens with open_dataset"
        raise FpwbError(f"{name} exceeds the limit of {MAX_TEMPLATE_BYTES >> 20} MB per template; {hint}.")


def check_values(table: np.ndarray, name: str) -> None:
    """Raise FpwbError for the first value that is outside the range of its column."""
    is_valid = (table >= _MINIMA) & (table <= _MAXIMA)
    is_valid[:, KIND] &= table[:, KIND] == np.rint(table[:, KIND])
    if not is_valid.all():
        i, j = np.argwhere(~is_valid)[0]
        expected = "0, 1 or 2" if j == KIND else f"from {_MINIMA[j]:g} to {_MAXIMA[j]:g}"
        raise FpwbError(f"{name}, minutia {i}: {COLUMNS[j]} must be {expected}; got {table[i, j]:g}.")


def compute_area_per_minutia(points: np.ndarray) -> float:
    """Return the area per minutia in px², over the half of the (x, y) rows nearest to their median."""
    radius = np.median(np.hypot(*(points - np.median(points, axis=0)).T))
    return float(np.pi * radius**2 / (len(points) / 2))


def check_spacing(points: np.ndarray, dpi: float, name: str) -> None:
    """Reject minutiae spaced more closely than ridges, which would match any other template."""
    area = compute_area_per_minutia(points) if len(points) >= _MIN_COUNT_FOR_SPACING else np.inf
    if area * (STANDARD_DPI / dpi) ** 2 < _MIN_AREA_PER_MINUTIA:
        spacing = f"about {area**0.5:.2g} px apart, less than a ridge period at {dpi:g} dpi"
        hint = "x and y must be in pixels, not millimeters or fractions"
        raise FpwbError(f"{name} has {len(points)} minutiae {spacing}; {hint}.")

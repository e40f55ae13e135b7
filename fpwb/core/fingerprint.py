"""The Fingerprint type: a grayscale image with its resolution and labels."""

import hashlib
from dataclasses import InitVar, dataclass, field, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from fpwb.common import DPI_RANGE, STANDARD_DPI, FpwbError, NoRidgesError, freeze_array
from fpwb.core.classes import parse_classes
from fpwb.core.isolation import isolate_finger
from fpwb.core.pixels import as_grayscale, check_finger_size, check_size
from fpwb.core.polarity import detect_polarity
from fpwb.core.resolution import choose_dpi, compute_nominal_period, estimate_ridge_period
from fpwb.ridges.grids import rescale_image


def check_options(dpi: float | None, polarity: str | None) -> None:
    """Raise FpwbError if `dpi` is out of range or `polarity` is unknown. None is valid for both."""
    if dpi is not None and not (isinstance(dpi, Real) and DPI_RANGE[0] <= dpi <= DPI_RANGE[1]):
        raise FpwbError(f"dpi must be a number from {DPI_RANGE[0]} to {DPI_RANGE[1]}; got {dpi!r}.")
    if polarity not in (None, "dark", "light"):
        raise FpwbError(f"polarity must be 'dark' or 'light', the shade of the ridges; got {polarity!r}.")


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """One impression of one finger.

    The pixels are read-only, because digests and cached results depend on them. To edit a print, modify
    `image.copy()` and pass it to `with_image`.

    Parameters
    ----------
    image : (height, width) or (height, width, channels) array
        Grayscale or color pixels of any real dtype. They are copied, and stored as uint8 with dark ridges.
    dpi : float or None
        Resolution in pixels per inch, from 100 to 5000. None estimates it from the ridge period.
    name : str
        Name in messages and tables.
    finger : str, optional
        Identifier that mated prints share.
    impression : int, optional
        Number of this impression of the finger.
    classes : str or sequence of str
        Pattern classes (A, L, R, T, W), the primary one first.
    truth : object, optional
        Ground truth of a synthetic print.
    dpi_source : {"argument", "data set", "tag", "sheet", "ridges", "assumed"}
        Origin of `dpi`. The last two are estimates.
    polarity : {"dark", "light"} or None
        Shade of the ridges in `image`; None detects it. A wrong polarity swaps endings and bifurcations.
    inverted : bool
        Whether the original image had light ridges.
    polarity_source : {"argument", "sheet", "photo", "ridges", "assumed"}
        Origin of the polarity. "photo" marks every print that was converted from a contactless photo.
    place : tuple of four (x, y), optional
        From `find_prints`: the image's corners on the page in pixels, clockwise from the top left.

    Raises
    ------
    FpwbError
        If `image` has an invalid shape, dtype or size, or `dpi`, `polarity` or `classes` is invalid.

    Examples
    --------
    >>> import fpwb
    >>> image = fpwb.open_dataset("sample")[0].image
    >>> print_ = fpwb.Fingerprint(image / 255, dpi=1000)
    >>> print_.image.dtype.name, print_.image.shape, print_.standard.shape
    ('uint8', (480, 416), (240, 208))
    """

    image: np.ndarray = field(repr=False)
    dpi: float = STANDARD_DPI
    name: str = "print"
    finger: str | None = None
    impression: int | None = None
    classes: tuple[str, ...] = ()
    truth: Any = field(default=None, repr=False)
    dpi_source: str = "argument"
    polarity: InitVar[str | None] = "dark"
    inverted: bool = field(default=False, repr=False)
    polarity_source: str = field(default="argument", repr=False)
    place: tuple[tuple[float, float], ...] | None = field(default=None, repr=False)

    def __post_init__(self, polarity: str | None) -> None:
        check_options(self.dpi, polarity)
        image, state = as_grayscale(self.image, self.name), vars(self)
        state["classes"] = parse_classes(self.classes, self.name)
        state["dpi"] = self.dpi.item() if isinstance(self.dpi, np.generic) else self.dpi
        if self.dpi is None:
            state["dpi"], state["dpi_source"] = choose_dpi(None, estimate_ridge_period(image), image.size)
        height, width = image.shape
        check_size(width * self.scale, height * self.scale, self.name, f" at 500 dpi (from {self.dpi:g})")
        if polarity is None:
            polarity = detect_polarity(image, compute_nominal_period(self.dpi))
            state["polarity_source"] = "ridges" if polarity == "light" else "assumed"
        if polarity == "light":
            image, state["inverted"] = 255 - image, not self.inverted
        state["image"] = freeze_array(image)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle and copy the fields, without the cached properties."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the fields. NumPy unpickles arrays as writable, so the image is frozen again."""
        vars(self).update(state, image=freeze_array(state["image"]))

    @property
    def scale(self) -> float:
        """Scale factor from `image` to 500 dpi."""
        return STANDARD_DPI / self.dpi

    @property
    def dpi_guessed(self) -> bool:
        """Whether `dpi` is an estimate, because no argument, tag or data set specified it."""
        return self.dpi_source in ("ridges", "assumed")

    @property
    def original(self) -> np.ndarray:
        """The image in its original polarity."""
        return 255 - self.image if self.inverted else self.image

    @property
    def guesses(self) -> str:
        """The estimated resolution and polarity, as display text; empty if neither is estimated."""
        notes = [f"{self.dpi:.0f} dpi (guessed)"] * self.dpi_guessed
        return ", ".join(notes + ["light ridges (guessed)"] * (self.polarity_source == "ridges"))

    def corrected(self, dpi: float | None = None, polarity: str | None = None) -> Fingerprint:
        """Return a copy with a specified resolution or polarity.

        Parameters
        ----------
        dpi : float, optional
            Resolution in pixels per inch.
        polarity : {"dark", "light"}, optional
            Shade of the ridges in `original`.

        Returns
        -------
        Fingerprint
        """
        changes: dict[str, Any] = {} if dpi is None else {"dpi": dpi, "dpi_source": "argument"}
        if polarity is not None:
            changes.update(image=self.original, inverted=False, polarity=polarity, polarity_source="argument")
        return replace(self, **changes)

    def strip_labels(self) -> Fingerprint:
        """Return the image and resolution without name, labels or ground truth, as methods receive it."""
        return Fingerprint(self.image, self.dpi, dpi_source=self.dpi_source)

    def with_image(self, image: np.ndarray) -> Fingerprint:
        """Return a copy with another `image` at the same resolution, and without ground truth."""
        return replace(self, image=image, truth=None)

    @cached_property
    def standard(self) -> np.ndarray:
        """The image at 500 dpi, which every method uses. Raises FpwbError unless it shows one finger."""
        check_finger_size(self.image.shape[1], self.image.shape[0], self.dpi, self.name)
        image = self.image if self.scale == 1 else rescale_image(self.image, self.scale)
        finger_image = isolate_finger(image, self.name)
        return finger_image if finger_image is self.image else freeze_array(finger_image)

    def from_standard(self, points: Any) -> np.ndarray:
        """Convert `points` from the pixel coordinates of `standard` to those of `image`."""
        return (np.asarray(points) + 0.5) / self.scale - 0.5

    def to_standard(self, points: Any) -> np.ndarray:
        """Convert `points` from the pixel coordinates of `image` to those of `standard`."""
        return (np.asarray(points) + 0.5) * self.scale - 0.5

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the pixels, independent of the file's name and format."""
        return hashlib.sha256(repr(self.image.shape).encode() + self.image.tobytes()).hexdigest()


def make_no_ridges_error(print_: Fingerprint) -> NoRidgesError:
    """Return the error for a print with an empty foreground."""
    return NoRidgesError(f"{print_.name} shows no usable ridges at {print_.dpi:g} dpi; check image and dpi.")

"""Read one print from a file, and determine its resolution and polarity."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import IO, NamedTuple

import cv2
import numpy as np

from fpwb import ridges
from fpwb.capture.cropping import Corners
from fpwb.capture.photos import PREVIEW_SIDE, extract_fingertips
from fpwb.common import STANDARD_DPI, FpwbError, NoRidgesError, PathLike, Source, resolve_path
from fpwb.core import Fingerprint
from fpwb.core.classes import parse_nist_classes
from fpwb.core.fingerprint import check_options
from fpwb.core.naming import NIST_STEM, get_documented_dpi, parse_finger_and_impression
from fpwb.core.pixels import check_size
from fpwb.core.polarity import detect_polarity
from fpwb.core.regions import check_one_finger
from fpwb.core.resolution import choose_dpi, compute_nominal_period, estimate_ridge_period
from fpwb.io.decoding import Tag, decode_embedded, decode_image, decode_preview
from fpwb.io.interchange import read_images
from fpwb.ridges.detector import contains_ridges
from fpwb.ridges.grids import rescale_image

_SURVEY_SIZE = 15
_MIN_SIMILAR_COUNT = 3
_MAX_PERIOD_RATIO = 1.4  # At one resolution, ridge periods are within this factor of their median.


class Scan(NamedTuple):
    """A print or a whole page, with dark ridges and square pixels. The fields are those of Fingerprint."""

    image: np.ndarray
    name: str
    dpi: float
    dpi_source: str
    inverted: bool
    polarity_source: str

    def make_print(self, image: np.ndarray, corners: Corners | None = None) -> Fingerprint:
        """Make a Fingerprint from `image`, which is the scan or a crop of it at `corners`."""
        return Fingerprint(**self._replace(image=image)._asdict(), place=corners)


class Measurement(NamedTuple):
    """Size, resolution tag, ridge period and polarity of one surveyed image."""

    pixel_count: int
    tag: Tag
    period: float
    polarity: str | None

    def is_similar(self, image: np.ndarray, tag: Tag) -> bool:
        """Return whether an image has the same tag and approximately the same size."""
        return tag == self.tag and 2 / 3 < image.size / self.pixel_count < 3 / 2


@dataclass(frozen=True)
class Reader:
    """Options for reading a collection. With `survey`, similar images share a resolution and a polarity."""

    dpi: float | None = None
    polarity: str | None = None
    capture: str = "contact"
    survey: tuple[Measurement, ...] = ()

    def __post_init__(self) -> None:
        check_options(self.dpi, self.polarity)
        if self.capture not in ("contact", "photo"):
            raise FpwbError(f"capture is {self.capture!r}; expected 'contact' or 'photo'.")

    def read_print(self, source: Source) -> Fingerprint:
        """Read an image file that contains one print."""
        with source.open() as file:
            return self.decode_print(file, str(source), source.location.stem)

    def read_embedded(self, source: Source, index: int) -> Fingerprint:
        """Read image `index` of an interchange file. Its resolution is not checked against the ridges."""
        name = str(source)
        image, tag = decode_embedded(read_images(source)[index], name)
        if tag and not self.dpi:
            image = _resample_to_square(image, tag, name)
            return Fingerprint(image, max(tag), name, dpi_source="tag", polarity=self.polarity)
        return Fingerprint(image, self.dpi, name, polarity=self.polarity)  # type: ignore[arg-type]

    def decode_print(self, file: IO[bytes], name: str, stem: str) -> Fingerprint:
        """Decode a print named `stem`. Error messages identify the file by `name`."""
        if self.capture == "photo":
            prints = self.decode_fingertips(file, name, stem)
            check_one_finger(len(prints), name)
            return prints[0]
        scan = self.make_scan(*decode_image(file, name), stem)
        print_ = scan.make_print(scan.image)
        # A scan of known resolution is read however poor it is, so that its quality can be assessed.
        if print_.dpi_guessed and not _shows_ridges(rescale_image(scan.image, print_.scale)):
            raise NoRidgesError(f"{name} shows no ridges at {scan.dpi:g} dpi; check the image and its dpi.")
        return print_

    def make_scan(self, image: np.ndarray, tag: Tag, stem: str) -> Scan:
        """Determine the resolution and polarity of a print or page."""
        neighbors = [measurement for measurement in self.survey if measurement.is_similar(image, tag)]
        image, dpi, dpi_source = self._resolve_dpi(image, tag, stem, [other.period for other in neighbors])
        polarity = self.polarity or detect_polarity(image, compute_nominal_period(dpi))
        # Mated prints need equal polarities, so an ambiguous image takes that of a unanimous survey.
        votes = [other.polarity for other in neighbors]
        is_light = polarity == "light" or (not polarity and votes.count("light") > 1 and "dark" not in votes)
        polarity_source = "argument" if self.polarity else "ridges" if is_light else "assumed"
        return Scan(255 - image if is_light else image, stem, dpi, dpi_source, is_light, polarity_source)

    def decode_fingertips(self, file: IO[bytes], name: str, stem: str) -> list[Fingerprint]:
        """Decode a contactless photo to one print per finger. A camera's resolution tag is ignored."""
        photo, _ = decode_image(file, name)
        return self.extract_fingertips(photo, decode_preview(file, PREVIEW_SIDE), name, stem)

    def extract_fingertips(
        self, photo: np.ndarray, color: np.ndarray | None, name: str, stem: str
    ) -> list[Fingerprint]:
        """Convert the fingertips in a photo to prints, or raise NoRidgesError."""
        is_light = self.polarity != "dark"
        scan = Scan(photo, stem, STANDARD_DPI, "argument" if self.dpi else "ridges", is_light, "photo")
        return [scan.make_print(*crop) for crop in extract_fingertips(photo, color, name, self.dpi, is_light)]

    def _resolve_dpi(
        self, image: np.ndarray, tag: Tag, stem: str, periods: list[float]
    ) -> tuple[np.ndarray, float, str]:
        """Return the image, resampled if an anisotropic tag is accepted, with its dpi and dpi source."""
        if self.dpi is not None:
            return image, self.dpi, "argument"
        documented_dpi = get_documented_dpi(stem, (image.shape[1], image.shape[0]))
        if documented_dpi and tag in (None, (documented_dpi, documented_dpi)):
            return image, documented_dpi, "data set"
        square_image = _resample_to_square(image, tag, stem)
        period = _pool_period(estimate_ridge_period(square_image), periods)
        dpi, source = choose_dpi(tag and max(tag), period, image.size)
        if source == "tag":
            return square_image, dpi, source
        if documented_dpi:
            return image, documented_dpi, "data set"
        return (image, dpi, source) if square_image is image else self._resolve_dpi(image, None, stem, [])


def _shows_ridges(image: np.ndarray) -> bool:
    """Test an image at 500 dpi for ridges. A low-quality print in clutter requires segmentation."""
    return contains_ridges(image) or bool(ridges.segment_foreground(image).any())


def _resample_to_square(image: np.ndarray, tag: Tag, name: str) -> np.ndarray:
    """Resample an image with non-square pixels to the higher of its two resolutions."""
    if tag is None or tag[0] == tag[1]:
        return image
    x_scale, y_scale = (max(tag) / dpi for dpi in tag)
    check_size(image.shape[1] * x_scale, image.shape[0] * y_scale, name, " with square pixels")
    return cv2.resize(image, None, fx=x_scale, fy=y_scale, interpolation=cv2.INTER_CUBIC)


def _pool_period(period: float | None, similar_periods: list[float]) -> float | None:
    """Return the median period of similar images, which has less variance, unless `period` is an outlier."""
    if len(similar_periods) < _MIN_SIMILAR_COUNT:
        return period
    pooled = median(similar_periods)
    return pooled if period is None or 1 / _MAX_PERIOD_RATIO < period / pooled < _MAX_PERIOD_RATIO else period


def survey_images(sources: Sequence[Source]) -> tuple[Measurement, ...]:
    """Measure an evenly spaced sample of a collection's images."""
    measurements = []
    for source in sources[:: -(-len(sources) // _SURVEY_SIZE) or 1]:
        with suppress(FpwbError), source.open() as file:  # An unreadable file is reported on access.
            image, tag = decode_image(file, str(source))
            pixels = _resample_to_square(image, tag, str(source))
            if period := estimate_ridge_period(pixels):
                measurements.append(Measurement(image.size, tag, period, detect_polarity(pixels, period)))
    return tuple(measurements)


def read_nist_classes(sidecar: Source) -> tuple[str, ...]:
    """Read the classes from the .txt file of a NIST-4 print; () if it is unreadable."""
    with suppress(FpwbError):
        return parse_nist_classes(sidecar.read(4096).decode("utf-8-sig", "replace"))
    return ()


def require_file(path: PathLike) -> Path:
    """Resolve `path`, and reject other types and directories."""
    if not isinstance(path, str | os.PathLike):
        raise FpwbError(f"path must be a file path; got {type(path).__name__}. Pass an array to Fingerprint.")
    if (file := resolve_path(path)).is_dir():
        raise FpwbError(f"{path} is a directory; open it with open_dataset.")
    return file


def read_print(
    path: PathLike, dpi: float | None = None, polarity: str | None = None, capture: str = "contact"
) -> Fingerprint:
    """Read one fingerprint image.

    Parameters
    ----------
    path : str or path-like
        PNG, TIFF, BMP, JPEG, PGM, JPEG 2000, WebP, GIF, HEIC or WSQ file, ISO 19794-4 record with one image,
        or scanned PDF with one page. The format is detected from the content.
    dpi : float, optional
        Resolution in pixels per inch, from 100 to 5000. By default: the file's tag if it is consistent with
        the ridge period, else the resolution of the file's NIST or FVC set, else an estimate.
    polarity : {"dark", "light"}, optional
        Ridge polarity in the file. By default dark, unless light ridges are detected.
    capture : {"contact", "photo"}
        "photo" for a contactless photo of the fingertip itself.

    Returns
    -------
    Fingerprint
        Its `dpi_source` and `polarity_source` record how each value was determined.

    Raises
    ------
    FpwbError
        If the file is unreadable or exceeds a size limit.
    NoRidgesError
        If the image has no ridge pattern.

    Examples
    --------
    >>> import fpwb
    >>> print_ = fpwb.read_print("thumb.png", dpi=500)  # doctest: +SKIP
    >>> fpwb.read_print("thumb.png", capture="camera")
    Traceback (most recent call last):
    fpwb.common.errors.FpwbError: capture is 'camera'; expected 'contact' or 'photo'.
    """
    file = require_file(path)
    return label_print(Reader(dpi, polarity, capture).read_print(Source(file)), file)


def label_print(print_: Fingerprint, file: Path) -> Fingerprint:
    """Add the finger, impression and classes parsed from the name of `file` and its NIST-4 sidecar."""
    finger, impression = parse_finger_and_impression(file.stem, root=file.absolute().parent.name)
    classes = read_nist_classes(Source(file.with_suffix(".txt"))) if NIST_STEM.fullmatch(file.stem) else ()
    return replace(print_, finger=finger, impression=impression, classes=classes)

"""Locate the prints in a scan or photo of a page, slap, tenprint card or collection sheet."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fpwb.capture import locate_sheet
from fpwb.capture.cropping import UNIT_SQUARE, as_corners, crop_regions
from fpwb.capture.photos import PREVIEW_SIDE
from fpwb.capture.sheet import crop_filled_boxes
from fpwb.common import FpwbError, NoRidgesError, PathLike, Source
from fpwb.core import Fingerprint
from fpwb.core.isolation import MAX_PRINT_SIDE, complete_faint_prints
from fpwb.core.pixels import MAX_PIXELS, as_grayscale
from fpwb.core.regions import find_ridge_tiles, group_fingertips
from fpwb.core.resolution import compute_nominal_period
from fpwb.io.decoding import decode_image, decode_preview, may_exceed_side
from fpwb.io.reading import Reader, Scan, label_print, read_print, require_file
from fpwb.ridges.waves import BEST_PERIOD

_MIN_SHEET_SIDE = 1200  # In pixels. A smaller image cannot resolve the ridges of even half a sheet.


def find_prints(
    page: PathLike | np.ndarray | Fingerprint,
    dpi: float | None = None,
    polarity: str | None = None,
    capture: str = "contact",
) -> list[Fingerprint]:
    """Locate and crop each print on a page, slap, tenprint card or collection sheet.

    Parameters
    ----------
    page : str, path-like, (height, width[, channels]) array or Fingerprint
        Image file in any format of `read_print`, or its pixels.
    dpi : float, optional
        Resolution of the page in pixels per inch, as in `read_print`.
    polarity : {"dark", "light"}, optional
        Ridge polarity on the page, as in `read_print`.
    capture : {"contact", "photo"}
        Acquisition type, as in `read_print`.

    Returns
    -------
    list of Fingerprint
        Upright prints in reading order; empty if there are none. `place` holds the (x, y) page coordinates
        of each print's corners. Prints from a collection sheet also have a finger and an impression.

    Raises
    ------
    FpwbError
        If the page is unreadable, exceeds a size limit, or shows several collection sheets.

    Examples
    --------
    >>> import fpwb
    >>> import numpy as np
    >>> slap = np.hstack([print_.image for print_ in fpwb.open_dataset("sample")[:6:3]])
    >>> [print_.name for print_ in fpwb.find_prints(slap, dpi=500)]
    ['page-print01', 'page-print02']
    """
    reader, tag, color = Reader(dpi, polarity, capture), None, None
    if isinstance(page, Fingerprint):
        page = page.corrected(dpi, polarity)
        image, stem = page.original, page.name
    elif isinstance(page, str | os.PathLike):
        source = Source(require_file(page))
        with source.open() as file:
            (image, tag), stem = decode_image(file, str(source)), Path(page).stem
            color = decode_preview(file, PREVIEW_SIDE) if capture == "photo" else None
    else:
        image, stem, pixels = as_grayscale(page, "page"), "page", np.asarray(page)
        color = pixels if pixels.shape[2:] == (3,) and pixels.dtype == np.uint8 else None
    if capture == "photo":
        with suppress(NoRidgesError):
            return _number_prints(reader.extract_fingertips(image, color, stem, stem))
        return []
    if (prints := _crop_sheet(image, stem, reader)) is not None:
        return prints
    if isinstance(page, Fingerprint):
        scan = Scan(*(getattr(page, field) for field in Scan._fields))
    else:
        scan = reader.make_scan(image, tag, stem)
    period = compute_nominal_period(scan.dpi)
    if scan.image.size * (BEST_PERIOD / period) ** 2 > MAX_PIXELS:
        raise FpwbError(
            f"{stem} at {scan.dpi:g} dpi exceeds the maximum page area of "
            f"{MAX_PIXELS * (period / BEST_PERIOD) ** 2:,.0f} pixels; "
            f"got {scan.image.size:,}. Check dpi, or crop it."
        )
    tiles = find_ridge_tiles(scan.image, period)
    complete_faint_prints(tiles, scan.image, period)
    regions = group_fingertips(tiles, period)
    if len(regions) == 1 and max(scan.image.shape) < MAX_PRINT_SIDE * period:
        print_ = page if isinstance(page, Fingerprint) else scan.make_print(scan.image)
        return [replace(print_, place=as_corners(UNIT_SQUARE * np.subtract(print_.image.shape[::-1], 1)))]
    return _number_prints([scan.make_print(*crop) for crop in crop_regions(scan.image, regions, period)])


def read_prints(
    path: PathLike, dpi: float | None = None, polarity: str | None = None, capture: str = "contact"
) -> list[Fingerprint]:
    """Read all prints from an image file of one or more fingers.

    Parameters
    ----------
    path, dpi, polarity, capture
        As in `read_print`.

    Returns
    -------
    list of Fingerprint
        The result of `read_print` for one finger, and otherwise those of `find_prints`. It is never empty.

    Raises
    ------
    FpwbError
        If the file is unreadable or shows no prints.
    """
    source, reader = Source(require_file(path)), Reader(dpi, polarity, capture)
    if capture == "photo":
        prints = read_hand(source, reader)
        return prints if len(prints) > 1 else [label_print(prints[0], source.path)]
    if sheet_prints := read_sheet(source, reader):
        return sheet_prints
    try:
        print_ = read_print(path, dpi, polarity, capture)
        _ = print_.standard  # Raises for several fingers, or for a page that is too large for one.
    except FpwbError:
        if prints := find_prints(path, dpi, polarity, capture):
            return prints
        raise
    return [print_]


def read_hand(source: Source, reader: Reader) -> list[Fingerprint]:
    """Read the fingertips in a contactless photo. Multiple prints get numbered names."""
    with source.open() as file:
        prints = reader.decode_fingertips(file, str(source), source.location.stem)
    return _number_prints(prints) if len(prints) > 1 else prints


def read_sheet(source: Source, reader: Reader = Reader()) -> list[Fingerprint] | None:
    """Read the prints of a collection sheet, or return None if the image is not one."""
    with source.open() as file:
        if not may_exceed_side(file, _MIN_SHEET_SIDE):
            return None
        return _crop_sheet(decode_image(file, str(source))[0], source.location.stem, reader)


def _crop_sheet(image: np.ndarray, stem: str, reader: Reader) -> list[Fingerprint] | None:
    image = 255 - image if reader.polarity == "light" else image
    if (homography := locate_sheet(image, stem)) is None:
        return None
    return [
        Fingerprint(
            crop.image,
            reader.dpi or dpi,
            name=f"{stem}_{box.finger}_{box.impression}",
            finger=f"{stem}/{box.finger}",
            impression=box.impression,
            dpi_source="argument" if reader.dpi else "sheet",
            inverted=reader.polarity == "light",
            polarity_source="argument" if reader.polarity else "sheet",
            place=crop.corners,
        )
        for box, crop, dpi in crop_filled_boxes(image, homography)
    ]


def _number_prints(prints: list[Fingerprint]) -> list[Fingerprint]:
    """Append "-printNN" to each name. A bare number could be parsed as an impression."""
    return [replace(print_, name=f"{print_.name}-print{i:02}") for i, print_ in enumerate(prints, 1)]

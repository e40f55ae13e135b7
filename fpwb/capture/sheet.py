"""The collection sheet: boxes for inked prints, with fiducial markers that give a scan's scale and pose.

Sheet coordinates are millimeters from the top left of the printed area, which fits A4 and Letter paper.
"""

import io
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fpwb.capture.cropping import UNIT_SQUARE, Crop, as_corners
from fpwb.common import DPI_RANGE, FpwbError, PathLike
from fpwb.common.outputs import write_output
from fpwb.core.fingerprint import check_options
from fpwb.core.pixels import as_grayscale
from fpwb.core.regions import find_ridge_tiles
from fpwb.core.resolution import compute_nominal_period
from fpwb.ridges.grids import rescale_image

MM_PER_INCH = 25.4
PAPER_SIZES = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
HANDS = ("right", "left")
FINGERS = ("thumb", "index", "middle", "ring", "little")
IMPRESSIONS = (1, 2, 3)

_PRINTED_SIZE = (190, 252)
_BOX_WIDTH, _BOX_HEIGHT = 32, 36
_GRID_LEFT, _GRID_TOP = 15, {"right": 24, "left": 144}
_TITLE = "Fingerprint collection sheet"
_INSTRUCTIONS = """Print at actual size. Ink a fingertip lightly, and press it flat in a box, pointing up.
Ink it again for each impression. Any box may stay empty. Keep the black marks clean.
Scan at 600 dpi, or photograph the sheet flat, with all its marks in view."""

# Top left corner of each ArUco marker, by ID. Four surround each hand, so that it can be photographed alone.
_MARKERS = {70: (0, 0), 71: (178, 0), 72: (0, 130), 73: (178, 130), 74: (0, 240), 75: (178, 240)}
_MARKER_SIDE = 12
_MARKER_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_100)
_MIN_MARKER_COUNT = 3
_DETECTION_SIDE = 1600  # For speed, markers are detected in a copy downscaled to this side, in pixels.
_MIN_FOREGROUND_FRACTION = 0.06  # In the center of a filled box.
_MIN_INK_DENSITY, _MAX_INK_SIDE = 0.08, 31  # Darkening of the paper by a print; its maximum width in mm.


class Box(NamedTuple):
    """Box for one impression of one finger on the collection sheet.

    Parameters
    ----------
    finger : str
        Finger position, such as "left-index".
    impression : int
        Impression number, from 1 to 3.
    left, top : float
        Sheet coordinates of the top left corner, in millimeters.
    """

    finger: str
    impression: int
    left: float
    top: float

    def get_corners(self, inset: float = 0.8) -> np.ndarray:
        """Return the (4, 2) corners, clockwise from the top left, `inset` millimeters inside the outline."""
        return (self.left, self.top) + UNIT_SQUARE * (_BOX_WIDTH - 2 * inset, _BOX_HEIGHT - 2 * inset) + inset


#: The boxes in reading order.
BOXES = tuple(
    Box(f"{hand}-{finger}", impression, _GRID_LEFT + column * _BOX_WIDTH, _GRID_TOP[hand] + row * _BOX_HEIGHT)
    for hand in HANDS
    for row, impression in enumerate(IMPRESSIONS)
    for column, finger in enumerate(FINGERS)
)


def convert_mm_to_pixels(points: np.ndarray | tuple[float, ...], dpi: float, paper: str = "a4") -> np.ndarray:
    """Convert sheet coordinates to pixel coordinates in the image of `render_blank_sheet`."""
    margin = np.subtract(PAPER_SIZES[paper], _PRINTED_SIZE) / 2
    return np.rint((points + margin) * dpi / MM_PER_INCH).astype(int)


def render_blank_sheet(dpi: float = 500, paper: str = "a4") -> np.ndarray:
    """Render the empty collection sheet.

    Parameters
    ----------
    dpi : float
        Resolution in pixels per inch, from 100 to 5000.
    paper : {"a4", "letter"}
        Paper size.

    Returns
    -------
    (height, width) uint8 array
    """
    check_options(dpi, None)
    if paper not in PAPER_SIZES:
        raise FpwbError(f"paper is {paper!r}; expected 'a4' or 'letter'.")
    width, height = (round(length * dpi / MM_PER_INCH) for length in PAPER_SIZES[paper])
    page = Image.new("L", (width, height), 255)
    draw = ImageDraw.Draw(page)

    def draw_text(text: str, x: float, y: float, size: float = 3.2, anchor: str = "mm") -> None:
        font = ImageFont.load_default(size * dpi / MM_PER_INCH)
        draw.text(convert_mm_to_pixels((x, y), dpi, paper).tolist(), text, 0, font, anchor, spacing=dpi / 40)

    draw_text(_TITLE, _GRID_LEFT, -1, size=4.5, anchor="la")
    draw_text(_INSTRUCTIONS, _GRID_LEFT, 5, size=2.9, anchor="la")
    draw_text("Code (no name): ______________", _PRINTED_SIZE[0] - _GRID_LEFT, 0, anchor="ra")
    for box in BOXES:
        corners = convert_mm_to_pixels(box.get_corners(inset=0), dpi, paper)
        draw.polygon(corners.ravel().tolist(), outline=0, width=max(round(dpi / 300), 1))
        if box.impression == IMPRESSIONS[0]:
            draw_text(box.finger.replace("-", " ").capitalize(), box.left + _BOX_WIDTH / 2, box.top - 3)
        if box.left == _GRID_LEFT:
            draw_text(str(box.impression), box.left - 4, box.top + _BOX_HEIGHT / 2)
    for marker_id, corner in _MARKERS.items():
        marker = _MARKER_DICTIONARY.generateImageMarker(marker_id, round(_MARKER_SIDE * dpi / MM_PER_INCH))
        page.paste(Image.fromarray(marker), convert_mm_to_pixels(corner, dpi, paper).tolist())
    return np.array(page)


def write_sheet(path: PathLike, paper: str = "a4") -> None:
    """Write the empty collection sheet as a PDF.

    Parameters
    ----------
    path : str or path-like
        Output file.
    paper : {"a4", "letter"}
        Paper size.

    Raises
    ------
    FpwbError
        If `path` exists and is not an earlier output of fpwb.
    """
    dpi, buffer = 600, io.BytesIO()
    Image.fromarray(render_blank_sheet(dpi, paper) > 127).save(buffer, "PDF", resolution=dpi, title=_TITLE)
    write_output(path, buffer.getvalue())


def locate_sheet(image: np.ndarray, name: str) -> np.ndarray | None:
    """Estimate the pose of the collection sheet from its ArUco markers.

    Parameters
    ----------
    image : (height, width[, channels]) array
        Scan or photo.
    name : str
        Name of the image in error messages.

    Returns
    -------
    (3, 3) array or None
        Homography from sheet coordinates in millimeters to pixels; None if under three markers are visible.

    Raises
    ------
    FpwbError
        If the image shows several sheets.
    """
    image = as_grayscale(image, name)
    scale = min(_DETECTION_SIDE / max(image.shape), 1)
    parameters = cv2.aruco.DetectorParameters()
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    detector = cv2.aruco.ArucoDetector(_MARKER_DICTIONARY, parameters)
    outlines, ids, _ = detector.detectMarkers(rescale_image(image, scale))
    markers = [(int(i), quad[0]) for i, quad in zip(np.ravel(ids), outlines, strict=False) if i in _MARKERS]
    if len(markers) < _MIN_MARKER_COUNT:
        return None
    if len(dict(markers)) < len(markers):
        raise FpwbError(f"{name} shows more than one collection sheet; scan or photograph one at a time.")
    sheet_points = np.concatenate([_MARKERS[i] + UNIT_SQUARE * _MARKER_SIDE for i, _ in markers])
    image_points = (np.concatenate([quad for _, quad in markers]) + 0.5) / scale - 0.5
    return cv2.findHomography(sheet_points, image_points)[0]


def crop_filled_boxes(image: np.ndarray, homography: np.ndarray) -> Iterator[tuple[Box, Crop, int]]:
    """Yield each visible box that is inked, its rectified interior, and the dpi of that crop."""
    for box in BOXES:
        corners = cv2.perspectiveTransform(box.get_corners()[None], homography)[0]
        if not ((corners.mean(axis=0) >= 0) & (corners.mean(axis=0) < image.shape[::-1])).all():
            continue
        size_inches = np.ptp(box.get_corners(), axis=0) / MM_PER_INCH
        area = cv2.contourArea(corners.astype(np.float32))
        dpi = int(np.clip(round(np.sqrt(area / size_inches.prod())), *DPI_RANGE))
        warp = cv2.findHomography(corners, UNIT_SQUARE * size_inches * dpi)[0]
        size = (size_inches * dpi).astype(int).tolist()
        crop = cv2.warpPerspective(image, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        if _is_inked(crop, dpi):
            yield box, Crop(crop, as_corners(corners)), dpi


def _is_inked(crop: np.ndarray, dpi: int) -> bool:
    """Test a box's center for ink, or for faint ridges. Adjacent prints may cross its edge."""

    def covers_center(grid: np.ndarray) -> bool:
        y_margin, x_margin = (side // 5 for side in grid.shape)
        return grid[y_margin:-y_margin, x_margin:-x_margin].mean() > _MIN_FOREGROUND_FRACTION

    cells = cv2.resize(crop, (_BOX_WIDTH, _BOX_HEIGHT), interpolation=cv2.INTER_AREA)  # Of 1 mm.
    # A closing removes the print but not a shadow, which extends to the edge of the box.
    paper = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((_MAX_INK_SIDE, _MAX_INK_SIDE), np.uint8))
    is_dark = cells < (1 - _MIN_INK_DENSITY) * paper
    ink = cv2.morphologyEx(is_dark.view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4)))  # Removes pen strokes.
    return covers_center(ink) or covers_center(find_ridge_tiles(crop, compute_nominal_period(dpi)).mask)

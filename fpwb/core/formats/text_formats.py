"""The text formats of NIST's mindtct, which imply 500 dpi, and of FingerNet and MinutiaeNet.

| format        | y            | angle                                            |
| .xyt          | height - row | degrees counter-clockwise, opposite to fpwb's    |
| .xyt with -m1 | row          | fpwb's, in steps of 2 degrees                    |
| .min          | row          | clockwise from north, in steps of 11.25 degrees  |
| .mnt          | row          | radians clockwise from east                      |
"""

import re

import numpy as np

from fpwb.common import STANDARD_DPI, FpwbError
from fpwb.core.formats.contents import ANGLE, OTHER, QUALITY, TemplateRecord, X, Y

_XYT_LINE = re.compile(r"(\d{1,5})\s+(\d{1,5})\s+(\d{1,3})(?:\s+(\d{1,3}))?")
_MIN_SIZE = re.compile(r"Image \(w,h\) (\d{1,5}) (\d{1,5})")
_MIN_COUNT = re.compile(r"^(\d{1,9}) Minutiae Detected", re.MULTILINE)
_MIN_LINE = re.compile(r"(?m)^ *\d+ : *(\d{1,5}), *(\d{1,5}) : *([12]?\d|3[01]) : *(\d\.\d+) : ?(RIG|BIF)")
_MNT_HEADER = re.compile(r"[^\r\n]*[\r\n]+ *(\d{1,5})[ \t]+(\d{1,5})[ \t]+(\d{1,5})[ \t]*(?=[\r\n]|$)")
_REAL = r"(-?\d++(?:\.\d++)?(?:e-\d++)?)"
_MNT_LINE = re.compile(rf"{_REAL}\s+{_REAL}\s+{_REAL}(?:\s+{_REAL})?")
_MIN_COUNT_FOR_CONVENTION = 20  # From this count, a real print's directions span more than 180 degrees.


def detect_text_format(text: str) -> str:
    """Return "xyt" (either convention), "min", "mnt" or, for any other text, "csv"."""
    if _XYT_LINE.fullmatch(re.split(r"[\r\n]", text.lstrip(), maxsplit=1)[0].strip()):
        return "xyt"
    return "min" if _MIN_COUNT.search(text[:200]) else "mnt" if _MNT_HEADER.match(text) else "csv"


def _parse_lines(text: str, name: str, pattern: re.Pattern[str], scale: int) -> np.ndarray:
    """Parse lines of x, y, angle and an optional quality from 0 to `scale`. The kind is OTHER."""
    rows = []
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if match := pattern.fullmatch(line):
            rows.append([*map(float, match.groups()[:3]), OTHER, float(match[4] or scale) / scale])
        elif line:
            raise FpwbError(f"{name}, line {line_number}: expected 'x y angle quality'; got {line!r:.40}.")
    return np.array(rows).reshape(-1, 5)


def _require_height(height: int | None, name: str) -> int:
    if height is None:
        raise FpwbError(f"{name} measures y from the bottom of the image; pass shape, or format='xyt-m1'.")
    return height


def detect_xyt_convention(text: str, name: str) -> str:
    """Return "xyt" or "xyt-m1" from the range of the angles, which is 0 to 179 with -m1."""
    angles = _parse_lines(text, name, _XYT_LINE, 100)[:, ANGLE]
    if (angles >= 180).any():
        return "xyt"
    if len(angles) < _MIN_COUNT_FOR_CONVENTION:
        reason = f"fewer than {_MIN_COUNT_FOR_CONVENTION} minutiae, too few to infer its convention"
        raise FpwbError(f"{name} has {reason}; name a -m1 file NAME.m1.xyt.")
    return "xyt-m1"


def parse_xyt(text: str, name: str, m1: bool, height: int | None) -> TemplateRecord:
    """Parse an .xyt file. The default convention needs the image `height` in pixels."""
    table = _parse_lines(text, name, _XYT_LINE, 100)
    if m1:
        if (table[:, ANGLE] >= 180).any():
            raise FpwbError(f"{name} has angles above 179, the maximum with -m1; use format='xyt'.")
        table[:, ANGLE] *= 2
    else:
        table[:, Y] = _require_height(height, name) - table[:, Y]
        table[:, ANGLE] = (table[:, ANGLE] + 180) % 360
        if height and (table[:, Y] < 0).any():
            raise FpwbError(f"{name} has y above the image height of {height}; shape is (height, width).")
    return TemplateRecord(table, STANDARD_DPI, dpi_implied=True)


def encode_xyt(record: TemplateRecord, name: str, m1: bool) -> bytes:
    """Encode a 500 dpi record as an .xyt file."""
    table = record.table
    x, y = np.rint(table[:, [X, Y]]).T
    if m1:
        theta = np.rint(table[:, ANGLE] / 2) % 180
    else:
        y = _require_height(record.shape[0] if record.shape else None, name) - y
        theta = np.rint(table[:, ANGLE] + 180) % 360
    rows = np.column_stack([x, y, theta, np.rint(table[:, QUALITY] * 100)]).astype(int)
    if (rows < 0).any():
        raise FpwbError(f"{name} cannot store minutiae outside the image (got {rows.min()}); use CSV.")
    return "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist()).encode()


def parse_min(text: str, name: str) -> TemplateRecord:
    """Parse mindtct's .min listing."""
    count_match, size, lines = _MIN_COUNT.search(text), _MIN_SIZE.search(text), _MIN_LINE.findall(text)
    if count_match is None or int(count_match[1]) != len(lines):
        raise FpwbError(
            f"{name} lists {len(lines)} minutiae, but the count in its .min header is "
            f"{count_match[1] if count_match else 'missing'}."
        )
    rows = [(x, y, angle, ("RIG", "BIF").index(kind), quality) for x, y, angle, quality, kind in lines]
    table = np.array(rows, float).reshape(-1, 5)
    table[:, ANGLE] = (90 - 11.25 * table[:, ANGLE]) % 360
    shape = (int(size[2]), int(size[1])) if size else None
    return TemplateRecord(table, STANDARD_DPI, shape, dpi_implied=True)


def parse_mnt(text: str, name: str) -> TemplateRecord:
    """Parse a .mnt file: a name, a line "count width height", and lines "x y angle [score]"."""
    if not (header := _MNT_HEADER.match(text)):
        raise FpwbError(f"{name} must have the .mnt header: a name line, then a line 'count width height'.")
    count, width, height = map(int, header.groups())
    table = _parse_lines("\n" + text[header.end() :], name, _MNT_LINE, 1)
    if len(table) != count or (np.abs(table[:, ANGLE]) > 4 * np.pi).any():
        raise FpwbError(
            f"{name} must list the {count} minutiae of its header, with angles in radians; got {len(table)} "
            f"minutiae with a maximum angle of {np.abs(table[:, ANGLE]).max(initial=0):g}."
        )
    table[:, ANGLE] = -np.degrees(table[:, ANGLE]) % 360
    is_in_bounds = (table[:, [X, Y]] <= (width, height)).all()  # Some writers store the height first.
    shape = (height, width) if is_in_bounds else (width, height)
    return TemplateRecord(table, None, shape if all(shape) else None)

"""Minutiae as CSV. The resolution, image size and format version are columns with a constant value."""

import re
from collections import defaultdict

import numpy as np

from fpwb.common import FpwbError
from fpwb.common.tables import Layout, Row, Table, find_header, is_missing, read_columns
from fpwb.core.formats.contents import COLUMNS, KINDS, TemplateRecord, check_template_size

VERSION = 1
#: Counter-clockwise degrees per unit, for each convention. The heading angle_deg denotes the first.
ANGLE_CONVENTIONS = {"deg_ccw": 1, "deg_cw": -1, "rad_ccw": 180 / np.pi, "rad_cw": -180 / np.pi}
_ANGLE_HEADINGS = {
    "angle_deg": r"angledeg(rees)?(ccw)?",
    "angle_deg_cw": r"angledeg(rees)?cw",
    "angle_rad_ccw": r"anglerad(ians)?ccw",
    "angle_rad_cw": r"anglerad(ians)?cw",
    "angle": r"angle(rad|radians)?",
}
_CONSTANT_HEADINGS = {"dpi": r"dpi|ppi", "width": r"width", "height": r"height"}
_CONSTANT_HEADINGS |= {"format_version": r"formatversion", "dpi_guessed": r"dpiguessed"}
_IDENTIFIER_HEADINGS = {
    "image": r"name|(image|file|print)(name|id)?",
    "set": r"set|db|data(base|set)",
    "subject": r"(subject|person)(id|no|number)?",
    "finger": r"finger(id|no|number|position)?",
    "impression": r"impression(id|no|number)?",
}
_HEADINGS = {"x": r"x(px|pixels)?", "y": r"y(px|pixels)?", "kind": r"kind|type", "quality": r"quality"}
_ANGLE_KEYS = set(_ANGLE_HEADINGS)
_HEADINGS |= _ANGLE_HEADINGS | _CONSTANT_HEADINGS | _IDENTIFIER_HEADINGS
_KIND_PATTERN = re.compile(r"(e|end|(?:ridge.?)?ending|termination)|(b|bif|(?:ridge.?)?bifurcation)|(other)")
_MIN_COUNT_FOR_UNIT = 10  # With this many minutiae, angles that are all under 2 pi are not degrees.


def encode_minutiae_csv(record: TemplateRecord) -> bytes:
    """Encode a record as CSV, with each number in the shortest form that round-trips."""
    height, width = record.shape or ("", "")
    constants = {"dpi": f"{record.dpi:.10g}", "width": width, "height": height, "format_version": VERSION}
    if record.dpi_guessed:
        constants["dpi_guessed"] = 1
    lines = [",".join([*COLUMNS, *constants])]
    for row in record.table:
        x, y, angle, kind, quality = (np.format_float_positional(value, trim="-") for value in row)
        lines.append(",".join([x, y, angle, KINDS[int(kind)], quality, *map(str, constants.values())]))
    return "\n".join(lines).encode() + b"\n"


def find_layout(text: str, name: str) -> Layout | None:
    """Return the layout of a table that has x, y and an angle column, or else None."""
    return find_header(text, name, _HEADINGS, lambda keys: {"x", "y"} <= keys and bool(keys & _ANGLE_KEYS))


def split_images(text: str, name: str) -> dict[str, Table]:
    """Group the rows by the path of their print. A table of one print has the single key ""."""
    if not (layout := find_layout(text, name)):
        raise FpwbError(f"{name} is not a recognized template; a table needs the header row x,y,angle_deg.")
    if not _IDENTIFIER_HEADINGS.keys() & layout.keys:
        check_template_size(len(text), name)
    table = read_columns(text, name, layout)
    identifiers = {key: cells for key, cells in table.columns.items() if key in _IDENTIFIER_HEADINGS}
    # Rows that a user has appended to one print's table may omit the identifiers.
    counts = {key: sum(not is_missing(cell) for cell in set(cells)) for key, cells in identifiers.items()}
    if max(counts.values(), default=0) <= 1:
        return {"": table}
    identifiers = {key: cells for key, cells in identifiers.items() if counts[key]}
    for key, cells in identifiers.items():
        table.check_cells(key, [not is_missing(cell) for cell in cells], "filled in every row")
    rows = defaultdict(list)
    for index, values in enumerate(zip(*identifiers.values(), strict=True)):
        rows[_make_image_path(dict(zip(identifiers, values, strict=True)))].append(index)
    return {path: table.select_rows(indices) for path, indices in rows.items()}


def _make_image_path(row: Row) -> str:
    """Return a path such as "DB1_B/101_1", or "anna_2_1" if the table has no image column."""
    if "image" in row:
        return "/".join(row[key] for key in ("set", "subject", "image") if key in row)
    name = "_".join(row[key] for key in ("subject", "finger", "impression") if key in row)
    return "/".join(filter(None, [row.get("set"), name]))


def parse_minutiae_table(table: Table, angle_convention: str | None = None) -> TemplateRecord:
    """Convert the rows of one print. `angle_convention` overrides the heading of the angle column."""
    angle_key = next(key for key in _ANGLE_HEADINGS if key in table.columns)
    scales = dict(zip(_ANGLE_HEADINGS, ANGLE_CONVENTIONS.values(), strict=False)) | ANGLE_CONVENTIONS
    if not (scale := scales.get(angle_convention or angle_key)):
        raise FpwbError(
            f"{table.name} does not state the unit and sense of its angle column; rename it to angle_deg_ccw,"
            " angle_deg_cw, angle_rad_ccw or angle_rad_cw (counter-clockwise or clockwise on screen, from"
            " east), or pass angle_convention to read_minutiae, such as 'deg_ccw'."
        )
    default_mark = "" if table.separator in ";\t" else "."  # With these, 1.234 may denote 1234.
    numbers = table.parse_numbers(["x", "y", angle_key, "quality", *_CONSTANT_HEADINGS], default_mark)
    dpi, width, height, version, is_guess = (_get_constant(table, numbers, key) for key in _CONSTANT_HEADINGS)
    if version not in (None, VERSION):
        raise FpwbError(f"{table.name} has format version {version:g}; upgrade fpwb to open it.")
    for key in ("x", "y", angle_key):
        table.check_cells(key, np.abs(numbers[key]) < 1e5, "a number under 100000")
    angles, row_count = numbers[angle_key], len(table.lines)
    if abs(scale) != 1:
        table.check_cells(angle_key, np.abs(angles) < 4 * np.pi, "in radians")
    elif row_count >= _MIN_COUNT_FOR_UNIT and np.abs(angles).max() < 6.3 and version is None:
        raise FpwbError(f"{table.name} seems to have angles in radians; use angle_rad_ccw or angle_rad_cw.")
    quality = np.nan_to_num(numbers.get("quality", np.ones(row_count)), nan=1)
    table.check_cells("quality", (quality >= 0) & (quality <= 1), "from 0 to 1")
    cells = table.columns.get("kind", [""] * row_count)
    matches = [_KIND_PATTERN.fullmatch("other" if is_missing(cell) else cell.lower()) for cell in cells]
    table.check_cells("kind", list(map(bool, matches)), "ending, bifurcation or other")
    kinds = [match.lastindex - 1 for match in matches if match and match.lastindex]
    rows = np.column_stack([numbers["x"], numbers["y"], angles * scale % 360, kinds, quality])
    return TemplateRecord(rows, dpi, (int(height), int(width)) if width and height else None, bool(is_guess))


def _get_constant(table: Table, numbers: dict[str, np.ndarray], key: str) -> float | None:
    """Return the value of a per-image column. Rows that a user has appended may omit it."""
    values = numbers.get(key, np.empty(0))
    value = next(iter(values[np.isfinite(values)].tolist()), None)
    table.check_cells(key, np.isnan(values) | (values == value), "the same number in every row")
    return value

"""Read a labels table: the class, finger and impression of each image."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from fpwb.common import FpwbError, Source
from fpwb.common.tables import Row, decode_text, read_table, read_table_bytes
from fpwb.core.classes import parse_classes
from fpwb.core.naming import get_stem, make_finger_name
from fpwb.io.decoding import IMAGE_SUFFIXES

_COLUMNS = {
    "name": r"name|path|(file|image|img|print)(name|file|path|id)?",
    "class": r"(first|primary|pattern|henry)?(class|classes|label)1?|pattern(type)?",
    "second": r"second(ary)?(class|label)|(class|label)2",
    "finger": r"finger(id|no|number|position)?",
    "subject": r"(subject|person|participant)(id|no|number)?",
    "hand": r"hand|(hand)?side",
    "database": r"db|data(base|set)",
    "impression": r"impression(id|no|number)?",
}
# Headings of other columns. A person column is the subject column if the table has no other.
_PERSON_NOUN = r"subject|person|participant|student|donor|volunteer|individual|patient|owner|user"
_PERSON_HEADING = rf"({_PERSON_NOUN})(id|no|number|name|code)?"
_SENSOR_HEADING = r"sensor|scanner|device"
_SESSION_HEADING = rf"{_SENSOR_HEADING}|session|visit|day|date|time"
_METADATA_HEADING = r"notes?|comments?|remarks?|quality|split|fold|dpi|width|height|(unnamed0)?"
_HAND_VALUE = r"l|r|left|right"
# Spreadsheet errors, and numbers in scientific notation, whose rounding makes different IDs equal.
_CORRUPTED_ID = re.compile(r"#[A-Z/0]+[!?]|\d([.,]\d+)?[eE]\+\d+")
_MAX_POSITION_COUNT = 20  # Ten finger positions, with allowance for alternative spellings.
_MAX_POSITION_CODE = 15  # In ANSI/NIST-ITL and ISO 19794.
_FINGERS_PER_HAND = 5


def read_labels(
    table: Source, paths: Sequence[PurePath]
) -> tuple[dict[int, dict[str, Any]], list[str], list[str]]:
    """Return the Record fields by index in `paths`, the names that match no path, and the ignored columns.

    A table that could merge different fingers raises FpwbError.
    """
    name = str(table)
    text = decode_text(read_table_bytes(table), name)
    lines = read_table(text, name, _COLUMNS, _is_header, "name,class or name,finger")
    all_rows = [row for _, row in lines]
    _rename_columns(all_rows)
    columns, path_index = _list_columns(all_rows), _build_path_index(paths)
    labels: dict[int, dict[str, Any]] = {}
    rows, unmatched_names = {}, []
    for line, row in lines:
        context = f"{name}, line {line},"
        # Merged cells are exported as one value followed by blanks, which are ambiguous after a sort.
        for key in ("subject", "hand", "database"):
            if "finger" in row and key in columns and key not in row:
                raise FpwbError(f"{context} has a finger but no {key}; fill that column in every row.")
        indices = _find_paths(row.get("name", ""), path_index)
        if len(indices) > 1:
            raise FpwbError(f"{context} matches {paths[indices[0]]} and {paths[indices[1]]}; use the path.")
        if not indices:
            unmatched_names.append(row.get("name", f"line {line}"))
        elif labels.setdefault(indices[0], fields := _parse_row(row, context)) != fields:
            raise FpwbError(f"{context} lists {row['name']} again with conflicting labels; keep one row.")
        elif "finger" in row:
            rows[paths[indices[0]]] = row
    if not labels:
        raise FpwbError(f"{name} matches no image; its name column must have names like {paths[0]}.")
    if not _check_impressions(list(rows.values()), name):
        _check_subjects(rows, name)
    used_keys = set(_COLUMNS) if rows else {"name", "class", "second", "impression"}
    return labels, unmatched_names, [key for key in columns if key not in used_keys]


def _is_header(columns: set[str]) -> bool:
    return "name" in columns and bool(columns & {"class", "finger"})


def _list_columns(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _normalize_cell(text: str) -> str:
    """Normalize case, Unicode form (macOS decomposes) and numbers (spreadsheets convert 007 to 7.0)."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", unicodedata.normalize("NFKC", text).casefold())


def _matches_regex(regex: str, text: str) -> bool:
    return bool(re.fullmatch(regex, re.sub(r"[\W_]", "", _normalize_cell(text))))


def _get_finger(row: Row) -> str:
    cells = {key: _normalize_cell(row[key]) for key in ("subject", "hand", "finger") if key in row}
    if _matches_regex(_HAND_VALUE, cells.get("hand", "")):
        cells["hand"] = "left" if "l" in cells["hand"] else "right"
    return make_finger_name(row | cells)


def _find_inconsistent_finger(rows: list[Row], values: list[str]) -> str | None:
    """Return a finger whose rows have different `values`, or None."""
    first_values: dict[str, str] = {}
    pairs = zip(map(_get_finger, rows), map(_normalize_cell, values), strict=True)
    return next((finger for finger, value in pairs if first_values.setdefault(finger, value) != value), None)


def _rename_columns(rows: list[Row]) -> None:
    """Rename a person column to "subject", and a sensor column with disjoint fingers to "database"."""
    for key in _list_columns(rows):
        new_key = "subject" if _matches_regex(_PERSON_HEADING, key) else key
        if _matches_regex(f"{_SENSOR_HEADING}|set", key) and all(key in row for row in rows):
            new_key = key if _find_inconsistent_finger(rows, [row[key] for row in rows]) else "database"
        if not any(new_key in row for row in rows):
            for row in rows:
                if key in row:
                    row[new_key] = row.pop(key)


def _check_impressions(rows: list[Row], name: str) -> bool:
    """Reject an impression that repeats in a session. Return whether finger and impression form a key."""
    session_columns = [key for key in _list_columns(rows) if _matches_regex(_SESSION_HEADING, key)]
    first_rows: dict[tuple[str, ...], Row] = {}
    for row in (row for row in rows if "impression" in row):
        finger, impression = _get_finger(row), _normalize_cell(row["impression"])
        row_key = (finger, impression, *(row.get(key, "") for key in session_columns))
        if (first_row := first_rows.setdefault(row_key, row)) is not row:
            columns = ", ".join(key for key in row if key not in _COLUMNS and row[key] != first_row.get(key))
            raise FpwbError(
                f"{name} lists both {first_row['name']} and {row['name']} as impression {impression} of"
                f" finger {finger!r}; distinguish them in a subject, hand or session column"
                + (f" (unrecognized columns: {columns})." if columns else ".")
            )
    return len({key[:2] for key in first_rows}) == len(rows)


def _check_subjects(rows_by_path: dict[PurePath, Row], name: str) -> None:
    """Reject a finger column that may hold positions, if another column or the directories subdivide it.

    A position has few distinct values in any language, and the subdivision may be the subject or the hand.
    """
    rows = list(rows_by_path.values())
    fingers = {_normalize_cell(row["finger"]) for row in rows}
    are_serial_numbers = all(finger.isdecimal() and float(finger) > _MAX_POSITION_CODE for finger in fingers)
    if len(fingers) > _MAX_POSITION_COUNT or are_serial_numbers:
        return
    candidates = {
        f"the column {key}": [row.get(key, "") for row in rows]
        for key in _list_columns(rows)
        if key not in _COLUMNS and not _matches_regex(f"{_SESSION_HEADING}|{_METADATA_HEADING}", key)
    }
    directories = [path.parent.name if "subject" in rows[0] else str(path.parent) for path in rows_by_path]
    if "subject" not in rows[0] or all(_matches_regex(_HAND_VALUE, text) for text in directories):
        candidates["their directories"] = directories
    for description, values in candidates.items():
        finger = _find_inconsistent_finger(rows, values)
        is_binary = len(set(values)) == 2 or all(_matches_regex(_HAND_VALUE, value) for value in values)
        may_be_hands = "hand" not in rows[0] and is_binary and len(fingers) <= _FINGERS_PER_HAND
        if finger and ("subject" not in rows[0] or may_be_hands):
            raise FpwbError(
                f"{name} assigns the finger {finger!r} to prints that differ in {description}, which may be"
                " the subject or the hand; add subject and hand columns, or an impression column."
            )


def _build_path_index(paths: Sequence[PurePath]) -> dict[tuple[str, ...], list[int]]:
    """Index every suffix of each path, with and without its extension. A leading "" denotes the root."""
    path_index = defaultdict(list)
    for index, path in enumerate(paths):
        for file_name in {path.name, path.stem, get_stem(path)}:
            parts = ("", *map(_normalize_cell, (*path.parent.parts, file_name)))
            for start in range(len(parts)):
                path_index[parts[start:]].append(index)
    return path_index


def _find_paths(name: str, path_index: dict[tuple[str, ...], list[int]]) -> list[int]:
    """Return the indices that match `name`, which may start above the root or have another extension."""
    *directories, file_name = re.split(r"[\\/]+", name)
    stem, _, suffix = file_name.rpartition(".")
    for last_part in [file_name, stem] if f".{suffix.lower()}" in IMAGE_SUFFIXES else [file_name]:
        parts = tuple(map(_normalize_cell, (*directories, last_part)))
        for key in [("", *parts), parts, *(("", *parts[start:]) for start in range(1, len(parts)))]:
            if key in path_index:
                return path_index[key]
    return []


def _parse_row(row: Row, context: str) -> dict[str, Any]:
    for key in ("subject", "hand", "finger", "database"):
        if _CORRUPTED_ID.fullmatch(row.get(key, "")):
            raise FpwbError(f"{context} has a corrupt {key} {row[key]!r}; format the column as text.")
    fields: dict[str, Any] = {"finger": _get_finger(row)} if "finger" in row else {}
    if "class" in row:
        fields["classes"] = parse_classes([row["class"], row.get("second", "")], context)
    if "impression" in row:
        if not re.fullmatch(r"\d{1,9}([.,]0+)?([eE]\+?0?\d)?", row["impression"]):
            raise FpwbError(f"{context} has the impression {row['impression']!r}; expected an integer.")
        fields["impression"] = int(float(row["impression"].replace(",", ".")))
    return fields

"""Detect the layout of a score file, with or without a header, and parse it."""

import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from fpwb.common import FpwbError, tables
from fpwb.common.tables import HEAD_LENGTH, NUMBER, Layout, Table

SCORE_KEYS = {"score", "distance"}
_SAMPLE = r"(image|file|print|template|sample|name)"
_NAME = rf"{_SAMPLE}?(name|id|path)?"
HEADINGS = {
    "probe": rf"(probe|query|first|search){_NAME}|{_SAMPLE}(1|a)",
    "reference": rf"(ref(erence)?|gallery|enroll?(ed|ment)|second|candidate){_NAME}|{_SAMPLE}(2|b)",
    "score": r"(match(ing)?|comparison|similarity)?scores?(db)?|similarity",
    "distance": r"distances?|dissimilarity(score)?",
    "genuine": r"(is)?(genuine|mated?|same(finger)?)|label|(pair)?type|(ground)?truth",
    "set": r"set|database|sensor",
}
# The whitespace-separated formats of the bob toolkit, by column count.
_BOB_KEYS = {4: ["claimed_id", "real_id", "probe_id"], 5: ["claimed_id", "model", "real_id", "probe_id"]}


def parse_score_table(text: str, name: str) -> Table:
    """Return the recognized columns. The score or distance column is float, with NaN for blank cells."""
    layout = _detect_layout(text, name)
    if layout.separator in ";\t":
        _check_thousands_separators(text, name, layout)
    table = tables.read_columns(text, name, layout, SCORE_KEYS)
    if not len(table.lines):
        raise FpwbError(f"{name} has no scores; expected one row per comparison.")
    columns = {key: table.columns[key] for key in layout.keys if key}
    for key in columns.keys() - SCORE_KEYS:
        table.check_cells(key, columns[key] != "", "non-empty")
    return table._replace(columns=columns)


def is_score_file(path: Path) -> bool:
    """Return whether the start of a file has the layout of a score table or score list."""
    with suppress(FpwbError), path.open("rb") as file:
        return bool(_detect_layout(tables.decode_text(file.read(HEAD_LENGTH), path.name), path.name))
    return False


def _check_thousands_separators(text: str, name: str, layout: Layout) -> None:
    """Reject leading scores that mix the forms 1.290 and 40, as a European spreadsheet writes integers."""
    index = next(i for i, key in enumerate(layout.keys) if key in SCORE_KEYS)
    cells = "\n".join("".join(row[index:][:1]) for _, row in tables.split_rows(text, layout.separator))
    matches = re.findall(r"(?m)^-?[1-9]\d{0,2}\.\d{3}$", cells)
    if 0 < len(matches) == len(re.findall(r"\d\.\d", cells)) and re.search(r"(?m)^-?[1-9]\d?\d?$", cells):
        raise FpwbError(f"{name} has the ambiguous score {matches[0]}; remove any thousands separators.")


def _is_header(keys: set[str]) -> bool:
    return bool(keys & SCORE_KEYS) and (keys >= {"probe", "reference"} or "genuine" in keys)


def _detect_layout(text: str, name: str) -> Layout:
    """Return the layout from the header row or, without one, from the first data row."""
    if layout := tables.find_header(text, name, HEADINGS, _is_header):
        if SCORE_KEYS.issubset(layout.keys):
            raise FpwbError(f"{name} has both a score column and a distance column; keep one.")
        return layout
    lines = re.split(r"\r\n?|\n", text[:HEAD_LENGTH])
    titles = list(takewhile(_is_title, lines))
    first_row = "".join(lines[len(titles) :][:1])
    score_key = "distance" if "distance" in "".join(titles).lower() else "score"
    if _is_score(first_row.strip('" \t')):
        return Layout(len(titles), ";", [score_key], [])
    # Uncommented text above a table may be a header that declares another column order.
    if all(title.startswith("#") or not title.strip() for title in titles):
        for separator in tables.SEPARATORS:
            for _, cells in tables.split_rows(first_row, separator):
                if _is_score(cells[-1]) and (keys := _infer_keys(cells[:-1], separator)):
                    return Layout(len(titles), separator, [*keys, score_key], [])
    raise FpwbError(f"{name} has no header row such as probe,reference,score or genuine,score; add one.")


def _infer_keys(cells: list[str], separator: str) -> list[str] | None:
    """Return the keys of the cells that precede the score in a row of a file without a header."""
    if re.fullmatch(r"[-+]?1(\.0+)?(e\+00)?", " ".join(cells)):
        return ["genuine"]
    if len(cells) == 2 and not any(map(NUMBER.fullmatch, cells)):
        return ["probe", "reference"]
    return _BOB_KEYS.get(len(cells) + 1) if separator == " " else None


def _is_score(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() == "nan"


def _is_title(line: str) -> bool:
    """Return whether a line is blank, a comment or plain words, as opposed to data."""
    text = line.strip().lower()
    return not text or text.startswith("# ") or not (re.search(r"\d|inf$", text) or tables.is_missing(text))

"""The delimited-text parser for label tables, minutiae tables and score files.

It accepts spreadsheet exports: any of SEPARATORS, title rows above the header, blank rows, comments,
repeated headers and decimal commas.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fpwb.common.errors import FpwbError
from fpwb.common.files import unescape_cell
from fpwb.common.sources import Source

MAX_TABLE_BYTES = 64 * 2**20
HEAD_LENGTH = 2**16  # characters that are searched for the header
SEPARATORS = "\t;,| "  # A space stands for any run of whitespace.
NUMBER = re.compile(r"([-+−]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?|inf(?:inity)?))\s*(%?)°?", re.I)
_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_PERSONAL_NAMES = {"Nan", "NAN", "Na", "Null"}
_MAX_HEADER_ROW = 50
_CHUNK_CELLS = 2_000_000

type Row = dict[str, str]
type HeaderPredicate = Callable[[set[str]], bool]


class Layout(NamedTuple):
    """The number of lines before the data, the separator, and each column's key (or None) and heading."""

    skipped_lines: int
    separator: str
    keys: list[str | None]
    headings: list[str]


class Table(NamedTuple):
    """Parsed columns by key, with the file name and each row's line number for error messages."""

    name: str
    lines: np.ndarray
    columns: dict[str, np.ndarray]
    separator: str

    def select_rows(self, rows: np.ndarray | list[int]) -> Table:
        """Return the rows at these indices, or under this boolean mask."""
        columns = {key: cells[rows] for key, cells in self.columns.items()}
        return self._replace(lines=self.lines[rows], columns=columns)

    def check_cells(self, key: str, is_valid: np.ndarray | list[bool], expected: str) -> None:
        """Raise FpwbError with the line number and value of the first cell that is not `is_valid`."""
        if not np.asarray(is_valid).all():
            line, cell = self.lines[np.argmin(is_valid)], str(self.columns[key][np.argmin(is_valid)])
            raise FpwbError(f"{self.name}, line {line}: {key} must be {expected}; got {cell!r:.40}.")

    def parse_numbers(self, keys: Collection[str], default_mark: str = ".") -> dict[str, np.ndarray]:
        """Convert the text columns among `keys` to floats, with NaN for missing values.

        The columns share one decimal mark. `default_mark` applies if every mark could also be a thousands
        separator, as in 1,234; if it is empty, such numbers are rejected.
        """
        columns = {key: cells for key, cells in self.columns.items() if key in keys and cells.dtype == object}
        text = " ".join(" ".join(cells) for cells in columns.values())
        mark = "." if _has_decimal_mark(text, ".") else "," if _has_decimal_mark(text, ",") else default_mark
        for key, cells in columns.items():
            values = {cell: _parse_number(cell, mark) for cell in set(cells)}
            numbers = [values[cell] for cell in cells]
            expected = f"a number such as 12{mark or '.'}5, without a thousands separator"
            self.check_cells(key, [number is not None for number in numbers], expected)
            columns[key] = np.array(numbers, float)
        return columns


def read_table_bytes(source: Source) -> bytes:
    """Return the content of a table of at most MAX_TABLE_BYTES."""
    content = source.read(MAX_TABLE_BYTES + 1)
    if len(content) > MAX_TABLE_BYTES:
        raise FpwbError(f"{source} exceeds the table size limit of {MAX_TABLE_BYTES >> 20} MB; split it.")
    return content


def decode_text(content: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252 text."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup if content else ""
    if text is None or "\0" in text:
        raise FpwbError(f"{name} is not a text file; if it is a spreadsheet, save it as CSV in UTF-8.")
    return text


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty or a missing-value marker such as NA."""
    return cell.lower() in _MISSING and cell not in _PERSONAL_NAMES


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each non-empty row in the first HEAD_LENGTH characters."""
    lines = io.StringIO(text[:HEAD_LENGTH], newline=None)
    rows = (" ".join(line.split()) for line in lines) if separator == " " else lines
    reader = csv.reader(rows, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row]))


def find_header(text: str, name: str, patterns: dict[str, str], is_header: HeaderPredicate) -> Layout | None:
    """Return the layout of the first row whose column keys satisfy `is_header`, or None.

    `patterns` maps each key to a regular expression for its heading, in lower-case letters and digits.
    """
    for separator in SEPARATORS:
        for line, headings in islice(split_rows(text, separator), _MAX_HEADER_ROW):
            keys = [_match_heading(heading, patterns) for heading in headings] if len(headings) > 1 else []
            is_title = separator == " " and None in keys  # such as "The genuine scores"
            if is_header(set(filter(None, keys))) and not is_title:
                if duplicates := [headings[i] for i, key in enumerate(keys) if key and keys.count(key) > 1]:
                    raise FpwbError(f"{name} has the equivalent columns {duplicates}; keep one.")
                return Layout(line, separator, keys, headings)
    return None


def read_columns(text: str, name: str, layout: Layout, numeric_keys: Collection[str] = ()) -> Table:
    """Parse the data rows. Columns in `numeric_keys` become floats, and the others arrays of str.

    A column without a key is stored under the `repr` of its heading.
    """
    import pandas as pd

    tables = []
    try:
        for chunk in _open_chunk_reader(text, layout, numeric_keys):
            cells = [_clean_cells(column.values) for _, column in chunk.items()]
            table = _select_data_rows(cells, chunk.index.to_numpy() + layout.skipped_lines + 1, name, layout)
            tables.append(table._replace(columns=table.columns | table.parse_numbers(numeric_keys)))
    except pd.errors.ParserError as error:
        raise FpwbError(f"{name} is not valid CSV ({str(error).strip()}); check its quotes.") from error
    return concatenate_tables(tables)


def _open_chunk_reader(text: str, layout: Layout, numeric_keys: Collection[str]) -> Iterator[Any]:
    """Return DataFrames of the data lines, with one extra column that detects rows that are too long."""
    import pandas as pd

    indices = range(len(layout.keys) + 1)
    start = len(re.findall(rf"^(?:[^\r\n]*(?:\r\n?|\n|$)){{{layout.skipped_lines}}}", text[:HEAD_LENGTH])[0])
    text_dtype = "category" if len(text) > HEAD_LENGTH else object  # Categories have a high fixed cost.
    return pd.read_csv(
        io.BytesIO(f"{layout.separator.join(map(str, indices))}\n{text[start:]}".encode()),
        sep=r"\s+" if layout.separator == " " else layout.separator,
        usecols=indices,
        index_col=False,
        dtype={i: text_dtype for i, key in enumerate([*layout.keys, None]) if key not in numeric_keys},
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=_CHUNK_CELLS // len(indices),
    )


def concatenate_tables(tables: list[Table]) -> Table:
    """Concatenate the rows of tables that have the same columns."""
    columns = {key: np.concatenate([table.columns[key] for table in tables]) for key in tables[0].columns}
    return tables[0]._replace(lines=np.concatenate([table.lines for table in tables]), columns=columns)


def read_table(
    text: str, name: str, patterns: dict[str, str], is_header: HeaderPredicate, example_header: str
) -> list[tuple[int, Row]]:
    """Return each row's line number and its non-missing cells by key. See `find_header`, `read_columns`."""
    if not (layout := find_header(text, name, patterns, is_header)):
        raise FpwbError(f"{name} has no header row with the required columns, such as {example_header}.")
    _, lines, columns, _ = read_columns(text, name, layout)
    rows = (
        {key: cell for key, cell in zip(columns, cells, strict=True) if not is_missing(cell)}
        for cells in zip(*columns.values(), strict=True)
    )
    return [(line, row) for line, row in zip(lines.tolist(), rows, strict=True) if row.keys() & patterns]


def _match_heading(heading: str, patterns: dict[str, str]) -> str | None:
    token = re.sub(r"[\W_]", "", heading.casefold())
    return next((key for key, pattern in patterns.items() if re.fullmatch(pattern, token)), None)


def _clean_cells(cells: Any) -> np.ndarray:
    """Strip whitespace, byte order marks and formula escapes, once per distinct value."""
    import pandas as pd

    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    indices, values = pd.factorize(cells, size_hint=64)
    strings = [unescape_cell(str(value).removeprefix("\ufeff").strip()) for value in values]
    return np.array(strings, object)[indices]


def _select_data_rows(cells: list[np.ndarray], lines: np.ndarray, name: str, layout: Layout) -> Table:
    """Drop blank rows, comments and repeated headers, and reject malformed rows."""
    is_filled = np.array([column != "" for column in cells])
    prefixes = cells[0].astype("U2") if cells[0].dtype == object else np.full(len(lines), "")
    is_comment = np.isin(prefixes, ["#", "# "])
    if len(layout.keys) > 1:  # In a single column, "#DIV/0!" is an invalid value.
        is_comment |= np.strings.startswith(prefixes, "#") & ~is_filled[1:].any(axis=0)
    is_header = np.all([cells[i] == heading for i, heading in enumerate(layout.headings[:2])], axis=0)
    is_data = is_filled[:-1][np.array(layout.keys, bool)].any(axis=0) & ~is_comment
    is_data &= ~is_header if layout.headings else True
    if len(long_lines := lines[is_data & is_filled[-1]]):
        raise FpwbError(f"{name}, line {long_lines[0]}, has more cells than the {len(layout.keys)} columns.")
    columns = {key or repr(layout.headings[i]): cells[i] for i, key in enumerate(layout.keys)}
    table = Table(name, lines, columns, layout.separator).select_rows(is_data)
    for key in filter(None, layout.keys):
        if columns[key].dtype == object and "\n" in "".join(table.columns[key]):
            table.check_cells(key, ["\n" not in cell for cell in table.columns[key]], "on one line")
    return table


def _has_decimal_mark(text: str, mark: str) -> bool:
    """Return whether `mark` occurs in a number where it cannot be a thousands separator."""
    return mark in text and bool(re.search(rf"\b(0|\d{{4,}})[{mark}]\d|[{mark}](\d\d?|\d{{4,}})(?!\d)", text))


def _parse_number(cell: str, mark: str) -> float | None:
    """Return the value of a cell, NaN if it is missing, or None if it is invalid."""
    match = NUMBER.fullmatch(cell.removeprefix("'"))
    if not match or {".", ","}.intersection(cell) - {mark}:
        return np.nan if cell.lower().lstrip("+-") in _MISSING else None
    return float(match[1].replace(",", ".").replace("−", "-")) / (100 if match[2] else 1)

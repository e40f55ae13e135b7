"""Lists of pairs of prints, in the formats of published protocols and score files."""

import hashlib
import os
from dataclasses import replace
from numbers import Real
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fpwb.common import FpwbError, Source, resolve_path, tables
from fpwb.core import Dataset
from fpwb.core.dataset import Record
from fpwb.core.naming import get_stem
from fpwb.experiments.pairs import is_mated, select_protocol_pairs
from fpwb.experiments.protocols import require_fingers
from fpwb.io.score_tables import HEADINGS

MAX_IMPOSTOR_PAIRS = 100_000  # per set, by default
_GENUINE = r"\+?1(\.0+)?(e\+00)?|true|y(es)?|g(enuine)?|mated?|same|match|target"
_IMPOSTOR = r"(0|-1)(\.0+)?(e\+00)?|false|no?|i(mpost[oe]r)?|different|non?[-_ ]?(mated?|match|target)"
_KEYS = ["probe", "reference", "genuine"]


def select_pairs(
    prints: Dataset, protocol: str, pair_list: Any = None, max_impostor_pairs: int = MAX_IMPOSTOR_PAIRS
) -> tuple[Dataset, np.ndarray, dict[str, Any]]:
    """Return the prints and the pairs that `verify` compares, and the settings that record this choice."""
    if not (isinstance(max_impostor_pairs, Real) and max_impostor_pairs >= 1):
        raise FpwbError(f"most_strangers must be a number of at least 1; got {max_impostor_pairs!r}.")
    if pair_list is None:
        pairs = select_protocol_pairs(prints, protocol, max_impostor_pairs)
        return prints, pairs, {"protocol": protocol, "most_strangers": max_impostor_pairs}
    if protocol != "all":
        raise FpwbError(f"pairs and protocol are mutually exclusive; omit protocol={protocol!r}.")
    prints, pairs = _select_listed_pairs(prints, pair_list)
    return prints, pairs, {"protocol": "listed", "pairs": hashlib.sha256(pairs.tobytes()).hexdigest()}


def _select_listed_pairs(prints: Dataset, pair_list: Any) -> tuple[Dataset, np.ndarray]:
    """Return the prints that `pair_list` names, with their fingers, and the pairs as indices into them."""
    table = _read_pair_file(pair_list) if isinstance(pair_list, str | os.PathLike) else _as_table(pair_list)
    columns = [find_named_prints(prints, table.columns[key]) for key in _KEYS[:2]]
    for key, indices in zip(_KEYS, columns, strict=False):
        table.check_cells(key, indices >= 0, f"the name of exactly one print of {prints.title}")
    table.check_cells("reference", np.not_equal(*columns), "a print other than the probe")
    print_indices, pairs = np.unique(np.column_stack(columns), return_inverse=True)
    prints = prints[print_indices]
    if "genuine" in table.columns and None in prints.fingers:
        records = infer_fingers(list(prints.records), pairs, parse_genuine_column(table), table)
        prints = replace(prints, records=tuple(records))
    mated_mask = is_mated(pairs, require_fingers(prints, "or add a genuine column to the pairs"))
    if "genuine" in table.columns:
        table.check_cells("genuine", parse_genuine_column(table) == mated_mask, "consistent with the fingers")
    return prints, pairs


def _read_pair_file(path: Any) -> tables.Table:
    """Read the columns probe, reference and optionally genuine. Without a header, they are in that order."""
    name = (path := resolve_path(path)).name
    text = tables.decode_text(tables.read_table_bytes(Source(path)), name)
    layout = tables.find_header(text, name, HEADINGS, {"probe", "reference"}.issubset)
    for separator in tables.SEPARATORS:
        first_row = next((row for _, row in tables.split_rows(text, separator) if row[0][:1] != "#"), [])
        if not layout and len(first_row) in (2, 3):
            layout = tables.Layout(0, separator, [*_KEYS[: len(first_row)]], [])
    if not layout:
        raise FpwbError(f"{name} must have the columns probe, reference and optionally genuine.")
    return tables.read_columns(text, name, layout)


def _as_table(rows: Any) -> tables.Table:
    """Convert a DataFrame, or rows of probe, reference and optionally genuine."""
    if isinstance(rows, pd.DataFrame) and {"probe", "reference"} <= set(rows):
        rows = rows.filter(_KEYS)
    if (cells := np.array(rows, object)).shape[1:] not in ((2,), (3,)):
        raise FpwbError(f"pairs must be a file, or rows of two names or indices; got shape {cells.shape}.")
    return tables.Table("pairs", np.arange(len(cells)) + 1, dict(zip(_KEYS, cells.T, strict=False)), "")


def find_named_prints(prints: Dataset, names: Any) -> np.ndarray:
    """Return the index of the print that each name, path or integer denotes; -1 if none or several do."""
    paths = [str(record.source.location) if record.source else record.name for record in prints.records]
    rows = [(key, i) for i, path in enumerate(paths) for key in {i, prints.names[i], *_list_suffixes(path)}]
    indices: dict[Any, int] = {}
    for key, index in rows:
        indices[key] = -1 if key in indices else index
    inverse, values = pd.factorize(np.asarray(names, object), use_na_sentinel=False)
    matches = ([indices[key] for key in (name, *_list_suffixes(name)) if key in indices] for name in values)
    return np.array([candidates[0] if candidates else -1 for candidates in matches], int)[inverse]


def _list_suffixes(name: Any) -> list[str]:
    """Return "a/b/c", "b/c" and "c" for the path "a/b/c.png", and nothing for an index."""
    path = PurePath(str(name).replace("\\", "/"))
    parts = [*path.parent.parts, get_stem(path)] if isinstance(name, str | PurePath) else []
    return ["/".join(parts[start:]) for start in range(len(parts))]


def match_labels(cells: np.ndarray) -> list[np.ndarray]:
    """Return the masks of the cells that denote a genuine comparison and an impostor comparison."""
    indices, values = pd.factorize(cells, use_na_sentinel=False, size_hint=1024)
    labels = pd.Series(values.astype(str)).str.lower()
    return [labels.str.fullmatch(pattern).to_numpy()[indices] for pattern in (_GENUINE, _IMPOSTOR)]


def parse_genuine_column(table: tables.Table) -> np.ndarray:
    """Return the mask of the rows that `table` labels as mated."""
    is_genuine, is_impostor = match_labels(table.columns["genuine"])
    table.check_cells("genuine", is_genuine | is_impostor, "1 or 0, true or false, or genuine or impostor")
    return is_genuine


def infer_fingers(
    records: list[Record], pairs: np.ndarray, mated: np.ndarray, table: tables.Table
) -> list[Record]:
    """Make each connected component of the genuine pairs one finger, named after its first print."""
    graph = coo_array((np.ones(mated.sum(), bool), tuple(pairs[mated].T)), (len(records), len(records)))
    fingers = connected_components(graph, directed=False)[1]
    requirement = "true, since other genuine pairs connect these two prints"
    table.check_cells("genuine", is_mated(pairs, fingers) == mated, requirement)
    names = [records[root].name for root in np.unique(fingers, return_index=True)[1][fingers]]
    return [row._replace(finger=name, impression=None) for row, name in zip(records, names, strict=True)]

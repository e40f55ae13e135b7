"""The base class of experiment results, their provenance record, and their tables as JSON and CSV."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

import fpwb
from fpwb.common import Failure, FpwbError, PathLike, map_parallel, write_csv
from fpwb.common.cache import compute_code_digest
from fpwb.common.digests import hash_repr, serialize_setting
from fpwb.common.files import write_json
from fpwb.common.parallel import report_failures
from fpwb.core import Dataset, Record, as_dataset
from fpwb.experiments.metrics.intervals import Estimate, as_table

FORMAT_VERSION = 2
#: Results of `get_digest` by index, from the enrollment of a Dataset. They save decoding its images again.
ENROLLED_DIGESTS: WeakKeyDictionary[Dataset, dict[int, Any]] = WeakKeyDictionary()


def get_digest(print_: Any) -> tuple[str, float]:
    """Return the digest and the resolution of a Fingerprint or of Minutiae."""
    return print_.digest, print_.dpi


def list_digests(prints: Dataset) -> list[tuple[str, float] | None]:
    """Return `get_digest` of each print, or None if it is unreadable."""
    digests = ENROLLED_DIGESTS.get(prints, {})
    misses = [index for index in range(len(prints)) if index not in digests]
    digests = digests | dict(zip(misses, map_parallel(get_digest, prints[misses]), strict=True))
    return [None if isinstance(digests[index], Failure) else digests[index] for index in range(len(prints))]


def record_provenance(prints: Sequence[Any] | None, **settings: Any) -> dict[str, Any]:
    """Return the record of a run. The data digest covers pixels, resolutions, fingers and classes."""
    data = None
    if prints is not None:
        prints = as_dataset(prints)
        digest = hash_repr([list_digests(prints), prints.fingers, prints.classes])
        data = {"title": prints.title, "prints": len(prints), "digest": digest}
    settings = serialize_setting(_remove_directories(settings))
    return {"fpwb": fpwb.__version__, "code": compute_code_digest(), "data": data, "settings": settings}


def _remove_directories(setting: Any) -> Any:
    """Replace each absolute path in `setting` by its last component, and each Dataset by its title."""
    match setting:
        case dict():
            return {name: _remove_directories(value) for name, value in setting.items()}
        case list() | tuple():
            return list(map(_remove_directories, setting))
        case Dataset():
            return setting.title
        case str() | os.PathLike() if os.path.isabs(setting):
            return Path(setting).name
    return setting


class Result:
    """Base class of experiment results. Subclasses are dataclasses with these three attributes."""

    prints: Any
    settings: dict[str, Any]
    failures: Sequence[Failure]

    def compute_measures(self) -> dict[str, Estimate]:
        """Return the performance measures by name."""
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        """Return the measures as a table with the columns measure, value, low and high."""
        return as_table(self.compute_measures())

    def get_trial_table(self) -> pd.DataFrame:
        """Return the table that `save` writes: one row per trial, or the summary if there are no trials."""
        return self.summary()

    def save(self, path: PathLike) -> None:
        """Write the table of trials and the record to one JSON file.

        `load_result` returns that table. To store the result object itself, use `save_result`.

        Parameters
        ----------
        path : path-like
            Output file. An existing file is replaced only if it is an fpwb result file.
        """
        save_table(self.get_trial_table(), self.record, path)

    @property
    def compared_features(self) -> str | None:
        """What the matcher compared, such as "minutiae and ridges" or "minutiae only"; None if unknown."""
        return self.settings.get("compared")

    @cached_property
    def record(self) -> dict[str, Any]:
        """Provenance: fpwb's version and code digest, the data digest, the settings and the failures."""
        reasons = [failure.reason for failure in self.list_portable_failures()]
        return record_provenance(self.prints, **self.settings) | {"failures": reasons}

    def list_portable_failures(self) -> list[Failure]:
        """Return `failures` without the absolute directory of the failed file in each reason."""
        failures = list(self.failures)
        for index, failure in enumerate(failures if self.prints else ()):
            if source := self.prints.records[failure.index].source:
                reason = failure.reason.replace(f"{source.path.absolute().parent}{os.sep}", "")
                failures[index] = replace(failure, reason=reason)
        return failures


def map_prints(function: Callable[..., Any], items: Any, label: str) -> tuple[list[Any], list[Failure]]:
    """Run `map_parallel` and report its failures. Return the outputs (None if failed) and the failures."""
    outputs = list(map_parallel(function, items, label))
    report_failures(failures := [output for output in outputs if isinstance(output, Failure)], len(items))
    return [None if isinstance(output, Failure) else output for output in outputs], failures


def map_or_raise(function: Callable[..., Any], items: Sequence[Any], label: str) -> Iterator[Any]:
    """Run `map_parallel`, and raise FpwbError at the first failure."""
    for output in map_parallel(function, items, label):
        if isinstance(output, Failure):
            raise FpwbError(output.reason)
        yield output


def make_label_dataset(records: Iterable[Record], title: str) -> Dataset:
    """Return a Dataset that has names and labels but no images."""
    records = tuple(records)
    return Dataset(records, (partial(_raise_missing_image, title),) * len(records), title)


def _raise_missing_image(title: str) -> Any:
    """Raise FpwbError in place of loading an image of the data set `title`."""
    raise FpwbError(f"This result contains no images; open the data set {title} to read its prints.")


def stack_tables(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Concatenate `tables`, with their keys in a new first `column`."""
    return pd.concat(tables, names=[column]).reset_index(0).reset_index(drop=True)


def encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """Convert a table to JSON values. Missing cells become null."""
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    content = {"columns": list(table), "column_names": table.columns.names, "rows": cells}
    content |= {"index": list(table.index), "index_names": table.index.names}
    return serialize_setting(content | {"boolean_columns": np.flatnonzero(table.dtypes == "boolean")})


def decode_table(content: dict[str, Any]) -> pd.DataFrame:
    """Invert `encode_table`. Format version 1 has no index and no names of column levels."""
    rows = [[np.nan if cell is None else cell for cell in row] for row in content["rows"]]
    index = _decode_index(content.get("index", range(len(rows))), content.get("index_names", [None]))
    table = pd.DataFrame(rows, index, _decode_index(content["columns"], content.get("column_names", [None])))
    return table.astype(dict.fromkeys(table.columns[content.get("boolean_columns", [])], "boolean"))


def _decode_index(labels: Any, names: list[Any]) -> pd.Index:
    """Build an index with one level per name."""
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(map(tuple, labels), names=names)
    return pd.Index(labels, name=names[0])


def save_table(table: pd.DataFrame, record: dict[str, Any], path: PathLike, **content: Any) -> None:
    """Write a result file with `table`, `record` and any further top-level keys."""
    write_json(path, "result", {"record": record, **encode_table(table), **content}, FORMAT_VERSION)


def export_tables(tables: dict[str, Any], summary: pd.DataFrame, record: Any, stem: Path) -> list[Path]:
    """Write each table to STEM_NAME.csv and `summary` with `record` to STEM.json, and return the paths."""
    paths = {name: stem.expanduser().with_name(f"{stem.name}_{name}.csv") for name in tables}
    for name, table in tables.items():
        write_csv(paths[name], table.round(4))
    save_table(summary, record, summary_path := stem.expanduser().with_suffix(".json"))
    return [*paths.values(), summary_path]

"""Saving and loading of whole results as JSON."""

import base64
import io
from dataclasses import astuple, fields
from typing import Any

import numpy as np
import pandas as pd

from fpwb.common import Failure, FpwbError, PathLike
from fpwb.common.digests import serialize_setting
from fpwb.common.files import read_json
from fpwb.core import Dataset, Record
from fpwb.experiments import results
from fpwb.experiments.classification import Classification
from fpwb.experiments.paper2.accuracy import MinutiaeAccuracy
from fpwb.experiments.protocols import Protocol
from fpwb.experiments.retrieval import Retrieval
from fpwb.experiments.ridge_fields import FieldAccuracy
from fpwb.experiments.systems import SideBySide
from fpwb.experiments.verification import Verification

# Class and field names are keys of the file format. Paper 1's run is omitted: its features are too large.
_RESULT_CLASSES = Classification, FieldAccuracy, MinutiaeAccuracy, Retrieval, SideBySide, Verification


def save_result(result: pd.DataFrame | results.Result, path: PathLike) -> None:
    """Write a result or a table, with its provenance record, to one JSON file.

    Parameters
    ----------
    result : DataFrame or result of an experiment
        A table's record is its `attrs`. Of paper 1's `Reproduction`, only the summary is stored.
    path : path-like
        Output file. An existing file is replaced only if it is an fpwb result file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> result = Verification([[0, 1], [0, 2]], [9.0, 1.0], ["a", "a", "b"])
    >>> with TemporaryDirectory() as directory:
    ...     save_result(result, f"{directory}/result.json")
    """
    if isinstance(result, pd.DataFrame):
        results.save_table(result, serialize_setting(result.attrs), path)
    elif isinstance(result, results.Result):
        content = {"whole": _encode_value(result)} if isinstance(result, _RESULT_CLASSES) else {}
        results.save_table(result.summary(), result.record, path, **content)
    else:
        raise FpwbError(f"result must be a DataFrame or an experiment's result; got {type(result).__name__}.")


def load_result(path: PathLike) -> Any:
    """Read a file written by `save_result` or by a result's `save`.

    Parameters
    ----------
    path : path-like
        Result file of format version 1 or 2.

    Returns
    -------
    DataFrame or result of an experiment
        A table has the record in `attrs`. A result has it in `record`, and has its prints' names and labels
        but no images.

    Raises
    ------
    FpwbError
        If the file is not a result file, is corrupt, or has a newer format version.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     save_result(pd.DataFrame({"value": [0.5]}), f"{directory}/table.json")
    ...     load_result(f"{directory}/table.json")
       value
    0    0.5
    """
    content = read_json(path, "result", results.FORMAT_VERSION)
    try:
        if "whole" in content:
            return _decode_value(content["whole"])
        table = results.decode_table(content)
        table.attrs = content["record"]
    except (AttributeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise FpwbError(f"{path} is a corrupt result file ({error}); save the result again.") from error
    return table


def _encode_value(value: Any) -> dict[str, Any]:
    """Convert a result or one of its fields to JSON values, under a key that identifies the type."""
    match value:
        case SideBySide():
            systems = {"results": {name: _encode_value(result) for name, result in value.results.items()}}
            return {"result": "SideBySide", "fields": {"results": systems}, "record": value.record}
        case results.Result():
            values = vars(value) | {"failures": value.list_portable_failures()}
            data = {field.name: _encode_value(values[field.name]) for field in fields(value)}  # type: ignore[arg-type]
            return {"result": type(value).__name__, "fields": data, "record": value.record}
        case pd.DataFrame():
            return {"table": results.encode_table(value)}
        case np.ndarray():
            np.save(file := io.BytesIO(), value.astype(str) if value.dtype == object else value)
            return {"npy": base64.b64encode(file.getvalue()).decode()}
        case Dataset():
            records = [record._replace(source=None) for record in value.records]
            return {"prints": serialize_setting(records), "title": value.title}
        case Protocol():
            return {"protocol": value.values()}
        case [Failure(), *_]:
            return {"failures": serialize_setting(list(map(astuple, value)))}
    return {"plain": serialize_setting(value)}


def _decode_value(data: dict[str, Any]) -> Any:
    """Invert `_encode_value`."""
    match data:
        case {"result": class_name, "fields": values}:
            result_class = {class_.__name__: class_ for class_ in _RESULT_CLASSES}[class_name]
            result = result_class(**{name: _decode_value(value) for name, value in values.items()})
            vars(result)["record"] = data["record"]  # It cannot be recomputed without the images.
            return result
        case {"results": systems}:
            return {name: _decode_value(result) for name, result in systems.items()}
        case {"table": content}:
            return results.decode_table(content)
        case {"npy": text}:
            return np.load(io.BytesIO(base64.b64decode(text)))
        case {"prints": rows, "title": title}:
            records = (Record(row[0], row[1], row[2], tuple(row[3])) for row in rows)
            return results.make_label_dataset(records, title)
        case {"protocol": values}:
            return Protocol().replace(values)
        case {"failures": rows}:
            return [Failure(*row) for row in rows]
    return data["plain"]

"""Load an explorer's prints with the CLI's readers, and generate the equivalent Python code."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fpwb.common import FpwbError, resolve_path
from fpwb.core import Dataset, Fingerprint, as_dataset, as_images
from fpwb.io import open_dataset, read_prints
from fpwb.io.decoding import IMAGE_SUFFIXES


class Collection(NamedTuple):
    """A data set with at least one readable print, and the code that loads it."""

    prints: Dataset
    first_readable: int
    expression: str  # code that loads `prints`; empty if they were passed as objects
    file_expressions: list[str]  # code that loads each print of a single unlabeled file; else empty


def load_collection(
    source: Any, name: str = "", dpi: float | None = None, capture: str = "contact"
) -> Collection:
    """Load a print, a sequence of prints or a path. The code refers to the path by `name`, if given."""
    if not isinstance(source, str | Path):
        return _make_collection(as_dataset([source] if isinstance(source, Fingerprint) else source), "", [])
    options = f", {dpi=}" * bool(dpi) + f", {capture=}" * (capture != "contact")
    arguments, path = f"({name or str(source)!r}{options})", resolve_path(source)
    if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
        regions = read_prints(source, dpi, capture=capture)
        if len(regions) == 1 or not all(print_.finger for print_ in regions):  # A sheet labels its prints.
            expressions = [f"read_prints{arguments}[{index}]" for index in range(len(regions))]
            expressions = expressions if regions[0].place else [f"read_print{arguments}"]
            prints = replace(as_dataset(regions), title=path.name)
            return _make_collection(prints, f"as_dataset(read_prints{arguments})", expressions)
    prints, expression = open_dataset(source, dpi=dpi, capture=capture), f"open_dataset{arguments}"
    return _make_collection(prints, expression, [f"{expression}[0]"] * (len(prints) == 1 and path.is_file()))


def _make_collection(prints: Dataset, expression: str, file_expressions: list[str]) -> Collection:
    """Find the first readable print, adding earlier errors to the notes. Raise FpwbError if all fail."""
    errors: list[str] = []
    for index, load in enumerate(as_images(prints).loaders):
        try:
            load()
        except FpwbError as error:
            errors.append(str(error))
        else:
            prints = replace(prints, notes=(*prints.notes, *errors))
            return Collection(prints, index, expression, file_expressions)
    raise FpwbError(errors[0] if errors else "prints is empty; pass a print, a list of prints or a path.")


def _load_corrected_print(prints: Dataset, index: int, correction: dict[str, Any]) -> Fingerprint:
    return prints[index].corrected(**correction)


def correct_prints(prints: Dataset, corrections: dict[int, dict[str, Any]]) -> Dataset:
    """Override the dpi or polarity of some prints of a data set, without loading them.

    Parameters
    ----------
    prints : Dataset
    corrections : dict of int to dict
        Keyword arguments of `Fingerprint.corrected`, by the index of the print.

    Returns
    -------
    Dataset
    """
    loaders = list(prints.loaders)
    for index, correction in corrections.items():
        loaders[index] = partial(_load_corrected_print, prints, index, correction)
    return replace(prints, loaders=tuple(loaders))

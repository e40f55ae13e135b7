"""Open a dataset: images, filled collection sheets, interchange files, templates, or the sample."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path, PurePath
from typing import Any, NoReturn

from fpwb.common import Failure, FpwbError, PathLike, Source, map_parallel, resolve_path
from fpwb.core import Dataset, Record
from fpwb.core.dataset import return_unchanged
from fpwb.core.naming import Identity
from fpwb.io import catalog
from fpwb.io.catalog import OVERLAY_SUFFIX, TABLE_SUFFIXES, Entry, build_catalog, get_relative_path
from fpwb.io.decoding import IMAGE_SUFFIXES, may_exceed_side
from fpwb.io.interchange import FINGER_POSITIONS, SLAP_POSITIONS, is_ansi_nist, is_iso_image, read_images
from fpwb.io.pages import read_hand, read_sheet
from fpwb.io.reading import Reader, survey_images
from fpwb.io.sources import list_members, walk_directory
from fpwb.io.template_collections import is_template, list_template_entries

_SHEET_SAMPLE_SIZE = 40
_MIN_HAND_SIDE = 800  # In pixels. A smaller photo cannot resolve the ridges of four fingers.


def open_dataset(
    path: PathLike,
    labels: PathLike | None = None,
    dpi: float | None = None,
    polarity: str | None = None,
    *,
    names: str | None = None,
    capture: str = "contact",
) -> Dataset:
    """Open a collection of fingerprint images or templates.

    Fingers and classes come from the labels table, else from `names`, else from the naming schemes of the
    public databases and from directories named after classes.

    Parameters
    ----------
    path : str or path-like
        "sample", a directory, a zip archive, or one file: an image, a filled collection sheet, an
        ANSI/NIST-ITL or ISO 19794-4 file, a CSV of many templates, or a labels table, which selects the
        prints that it lists. A collection yields its images, else its templates, else its PDF scans.
    labels : str or path-like, optional
        Labels table. By default, the labels.csv in the collection, if any.
    dpi : float, optional
        Resolution in pixels per inch, as in `read_print`. Similar images share one estimate.
    polarity : {"dark", "light"}, optional
        Ridge polarity in the files, as in `read_print`.
    names : str, optional
        Pattern for the end of each path, such as "{subject}_{finger}_{impression}".
    capture : {"contact", "photo"}
        Acquisition type, as in `read_print`. A photo of several fingers gives one print for each.

    Returns
    -------
    Dataset
        Lazy sequence of Fingerprints or Minutiae. Print it for a summary that lists the skipped files.

    Raises
    ------
    FpwbError
        If `path` contains no prints, or the labels are ambiguous. An unreadable print raises on access.

    Examples
    --------
    >>> import fpwb
    >>> prints = fpwb.open_dataset("sample")
    >>> prints.names[:2], prints.impressions[:2]
    (['001_1', '001_2'], [1, 2])
    >>> prints["001_1"].dpi
    500
    """
    reader = Reader(dpi, polarity, capture)
    if not isinstance(path, str | os.PathLike):
        raise FpwbError(f"path must be one path; got {type(path).__name__}. Read each file with read_print.")
    if path == "sample":
        if labels or names or dpi or polarity == "light" or capture != "contact":
            raise FpwbError("The sample has fixed labels, dpi and polarity; use './sample' for a directory.")
        from fpwb.prints.sample import load_sample  # Imports numba, which reading files does not need.

        return load_sample()
    root = path = resolve_path(path).absolute()
    table = None if labels is None else resolve_path(labels).absolute()
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES and not is_template(Source(path)):
        root, table = path.parent, path
    files = _list_files(root)
    entries, holds_templates = _list_entries(files, root, reader)
    if not entries and table == path:
        raise FpwbError(
            f"{path} is not a minutiae table (columns x, y and angle_deg), and its directory has no prints."
        )
    if not entries:
        raise FpwbError(f"{path} contains no images or templates.")
    records, listed_indices, notes = build_catalog(entries, files, root, table, names)
    dataset = _make_dataset(entries, records)[listed_indices if table == path else slice(None)]
    return replace(dataset, title=path.name, notes=tuple(notes), holds_templates=holds_templates)


def open_paths(
    paths: Sequence[PathLike], dpi: float | None = None, polarity: str | None = None, capture: str = "contact"
) -> Dataset:
    """Open collections and image files as one Dataset. The image files share one survey.

    A missing image file keeps its index, like any unreadable file.
    """
    sources = {path: Source(resolve_path(path).absolute()) for path in paths}
    collections = [path for path, source in sources.items() if source.path.is_dir() or not _is_image(source)]
    datasets = [open_dataset(path, dpi=dpi, polarity=polarity, capture=capture) for path in collections]
    if files := [source for path, source in sources.items() if path not in collections]:
        root = Path(os.path.commonpath([file.path.parent for file in files]))
        entries = _list_image_entries(files, root, Reader(dpi, polarity, capture))
        datasets.append(_make_dataset(entries, build_catalog(entries, [], root, None, None)[0]))
    return reduce(add, datasets)


def _make_dataset(entries: list[Entry], records: list[Record]) -> Dataset:
    loaders = (partial(_load_print, entry.load, row) for entry, row in zip(entries, records, strict=True))
    return Dataset(tuple(records), tuple(loaders))


def _load_print(load: Callable[[], Any], record: Record) -> Any:
    name, finger, impression, classes, _ = record
    return replace(load(), name=name, finger=finger, impression=impression, classes=classes)


def _is_image(file: Source) -> bool:
    is_overlay = file.location.name.endswith(OVERLAY_SUFFIX)
    return (file.location.suffix.lower() in IMAGE_SUFFIXES and not is_overlay) or is_iso_image(file)


def _list_files(root: Path) -> list[Source]:
    """List the files in natural order. Zip archives are expanded only if there are no image files."""
    if not root.exists():
        raise FpwbError(f"{root} does not exist; pass a file, a directory, a zip archive or 'sample'.")
    files = list(walk_directory(root)) if root.is_dir() else [Source(root)]
    if not any(map(_is_image, files)):
        groups = (list_members(file.path) if file.path.suffix.lower() == ".zip" else [file] for file in files)
        files = [file for group in groups for file in group]
    return sorted(files, key=catalog.make_natural_sort_key)


def _list_entries(files: list[Source], root: Path, reader: Reader) -> tuple[list[Entry], bool]:
    """List the prints in `files`, and return whether they are templates."""
    if images := [file for file in files if _is_image(file) or is_ansi_nist(file)]:
        return _list_image_entries(images, root, reader), False
    if templates := [file for file in files if is_template(file)]:
        return list_template_entries(templates, root, reader.dpi), True
    # A PDF beside other prints is usually a document. A file passed directly may have any extension.
    scans = [file for file in files if file.location.suffix.lower() == ".pdf" or file == Source(root)]
    return _list_image_entries(scans, root, reader), False


def _list_image_entries(files: list[Source], root: Path, reader: Reader) -> list[Entry]:
    parts = _split_files(files, root, reader)
    if reader.capture == "contact" and not (reader.dpi and reader.polarity):
        reader = replace(reader, survey=survey_images([file for file in files if not parts.get(file)]))
    entries = []
    for file in files:
        path, result = get_relative_path(root, file), parts.get(file)
        if isinstance(result, Failure):
            result = [Entry(path, file, partial(_raise_error, result.reason))]
        entries += result or [Entry(path, file, partial(reader.read_print, file))]
    return entries


def _raise_error(message: str) -> NoReturn:
    raise FpwbError(message)


def _split_files(files: list[Source], root: Path, reader: Reader) -> dict[Source, list[Entry] | Failure]:
    """Apply `_split_file` to a sample of `files`, and to all if a sampled image has multiple prints."""
    split_file = partial(_split_file, root, reader)
    containers = {file for file in files if is_ansi_nist(file) or is_iso_image(file)}
    step = len(files) // _SHEET_SAMPLE_SIZE + 1
    sample = [file for i, file in enumerate(files) if i % step == 0 or file in containers]
    parts = dict(zip(sample, map_parallel(split_file, sample), strict=True))
    results = [parts[file] for file in parts.keys() - containers]
    if step > 1 and any(isinstance(result, list) and result and result[0].source.part for result in results):
        other_files = [file for file in files if file not in parts]
        parts.update(zip(other_files, map_parallel(split_file, other_files, "Sheets"), strict=True))
    return parts


def _split_file(root: Path, reader: Reader, file: Source) -> list[Entry]:
    """List the prints of a sheet or an interchange file, which has one subject; [] for an ordinary image.

    An entry is named like "anna_right-index_2", and its finger like "anna/right-index".
    """
    path = get_relative_path(root, file)

    def make_entry(position: str, impression: int, load: Callable[[], Any]) -> Entry:
        part, identity = f"{position}_{impression}", Identity()
        if position in FINGER_POSITIONS.values():
            identity = Identity(f"{path.with_suffix('').as_posix()}/{position}", impression)
        return Entry(path.with_stem(f"{path.stem}_{part}"), replace(file, part=part), load, identity)

    entries, counts = [], Counter[str]()
    if is_ansi_nist(file) or is_iso_image(file):
        for index, image in enumerate(read_images(file)):
            position = (FINGER_POSITIONS | SLAP_POSITIONS).get(image.position, "print")
            counts[position] += 1
            entries.append(make_entry(position, counts[position], partial(reader.read_embedded, file, index)))
        return entries if is_ansi_nist(file) or len(entries) > 1 else []
    if reader.capture == "photo":
        return _split_photo(path, reader, file)
    prints = read_sheet(file, reader)
    if prints == []:
        raise FpwbError(f"{file} is a collection sheet with no inked box.")
    for print_ in prints or []:
        position = str(print_.finger).rpartition("/")[2]
        entries.append(make_entry(position, print_.impression or 1, partial(return_unchanged, print_)))
    return entries


def _split_photo(path: PurePath, reader: Reader, file: Source) -> list[Entry]:
    """List the fingers in a contactless photo, unlabeled; [] if it is too small for a hand."""
    with file.open() as stream:
        if not may_exceed_side(stream, _MIN_HAND_SIDE):
            return []
    if len(prints := read_hand(file, reader)) == 1:
        return [Entry(path, file, partial(return_unchanged, prints[0]))]
    entries = []
    for print_ in prints:
        source, load = replace(file, part=print_.name.rpartition("-")[2]), partial(return_unchanged, print_)
        entries.append(Entry(path.with_stem(print_.name), source, load, Identity()))
    return entries

"""Build the records of a collection from its file names, directory names and labels table."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from fpwb.common import FpwbError, Source
from fpwb.core import Record, naming
from fpwb.core.naming import NIST_STEM, Identity, get_stem, identify_paths, identify_print
from fpwb.io.labels import read_labels
from fpwb.io.reading import read_nist_classes

OVERLAY_SUFFIX = ".overlay.png"  # Suffix of the overlays that `fpwb minutiae` writes, which are not prints.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


class Entry(NamedTuple):
    """One print of a collection: its relative path, file, loader, and the identity stored in the file."""

    path: PurePath
    source: Source
    load: Callable[[], Any]
    identity: Identity | None = None


def build_catalog(
    entries: list[Entry], files: list[Source], root: Path, labels: Path | None, names: str | None
) -> tuple[list[Record], list[int], list[str]]:
    """Return the entries' records, the indices of those in the labels table, and notes for the summary.

    `files` lists all files under `root`.
    """
    table = Source(labels) if labels else _find_labels_table(files)
    records = _make_records(entries, files, root, names)
    used_files = {table, *(Source(entry.source.path, entry.source.member) for entry in entries)}
    other_paths = (file.location for file in files if file not in used_files)
    other_names = sorted(path.name for path in other_paths if not NIST_STEM.fullmatch(path.stem))
    notes = [f"Skipped {len(other_names)} other files: {_format_names(other_names)}."] if other_names else []
    if not table:
        return records, [], notes
    fields, extra_rows, extra_columns = read_labels(table, [entry.path for entry in entries])
    notes.append(f"Labels are from {table.location.name}.")
    if extra_columns:
        notes.append(f"These columns were ignored: {', '.join(extra_columns)}.")
    if extra_rows:
        notes.append(f"{len(extra_rows)} rows match no image: {_format_names(extra_rows)}.")
    if extra_names := [record.name for i, record in enumerate(records) if i not in fields]:
        notes.append(f"{len(extra_names)} images have no row: {_format_names(extra_names)}.")
    if extra_rows and extra_names:  # Probably a misspelled name.
        warnings.warn(f"{table.location.name}: " + " ".join(notes[-2:]), stacklevel=3)
    return [record._replace(**fields.get(i, {})) for i, record in enumerate(records)], sorted(fields), notes


def get_relative_path(root: Path, file: Source) -> PurePath:
    """Return the path of `file` relative to `root`, or its name if it is `root`."""
    return PurePath(*file.location.parts[len(root.parts) :] or [file.location.name])


def make_natural_sort_key(file: Source) -> tuple[str, str]:
    """Return a case-insensitive sort key that orders digit sequences by value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(file).casefold()), str(file)


def make_unique_names(paths: list[PurePath]) -> list[str]:
    """Return the first unique name of each file among its stem, relative path and path with extension."""
    names = [get_stem(path) for path in paths]
    for extend_name in (lambda path: (path.parent / get_stem(path)).as_posix(), PurePath.as_posix):
        counts, pairs = Counter(map(str.casefold, names)), zip(names, paths, strict=True)
        names = [name if counts[name.casefold()] == 1 else extend_name(path) for name, path in pairs]
    return names


def _format_names(names: list[str]) -> str:
    return ", ".join(names[:3]) + (" and more" if len(names) > 3 else "")


def _find_labels_table(files: list[Source]) -> Source | None:
    """Find the table named "labels". Tables with other names may contain a classifier's predictions."""
    for suffix in TABLE_SUFFIXES:
        if tables := [file for file in files if file.location.name.lower() == f"labels{suffix}"]:
            if len(tables) > 1:
                raise FpwbError(f"{tables[0]} and {tables[1]} are both labels tables; pass one as labels=.")
            return tables[0]
    return None


def _make_records(entries: list[Entry], files: list[Source], root: Path, names: str | None) -> list[Record]:
    sidecars = {file.location: file for file in files if file.location.suffix == ".txt"}
    paths = [entry.path for entry in entries]
    identities = identify_paths(paths, root.name) if names is None else _apply_pattern(paths, root, names)
    records = []
    columns = (entries, make_unique_names(paths), identities, naming.parse_directory_classes(paths))
    for entry, name, identity, classes in zip(*columns, strict=True):
        sidecar = sidecars.get(entry.source.location.with_suffix(".txt"))
        if sidecar and NIST_STEM.fullmatch(entry.path.stem):
            classes = read_nist_classes(sidecar) or classes
        finger, impression = identity if names else entry.identity or identity
        records.append(Record(name, finger, impression, classes, entry.source))
    return records


def _apply_pattern(paths: list[PurePath], root: Path, names: str) -> list[Identity]:
    """Parse `paths` with `names`. Reject equal names whose directories the pattern does not cover."""
    identities = [identify_print(root.name / path, names) for path in paths]
    if not any(identity.finger for identity in identities):
        raise FpwbError(f"names={names!r} matches no file in {root}; it must match names like {paths[0]}.")
    first_paths: dict[tuple[str, ...], PurePath] = {}
    for path, identity in zip(paths, identities, strict=True):
        key = (*path.parent.parts, get_stem(path))[-1 - names.count("/") :]
        if identity.finger and first_paths.setdefault(key, path).parent != path.parent:
            hint = "prefix it with {database}/, {subject}/ or {session}/ to specify what the directories are"
            raise FpwbError(f"names={names!r} does not distinguish {first_paths[key]} from {path}; {hint}.")
    return identities

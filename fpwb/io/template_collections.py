"""List the templates of a data set: one file per print, or one CSV with the minutiae of many prints."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fpwb.common import FpwbError, Source
from fpwb.common.tables import HEAD_LENGTH, Table, decode_text, read_table_bytes
from fpwb.core import Minutiae
from fpwb.core.formats import csv_format, iso_formats
from fpwb.core.naming import get_stem
from fpwb.io.catalog import Entry, get_relative_path, make_natural_sort_key
from fpwb.io.decoding import IMAGE_SUFFIXES
from fpwb.io.templates import BASE64_MAGIC, build_minutiae, read_for_matching

_TEMPLATE_SUFFIXES = (".csv", ".iso", ".ansi", ".min", ".xyt", ".mnt")  # in order of preference
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_ROUNDING_TOLERANCE = 3  # px at 500 dpi, between two formats of one template


def is_template(file: Source) -> bool:
    """Return whether a file has a template's extension, an ISO or ANSI signature, or a minutiae header."""
    suffix = file.location.suffix.lower()
    with suppress(FpwbError):
        if suffix in _TEMPLATE_SUFFIXES[1:] or file.read(8).startswith((iso_formats.MAGIC, BASE64_MAGIC)):
            return True
        if suffix in _TABLE_SUFFIXES:
            return bool(csv_format.find_layout(decode_text(file.read(HEAD_LENGTH), str(file)), str(file)))
    return False


def list_template_entries(files: list[Source], root: Path, dpi: float | None) -> list[Entry]:
    """Return one entry per print. If a print is stored in several formats, their minutiae must be equal."""
    if files == [Source(root)] and root.suffix.lower() in _TABLE_SUFFIXES:
        tables = csv_format.split_images(decode_text(read_table_bytes(files[0]), str(root)), str(root))
        if len(tables) > 1:
            return [_make_table_entry(files[0], image, table, dpi) for image, table in tables.items()]
    groups = defaultdict(list)
    for file in sorted(files, key=_rank_format):
        groups[file.location.parent, get_stem(file.location)].append(file)
    entries = []
    for file, *duplicates in sorted(groups.values(), key=lambda group: make_natural_sort_key(group[0])):
        for duplicate in duplicates:
            _check_same_minutiae(file, duplicate)
        entries.append(Entry(get_relative_path(root, file), file, partial(read_for_matching, file, dpi)))
    return entries


def _rank_format(file: Source) -> int:
    return (*_TEMPLATE_SUFFIXES, suffix := file.location.suffix.lower()).index(suffix)


def _check_same_minutiae(*files: Source) -> None:
    """Compare the sorted x coordinates at 500 dpi, which every format preserves."""
    try:
        records = [read_for_matching(file).template_record.to_standard_dpi() for file in files]
    except FpwbError:  # An unreadable preferred file is reported when its print is loaded.
        return
    first_x, second_x = (np.sort(record.table[:, 0]) for record in records)
    if len(first_x) != len(second_x) or not np.allclose(first_x, second_x, 0, _ROUNDING_TOLERANCE):
        raise FpwbError(f"{files[0]} and {files[1]} have different minutiae; remove the stale file.")


def _make_table_entry(file: Source, image: str, table: Table, dpi: float | None) -> Entry:
    path, source = Path(image.replace("\\", "/")), replace(file, part=image)
    stem = get_stem(path) if path.suffix.lower() in {*IMAGE_SUFFIXES, *_TEMPLATE_SUFFIXES} else path.name
    return Entry(path.parent / f"{stem}.csv", source, partial(_load_table, table, str(source), dpi))


def _load_table(table: Table, name: str, dpi: float | None) -> Minutiae:
    return build_minutiae(csv_format.parse_minutiae_table(table), name, dpi)

"""The arrays of a gallery's entries: in memory, or in a database from which they are read lazily."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fpwb.common import Arrays, FpwbError, PathLike, resolve_path, write_atomically
from fpwb.common.files import has_prefix
from fpwb.core import Minutiae
from fpwb.minutiae.matching.enrollment import restore_matchable_minutiae
from fpwb.search.archive import Header, read_archive, write_archive
from fpwb.search.database import SIGNATURE, Batches, Database

MAX_LOADED_COUNT = 1000  # A gallery of at most this many entries does not depend on its file.
_BATCH_SIZE, _MAX_CACHED_TEMPLATES = 2048, 4000
_READ_ERRORS = (OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile)


class EntryStore:
    """The arrays of `count` entries, by row. The first entry, and each that is unsaved, is in `loaded`."""

    def __init__(self) -> None:
        self.count = 0
        self.loaded: dict[int, Arrays] = {}
        self._database: Database | None = None
        self._matrices: dict[str, tuple[np.ndarray, int]] = {}  # a buffer, and its number of filled rows
        self._templates: dict[int, Minutiae | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Omit the caches from a copy for a worker process."""
        return vars(self) | {"_matrices": {}, "_templates": {}}

    @property
    def vector_shape(self) -> tuple[int, ...]:
        """Shape of every entry's vector; () if there is no entry."""
        return self.loaded[0]["vector"].shape if self.count else ()

    def extend(self, entries: Sequence[Arrays]) -> None:
        self.loaded.update(enumerate(entries, self.count))
        self.count += len(entries)

    def read_entries(self, rows: Sequence[int], *names: str) -> list[Arrays]:
        """Return at least the arrays `names`, or else all, of each entry in `rows`."""
        misses = [row for row in rows if row not in self.loaded]
        entries = iter(self._database.read_arrays(misses, names) if self._database and misses else ())
        return [self.loaded.get(row) or next(entries) for row in rows]

    def _read_batches(self, start: int, *names: str) -> Batches:
        for offset in range(start, self.count, _BATCH_SIZE):
            rows = range(offset, min(offset + _BATCH_SIZE, self.count))
            yield rows, self.read_entries(rows, *names)

    def get_matrix(self, name: str) -> np.ndarray:
        """Return every entry's array `name`, stacked. The first call reads them, and they stay in memory."""
        first_array = self.loaded[0][name]
        buffer, filled_count = self._matrices.get(name, (first_array[:0], 0))
        if len(buffer) < self.count:  # The spare rows make adding cheap, and use no memory until written.
            buffer, filled_count = np.empty((self.count * 5 // 4, *first_array.shape), first_array.dtype), 0
        for rows, entries in self._read_batches(filled_count, name):
            buffer[rows.start : rows.stop] = [arrays[name] for arrays in entries]
            for row, arrays in zip(rows, entries, strict=True):
                arrays[name] = buffer[row]  # frees the copy of a loaded entry
        self._matrices[name] = buffer, self.count
        return buffer[: self.count]

    def get_templates(self, rows: list[int]) -> list[Minutiae | None]:
        """Return the entries' minutiae. Recent ones are cached, since they hold their prepared cylinders."""
        cache = self._templates = self._templates if len(self._templates) < _MAX_CACHED_TEMPLATES else {}
        misses = [row for row in rows if row not in cache]
        entries = self.read_entries(misses, *self.loaded[0].keys() - {"vector", "fine", "index"})
        cache.update(zip(misses, map(restore_matchable_minutiae, entries), strict=True))
        return [cache[row] for row in rows]

    def save(self, path: PathLike, header: Header) -> None:
        """Write an archive if `path` ends in .npz; else append to the store's database, or create one."""
        target, database = Path(path).expanduser().resolve(), self._database
        is_archive = Path(path).suffix.lower() == ".npz"
        if database and database.path == target and not is_archive and database.is_current():
            self._database = database.append(header, self._read_batches(database.entry_count))
        else:
            with write_atomically(path, replace_if=lambda file: _open_file(file, True), private=True) as file:
                if is_archive:
                    return write_archive(file, header, self.read_entries(range(self.count)))
                database = Database.create(Path(file.name), header, self._read_batches(0))
                if not target.exists():  # SQLite would apply a deleted gallery's journal to this one.
                    Path(f"{target}-journal").unlink(missing_ok=True)
            if len(self.loaded) < self.count:  # The new file is a copy; `_database` stays the source.
                return
            self._database = replace(database, path=target)
        if self.count > MAX_LOADED_COUNT:
            self.loaded = {0: self.loaded[0]}

    @classmethod
    def load(cls, path: PathLike) -> tuple[Header, Self]:
        """Return the header and the store of an archive or a database, whatever its name."""
        store = cls()
        header, store._database, entries = _open_file(resolve_path(path).resolve())
        store.loaded, store.count = dict(enumerate(entries)), len(header["entries"]["name"])
        return header, store


def _open_file(path: Path, header_only: bool = False) -> tuple[Header, Database | None, list[Arrays]]:
    """Return a gallery's header, its database if it is one, and the entries to keep in memory."""
    try:
        if has_prefix(path, SIGNATURE):
            header, database = Database.open(path.resolve())
            row_count = database.entry_count if database.entry_count <= MAX_LOADED_COUNT else 1
            return header, database, [] if header_only else database.read_arrays(range(row_count))
        header, entries = read_archive(path, header_only)
        if len(entries) != (entry_count := len(header["entries"]["name"])) and not header_only:
            raise ValueError(f"the header lists {entry_count} entries; got {len(entries)}")
        return header, None, entries
    except FpwbError:
        raise
    except _READ_ERRORS as error:
        raise FpwbError(f"{path} cannot be read as a gallery: {error}.") from error

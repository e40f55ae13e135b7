"""The gallery as an SQLite database: a table per array name, with a row per entry, and a header table.

Rows are only appended, each save in one transaction, so existing entries are immutable. No
connection stays open, so a gallery can be used from threads and sent to worker processes.
"""

import json
import secrets
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from fpwb.common import Arrays, FpwbError
from fpwb.search.archive import Header, decode_header, encode_header

SIGNATURE = b"SQLite format 3\0"
_LOCK_TIMEOUT_S = 60
type Batches = Iterable[tuple[range, Sequence[Arrays]]]


@dataclass(frozen=True)
class Database:
    """The state of a gallery file at the last read or write.

    `identifier` is random, and differs if the file has been replaced. `revision` counts its saves.
    """

    path: Path
    identifier: int
    revision: int = 0
    entry_count: int = 0

    @classmethod
    def open(cls, path: Path) -> tuple[Header, Self]:
        """Return the header of the file at `path`, and its state."""
        with _open_connection(path) as connection:
            row = connection.execute("SELECT * FROM header").fetchall()[0]
            header, identifier = decode_header(_decode_array(*row)), _get_identifier(connection)
        return header, cls(path, identifier, row[0], len(header["entries"]["name"]))

    @classmethod
    def create(cls, path: Path, header: Header, batches: Batches) -> Self:
        """Fill the empty temporary file at `path`. It needs no journal, since a failure discards it."""
        database = cls(path, secrets.randbits(31))
        with _open_connection(path) as connection:
            connection.executescript("PRAGMA page_size=16384; PRAGMA journal_mode=OFF")
            connection.execute(f"PRAGMA user_version={database.identifier}")
            return database._write(connection, header, batches)

    def is_current(self) -> bool:
        """Return whether `path` still holds this gallery, possibly extended."""
        try:
            return self.read_arrays([]) == []
        except FpwbError:
            return False

    def append(self, header: Header, batches: Batches) -> Self:
        """Add entries and replace the header, atomically. Return the new state."""
        with _open_connection(self.path) as connection:
            return self._write(connection, header, batches)

    def _write(self, connection: sqlite3.Connection, header: Header, batches: Batches) -> Self:
        connection.execute("BEGIN IMMEDIATE")
        _insert_arrays(connection, "header", [], [])
        revisions = connection.execute("DELETE FROM header RETURNING id").fetchall()
        if set(revisions) - {(self.revision,)}:
            hint = "load it again, or use another path"
            raise FpwbError(f"{self.path} has been saved since revision {self.revision} was read; {hint}.")
        _insert_arrays(connection, "header", [self.revision + 1], [encode_header(header)])
        for rows, entries in batches:
            for name in entries[0]:
                _insert_arrays(connection, name, rows, [arrays[name] for arrays in entries])
        connection.execute("COMMIT")
        return replace(self, revision=self.revision + 1, entry_count=len(header["entries"]["name"]))

    def read_arrays(self, rows: Sequence[int], names: Sequence[str] = ()) -> list[Arrays]:
        """Read the arrays `names`, or all, of the entries `rows`."""
        entries: dict[int, Arrays] = {row: {} for row in rows}
        with _open_connection(self.path) as connection:
            connection.execute("BEGIN")
            if _get_identifier(connection) != self.identifier:
                raise ValueError("the file has been replaced since Gallery.load; load it again")
            table_query = "SELECT name FROM sqlite_schema WHERE type='table' AND name!='header'"
            for name in names or [name for (name,) in connection.execute(table_query)]:
                query = f"SELECT * FROM {_quote_name(name)} WHERE id IN (SELECT value FROM json_each(?))"
                records = connection.execute(query, [json.dumps(list(rows))])
                arrays = {record[0]: _decode_array(*record) for record in records}
                for row, entry in entries.items():
                    entry[name] = arrays[row]
        return [entries[row] for row in rows]


@contextmanager
def _open_connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Open an existing file. SQLite first rolls back the journal of an interrupted save."""
    try:
        uri = f"{path.as_uri()}?mode=rw"  # falls back to read-only
        with closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_S, uri=True, autocommit=True)) as connection:
            yield connection
    except FpwbError:
        raise
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
        raise FpwbError(f"{path} cannot be used as a gallery: {error}.") from error


def _get_identifier(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _compute_checksum(row: int, dtype: str, shape: str, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(f"{row} {dtype} {shape}".encode()))


def _insert_arrays(
    connection: sqlite3.Connection, name: str, rows: Sequence[int], arrays: Sequence[np.ndarray]
) -> None:
    columns = "id INTEGER PRIMARY KEY, dtype TEXT, shape TEXT, data BLOB, crc32 INTEGER"
    connection.execute(f"CREATE TABLE IF NOT EXISTS {_quote_name(name)} ({columns})")
    records = (
        (row, array.dtype.str, " ".join(map(str, array.shape)), array.tobytes())
        for row, array in zip(rows, arrays, strict=True)
    )
    statement = f"INSERT INTO {_quote_name(name)} VALUES (?, ?, ?, ?, ?)"
    connection.executemany(statement, ((*record, _compute_checksum(*record)) for record in records))


def _decode_array(row: int, dtype: str, shape: str, content: bytes, checksum: int) -> np.ndarray:
    if checksum != _compute_checksum(row, dtype, shape, content):
        raise ValueError(f"row {row} is corrupt (CRC-32 mismatch)")
    return np.frombuffer(content, dtype).reshape(tuple(map(int, shape.split())))

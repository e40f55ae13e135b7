"""Read access to files on disk and to members of zip archives."""

import io
import os
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from fpwb.common.errors import FpwbError

MAX_MEMBER_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Source:
    """The file at `path`, or the `member` of the zip archive at `path`. Archives are never extracted.

    `part` identifies one print in a file that contains several.
    """

    path: Path
    member: str | None = None
    part: str | None = None

    def __str__(self) -> str:
        text = _escape_path(self.path) + ("" if self.member is None else f"/{self.member}")
        return text if self.part is None else f"{text} ({self.part})"

    @cached_property
    def location(self) -> PurePath:
        """Path with the archive treated as a directory. It is for naming only and cannot be opened."""
        parts = PurePosixPath((self.member or "").replace("\\", "/")).parts
        return PurePath(_escape_path(self.path), *(part for part in parts if part not in ("/", "..")))

    def make_key(self) -> str:
        """Return a key that is equal for all paths to the same file."""
        return str(replace(self, path=self.path.resolve()))

    def open(self) -> IO[bytes]:
        """Open the file or member as a seekable binary stream."""
        try:
            if self.member is None:
                return self.path.open("rb")
            archive = open_archive(self.path)
            if archive.getinfo(self.member).file_size <= MAX_MEMBER_BYTES:
                with archive.open(self.member) as file:
                    return io.BytesIO(file.read(MAX_MEMBER_BYTES))
        except Exception as error:  # Each decompressor has its own exception type.
            if isinstance(error, OSError) and error.strerror:
                raise FpwbError(f"{self} cannot be opened ({error.strerror}); check the path.") from error
            raise FpwbError(f"{self} is corrupt or encrypted ({error}); extract it manually.") from error
        raise FpwbError(f"{self} exceeds the limit of {MAX_MEMBER_BYTES >> 20} MB uncompressed.")

    def read(self, limit: int = -1) -> bytes:
        """Read at most `limit` bytes, or all of them by default."""
        with self.open() as file:
            return file.read(limit)


def _escape_path(path: Path) -> str:
    """Escape the bytes of a path that are not valid UTF-8, so that it can be printed and stored."""
    return os.fsencode(path).decode(errors="backslashreplace")


class _TransientFile(io.RawIOBase):
    """Read-only file that holds a descriptor only during a call."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.offset = offset + (0, self.offset, self.path.stat().st_size)[whence]
        return self.offset

    def read(self, size: int = -1) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            content = file.read(size)
        self.offset += len(content)
        return content


def open_archive(path: Path) -> zipfile.ZipFile:
    """Return the zip archive at `path`. Its index is cached, and it keeps no file descriptor open."""
    status = path.stat()
    return _read_archive_index(path, status.st_mtime_ns, status.st_size, os.getpid())


@lru_cache(maxsize=8)
def _read_archive_index(path: Path, *cache_key: int) -> zipfile.ZipFile:
    """Decode names as UTF-8, which macOS and Info-ZIP write without the flag, or else as code page 437."""
    try:
        return zipfile.ZipFile(_TransientFile(path), metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(_TransientFile(path))

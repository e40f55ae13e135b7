"""The output directory of a command.

A command's `replace_if` predicate is a hash comparison: a file is replaced only if fpwb wrote it and it is
unmodified. The hashes are recorded in the hidden subdirectory `.fpwb`.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from fpwb.common.errors import FpwbError
from fpwb.common.files import PathLike, encode_json, read_json, write_file


class OutputDirectory:
    """A directory that a command writes to. File names are relative to it, and may have subdirectories.

    A file's `origin` is a string that identifies its inputs. Write only inside `acquire_lock`.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()  # Workers may have another working directory.
        self.record_directory = self.path / ".fpwb"
        if self.path.exists() and not self.path.is_dir():
            raise FpwbError(f"--out must be a directory; {path} is a file.")

    def get_origin(self, name: str) -> str | None:
        """Return the origin of a file, or None if it is missing, modified or not fpwb's."""
        file_hash = self._hash_file(name)
        return self._read_versions(name).get(file_hash) if file_hash else None

    def is_writable(self, name: str) -> bool:
        """Return whether `name` is unused, or is an unmodified output of fpwb."""
        return not os.path.lexists(self.path / name) or self.get_origin(name) is not None

    def find_writable_name(self, name: str) -> str:
        """Return the first writable name among NAME, NAME~2, NAME~3 and so on."""
        candidates = (Path(name).with_stem(f"{Path(name).stem}~{number}").as_posix() for number in count(2))
        return next(filter(self.is_writable, chain([name], candidates)))

    def check_name(self, name: str, content: bytes | None = None) -> None:
        """Raise FpwbError if `name` is a user's file, unless that file already holds `content`."""
        if not self.is_writable(name) and (content is None or _hash_bytes(content) != self._hash_file(name)):
            reason = "it was modified or fpwb has no record of it; move it, or choose another --out"
            raise FpwbError(f"{self.path / name} exists, and is kept because {reason}.")

    @contextmanager
    def acquire_lock(self) -> Iterator[Path]:
        """Wait for exclusive access, and yield an empty staging directory.

        Staged files stay inside the output directory, where the next run deletes any that a crash left.
        """
        lock, staging = FileLock(self.record_directory / "lock"), self.record_directory / "staging"
        try:
            lock_context = lock.acquire(blocking=False)
        except Timeout:
            print(f"Waiting for another fpwb process that is writing to {self.path}.", file=sys.stderr)
            lock_context = lock.acquire()
        with lock_context:
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(0o700)
            try:
                yield staging
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def write_file(self, name: str, content: bytes, *, private: bool = False, origin: str = "") -> Path:
        """Record and write one file. Images and templates of prints must be `private`."""
        self.check_name(name, content)
        path = self.path / name
        if self.is_writable(name):
            self._record_version(name, content, origin)
            write_file(path, content, replace_if=lambda _: self.is_writable(name), private=private)
        return path

    @contextmanager
    def stage_files(self, command: str, data_digest: str) -> Iterator[Path]:
        """Yield an empty directory, and then move its files here: all of them, or none if one is rejected.

        The files are also rejected if outputs of `command` with another `data_digest` would remain.
        """
        with self.acquire_lock() as staging:
            yield staging
            names = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
            origin = f"{command}: {data_digest}"
            for name in names:
                self.check_name(name, (staging / name).read_bytes())
            for name in sorted(self._list_names() - set(names)) if names else ():
                stored_origin = self.get_origin(name) or ""
                if stored_origin.startswith(f"{command}: ") and stored_origin != origin:
                    raise FpwbError(f"{self.path / name} is a result of other data; choose another --out.")
            self._commit_files(staging, sorted(filter(self.is_writable, names)), origin)

    def _commit_files(self, staging: Path, names: list[str], origin: str) -> None:
        """Delete all superseded files before moving new ones, so that an interruption cannot mix runs."""
        for name in names:
            self._record_version(name, (staging / name).read_bytes(), origin)
        for name in names:
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(self.path / name, staging / name)
            (self.path / name).unlink(missing_ok=True)
        for name in names:
            os.renames(staging / name, self.path / name)

    def _record_version(self, name: str, content: bytes, origin: str) -> None:
        """Record the current and the next version of a file, so that the record survives a crash."""
        versions = {self._hash_file(name): self.get_origin(name), _hash_bytes(content): origin}
        record = {"name": name, "versions": {key: value for key, value in versions.items() if key}}
        path = self._get_record_path(name)
        write_file(path, encode_json("output", record), replace_if=Path.exists, private=True, sync=False)

    def _hash_file(self, name: str) -> str:
        path = self.path / name
        return _hash_bytes(path.read_bytes()) if path.is_file() else ""

    def _get_record_path(self, name: str, suffix: str = ".output.json") -> Path:
        return self.record_directory / (_hash_bytes(os.fsencode(name))[:32] + suffix)

    def _list_names(self) -> set[str]:
        names = set()
        for path in self.record_directory.glob("*.output.json"):
            with suppress(FpwbError, KeyError):
                names.add(read_json(path, "output")["name"])
        return names

    def _read_versions(self, name: str) -> dict[str, str]:
        """Read the origin of each recorded version of a file, by hash. A corrupt record has no versions."""
        with suppress(FpwbError, KeyError):
            return read_json(self._get_record_path(name), "output")["versions"]
        # Version 0.1.0 wrote one "stamp" per print, with a hash for each extension.
        for stem, suffix in ((name[:i], name[i:]) for i, character in enumerate(name) if character == "."):
            with suppress(FpwbError, KeyError):
                return {read_json(self._get_record_path(stem, ".json"), "stamp")["files"][suffix]: ""}
        return {}


def write_output(path: PathLike, content: bytes) -> None:
    """Record and write a command's single output file."""
    with (output := OutputDirectory(Path(path).parent)).acquire_lock():
        output.write_file(Path(path).name, content)


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""Path resolution, atomic writes under the overwrite policy, and the JSON and CSV encodings.

The overwrite policy is enforced in `write_atomically`: an existing file is replaced only if the caller's
`replace_if` predicate identifies it as fpwb's earlier output, and only after the new file is complete.
"""

import json
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from fpwb.common.errors import FpwbError

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]
type PathPredicate = Callable[[Path], object]

# A temporary file's name holds its writer's host and process ID, so that a later writer can detect orphans.
_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}(-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9}))?\.partial")
_HOST_ID = f"{zlib.crc32(platform.node().encode()):08x}"
_ORPHAN_TIMEOUT_S = 3600
# Text that a spreadsheet evaluates. Leading apostrophes match too, which makes the escape reversible.
_FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")


def resolve_path(path: PathLike) -> Path:
    """Return the path of an input. Every reader uses this search path, and no writer does.

    A relative `path` is searched in the working directory and then in FPWB_START, the directory in which
    `fpwb lab` was started. Outputs go to the working directory, so a saved file is the one loaded next.

    Parameters
    ----------
    path : path-like
        Input file or directory.

    Returns
    -------
    Path
    """
    local_path = Path(path).expanduser()
    start_path = Path(os.environ.get("FPWB_START", "."), local_path)
    return start_path if not os.path.exists(local_path) and os.path.exists(start_path) else local_path


def read_arrays(source: PathLike | IO[bytes], *names: str) -> dict[str, np.ndarray]:
    """Read the arrays `names` of an NPZ file, or all of its arrays."""
    with np.load(source) as archive:
        return {name: archive[name] for name in names or archive}


def _is_replaceable(path: Path, replace_if: PathPredicate | None) -> bool:
    with suppress(FpwbError):
        return not path.is_file() or not path.stat().st_size or bool(replace_if and replace_if(path))
    return False


@contextmanager
def write_atomically(
    path: PathLike, *, replace_if: PathPredicate | None = None, private: bool = False, sync: bool = True
) -> Iterator[IO[bytes]]:
    """Yield a binary file that is renamed to `path` when the block ends without an exception.

    Parameters
    ----------
    path : path-like
        Destination. Missing parent directories are created.
    replace_if : callable, optional
        Predicate on the Path of an existing, non-empty destination: True if it is fpwb's earlier output.
        An FpwbError counts as False. By default no file is replaced. A replaced file keeps its mode.
    private : bool
        Give a new file mode 600. Use it for prints and templates.
    sync : bool
        Flush the content to disk before the rename.

    Yields
    ------
    file object
        The temporary file, open for binary writing.

    Raises
    ------
    FpwbError
        If `path` exists and `replace_if` rejects it.
    """
    if not _is_replaceable(Path(path).expanduser(), replace_if):
        raise FpwbError(f"{path} exists and is not an earlier output of this kind, so it is kept.")
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_orphans(target.parent, int(time.monotonic()))
    temp_path = target.with_name(f".{uuid.uuid4().hex}-{_HOST_ID}-{os.getpid()}.partial")
    mode = 0o600 if private or target.exists() else 0o666
    try:
        with open(temp_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        with suppress(FileNotFoundError, PermissionError):  # FAT file systems have no permission bits.
            shutil.copymode(target, temp_path)
        temp_path.replace(target)
    finally:
        temp_path.unlink(missing_ok=True)


def write_file(path: PathLike, content: bytes, **options: Any) -> None:
    """Write `content` to `path` atomically.

    Parameters
    ----------
    path : path-like
        Output file.
    content : bytes
        Complete file content.
    **options
        Passed to `write_atomically`.
    """
    with write_atomically(path, **options) as file:
        file.write(content)


@lru_cache(maxsize=1024)
def _remove_orphans(directory: Path, timestamp_s: int) -> None:
    """Delete the temporary files of killed writers. The memoized `timestamp_s` limits scans to 1 Hz."""
    for path in directory.glob(".*.partial"):
        with suppress(OSError):
            if (match := _TEMPORARY_NAME.fullmatch(path.name)) and _is_orphan(path, match):
                path.unlink()


def _is_orphan(path: Path, name_match: re.Match[str]) -> bool:
    if name_match["host"] == _HOST_ID and os.name == "posix":
        try:
            os.kill(int(name_match["pid"]), 0)  # Signal 0 only tests that the process exists.
        except ProcessLookupError:
            return True
    return time.time() - path.stat().st_mtime > _ORPHAN_TIMEOUT_S


def write_json(
    path: PathLike, kind: str, content: dict[str, Any], version: int = 1, *, private: bool = False
) -> None:
    """Write `content` with a header of `kind` and `version`. Only a file of the same `kind` is replaced."""
    data = encode_json(kind, content, version)
    write_file(path, data, replace_if=lambda target: read_json(target, kind, version), private=private)


def encode_json(kind: str, content: dict[str, Any], version: int = 1) -> bytes:
    """Encode `content` as JSON with the keys "format" and "version"."""
    return json.dumps({"format": f"fpwb {kind}", "version": version, **content}, indent=1).encode() + b"\n"


def read_json(path: PathLike, kind: str, version: int = 1) -> dict[str, Any]:
    """Read a file from `write_json`. Raise FpwbError if it has another `kind` or a later `version`."""
    try:
        content = json.loads(resolve_path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise FpwbError(f"{path} cannot be read as JSON: {error}.") from error
    if not isinstance(content, dict) or content.get("format") != f"fpwb {kind}":
        raise FpwbError(f'{path} is not an fpwb {kind} file: its "format" must be "fpwb {kind}".')
    if content.get("version") not in range(1, version + 1):
        raise FpwbError(f"{path} has format version {content.get('version')}; upgrade fpwb to open it.")
    return content


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    """Write `table` with `encode_csv`. Only a file that starts with the same header row is replaced.

    Parameters
    ----------
    path : path-like
        Output file.
    table : DataFrame
        Rows to write.
    """
    header = encode_csv(table[:0])
    write_file(path, encode_csv(table), replace_if=lambda target: has_prefix(target, header))


def has_prefix(path: Path, prefix: bytes) -> bool:
    """Return whether the file at `path` starts with `prefix`."""
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


def encode_csv(table: pd.DataFrame) -> bytes:
    """Encode `table` as UTF-8 CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    text_columns, output = table.select_dtypes(exclude=["number", "bool"]), table.copy()
    output[text_columns.columns] = text_columns.map(_escape_cell)
    return output.rename(columns=_escape_cell).to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def _escape_cell(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `encode_csv` added to a text cell, if any."""
    return cell.removeprefix("'") if _FORMULA_PREFIX.match(cell) else cell

"""The feature cache, keyed by a print's pixels, the settings and the code.

Features are biometric data, so by default they stay in a bounded in-memory cache. FPWB_CACHE=DIRECTORY
selects a disk cache instead, and FPWB_CACHE=off disables caching. A missing or corrupt entry is recomputed.
"""

import hashlib
import io
import os
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import fpwb
from fpwb.common.digests import compute_digest, has_versions, hash_repr
from fpwb.common.files import read_arrays, write_file

type Arrays = dict[str, np.ndarray]

MAX_MEMORY_BYTES = 128 * 2**20
_SUBDIRECTORY = "fpwb-features"
# Versions up to 0.2.0 cached on disk by default, in these directories on Linux, macOS and Windows.
_LEGACY_ROOTS = ("~/.cache/fpwb", "$XDG_CACHE_HOME/fpwb", "~/Library/Caches/fpwb", "$LOCALAPPDATA/fpwb/Cache")


def _count_bytes(arrays: Arrays) -> int:
    return sum(map(sys.getsizeof, [arrays, *arrays.values()]))  # includes the data, which a copy owns


class _MemoryCache:
    """Thread-safe FIFO cache of at most MAX_MEMORY_BYTES. Arrays are copied in and out."""

    def __init__(self) -> None:
        self.entries: OrderedDict[str, Arrays] = OrderedDict()
        self.byte_count, self.lock = 0, threading.Lock()
        self.pending_entries: dict[str, Arrays] | None = None  # set in a forked worker, for its parent

    def insert_entry(self, key: str, arrays: Arrays) -> None:
        if self.pending_entries is not None:
            self.pending_entries[key] = arrays
            return
        with self.lock:
            if key not in self.entries:
                self.byte_count += _count_bytes(self.entries.setdefault(key, deepcopy(arrays)))
        self.evict_entries(MAX_MEMORY_BYTES)

    def evict_entries(self, max_bytes: int) -> None:
        with self.lock:
            while self.byte_count > max_bytes:
                self.byte_count -= _count_bytes(self.entries.popitem(last=False)[1])


MEMORY = _MemoryCache()


def get_cache_directory() -> Path | None:
    """Return the disk cache's directory, or None unless FPWB_CACHE names one."""
    root = os.environ.get("FPWB_CACHE") or "off"
    return None if root == "off" else Path(root).expanduser().absolute() / _SUBDIRECTORY


def list_cache_entries() -> list[Path]:
    """List the entries on disk: in FPWB_CACHE, and in the default directory of versions up to 0.2.0."""
    directories = {Path(os.path.expandvars(root), _SUBDIRECTORY).expanduser() for root in _LEGACY_ROOTS}
    directories.update(filter(None, [get_cache_directory()]))
    return sorted({path.resolve() for directory in directories for path in directory.glob("*.entry*")})


def clear_cache() -> int:
    """Delete every cached feature, in memory and on disk.

    Returns
    -------
    int
        Number of entries deleted from disk, including those of versions up to 0.2.0.
    """
    MEMORY.evict_entries(0)
    for path in (paths := list_cache_entries()):
        path.unlink(missing_ok=True)
    return len(paths)


def memoize(function: Callable[..., Arrays], *settings: Any, cache: bool = True) -> Callable[[Any], Arrays]:
    """Return `function(print_, *settings)` as a cached function of the Fingerprint `print_`.

    The result must depend on nothing else. If `function` or a setting is a user's function without a
    `version` and source text, or if `cache` is False, no result is cached.

    Parameters
    ----------
    function : callable
        Returns a dict of arrays.
    *settings
        Further arguments of `function`, which are part of the cache key.
    cache : bool
        False disables the cache.

    Returns
    -------
    callable
    """
    is_enabled = cache and os.environ.get("FPWB_CACHE") != "off" and has_versions([function, settings])
    method_digest = compute_digest([function, settings]) if is_enabled else None
    return partial(_call_cached, function, settings, method_digest, get_cache_directory())


def _call_cached(
    function: Callable[..., Arrays], settings: Any, digest: str | None, directory: Path | None, print_: Any
) -> Arrays:
    if not (code_digest := digest and compute_code_digest()):
        return function(print_, *settings)
    key = hash_repr([code_digest, digest, print_.digest, float(print_.dpi), print_.dpi_guessed])
    path = directory / f"{key}.entry" if directory and _make_private_directory(directory) else None
    if arrays := _read_entry(path) if path else deepcopy(MEMORY.entries.get(key)):
        return arrays
    arrays = function(print_, *settings)
    if not isinstance(arrays, dict):  # Only arrays are stored, and not a user's template object.
        return arrays
    if not path:
        MEMORY.insert_entry(key, arrays)
    elif compute_code_digest():
        _write_entry(path, arrays)
    return arrays


def compute_code_digest() -> str | None:
    """Hash fpwb's source files and library versions. Return None if a file was modified since import."""
    with suppress(OSError):
        if not any(fpwb._IMPORTED < os.stat(path).st_mtime <= time.time() for path in _list_sources()):
            return _hash_sources()
    return None


@cache
def _list_sources() -> list[Path]:
    package = Path(fpwb.__file__).parent
    paths = (path for path in package.rglob("*") if path.suffix in (".py", ".npz", ".onnx"))
    return sorted(path for path in paths if not path.is_relative_to(package / "views"))


@cache
def _hash_sources() -> str:
    versions = repr([cv2.__version__, *map(version, ("numba", "numpy", "scipy"))]).encode()
    return hashlib.sha256(versions + b"".join(map(Path.read_bytes, _list_sources()))).hexdigest()


def _make_private_directory(directory: Path) -> bool:
    """Create `directory`, and return whether only its owner has access. Windows uses ACLs instead."""
    with suppress(OSError):
        directory.mkdir(0o700, parents=True, exist_ok=True)
        status = directory.stat()
        return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    return False


def _compute_checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _read_entry(path: Path) -> Arrays | None:
    with suppress(OSError):
        content = path.read_bytes()
        if content[:32] == _compute_checksum(path, content[32:]):
            return read_arrays(io.BytesIO(content[32:]))
    return None


def _write_entry(path: Path, arrays: Arrays) -> None:
    """Write an entry without fsync: the checksum detects a torn write."""
    np.savez(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    content = _compute_checksum(path, buffer.getvalue()) + buffer.getvalue()
    with suppress(OSError):
        write_file(path, content, replace_if=Path.exists, private=True, sync=False)

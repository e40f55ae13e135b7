"""List the files in a directory tree or a zip archive."""

import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from fpwb.common import FpwbError, Source
from fpwb.common.sources import open_archive

MAX_ARCHIVE_BYTES = 64 * 2**30
_SYSTEM_FILE = re.compile(r"(^|[\\/])(\.(?!\.?[\\/])|~\$|(__macosx|thumbs\.db)($|[\\/]))", re.IGNORECASE)


def list_members(path: Path) -> list[Source]:
    """List the files in a zip archive, except hidden and system files."""
    try:
        members = open_archive(path).infolist()
    except (OSError, ValueError, zipfile.BadZipFile, NotImplementedError) as error:
        raise FpwbError(f"{path} is not a readable zip archive; copy or download it again.") from error
    if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise FpwbError(f"{path} exceeds the limit of {MAX_ARCHIVE_BYTES >> 30} GB uncompressed; extract it.")
    names = dict.fromkeys(member.filename for member in members if not member.filename.endswith(("/", "\\")))
    return [Source(path, name) for name in names if not _SYSTEM_FILE.search(name)]


def walk_directory(directory: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Source]:
    """Yield all files recursively, except hidden and system files. Follow symbolic links, but not cycles."""
    if (resolved := directory.resolve()) in ancestors:
        return
    try:
        children = [child for child in os.scandir(directory) if not _SYSTEM_FILE.match(child.name)]
    except OSError as error:
        raise FpwbError(f"{directory} cannot be listed ({error.strerror}); check its permissions.") from error
    for child in children:
        if child.is_dir():
            yield from walk_directory(Path(child), ancestors | {resolved})
        else:
            yield Source(Path(child))

"""The gallery as an NPZ archive: a JSON header, and columns that hold one array per entry."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from fpwb.common import Arrays
from fpwb.core.formats.contents import ANGLE
from fpwb.minutiae.matching.patches import NO_DESCRIPTORS

type Header = dict[str, Any]
type Columns = dict[str, list[np.ndarray]]

FORMAT, VERSION = "fpwb gallery", 3


def encode_header(header: Header) -> np.ndarray:
    """Return `header`, with the format and its version, as the bytes of JSON."""
    return np.frombuffer(json.dumps({"format": FORMAT, "version": VERSION, **header}).encode(), np.uint8)


def decode_header(content: np.ndarray) -> Header:
    """Invert `encode_header`. Raise ValueError for another format or a later version."""
    header = json.loads(content.tobytes())
    if header["format"] != FORMAT:
        raise ValueError(f"format must be {FORMAT!r}; got {header['format']!r}")
    if header["version"] not in range(1, VERSION + 1):
        raise ValueError(f"format version {header['version']} is not in 1 to {VERSION}; upgrade fpwb")
    return header


def write_archive(file: IO[bytes], header: Header, entries: Sequence[Arrays]) -> None:
    """Write each column as two arrays: NAME with its concatenated values, and NAME_shapes."""
    with zipfile.ZipFile(file, "w") as archive:
        _write_flat_array(archive, "header", [encode_header(header)])
        for name in entries[0] if entries else ():
            _write_flat_array(archive, name, [arrays[name] for arrays in entries])
            with archive.open(f"{name}_shapes.npy", "w") as member:
                np.save(member, np.array([arrays[name].shape for arrays in entries], np.int64))


def _write_flat_array(archive: zipfile.ZipFile, name: str, arrays: Sequence[np.ndarray]) -> None:
    """Write `arrays` as one flat array, without concatenating them in memory."""
    size = sum(array.size for array in arrays)
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        npy_header = {"descr": arrays[0].dtype.str, "fortran_order": False, "shape": (size,)}
        np.lib.format.write_array_header_1_0(member, npy_header)
        member.writelines(array.tobytes() for array in arrays)


def read_archive(path: Path, header_only: bool = False) -> tuple[Header, list[Arrays]]:
    """Read the header and each entry's arrays, migrated to this version. CRCs detect corrupt arrays."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if any(member.compress_type for member in zipfile.ZipFile(file).infolist()):
            raise ValueError("archive members must be uncompressed; a compressed one has an unbounded size")
        header = decode_header(archive["header"])
        names = [name for name in archive if f"{name}_shapes" in archive and not header_only]
        columns = {name: _split_column(archive[name], archive[f"{name}_shapes"]) for name in names}
    if header["version"] == 1:
        _migrate_version1(header, columns)
    if header["version"] < 3 and "minutiae" in columns:
        columns["patches"] = [NO_DESCRIPTORS] * len(columns["minutiae"])
    return header, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _migrate_version1(header: Header, columns: Columns) -> None:
    """Version 1 treated every dpi as known, and stored minutiae at 500 dpi with clockwise radians."""
    entry_count = len(header["entries"]["name"])
    header["functions"], header["entries"]["dpi_guessed"] = {}, [False] * entry_count
    if "minutiae" in columns:
        for table in columns["minutiae"]:
            table[:, ANGLE] = np.degrees(-table[:, ANGLE])
        columns["image"] = [np.array([500.0, 0, 0, 0])] * entry_count  # dpi, dpi_guessed, height, width


def _split_column(values: np.ndarray, shapes: np.ndarray) -> list[np.ndarray]:
    segments = np.split(values, np.cumsum(shapes.prod(axis=1))[:-1])
    return [segment.reshape(shape) for segment, shape in zip(segments, shapes.tolist(), strict=True)]

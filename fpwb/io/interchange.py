"""Parse the images in ANSI/NIST-ITL files (record types 4, 13 and 14) and ISO/IEC 19794-4 records."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fpwb.capture.sheet import FINGERS, HANDS
from fpwb.common import STANDARD_DPI, FpwbError, Source
from fpwb.common.sources import MAX_MEMBER_BYTES
from fpwb.common.units import convert_ppcm_to_dpi

ISO_MAGIC = b"FIR\0"
MAX_IMAGE_COUNT = 1000
_FINGER_NAMES = [f"{hand}-{finger}" for hand in HANDS for finger in FINGERS]
#: Finger position codes, common to both standards. Codes 11 and 12 are plain impressions of the thumbs.
FINGER_POSITIONS = dict(enumerate([*_FINGER_NAMES, "right-thumb", "left-thumb"], 1))
SLAP_POSITIONS = {13: "right-slap", 14: "left-slap", 15: "thumbs"}

_PER_INCH, _PER_CENTIMETER = 1, 2  # Scale units. Unit 0 specifies only the pixel aspect ratio.
_BINARY_RECORD_TYPES = range(3, 9)
_TYPE_4_HEADER = struct.Struct(">6xB6xHHB")  # position, width, height, compression
_ISO_2005_HEADER = struct.Struct(">19xB4xHHxB2x")  # scale unit, x and y resolution, compression
_ISO_2005_VIEW = struct.Struct(">IB4xHHx")  # length, position, width, height
# Position, scale unit, x and y resolution, compression, width, height, length of the image data.
_ISO_2011_VIEW = struct.Struct(">BxB4xHHxBxHHI")
_ISO_MAX_UNCOMPRESSED = 1  # Compression codes 0 and 1 are raw and bit-packed pixels.


class EmbeddedImage(NamedTuple):
    """One encoded image with its position code, (x, y) resolution in dpi, and (height, width)."""

    position: int
    dpi: tuple[int, int]
    shape: tuple[int, int]
    is_compressed: bool
    content: bytes


def is_ansi_nist(file: Source) -> bool:
    """Return whether the file has an ANSI/NIST-ITL extension."""
    return file.location.suffix.lower() in (".an2", ".eft", ".nist", ".nst", ".ebts", ".lffs")


def is_iso_image(file: Source) -> bool:
    """Return whether the file is an ISO 19794-4 record. Templates use the same extensions."""
    with suppress(FpwbError):
        if file.location.suffix.lower() in (".iso", ".fir", ".dat", ".bin"):
            return file.read(len(ISO_MAGIC)) == ISO_MAGIC
    return False


def read_images(file: Source) -> list[EmbeddedImage]:
    """Read and parse an interchange file."""
    return parse_images(file.read(MAX_MEMBER_BYTES + 1), str(file))


def parse_images(content: bytes, name: str) -> list[EmbeddedImage]:
    """Parse an interchange file, without decoding its images."""
    if len(content) > MAX_MEMBER_BYTES:
        raise FpwbError(f"{name} exceeds the limit of {MAX_MEMBER_BYTES >> 20} MB; export its images.")
    parsers = {ISO_MAGIC + b"010\0": _parse_iso_2005, ISO_MAGIC + b"020\0": _parse_iso_2011}
    parser = parsers.get(content[:8], _parse_ansi_nist)
    try:
        images = list(islice(parser(content), MAX_IMAGE_COUNT + 1))
    except (ValueError, LookupError, OverflowError, struct.error) as error:
        formats = "ISO 19794-4 (2005, 2011) nor ANSI/NIST-ITL in the traditional encoding"
        raise FpwbError(f"{name} is corrupt, or is neither {formats}; export it again.") from error
    if not 1 <= len(images) <= MAX_IMAGE_COUNT:
        raise FpwbError(
            f"{name} must contain 1 to {MAX_IMAGE_COUNT} fingerprint image records; got {len(images)}."
        )
    return images


def _slice_record(content: bytes, offset: int, length: int) -> bytes:
    if not 4 < length <= len(content) - offset:
        raise ValueError(f"Invalid record length {length} at offset {offset}.")
    return content[offset : offset + length]


def _convert_to_dpi(unit: int, x: int, y: int) -> tuple[int, int]:
    """Convert a stored resolution to dpi, or to (0, 0) if it has no unit."""
    if unit == _PER_CENTIMETER:
        return convert_ppcm_to_dpi(x), convert_ppcm_to_dpi(y)
    return (x, y) if unit == _PER_INCH else (0, 0)


def _parse_iso_2005(content: bytes) -> Iterator[EmbeddedImage]:
    *resolution, compression = _ISO_2005_HEADER.unpack_from(content)
    offset, dpi = _ISO_2005_HEADER.size, _convert_to_dpi(*resolution)
    while offset < int.from_bytes(content[8:14]):
        length, position, width, height = _ISO_2005_VIEW.unpack_from(content, offset)
        data = _slice_record(content, offset, length)[_ISO_2005_VIEW.size :]
        yield EmbeddedImage(position, dpi, (height, width), compression > _ISO_MAX_UNCOMPRESSED, data)
        offset += length


def _parse_iso_2011(content: bytes) -> Iterator[EmbeddedImage]:
    view_count, has_certifications = struct.unpack_from(">12xH?", content)
    offset = 16
    for _ in range(view_count):
        view = _slice_record(content, offset, int.from_bytes(content[offset : offset + 4]))
        start = 19 + 5 * view[18]  # Skip the capture metadata and the quality blocks.
        start += 1 + 3 * view[start] if has_certifications else 0
        position, unit, x, y, compression, width, height, length = _ISO_2011_VIEW.unpack_from(view, start)
        data, dpi = _slice_record(view, start + _ISO_2011_VIEW.size, length), _convert_to_dpi(unit, x, y)
        yield EmbeddedImage(position, dpi, (height, width), compression > _ISO_MAX_UNCOMPRESSED, data)
        offset += len(view)


def _parse_tagged_record(content: bytes, offset: int) -> tuple[dict[int, bytes], int]:
    """Return the fields by number, and the record length. Field 999 is last, and contains binary data."""
    length = int(content[offset : offset + 32].partition(b":")[2].partition(b"\x1d")[0])
    text, *data = re.split(rb"\x1d\d+\.0*999:", _slice_record(content, offset, length)[:-1], maxsplit=1)
    fields = {int(number): value for number, value in re.findall(rb"\x1d\d+\.(\d+):([^\x1d]*)", text)}
    return fields | {999: b"".join(data)}, length


def _parse_ansi_nist(content: bytes) -> Iterator[EmbeddedImage]:
    header, offset = _parse_tagged_record(content, 0)
    for record_type in map(int, re.findall(rb"\x1e(\d+)\x1f", header[3])):  # Field 1.003 lists the records.
        if record_type in _BINARY_RECORD_TYPES:
            record = _slice_record(content, offset, length := int.from_bytes(content[offset : offset + 4]))
        else:
            fields, length = _parse_tagged_record(content, offset)
        offset += length
        if record_type == 4:  # Field 1.012 is its resolution, in pixels per millimeter.
            position, width, height, compression = _TYPE_4_HEADER.unpack_from(record)
            dpi = (convert_ppcm_to_dpi(10 * float(header[12])) or STANDARD_DPI,) * 2
            data = record[_TYPE_4_HEADER.size :]
            yield EmbeddedImage(position, dpi, (height, width), compression != 0, data)
        elif record_type in (13, 14) and fields[999]:  # The record of an amputated finger has no image.
            width, height, *resolution = (int(fields[number]) for number in range(6, 11))
            position = int(fields[13]) if fields[13].isdigit() else 0  # A latent may list several candidates.
            dpi = _convert_to_dpi(*resolution)
            yield EmbeddedImage(position, dpi, (height, width), fields[11] != b"NONE", fields[999])

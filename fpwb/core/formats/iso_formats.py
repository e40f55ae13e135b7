"""The binary records of ISO 19794-2 and ANSI 378, which use fpwb's angle convention.

The first editions (2005, 2004) are read and written; they differ in the leading header fields and the angle
unit. The second editions (2011, 2009 and its amendment 1) are read; each finger view has its own image size
and resolution. "nbis-py" is that package's variant of ISO, which has no resolution and no finger views.
"""

import io
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from fpwb.common import DPI_RANGE, STANDARD_DPI, FpwbError
from fpwb.common.units import convert_ppcm_to_dpi
from fpwb.core.formats.contents import ANGLE, BIFURCATION, ENDING, KIND, OTHER, QUALITY, TemplateRecord, X, Y

FORMATS = ("iso", "ansi", "nbis-py")
MAGIC = b"FMR\0"
_FIRST_EDITION, _SECOND_EDITIONS = b" 20\0", (b"030\0", b"035\0")
_IMAGE_HEADER = ">2xHHHHBx"  # width, height, x and y resolution in px/cm, view count
_NBIS_PY_HEADER = ">2xHH7xB"  # width, height, minutia count
_MINUTIA = np.dtype([("x", ">u2"), ("y", ">u2"), ("angle", "u1"), ("quality", "u1")])
_SHORT_MINUTIA = np.dtype(_MINUTIA.descr[:-1])  # ISO 2011 may omit the quality.
_KIND_BY_CODE = np.array([OTHER, ENDING, BIFURCATION])
_COORDINATE_BITS = 14
_ANGLE_STEPS = {"iso": 256, "ansi": 180, "nbis-py": 256}
_MAX_QUALITY = {"iso": 100, "ansi": 100, "nbis-py": 63}
_NO_QUALITY = 254  # In the second editions, 254 is "not reported" and 255 is "failed".
# Some programs store dpi in the px/cm field, so these values are ambiguous. When fpwb writes one (1270 or
# 2540 dpi), it confirms the unit in a vendor-defined extension: type code, length, data.
_AMBIGUOUS_PPCM = (500, 1000)
_PPCM_EXTENSION = struct.pack(">HH", 0xFBFB, 14) + b"fpwb px/cm"

#: The minutiae of one finger, and its image's width, height, and x and y resolution in px/cm (0 if unknown).
type _View = tuple[np.ndarray, Sequence[int]]


class _RecordReader(io.BytesIO):
    """Sequential reader of the fields of a record."""

    def read_fields(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def read_array(self, dtype: np.dtype, count_layout: str = "B") -> np.ndarray:
        """Read a count in `count_layout`, then that number of items of `dtype`."""
        (count,) = self.read_fields(count_layout)
        return np.frombuffer(self.read(count * dtype.itemsize), dtype, count)

    def read_minutiae(self, dtype: np.dtype = _MINUTIA) -> np.ndarray:
        """Read the minutiae of a view, and skip its extensions, such as ridge counts."""
        minutiae = self.read_array(dtype)
        self.seek(self.read_fields(">H")[0], io.SEEK_CUR)
        return minutiae


def parse_record(
    content: bytes, name: str, format: str | None, view: int | None, dpi: float | None
) -> TemplateRecord:
    """Parse one finger view. If `dpi` is given, an invalid or ambiguous resolution is left unknown."""
    variant, view_iterator = _detect_format(content, name)
    if format not in (None, variant):
        raise FpwbError(f"{name} has the format {variant!r}, not {format!r}; omit the format argument.")
    try:
        views = list(view_iterator)
    except (struct.error, ValueError) as error:
        raise FpwbError(f"{name} is truncated within a finger view; copy it again.") from error
    if view not in range(len(views)) and not (view is None and len(views) == 1):
        raise FpwbError(f"{name} has {len(views)} finger views; view must be a zero-based index, got {view}.")
    minutiae, (width, height, x_ppcm, y_ppcm) = views[int(view or 0)]
    table, shape = _decode_minutiae(minutiae, variant, name), (height, width) if height and width else None
    if variant == "nbis-py":
        return TemplateRecord(table, STANDARD_DPI, shape, dpi_implied=True)
    stated_dpi = convert_ppcm_to_dpi(x_ppcm)
    is_ambiguous = x_ppcm in _AMBIGUOUS_PPCM and _PPCM_EXTENSION not in content
    if x_ppcm == y_ppcm and DPI_RANGE[0] <= stated_dpi <= DPI_RANGE[1] and not is_ambiguous:
        return TemplateRecord(table, stated_dpi, shape)
    if dpi or x_ppcm == y_ppcm == 0:
        return TemplateRecord(table, None, shape)
    reason = "anisotropic, out of range or possibly a value in dpi"
    raise FpwbError(f"{name} states {x_ppcm} x {y_ppcm} px/cm ({stated_dpi} dpi): {reason}; pass dpi.")


def _detect_format(content: bytes, name: str) -> tuple[str, Iterator[_View]]:
    """Return the format whose length field matches the content, ignoring zero padding, and its views."""
    if not content.startswith(MAGIC):
        raise FpwbError(f"{name} does not start with the ISO and ANSI signature {MAGIC!r}; check format.")
    version, length, reader = content[4:8], int.from_bytes(content[8:12]), _RecordReader(content[12:])
    valid_lengths = range(len(content.rstrip(b"\0")), len(content) + 1)
    if version not in (_FIRST_EDITION, *_SECOND_EDITIONS):
        raise FpwbError(f"{name} has version {version[:3].decode('latin-1')!r}, not ' 20', '030' or '035'.")
    if version in _SECOND_EDITIONS:
        if length in valid_lengths or length + 1 in valid_lengths:  # ANSI's own example is off by one.
            is_iso = _sum_view_lengths(content) in valid_lengths
            return ("iso", _read_iso_2011(reader)) if is_iso else ("ansi", _read_ansi_2009(reader))
    elif length in valid_lengths:
        if length >= 26 and not any(content[18:23]) and length == 26 + _MINUTIA.itemsize * content[25]:
            width, height, count = reader.read_fields(_NBIS_PY_HEADER)
            return "nbis-py", iter([(np.frombuffer(content, _MINUTIA, count, 26), (width, height, 0, 0))])
        return "iso", _read_first_edition(reader)
    else:
        for end in (10, 14):  # The length of ANSI 2004 has two or six bytes, and four vendor bytes follow.
            if int.from_bytes(content[8:end]) in valid_lengths:
                return "ansi", _read_first_edition(_RecordReader(content[end + 4 :]))
    raise FpwbError(f"{name} has {len(content)} bytes, which does not match its length field; copy it again.")


def _sum_view_lengths(content: bytes) -> int:
    """Return the record length under ISO 2011, where each view starts with its length, unlike ANSI 2009."""
    offset = 15
    for _ in range(int.from_bytes(content[12:14])):
        offset += int.from_bytes(content[offset : offset + 4]) or len(content)
    return offset


def _read_first_edition(reader: _RecordReader) -> Iterator[_View]:
    *image_fields, view_count = reader.read_fields(_IMAGE_HEADER)
    for _ in range(view_count):
        reader.read_fields("3x")  # finger position, impression type, quality
        yield reader.read_minutiae(), image_fields


def _read_iso_2011(reader: _RecordReader) -> Iterator[_View]:
    view_count, is_certified = reader.read_fields(">HB")
    for _ in range(view_count):
        reader.read_array(np.dtype("V5"), "18xB")  # length, date and sensor, then the quality blocks
        if is_certified:
            reader.read_array(np.dtype("V3"))
        x_ppcm, y_ppcm, width, height, flags = reader.read_fields(">2xHHxHHB")
        dtype = _SHORT_MINUTIA if flags >> 4 == _SHORT_MINUTIA.itemsize else _MINUTIA
        yield reader.read_minutiae(dtype), (width, height, x_ppcm, y_ppcm)


def _read_ansi_2009(reader: _RecordReader) -> Iterator[_View]:
    for _ in range(*reader.read_fields(">7xBx")):  # The view count follows the vendor and the sensor.
        image_fields = reader.read_fields(">8xHHHH")  # after finger position, impression type and quality
        yield reader.read_minutiae(), image_fields


def _decode_minutiae(minutiae: np.ndarray, format: str, name: str) -> np.ndarray:
    codes, x = np.divmod(minutiae["x"], 2**_COORDINATE_BITS)
    angles = minutiae["angle"] * (360 / _ANGLE_STEPS[format])
    if (codes >= len(_KIND_BY_CODE)).any() or (angles >= 360).any():
        raise FpwbError(f"{name} has a minutia type or angle that is invalid in {format}; export it again.")
    quality = np.ones(len(x))
    if minutiae.dtype == _MINUTIA and minutiae["quality"].any():  # All zeros denote "not measured".
        quality = np.where(minutiae["quality"] < _NO_QUALITY, minutiae["quality"] / _MAX_QUALITY[format], 1)
    return np.column_stack([x, minutiae["y"] % 2**_COORDINATE_BITS, angles, _KIND_BY_CODE[codes], quality])


def encode_record(record: TemplateRecord, name: str, format: str) -> bytes:
    """Encode one finger view as ISO 19794-2:2005, ANSI 378-2004 or nbis-py's variant."""
    table = record.table
    minutiae = _encode_minutiae(table, name, format)
    height, width = record.shape or np.ceil(table[:, [Y, X]].max(axis=0, initial=0) + 1).astype(int)
    if max(height, width) >= 2**16:
        raise FpwbError(
            f"{name} cannot store an image size of {width} x {height} px (maximum 65535); save it as CSV."
        )
    if format == "nbis-py":
        body = struct.pack(_NBIS_PY_HEADER, width, height, len(table)) + minutiae
    else:
        ppcm = round((record.dpi or 0) / 2.54)
        finger_quality = round(100 * table[:, QUALITY].mean()) if len(table) else 0
        extension = _PPCM_EXTENSION if ppcm in _AMBIGUOUS_PPCM else b""
        body = struct.pack(_IMAGE_HEADER + "2xBB", width, height, ppcm, ppcm, 1, finger_quality, len(table))
        body += minutiae + len(extension).to_bytes(2) + extension
    if format == "ansi":  # 0x0103 is the registered owner code of an unknown vendor.
        return MAGIC + _FIRST_EDITION + struct.pack(">HHH", 14 + len(body), 0x0103, 0) + body
    return MAGIC + _FIRST_EDITION + struct.pack(">I", 12 + len(body)) + body


def _encode_minutiae(table: np.ndarray, name: str, format: str) -> bytes:
    points = np.rint(table[:, [X, Y]]).astype(int)
    if len(table) > 255:
        raise FpwbError(f"{name} can store at most 255 minutiae, got {len(table)}; save them as CSV or .xyt.")
    if ((points < 0) | (points >= 2**_COORDINATE_BITS)).any():
        raise FpwbError(
            f"{name} can store only coordinates from 0 to 16383; got {points.min()} to {points.max()}. "
            "Save these minutiae as CSV."
        )
    minutiae = np.empty(len(table), _MINUTIA)
    type_codes = np.argsort(_KIND_BY_CODE)[table[:, KIND].astype(int)]
    minutiae["x"], minutiae["y"] = points[:, X] + (type_codes << _COORDINATE_BITS), points[:, Y]
    minutiae["angle"] = np.rint(table[:, ANGLE] / 360 * _ANGLE_STEPS[format]) % _ANGLE_STEPS[format]
    minutiae["quality"] = np.rint(table[:, QUALITY] * _MAX_QUALITY[format]).clip(min=1)
    # nbis-py passes the minutiae to bozorth3 in file order, and bozorth3 requires them sorted by x.
    return (minutiae[np.lexsort(points.T[::-1])] if format == "nbis-py" else minutiae).tobytes()

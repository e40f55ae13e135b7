"""Read a template from a file or from bytes. The parsers are in fpwb.core.formats."""

from dataclasses import replace
from pathlib import PurePath

from fpwb.common import STANDARD_DPI, FpwbError, PathLike, Source, check_array, resolve_path
from fpwb.common.tables import decode_text
from fpwb.core import Minutiae
from fpwb.core.fingerprint import check_options
from fpwb.core.formats import contents, csv_format, iso_formats, text_formats
from fpwb.core.formats.contents import MAX_TEMPLATE_BYTES, TemplateRecord
from fpwb.core.formats.csv_format import ANGLE_CONVENTIONS
from fpwb.core.formats.writing import EXTENSIONS
from fpwb.core.naming import get_stem, identify_print
from fpwb.io.decoding import IMAGE_SUFFIXES

BASE64_MAGIC = b"Rk1SA"  # the start of an ISO or ANSI record in base64
_FORMATS = (*EXTENSIONS, "min", "mnt")


def read_minutiae(
    path: PathLike | bytes | bytearray | memoryview,
    format: str | None = None,
    *,
    dpi: float | None = None,
    shape: tuple[int, int] | None = None,
    view: int | None = None,
    angle_convention: str | None = None,
) -> Minutiae:
    """Read a template: CSV, ISO 19794-2, ANSI 378, NBIS .xyt or .min, or FingerNet .mnt.

    Parameters
    ----------
    path : path-like or bytes-like
        A template file, or its content, as from a database. At most 1 MB.
    format : {"csv", "iso", "ansi", "nbis-py", "xyt", "xyt-m1", "min", "mnt"}, optional
        By default it is detected from the content. An .xyt file does not state its convention: use
        "xyt-m1" for the output of ``mindtct -m1``, or else "xyt" together with `shape`.
    dpi : float, optional
        Overrides the stored resolution. If neither is available, 500 is assumed and `dpi_guessed` is set.
    shape : (int, int), optional
        Image height and width in pixels. Overrides the stored size.
    view : int, optional
        Zero-based index of the finger view, for an ISO or ANSI record that has several.
    angle_convention : {"deg_ccw", "deg_cw", "rad_ccw", "rad_cw"}, optional
        Unit and sense (on screen, from east) of a CSV's angle column. Required if its heading is "angle".

    Returns
    -------
    Minutiae
        In fpwb's conventions. The finger and impression are inferred from the file name.

    Raises
    ------
    FpwbError
        If the template is invalid, or ambiguous without one of the optional arguments.

    Examples
    --------
    >>> import fpwb
    >>> fpwb.read_minutiae(b"x,y,angle\\n100,14,90", angle_convention="deg_cw").angle_deg.tolist()
    [270.0]
    """
    check_options(dpi, None)
    if format not in (None, *_FORMATS):
        raise FpwbError(f"format must be one of {', '.join(_FORMATS)}; got {format!r}.")
    if angle_convention not in (None, *ANGLE_CONVENTIONS):
        raise FpwbError(f"angle_convention must be in {list(ANGLE_CONVENTIONS)}; got {angle_convention!r}.")
    height = None if shape is None else check_array(shape, "shape", (2,))[0]
    if isinstance(path, bytes | bytearray | memoryview):
        content, name, location = bytes(path), "The template", PurePath("minutiae")
    elif isinstance(path, str) and path.startswith(BASE64_MAGIC.decode()):
        content, name, location = BASE64_MAGIC, "path", PurePath()
    elif (source := Source(resolve_path(path))).path.suffix.lower() in IMAGE_SUFFIXES:
        raise FpwbError(f"{path} has an image file extension; use extract_minutiae(read_print(path)).")
    else:
        content, name, location = source.read(MAX_TEMPLATE_BYTES + 1), str(source), source.path.absolute()
    detected_format = _detect_format(content, name)
    if format is None and (format := detected_format) == "xyt":
        hint = "give format='xyt-m1' if mindtct ran with -m1, or else format='xyt' and shape"
        raise FpwbError(f"{name} does not state which .xyt convention it uses; {hint}.")
    if angle_convention and format != "csv":
        raise FpwbError(f"angle_convention applies only to CSV; {name} has format {format or 'ISO/ANSI'}.")
    record = _parse_template(content, name, format, height, view, dpi, angle_convention)
    record = record._replace(shape=record.shape if shape is None else shape, dpi=None if dpi else record.dpi)
    finger, impression = identify_print(PurePath(*location.parts[-2:]))
    minutiae = build_minutiae(record, name, dpi)
    return replace(minutiae, name=get_stem(location), finger=finger, impression=impression)


def read_for_matching(
    source: Source, dpi: float | None = None, view: int | None = None, beside_image: bool = False
) -> Minutiae:
    """Read a template without format arguments. `dpi` applies only if the file states no resolution.

    With `beside_image`, `dpi` describes an image, so the NBIS formats keep their implied 500 dpi.
    A default .xyt file measures y from the bottom of an image of unknown height. That edge is set to
    y = 0, a translation that does not affect scores.
    """
    content, name = source.read(MAX_TEMPLATE_BYTES + 1), str(source)
    if (format := _detect_format(content, name)) == "xyt":
        format = text_formats.detect_xyt_convention(decode_text(content, name), name)
    record = _parse_template(content, name, format, 0, view, dpi)
    if dpi and record.dpi_implied and not beside_image:
        record = record._replace(dpi=dpi)
    return replace(build_minutiae(record, name, dpi), name=get_stem(source.location))


def build_minutiae(record: TemplateRecord, name: str, dpi: float | None) -> Minutiae:
    """Validate a record from the file `name`. `dpi` replaces a missing or estimated resolution."""
    if record.dpi is None or (dpi and record.dpi_guessed):
        record = record._replace(dpi=dpi or STANDARD_DPI, dpi_guessed=not dpi)
    minutiae = Minutiae(record.table, record.dpi or 0, record.shape, name, record.dpi_guessed)
    contents.check_spacing(minutiae.points, minutiae.dpi, name)
    return minutiae


def _detect_format(content: bytes, name: str) -> str | None:
    """Return the text format, or None for an ISO or ANSI record, whose parser detects the variant."""
    contents.check_template_size(len(content), name)
    if content.startswith(iso_formats.MAGIC):
        return None
    if content.startswith(b"FIR\0"):
        raise FpwbError(f"{name} is an ISO 19794-4 image record, not a template; use read_print.")
    if BASE64_MAGIC in content[:80]:
        raise FpwbError(f"{name} is base64 text of an ISO or ANSI record; decode it with base64.b64decode.")
    suffixes = {".m1.xyt": "xyt-m1", ".xyt": "xyt", ".mnt": "mnt"}
    format = next((format for suffix, format in suffixes.items() if name.lower().endswith(suffix)), None)
    return format or text_formats.detect_text_format(decode_text(content, name))


def _parse_template(
    content: bytes,
    name: str,
    format: str | None,
    height: int | None,
    view: int | None,
    dpi: float | None,
    angle_convention: str | None = None,
) -> TemplateRecord:
    if format is None or format in iso_formats.FORMATS:
        return iso_formats.parse_record(content, name, format, view, dpi)
    text = decode_text(content, name)
    if format in ("min", "mnt"):
        return (text_formats.parse_min if format == "min" else text_formats.parse_mnt)(text, name)
    if format != "csv":
        return text_formats.parse_xyt(text, name, format == "xyt-m1", height)
    if len(tables := csv_format.split_images(text, name)) > 1:
        raise FpwbError(f"{name} has the minutiae of several images ({len(tables)}); open it as a data set.")
    return csv_format.parse_minutiae_table(tables.popitem()[1], angle_convention)

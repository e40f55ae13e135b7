"""Encode and write a template in any writable format."""

from pathlib import Path

from fpwb.common import FpwbError, PathLike, write_file
from fpwb.common.tables import decode_text
from fpwb.core.formats import csv_format, iso_formats, text_formats
from fpwb.core.formats.contents import MAX_TEMPLATE_BYTES, TemplateRecord

_COMPOUND_EXTENSIONS = {"xyt-m1": ".m1.xyt", "nbis-py": ".nbis.iso"}
#: The file extension of each writable format, in the order of matching.
EXTENSIONS = _COMPOUND_EXTENSIONS | {format: f".{format}" for format in ("csv", "iso", "ansi", "xyt")}


def encode_template(record: TemplateRecord, name: str, format: str) -> bytes:
    """Return a template file's content. The NBIS formats have no resolution field, and are at 500 dpi."""
    if format == "csv":
        return csv_format.encode_minutiae_csv(record)
    record = record if format in ("iso", "ansi") else record.to_standard_dpi()
    if format in iso_formats.FORMATS:
        return iso_formats.encode_record(record, name, format)
    return text_formats.encode_xyt(record, name, format == "xyt-m1")


def write_template(record: TemplateRecord, path: PathLike, format: str | None = None) -> None:
    """Write a private file atomically. By default the file extension selects the format."""
    name = str(path)
    format = format or next((key for key in EXTENSIONS if name.lower().endswith(EXTENSIONS[key])), None)
    if format not in EXTENSIONS:
        raise FpwbError(f"format for {name} must be one of {', '.join(EXTENSIONS)}; got {format!r}.")
    write_file(path, encode_template(record, name, format), replace_if=_is_single_template, private=True)


def _is_single_template(path: Path) -> bool:
    if path.stat().st_size > MAX_TEMPLATE_BYTES:
        return False
    if (content := path.read_bytes()).startswith(iso_formats.MAGIC):
        return True
    text = decode_text(content, name := path.name)
    return text_formats.detect_text_format(text) == "xyt" or len(csv_format.split_images(text, name)) == 1

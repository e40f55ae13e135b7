"""Decode an image file into upright grayscale pixels and its resolution tag."""

import io
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from math import hypot, prod
from typing import IO, Any

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from fpwb.common import DPI_RANGE, FpwbError
from fpwb.common.sources import MAX_MEMBER_BYTES
from fpwb.core.pixels import MAX_PIXELS, as_grayscale, check_size
from fpwb.io.interchange import ISO_MAGIC, EmbeddedImage, parse_images

IMAGE_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".wsq"}
IMAGE_SUFFIXES |= {".pgm", ".pbm", ".ppm", ".pnm", ".jp2", ".j2k", ".jpx", ".heic", ".heif"}
MAX_THUMBNAIL_COUNT = 16
_FORMATS = ["PNG", "TIFF", "BMP", "JPEG", "PPM", "JPEG2000", "WEBP", "GIF", "HEIF"]
_REJECTED_SIGNATURES = {
    rb"\Z": "empty; copy or export it again",
    rb"1\.0*1:\d+\x1d": "an ANSI/NIST-ITL file, which contains several prints; open it with open_dataset",
    rb"FMR\0": "a minutiae template; read it with read_minutiae",
    rb'(\xef\xbb\xbf)?\s*"?(data:[\w/-]*;base64,|[\w+/-]{60})': "base64 text; decode it to binary first",
}
_WSQ_MAGIC, _PDF_MAGIC, _TIFF_MAGIC = b"\xff\xa0", b"%PDF", (b"II", b"MM")
_WSQ_DECODER = """import sys, _wsq
pixels, width, height, dpi = _wsq.decompress(sys.stdin.buffer.read())
sys.stdout.buffer.write(bytes(pixels) + dpi.to_bytes(4, signed=True))"""
_BITS, _PHOTOMETRIC, _ORIENTATION, _SAMPLE_FORMAT = 258, 262, 274, 339  # TIFF and EXIF tags
_WHITE_IS_ZERO = 0
_TRANSPOSED = (5, 6, 7, 8)  # EXIF orientations that swap rows and columns.
_MAX_THUMBNAIL_WIDTH = 256
_MAX_ASPECT_RATIO = 4  # A resolution tag with a larger pixel aspect ratio is ignored.
_PDF_INSET = 1e-5  # Relative to the image size.
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe.

#: Horizontal and vertical resolution stored in a file, in dpi.
type Tag = tuple[int, int] | None

register_heif_opener()


def may_exceed_side(file: IO[bytes], side: int) -> bool:
    """Return whether the file is a PDF, or an image whose header gives a side of at least `side` pixels."""
    is_large = file.read(len(_PDF_MAGIC)) == _PDF_MAGIC
    with suppress(Exception):  # A corrupt file is reported when it is decoded.
        is_large = is_large or max(Image.open(file, formats=_FORMATS).size) >= side
    file.seek(0)
    return is_large


def decode_image(file: IO[bytes], name: str) -> tuple[np.ndarray, Tag]:
    """Return the uint8 image and its resolution tag. The format is detected from the content."""
    header = file.read(128)
    file.seek(0)
    for signature, description in _REJECTED_SIGNATURES.items():
        if re.match(signature, header):
            raise FpwbError(f"{name} is {description}.")
    decoders = {_WSQ_MAGIC: _decode_wsq, _PDF_MAGIC: _decode_pdf, ISO_MAGIC: _decode_iso}
    decode = next((decoders[magic] for magic in decoders if header.startswith(magic)), _decode_with_pillow)
    try:
        try:
            return decode(file, name)
        except UnidentifiedImageError:
            if not header.startswith(_TIFF_MAGIC):
                raise
            return _decode_with_tifffile(file, name)
    except FpwbError:
        raise
    except Image.DecompressionBombError as error:
        raise FpwbError(f"{name} exceeds the limit of {MAX_PIXELS // 10**6} million pixels.") from error
    except UnidentifiedImageError as error:
        raise FpwbError(f"{name} is corrupt or not an image in a known format; save it as PNG.") from error
    except Exception as error:  # Decoders raise many exception types on a corrupt file.
        raise FpwbError(f"{name} is truncated or corrupt ({error}); copy or export it again.") from error


def decode_preview(file: IO[bytes], side: int) -> np.ndarray | None:
    """Return an upright RGB copy at most `side` pixels long, or None unless the file is an RGB image."""
    file.seek(0)
    with suppress(Exception), Image.open(file, formats=_FORMATS) as image:  # decode_image reports errors.
        if image.mode == "RGB":
            image.thumbnail((side, side))
            return np.asarray(ImageOps.exif_transpose(image))
    return None


def decode_embedded(image: EmbeddedImage, name: str) -> tuple[np.ndarray, Tag]:
    """Decode one image of an interchange file. The record's resolution overrides that of the image data."""
    if image.is_compressed:
        return decode_image(io.BytesIO(image.content), name)[0], _make_tag(*image.dpi)
    if (byte_count := len(image.content)) != prod(image.shape):
        raise FpwbError(f"{name} has {byte_count} bytes for shape {image.shape}; use 8 bits per pixel.")
    pixels = np.frombuffer(image.content, np.uint8).reshape(image.shape)
    return as_grayscale(pixels, name), _make_tag(*image.dpi)


def _decode_iso(file: IO[bytes], name: str) -> tuple[np.ndarray, Tag]:
    images = parse_images(file.read(MAX_MEMBER_BYTES + 1), name)
    if len(images) > 1:
        raise FpwbError(f"{name} contains {len(images)} images; open it with open_dataset.")
    if images[0].is_compressed and images[0].content.startswith(ISO_MAGIC):
        raise OSError("nested ISO 19794-4 record")
    return decode_embedded(images[0], name)


def _decode_pdf(file: IO[bytes], name: str) -> tuple[np.ndarray, Tag]:
    """Render the only page at the resolution of its largest image. A scan may consist of several layers."""
    import pypdfium2 as pdfium

    with _PDFIUM_LOCK, pdfium.PdfDocument(file) as document:
        if len(document) != 1:
            raise FpwbError(f"{name} has {len(document)} pages; save each page as a separate file.")
        page = document[0]
        if not (images := list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))):
            raise FpwbError(f"{name} is a PDF without a scanned image; export its page as PNG.")
        image = max(images, key=lambda image: prod(image.get_px_size()))
        (width, height), matrix = image.get_px_size(), image.get_matrix()
        # PDFium rounds the image and page rectangles outward. Without an inset, rounding errors add a pixel
        # to either, and the scan is resampled.
        inset = pdfium.PdfMatrix(1 - 2 * _PDF_INSET, 0, 0, 1 - 2 * _PDF_INSET, _PDF_INSET, _PDF_INSET)
        image.set_matrix(inset.multiply(matrix))
        while image := image.container:
            matrix = matrix.multiply(image.get_matrix())
        scale = max(width / hypot(matrix.a, matrix.b), height / hypot(matrix.c, matrix.d))  # pixels per point
        check_size(page.get_width() * scale, page.get_height() * scale, name)
        bitmap = page.render(scale * (1 - _PDF_INSET), grayscale=True, draw_annots=False)
        pixels = as_grayscale(bitmap.to_numpy(), name)
        bitmap.close()
    return pixels, _make_tag(72 * scale, 72 * scale)


def _decode_wsq(file: IO[bytes], name: str) -> tuple[np.ndarray, Tag]:
    """Decode in a subprocess: NIST's C code prints warnings, and crashes on some corrupt files."""
    if not find_spec("wsq"):
        raise FpwbError(f"{name} is a WSQ file; install its decoder with: pip install wsq")
    import wsq  # noqa: F401 (registers the format with Pillow)

    width, height = Image.open(file, formats=["WSQ"]).size
    check_size(width, height, name)
    file.seek(0)
    command = [sys.executable, "-P", "-c", _WSQ_DECODER]
    result = subprocess.run(command, input=file.read(), capture_output=True)
    if result.returncode:
        raise OSError(f"the WSQ decoder failed with exit status {result.returncode}")
    pixels = np.frombuffer(result.stdout[-4 - width * height : -4], np.uint8).reshape(height, width)
    dpi = int.from_bytes(result.stdout[-4:], signed=True)
    return pixels, _make_tag(dpi, dpi)


def _decode_with_pillow(file: IO[bytes], name: str) -> tuple[np.ndarray, Tag]:
    with Image.open(file, formats=_FORMATS) as image:
        check_size(*image.size, name)
        tag = _make_tag(*image.info.get("dpi", (0, 0)))
        if image.format == "TIFF":
            if _has_misread_sign(image):
                return _decode_with_tifffile(file, name)
            _check_single_page((page.width for page in ImageSequence.Iterator(image)), name)
            image.seek(0)
            if tag and _get_orientation(image) in _TRANSPOSED:  # Pillow rotates the pixels, but not the tag.
                tag = tag[::-1]
        return _apply_orientation(_convert_to_gray(image, file, name), tag, _get_orientation(image))


def _has_misread_sign(image: Any) -> bool:
    """Pillow reads a uint32 TIFF as signed, and an int8 TIFF as unsigned."""
    bits, is_signed = image.tag_v2.get(_BITS, (1,))[0], image.tag_v2.get(_SAMPLE_FORMAT, (1,))[0] == 2
    return (bits == 8 and is_signed) or (bits == 32 and image.mode == "I" and not is_signed)


def _decode_with_tifffile(file: IO[bytes], name: str) -> tuple[np.ndarray, Tag]:
    """Decode a TIFF whose dtype Pillow does not support."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength, name)
        _check_single_page((frame.aspage().imagewidth for frame in tiff.pages), name)
        pixels = page.asarray()
        gray = as_grayscale(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels, name)
        gray = 255 - gray if page.photometric == _WHITE_IS_ZERO else gray
        tag = _make_tag(*page.get_resolution("inch")) if page.resolutionunit > 1 else None
        return _apply_orientation(gray, tag, page.tags.valueof(_ORIENTATION))


def _check_single_page(widths: Iterator[int], name: str) -> None:
    """Reject a TIFF with further pages other than a few thumbnails, because only the first is decoded."""
    max_width = min(next(widths) / 2, _MAX_THUMBNAIL_WIDTH)
    if any(width > max_width or index >= MAX_THUMBNAIL_COUNT for index, width in enumerate(widths)):
        raise FpwbError(f"{name} has several pages; save each page as a separate file.")


def _convert_to_gray(image: ImageFile, file: IO[bytes], name: str) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        # Pillow inverts a white-is-zero TIFF only if it has 8 bits or fewer.
        is_inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
        return 255 - as_grayscale(image, name) if is_inverted else as_grayscale(image, name)
    is_16_bit = ";16" in str(image.tile)
    gray = image.convert("RGBA").convert("LA") if image.has_transparency_data else image.convert("L")
    if is_16_bit and np.asarray(gray.getchannel("L")).max() < 64:
        # Pillow keeps only the high byte of 16-bit color, which loses most of a 14-bit or smaller range.
        file.seek(0)
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        return as_grayscale(np.array(cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)), name)
    return as_grayscale(gray, name)


def _get_orientation(image: Image.Image) -> Any:
    """Return the EXIF orientation. Pillow applies and removes that of a TIFF when it loads the pixels."""
    with suppress(Exception):  # Damaged EXIF data raises many exception types, and affects no pixel.
        return image.getexif().get(_ORIENTATION)


def _apply_orientation(gray: np.ndarray, tag: Tag, orientation: Any) -> tuple[np.ndarray, Tag]:
    if orientation in _TRANSPOSED:
        gray, tag = gray.T, tag and tag[::-1]
    y_step, x_step = (-1 if orientation in codes else 1 for codes in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(gray[::y_step, ::x_step]), tag


def _make_tag(x_dpi: float, y_dpi: float) -> Tag:
    """Round a stored resolution. Return None for placeholders such as 1, 72 and 96 dpi."""
    x_dpi, y_dpi = float(x_dpi), float(y_dpi)
    if not all(DPI_RANGE[0] < dpi <= DPI_RANGE[1] for dpi in (x_dpi, y_dpi)):
        return None
    ratio = max(x_dpi / y_dpi, y_dpi / x_dpi)
    # Formats with metric units store 500 dpi as 499.999 or 500.38.
    return None if ratio > _MAX_ASPECT_RATIO else (round(x_dpi), round(x_dpi if ratio < 1.02 else y_dpi))

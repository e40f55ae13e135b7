"""Writers that encode a uint8 image in many file formats, for the tests and for benchmarks/formats.py."""

import io
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from fpwb.io.reading import Reader

ORIENTATION = 274


def decode_print(content, name, **options):
    """Decode `content` as `read_print` decodes a file."""
    return Reader(**options).decode_print(io.BytesIO(content), name, Path(name).stem)


def make_pillow_writer(transform=lambda image: image, mode=None, **options):
    def write_image(image, path):
        pillow_image = Image.fromarray(transform(image))
        (pillow_image.convert(mode) if mode else pillow_image).save(path, **options)

    return write_image


def write_shuffled_palette(image, path):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    pillow_image = Image.fromarray(np.argsort(order).astype(np.uint8)[image])
    pillow_image.putpalette(order.repeat(3).tobytes())
    pillow_image.save(path)


def make_rotated_writer(**options):
    def write_image(image, path):
        exif = Image.Exif()
        exif[ORIENTATION] = 6  # display rotated 90 degrees clockwise
        Image.fromarray(np.rot90(image)).save(path, exif=exif, **options)

    return write_image


def make_tiff_writer(transform, **options):
    return lambda image, path: tifffile.imwrite(path, transform(image), **options)


def as_wsq(image):
    """Encode at a compression ratio of 12. The wsq package's own Pillow writer fails under Pillow 13."""
    import _wsq

    return _wsq.compress(image.tobytes(), *image.shape, 12)


def write_12_bit_color(image, path):
    cv2.imencode(path.suffix, np.dstack([as_12_bit(image)] * 3))[1].tofile(path)


def as_uint16(image):
    return image.astype(np.uint16)


def as_12_bit(image):
    return np.rint(image / 255 * 4095).astype(np.uint16)


def convert_ink_to_alpha(image):
    return np.dstack([0 * image] * 3 + [255 - image])


LOSSLESS = {
    **{f"gray.{suffix}": make_pillow_writer() for suffix in ("png", "tif", "bmp", "pgm", "jp2", "gif")},
    "gray.webp": make_pillow_writer(lossless=True),
    "lzw.tiff": make_pillow_writer(compression="tiff_lzw"),
    "Doigt numéro 1.PNG": make_pillow_writer(),
    **{f"rgb.{suffix}": make_pillow_writer(mode="RGB") for suffix in ("png", "bmp", "tif", "ppm")},
    "rgba.png": make_pillow_writer(mode="RGBA"),
    "gray and alpha.png": make_pillow_writer(mode="LA"),
    "ink as alpha.png": make_pillow_writer(convert_ink_to_alpha),
    **{f"palette.{suffix}": write_shuffled_palette for suffix in ("png", "bmp", "tif")},
    **{
        f"16-bit.{suffix}": make_pillow_writer(lambda image: as_uint16(image) * 257)
        for suffix in ("png", "tif", "pgm", "jp2")
    },
    "16-bit shifted.png": make_pillow_writer(lambda image: as_uint16(image) << 8),
    "16-bit big-endian.tif": make_tiff_writer(lambda image: as_uint16(image) * 257, byteorder=">"),
    "16-bit rgb.tif": make_tiff_writer(lambda image: np.dstack([as_uint16(image) * 257] * 3)),
    "12 bits in 16.png": make_pillow_writer(as_12_bit),
    "12 bits in 16 shifted.tif": make_pillow_writer(lambda image: as_uint16(image) << 4),
    "8 bits in 16.png": make_pillow_writer(as_uint16),
    "white is zero.tif": make_tiff_writer(lambda image: 255 - image, photometric="miniswhite"),
    "16-bit white is zero.tif": make_tiff_writer(
        lambda image: as_uint16(255 - image) * 257, photometric="miniswhite"
    ),
    "float to 1.tif": make_pillow_writer(lambda image: image.astype(np.float32) / 255),
    "float to 255.tif": make_pillow_writer(lambda image: image.astype(np.float32)),
    "float64.tif": make_tiff_writer(lambda image: image / 255),
    "float64 white is zero.tif": make_tiff_writer(lambda image: 1 - image / 255, photometric="miniswhite"),
    "float64 rotated.tif": make_tiff_writer(
        lambda image: np.rot90(image) / 255, extratags=[(ORIENTATION, "H", 1, 6)]
    ),
    **{f"12-bit color.{suffix}": write_12_bit_color for suffix in ("png", "tif")},
    "damaged exif.png": make_pillow_writer(exif=b"Exif\0\0garbage!!"),
    **{f"rotated.{suffix}": make_rotated_writer() for suffix in ("png", "tif")},
    "rotated.webp": make_rotated_writer(lossless=True),
    **{f"placeholder {dpi}.png": make_pillow_writer(dpi=(dpi, dpi)) for dpi in (1, 72, 96)},
}


def make_stripes(period=9.0, size=(64, 64)):
    return Image.fromarray(np.uint8(128 + 100 * np.cos(2 * np.pi * np.indices(size[::-1])[1] / period)))


def write_images(directory, *names, **options):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        make_stripes(**options).save(directory / name)
    return directory


def make_rings(period, size=400):
    y, x = np.indices((size, size))
    return np.uint8(128 + 100 * np.cos(2 * np.pi * np.hypot(x - 170, y - 230) / period))

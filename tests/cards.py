"""Synthetic tenprint cards and fingertip photos at 500 dpi, for the tests and benchmarks/pages.py."""

from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fpwb.prints.mockups import stamp_print
from fpwb.ridges.grids import rescale_image

FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
DEVELOPMENT_FONTS = ("DejaVuSans", "DejaVuSerif-Italic", "DejaVuSansMono-Bold")
HELD_OUT_FONTS = ("STIXGeneral", "STIXGeneralBolIta", "cmss10", "cmtt10", "cmr10")
TEXT = "Name of the person fingerprinted minimum illumination DATE OF BIRTH 1987-11-03 signature will fill in"
BOX_SIDE, HEADER_HEIGHT, MARGIN = 740, 1500, 150


def make_empty_card(rng, fonts=DEVELOPMENT_FONTS, row_count=3, column_count=5):
    """Render paragraphs of 5 to 14 pt, a bar code, hatching, a signature, and labeled boxes."""
    width = 2 * MARGIN + column_count * BOX_SIDE
    card = Image.new("L", (width, HEADER_HEIGHT + row_count * BOX_SIDE + MARGIN), 245)
    draw, words = ImageDraw.Draw(card), TEXT.split()

    def load_font(size_pt):
        return ImageFont.truetype(FONT_DIRECTORY / f"{rng.choice(fonts)}.ttf", size_pt * 500 / 72)

    for left in range(MARGIN, width - MARGIN, 2 * BOX_SIDE):
        size_pt = rng.uniform(5, 14)
        lines = [" ".join(rng.choice(words, int(45 / size_pt))) for _ in range(int(100 / size_pt))]
        draw.multiline_text((left, MARGIN), "\n".join(lines), 20, load_font(size_pt))
    for x in MARGIN + np.cumsum(rng.choice([8, 10, 16], 50)):
        draw.line([x, 1150, x, 1420], 10, int(rng.integers(3, 7)))
    for x in range(950, 1300, 13):
        draw.line([x, 1420, x + 270, 1150], 60, 4)
    signature = cv2.GaussianBlur(rng.normal(0, 330, (900, 2)), (1, 0), 0, sigmaY=7)
    draw.line((signature + np.linspace((1700, 1280), (2500, 1280), 900)).ravel().tolist(), 50, 6)
    for x, y in compute_box_centers(row_count, column_count) - BOX_SIDE / 2:
        draw.rectangle([x, y, x + BOX_SIDE, y + BOX_SIDE], outline=20, width=4)
        draw.text((x + 30, y + 15), " ".join(rng.choice(words, 2)).upper(), 20, load_font(7))
    return np.array(card)


def compute_box_centers(row_count, column_count):
    """Return the (x, y) center of each box, in reading order."""
    cells = np.array([(x + 0.5, y + 0.5) for y in range(row_count) for x in range(column_count)])
    return cells * BOX_SIDE + (MARGIN, HEADER_HEIGHT)


def make_filled_card(prints, rng, fonts=DEVELOPMENT_FONTS, row_count=3, column_count=5):
    """Return a card with a randomly translated print in each of its first boxes, and the prints' centers."""
    card = make_empty_card(rng, fonts, row_count, column_count)
    offsets = rng.uniform(-60, 60, (len(prints), 2))
    centers = compute_box_centers(row_count, column_count)[: len(prints)] + offsets
    for print_, center in zip(prints, centers, strict=True):
        stamp_print(card, print_, center)
    return card, centers


def make_fingertip_photo(print_, rng):
    """Simulate a grayscale photo of the finger: mirrored and shaded, with low-contrast light ridges."""
    ink = 255 - print_.standard[:, ::-1].astype(np.float32)
    ridges = np.pad(ink - cv2.GaussianBlur(ink, (0, 0), 6), 250)
    y, x = (np.indices(ridges.shape).T - np.divide(ridges.shape, 2)).T
    height, width = print_.standard.shape
    radius = np.hypot(x / (0.5 * width), np.minimum(y, 0) / (0.5 * height))
    skin = 110 + 70 * np.sqrt(np.clip(1 - radius**2, 0, 1)) + 4 * ridges / ridges[250:-250, 250:-250].std()
    background = cv2.resize(rng.uniform(20, 220, (12, 12)), ridges.shape[::-1], interpolation=cv2.INTER_CUBIC)
    photo = rescale_image(np.where(radius < 1, skin, background), rng.uniform(1.2, 3))
    return (photo + rng.normal(0, 3, photo.shape)).clip(0, 255).astype(np.uint8)

"""Different fingers on one form, or over one residue, must match no more often than on blank paper.

    python benchmarks/forms.py DATA

DATA holds minex/ and socofing/. The forms use a script font and the Liberation fonts, which must be
installed. The field's network was trained on none of them. Each form is tried with the default field, and
with the classical one.
"""

import argparse
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

import fpwb
from fpwb.common.errors import NoRidgesError
from fpwb.minutiae.matching import THRESHOLD

HEIGHT, WIDTH = 760, 640
FINGER_COUNT = 15
TEXT = "Name of the person printed, with the date (2031-04-17) and the clerk's SIGNATURE "
FONTS = ("LiberationSerif-Regular.ttf", "LiberationSans-Bold.ttf", "LiberationMono-Italic.ttf")


def render_text(font, size_pt, tops):
    """Return the reflectance of a page with a line of text at each y in `tops`."""
    page = Image.new("L", (WIDTH, HEIGHT), 255)
    for line, top in enumerate(tops):
        words = (2 * TEXT)[17 * line % len(TEXT) :]
        ImageDraw.Draw(page).text((8, top), words, 20, ImageFont.truetype(font, round(size_pt * 500 / 72)))
    return np.asarray(page) / 255


def render_ruled_form():
    page = np.full((HEIGHT, WIDTH), 255, np.uint8)
    cv2.rectangle(page, (170, 170), (480, 600), 30, 5)
    page[290:294], page[470:473], page[:, 300:303] = 30, 30, 30
    for top, words in ((120, "R. thumb 4471"), (420, "taken twice"), (700, "signed, on file")):
        cv2.putText(page, words, (30, top), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 2.8, 50, 4, cv2.LINE_AA)
    return page / 255


def center_on_page(image, translation=(0, 0)):
    """Return the reflectance of a white page with the print at its center, plus `translation`."""
    reflectance = np.minimum(image / np.percentile(image, 90), 1)
    left, top = (np.array([WIDTH, HEIGHT]) - image.shape[::-1]) // 2 + translation
    return cv2.warpAffine(
        reflectance, np.array([[1.0, 0, left], [0, 1, top]]), (WIDTH, HEIGHT), borderValue=1
    )


def make_forms(residue, fonts=FONTS):
    serif, bold, italic = fonts
    return {
        "blank paper": np.ones((HEIGHT, WIDTH)),
        "10 pt text beside": render_text(serif, 10, (30, 100, 620, 690)),
        "4 pt text beside": render_text(bold, 4, [*range(10, 150, 32), *range(610, 740, 32)]),
        "10 pt text across": render_text(italic, 10, (260, 420)),
        "6 pt text all over": render_text(serif, 6, range(20, 740, 70)),
        "box, rules and script": render_ruled_form(),
        **{
            f"residue at {opacity:.0%}": 1 - opacity * (1 - center_on_page(residue, (90, 70)))
            for opacity in (0.15, 0.25, 0.35)
        },
    }


def extract_from_page(reflectance, settings):
    return fpwb.extract_minutiae(
        fpwb.Fingerprint(np.rint(245 * reflectance).astype(np.uint8), dpi=500), settings
    )


def compute_score(first, second):
    try:
        return fpwb.match(first, second)
    except NoRidgesError:
        return 0


def evaluate_form(form, images, settings):
    templates = [extract_from_page(form * center_on_page(image), settings) for image in images]
    scores = np.array([compute_score(*pair) for pair in combinations(templates, 2)])
    return {
        f"matches of {len(scores)}": np.count_nonzero(scores >= THRESHOLD),
        "highest score": round(scores.max()),
        "minutiae per print": round(np.mean([len(minutiae) for minutiae in templates])),
        "cells on the empty form": extract_from_page(form, settings).steps.field.mask.sum(),
    }


def count_frame_minutiae(data, settings):
    """Count SOCOFing prints with a minutia on their 2 to 4 px frame, and those with 4 or more minutiae."""
    templates = [fpwb.extract_minutiae(print_, settings) for print_ in fpwb.open_dataset(data / "socofing")]
    on_frame = [
        (minutiae.points < 2.5) | (minutiae.points > np.subtract(minutiae.shape[::-1], 5.5))
        for minutiae in templates
    ]
    return sum(mask.any() for mask in on_frame), sum(len(minutiae) >= 4 for minutiae in templates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    held_out = [print_ for print_ in fpwb.open_dataset(data / "minex") if print_.name.startswith("a")][2::9]
    residue, *images = (print_.image for print_ in held_out[: FINGER_COUNT + 1])
    for method in ("network", "spectra"):
        settings = fpwb.Extractor().replace({"field.method": method})
        rows = {name: evaluate_form(form, images, settings) for name, form in make_forms(residue).items()}
        print(method, pd.DataFrame(rows).T.to_string(), sep="\n")
        print(
            "SOCOFing: {} prints have minutiae on the frame, and {} can be matched\n".format(
                *count_frame_minutiae(data, settings)
            )
        )

"""The part of NIST Special Database 4 that may be trained on."""

from pathlib import Path

import numpy as np
from PIL import Image

LAST_FINGER = 800  # Later fingers are for testing, and are never read.
FIRST_MATCHER_FINGER = 601  # The networks that feed the matcher see none of the fingers that calibrate it.
IMAGE_SIZE = 512


def find_nist_pairs(directory: Path, first_finger: int, last_finger: int) -> list[tuple[Path, Path]]:
    """Return the paths of both impressions of each finger in the inclusive range, under `directory`."""
    paths = {
        (int(path.name[1:5]), path.name[0]): path
        for path in directory.rglob("[fs][0-9][0-9][0-9][0-9]_[0-9][0-9].*")
        if path.suffix in (".png", ".jp2")
    }
    fingers = range(first_finger, min(last_finger, LAST_FINGER) + 1)
    pairs = [(paths[n, "f"], paths[n, "s"]) for n in fingers if {(n, "f"), (n, "s")} <= paths.keys()]
    if not pairs:
        raise SystemExit(f"{directory} has no pair of NIST-4's fingers {first_finger} to {last_finger}.")
    return pairs


def read_image(path: Path) -> np.ndarray:
    """Return the uint8 pixels of a NIST-4 image."""
    with Image.open(path) as image:
        return np.array(image.convert("L"))


def read_classes(image_path: Path) -> str:
    """Return the one or two class letters in the History line of the image's text file."""
    return image_path.with_suffix(".txt").read_text().partition("History:")[2].split()[1]

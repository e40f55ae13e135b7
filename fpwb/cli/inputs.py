"""Opening the prints that a command's options name."""

import sys
from argparse import Namespace

from fpwb.core import Dataset, as_images
from fpwb.io import open_dataset
from fpwb.io.datasets import open_paths


def open_images(options: Namespace) -> Dataset:
    """Open `options.paths` as one Dataset of images, and print its notes to stderr."""
    prints = open_paths(options.paths, options.dpi, options.polarity, options.capture)
    sys.stderr.writelines(f"{note}\n" for note in prints.notes)
    return as_images(prints)


def open_labeled(path: str, options: Namespace) -> Dataset:
    """Open `path` with the reading and labeling options."""
    labels, names = options.labels, options.names
    return open_dataset(path, labels, options.dpi, options.polarity, names=names, capture=options.capture)

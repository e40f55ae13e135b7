"""Helpers for tests of the command line."""

from PIL import Image

import fpwb
from fpwb.cli import main

SAMPLE = fpwb.open_dataset("sample")


def save_sample(index, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(SAMPLE[index].image).save(path, compress_level=1)
    return path


def run_command(*arguments):
    return main(list(map(str, arguments)))


def read_outputs(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}

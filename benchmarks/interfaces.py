"""Wall time of the public functions, commands and explorers, each on a small and a large input.

    python benchmarks/interfaces.py DATA

DATA holds nist4/. One print is an untagged file of 512 px square, or the same enlarged to 2,048; a
collection is 60 or 600 prints. No feature is cached. A command's time includes starting Python; an
explorer's ends at its first picture.
"""

import argparse
import inspect
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image
from scale import measure_time

import fpwb
from fpwb import views
from fpwb.experiments import audit, cross_validate, evaluate_search, verify

DATASET_EXPLORERS = (
    "DescriptorExplorer",
    "ConfusionExplorer",
    "RetrievalExplorer",
    "MatchExplorer",
    "ComparisonExplorer",
)


def make_command_job(*arguments):
    run = partial(subprocess.run, check=True, capture_output=True)
    return lambda: run(
        [
            sys.executable,
            "-m",
            "fpwb",
            *(argument() if callable(argument) else argument for argument in arguments),
        ]
    )


def list_jobs(file, directory):
    print_, prints = fpwb.read_print(file), fpwb.open_dataset(directory)
    minutiae, gallery = fpwb.extract_minutiae(print_), fpwb.Gallery(prints)
    make_directory = partial(tempfile.mkdtemp, dir=".")
    yield from {
        "read_print": partial(fpwb.read_print, file),
        "find_prints": partial(fpwb.find_prints, file),
        "describe": lambda: fpwb.describe(replace(print_)),  # A copy has no cached properties.
        "classify_print": lambda: fpwb.classify_print(replace(print_)),
        "extract_minutiae": lambda: fpwb.extract_minutiae(replace(print_)),
        "assess_quality": lambda: fpwb.assess_quality(replace(print_)),
        "match, the first time": lambda: fpwb.match(replace(minutiae), replace(minutiae)),
        "Minutiae.save": partial(minutiae.save, "minutiae.csv"),
        "read_minutiae": partial(fpwb.read_minutiae, "minutiae.csv"),
        "fpwb match": make_command_job("match", file, file),
        "fpwb split": make_command_job("split", file, "--out", make_directory),
        "open_dataset": partial(fpwb.open_dataset, directory),
        "PatternClassifier.fit": partial(fpwb.PatternClassifier().fit, prints),
        "Gallery": partial(fpwb.Gallery, prints),
        "Gallery.search": partial(gallery.search, prints[0]),
        "cross_validate": partial(cross_validate, prints),
        "evaluate_search": partial(evaluate_search, prints),
        "verify": lambda: verify(prints).eer,
        "audit": partial(audit, prints),
        "fpwb classify": make_command_job("classify", directory),
        "fpwb quality": make_command_job("quality", directory),
        "fpwb evaluate": make_command_job("evaluate", directory, "--out", make_directory),
        "fpwb minutiae": make_command_job("minutiae", directory, "--out", make_directory),
        "fpwb minutiae --overlays": make_command_job(
            "minutiae", directory, "--overlays", "--out", make_directory
        ),
        "fpwb reproduce": make_command_job("reproduce", directory, "--out", make_directory),
    }.items()
    for name in views.EXPLORERS:
        if "prints" in inspect.signature(explorer := getattr(views, name)).parameters:
            yield name, partial(explorer, prints if name in DATASET_EXPLORERS else print_)


def measure_job(job):
    """Return the wall time in seconds. A job under 3 s is repeated, which excludes loading its code."""
    first_s = measure_time(job, 1, time.perf_counter)
    return first_s if first_s > 3 else measure_time(job, 1, time.perf_counter)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    large_directory, rows = parser.parse_args().data.absolute() / "nist4", {}
    os.environ["FPWB_CACHE"] = "off"
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        prints, small_directory = fpwb.open_dataset(large_directory), Path("subset")
        small_directory.mkdir()
        for name in prints.names[:30] + prints.names[300:330]:
            for file in large_directory.rglob(f"{name}.*"):
                shutil.copy(file, small_directory)
        for size, side_length, directory in (
            ("small", 512, small_directory),
            ("large", 2048, large_directory),
        ):
            Image.fromarray(prints[10].image).resize((side_length, side_length)).save(f"{size}.png")
            rows[size] = {name: measure_job(job) for name, job in list_jobs(f"{size}.png", directory)}
    print(pd.DataFrame(rows).round(3).to_string())


if __name__ == "__main__":
    main()

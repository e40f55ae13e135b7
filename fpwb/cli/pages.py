"""The commands `split` and `sheet`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import fpwb
from fpwb.capture import write_sheet
from fpwb.cli.commands import report_errors
from fpwb.cli.inputs import open_images
from fpwb.common import Failure, OutputDirectory, map_parallel, write_atomically, write_csv
from fpwb.common.digests import hash_repr

LOCATIONS_FILE = "fpwb-places.csv"


def run_split(options: Namespace) -> int:
    output = OutputDirectory(options.out)
    results = list(map_parallel(_split_page, open_images(options), "Pages"))
    status = report_errors(result.reason for result in results if isinstance(result, Failure))
    prints = [print_ for result in results if not isinstance(result, Failure) for print_ in result]
    if not prints:
        return 2
    data_digest = hash_repr([(print_.name, print_.digest) for print_ in prints])
    with output.stage_files("split", data_digest) as staging:
        _save_prints(prints, staging)
    print(f"Saved {len(prints)} prints in {options.out}; {LOCATIONS_FILE} has their locations and estimates.")
    return status


def _split_page(page: fpwb.Fingerprint) -> list[fpwb.Fingerprint]:
    if prints := [page] if page.place else fpwb.find_prints(page):  # A sheet is split when it is opened.
        return prints
    raise fpwb.FpwbError(f"{page.name} shows no prints; check that the image resolves the ridges.")


def _save_prints(prints: list[fpwb.Fingerprint], directory: Path) -> None:
    """Save the images, their locations on the page and, if any finger is known, a labels table."""
    for print_ in prints:
        dpi_tag = None if print_.dpi_guessed else (print_.dpi, print_.dpi)  # An estimate is never tagged.
        with write_atomically(directory / f"{print_.name}.png", private=True) as file:
            Image.fromarray(print_.image).save(file, "PNG", dpi=dpi_tag)
    rows = [(print_.name, *np.mean(print_.place or (), axis=0).round(), print_.guesses) for print_ in prints]
    write_csv(directory / LOCATIONS_FILE, pd.DataFrame(rows, columns=["name", "x", "y", "guessed"]))
    rows = [(f"{print_.name}.png", print_.finger, print_.impression) for print_ in prints if print_.finger]
    if rows:
        write_csv(directory / "labels.csv", pd.DataFrame(rows, columns=["name", "finger", "impression"]))


def run_sheet(options: Namespace) -> None:
    write_sheet(options.out, options.paper)
    print(f"Saved {options.out}. Print it at 100% scale, one sheet per subject.")

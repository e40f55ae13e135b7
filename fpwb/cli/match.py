"""The command `match`."""

from argparse import Namespace
from functools import partial

import fpwb
from fpwb.common import Source, resolve_path
from fpwb.core.fingerprint import check_options
from fpwb.io.template_collections import is_template
from fpwb.io.templates import read_for_matching
from fpwb.minutiae.matching import THRESHOLD


def run_match(options: Namespace) -> None:
    check_options(options.dpi, options.polarity)
    results = map(partial(_load_minutiae, options), options.files, options.view, strict=True)
    templates, notes = zip(*results, strict=True)
    score = fpwb.match(*templates)
    decision = "a match" if score >= THRESHOLD else "no match"
    print(f"{score:.1f} dB: {decision} at the threshold of {THRESHOLD:g} dB")
    for path, note in zip(options.files, notes, strict=True):
        if note:
            print(f"{path}: {note}")


def _load_minutiae(options: Namespace, path: str, view: int | None) -> tuple[fpwb.Minutiae, str]:
    """Return a file's minutiae, and a note of its estimated properties. A template's dpi overrides --dpi."""
    if is_template(source := Source(resolve_path(path))):
        has_image = not all(is_template(Source(resolve_path(file))) for file in options.files)
        minutiae = read_for_matching(source, options.dpi, view, has_image)
        return minutiae, f"{minutiae.dpi:.0f} dpi (guessed)" if minutiae.dpi_guessed else ""
    if source.path.suffix.lower() == ".csv" and source.path.is_file():
        raise fpwb.FpwbError(f"{path} is not a table of minutiae; it needs the columns x, y and angle_deg.")
    print_ = fpwb.read_print(path, options.dpi, options.polarity, options.capture)
    return fpwb.extract_minutiae(print_), print_.guesses

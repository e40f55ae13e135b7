"""The commands `classify` and `quality`, which compute a table with one row per print."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import fpwb
from fpwb.cli.commands import report_errors
from fpwb.cli.inputs import open_images
from fpwb.common import Failure, OutputDirectory, map_parallel
from fpwb.common.files import encode_csv
from fpwb.common.outputs import write_output

type Row = tuple[Any, Any, str | None, str | None]  # two result columns, the error, and the estimates


def run_classify(options: Namespace) -> int:
    return _tabulate_prints(options, _classify_print, ["class", "confidence"])


def _classify_print(print_: fpwb.Fingerprint) -> Row:
    prediction = fpwb.classify_print(print_)
    return prediction.pattern, round(prediction.confidence, 3), None, print_.guesses or None


def run_quality(options: Namespace) -> int:
    return _tabulate_prints(options, _assess_print, ["quality", "advice"])


def _assess_print(print_: fpwb.Fingerprint) -> Row:
    quality = fpwb.assess_quality(print_)
    return quality.score, quality.advice, None, print_.guesses or None


def _tabulate_prints(options: Namespace, make_row: Callable[[Any], Row], columns: list[str]) -> int:
    """Print the table, or save it as `options.out`, with each print's error and estimated properties."""
    if options.out:
        OutputDirectory(Path(options.out).parent).check_name(Path(options.out).name)
    prints = open_images(options)
    results = map_parallel(make_row, prints, "Prints")
    rows = [(None, None, row.reason, None) if isinstance(row, Failure) else row for row in results]
    table = pd.DataFrame(rows, columns=[*columns, "error", "guessed"], dtype=object)
    table.insert(0, "input", [str(record.source or record.name) for record in prints.records])
    if options.out:
        write_output(options.out, encode_csv(table))
        print(f"Saved the results of {table['error'].isna().sum()} of {len(table)} prints in {options.out}.")
    else:
        table_view = table.drop(columns=["error"] if table["guessed"].count() else ["error", "guessed"])
        print(table_view.where(table_view.notna(), "-").to_string(index=False))
    return report_errors(table["error"].dropna())

"""The command `duplicates`: pairs of prints of one finger in an unlabeled collection."""

import os
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from fpwb.cli.commands import report_errors
from fpwb.common import OutputDirectory
from fpwb.common.files import encode_csv
from fpwb.common.outputs import write_output
from fpwb.core import Dataset
from fpwb.experiments import find_duplicates
from fpwb.io.datasets import open_paths


def run_duplicates(options: Namespace) -> int:
    if options.out:
        OutputDirectory(Path(options.out).parent).check_name(Path(options.out).name)
    prints = _qualify_names(open_paths(options.paths, options.dpi, options.polarity, options.capture))
    with warnings.catch_warnings(action="ignore"):  # The failures are reported below.
        table = find_duplicates(prints, threshold=options.threshold).round(1)
    summary = f"{len(table)} pairs of {len(prints)} prints score {table.attrs['threshold']:.1f} dB or more."
    print(*prints.notes, summary, sep="\n")
    if options.out:
        write_output(options.out, encode_csv(table))
    elif len(table):
        print(table.to_string(index=False))
    return report_errors(failure.reason for failure in table.attrs["failures"])


def _qualify_names(prints: Dataset) -> Dataset:
    """If several collections repeat a name, name each print by its path below their common directory."""
    paths = [Path(row.source.location if row.source else row.name).absolute() for row in prints.records]
    if len(set(prints.names)) == len(prints):
        return prints
    root, rows = os.path.commonpath([path.parent for path in paths]), zip(prints.records, paths, strict=True)
    records = tuple(record._replace(name=path.relative_to(root).as_posix()) for record, path in rows)
    return replace(prints, records=records)

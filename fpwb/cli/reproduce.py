"""The command `reproduce`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import fpwb
from fpwb.cli.commands import report_errors
from fpwb.cli.inputs import open_labeled
from fpwb.common import OutputDirectory
from fpwb.core import Dataset, as_images
from fpwb.experiments import Protocol, evaluate_minutiae
from fpwb.experiments.markup import MARKUP_DIRECTORY
from fpwb.experiments.metrics import compute_accuracy, compute_paper_accuracy
from fpwb.experiments.paper1 import load_paper1_table, reproduce_paper1
from fpwb.experiments.paper1.reproduction import BEST_CELL
from fpwb.experiments.paper2 import NoTruthError
from fpwb.experiments.results import record_provenance
from fpwb.views.paper1 import save_figures


def run_reproduce(options: Namespace) -> int:
    output, prints = OutputDirectory(options.out), as_images(open_labeled(options.dataset, options))
    print(prints, flush=True)
    papers, results, errors = {1: _run_paper1, 2: _run_paper2}, [], []
    with output.stage_files("reproduce", record_provenance(prints)["data"]["digest"]) as directory:
        for run_paper in [papers[options.paper]] if options.paper else papers.values():
            try:
                if (result := run_paper(prints, options, directory)) is not None:
                    results.append(result)
                    errors += [failure.reason for failure in result.failures]
            except fpwb.FpwbError as error:
                errors.append(str(error))
    status = report_errors(dict.fromkeys(errors))
    if results:
        print(f"Saved in {options.out}.")
    return status if results else 2


def _run_paper1(prints: Dataset, options: Namespace, directory: Path) -> Any:
    """Run and save paper 1's experiments. Return the result, or None if no print has a class."""
    if not any(prints.classes):
        print("Paper 1 is skipped. No print has a class; pass a labels table with --labels.")
        return None
    protocol = Protocol.load(options.protocol) if options.protocol else Protocol.paper()
    result = reproduce_paper1(prints, protocol)
    result.save(directory)
    save_figures(result, directory)
    print(f"Paper 1: steerable, 8 orientations, Euclidean. {result.describe_protocol()}")
    cell_result, paper_table = result.results[BEST_CELL], load_paper1_table("table2a")
    accuracy = cell_result.accuracy("paper")
    print(f"  The paper's accuracy: {accuracy:.1%}; published: {compute_paper_accuracy(paper_table):.2%}.")
    print(f"  Plain accuracy: {cell_result.accuracy():.1%}; published: {compute_accuracy(paper_table):.2%}.")
    return result


def _run_paper2(prints: Dataset, options: Namespace, directory: Path) -> Any:
    """Run and save paper 2's experiment. Return the result, or None if no print has ground truth."""
    try:
        result = evaluate_minutiae(prints, fpwb.Extractor.paper(), markup=options.markup or MARKUP_DIRECTORY)
    except NoTruthError as error:
        print(f"Paper 2 is skipped. {error}")
        return None
    result.save_tables(directory)
    print(f"Paper 2: no split; {len(result.rows):,} of {len(prints):,} prints have truth and are tested.")
    accuracy = result.compute_measures()["A"]
    print(f"  A = 1 - (spurious + missed) / true minutiae: {accuracy:.1%}; published: 88.4%.")
    return result

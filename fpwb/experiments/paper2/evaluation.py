"""Paper 2's experiment: counts of spurious and missed minutiae against ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

import pandas as pd

from fpwb.common import Arrays, PathLike, memoize, resolve_path
from fpwb.core import Fingerprint, Minutiae, as_dataset
from fpwb.experiments.markup import MARKUP_DIRECTORY
from fpwb.experiments.metrics.minutiae import Tolerance, assign_minutiae, score_minutiae
from fpwb.experiments.pairs import check_extractor_for
from fpwb.experiments.paper2.accuracy import COUNT_COLUMNS, MinutiaeAccuracy
from fpwb.experiments.paper2.truth import NoTruthError, find_references, get_true_minutiae, rescale_reference
from fpwb.experiments.protocols import get_finger_keys
from fpwb.experiments.results import map_prints, record_provenance
from fpwb.minutiae import Extraction, Extractor, extract_minutiae
from fpwb.minutiae.matching import enrollment
from fpwb.minutiae.matching.enrollment import AnyExtractor


def measure_errors(minutiae: Minutiae, truth: Minutiae, depth: Any, tolerance: Tolerance) -> dict[str, Any]:
    """Return one print's row of `MinutiaeAccuracy.rows`, without its name and finger."""
    _, distances, angles = assign_minutiae(minutiae, truth, tolerance)
    row = dict(zip(COUNT_COLUMNS, astuple(score_minutiae(minutiae, truth, tolerance, depth)), strict=True))
    row |= {"paired": len(angles), "position_px": distances.sum(), "direction_deg": angles.sum()}
    if isinstance(minutiae, Extraction):
        curves = minutiae.steps.graph.curves
        row |= {"turning_deg": curves.compute_total_curvature(), "length_px": float(curves.lengths.sum())}
        row |= {f"{stage}_s": duration for stage, duration in minutiae.steps.seconds.items()}
    return row


def _extract_arrays(print_: Fingerprint, extractor: AnyExtractor) -> Arrays:
    """Run a custom extractor, and convert its minutiae to arrays for the cache."""
    minutiae = enrollment.run_extractor(print_, extractor)
    return enrollment.serialize_minutiae(Minutiae(minutiae.table, minutiae.dpi, minutiae.shape))


def _evaluate_print(variants: list[Any], tolerance: Tolerance, markup: Any, task: Any) -> list[Any]:
    """Return one print's row for each variant, or no rows if it has no ground truth.

    `task` is a one-print Dataset, so that the worker reads the image, and a reference template or None.
    """
    (print_,), reference = task
    truth = get_true_minutiae(print_, markup) if reference is None else (reference, None)
    if truth is None:
        return []
    rows, extraction = [], None
    for variant in variants:
        if isinstance(print_, Minutiae):
            minutiae = print_
        elif isinstance(variant, Extractor):
            minutiae = extraction = extract_minutiae(print_, variant, extraction)
        else:
            minutiae = enrollment.restore_minutiae(variant(print_))
        true_minutiae = truth[0] if reference is None else rescale_reference(reference, minutiae)
        rows.append(measure_errors(minutiae, true_minutiae, truth[1], tolerance))
    return rows


def evaluate_variants(
    prints: Sequence[Any],
    variants: Mapping[str, AnyExtractor],
    tolerance: Tolerance = Tolerance(),
    markup: PathLike | None = MARKUP_DIRECTORY,
    truth: Sequence[Any] | None = None,
) -> dict[str, MinutiaeAccuracy]:
    """Run `evaluate_minutiae` for several extractors, reusing the stages that they have in common.

    Parameters
    ----------
    prints, tolerance, markup, truth
        As for `evaluate_minutiae`.
    variants : mapping of str to Extractor or callable
        Extractors by name.

    Returns
    -------
    dict of str to MinutiaeAccuracy
    """
    prints = as_dataset(prints)
    markup = markup and resolve_path(markup).absolute()  # A worker may have another working directory.
    for extractor in variants.values():
        check_extractor_for(prints, extractor)
    settings: dict[str, Any] = {"tolerance": tolerance}
    references = [None] * len(prints)
    if truth is not None:
        prints, references = find_references(prints, as_dataset(truth))
        settings["truth"] = record_provenance(truth)["data"]
    elif prints.holds_templates:
        raise NoTruthError(f"{prints.title} contains templates, which have no markup; pass truth.")
    tasks = [(prints[index : index + 1], reference) for index, reference in enumerate(references)]
    extractors = [v if isinstance(v, Extractor) else memoize(_extract_arrays, v) for v in variants.values()]
    rows, failures = map_prints(partial(_evaluate_print, extractors, tolerance, markup), tasks, "Extracting")
    if not (indices := [index for index in range(len(rows)) if rows[index]]):
        raise NoTruthError("No print has true minutiae; create markup in notebook 07, or pass truth.")
    fingers, results = get_finger_keys(prints), {}
    for k, (name, extractor) in enumerate(variants.items()):
        table = pd.DataFrame({"name": prints.names[i], "finger": fingers[i]} | rows[i][k] for i in indices)
        results[name] = MinutiaeAccuracy(table, {"extractor": extractor, **settings}, prints, failures)
    return results


def evaluate_minutiae(
    prints: Sequence[Any],
    extractor: AnyExtractor = Extractor(),
    tolerance: Tolerance = Tolerance(),
    markup: PathLike | None = MARKUP_DIRECTORY,
    truth: Sequence[Any] | None = None,
) -> MinutiaeAccuracy:
    """Score the extracted minutiae of the prints that have ground truth.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Synthetic or marked prints. With `truth`, any images or templates.
    extractor : Extractor or callable
        As for `verify`. `Extractor.paper()` gives paper 2's experiment.
    tolerance : Tolerance
        Pairing tolerances and border width.
    markup : path-like or None
        Markup directory, or None to ignore markup.
    truth : sequence of Minutiae, optional
        Reference templates, named like the prints, to use as the only ground truth. Each is converted from
        its own dpi to its print's.

    Returns
    -------
    MinutiaeAccuracy

    Raises
    ------
    NoTruthError
        If no print has ground truth.

    Examples
    --------
    >>> import fpwb
    >>> bool(evaluate_minutiae(fpwb.open_dataset("sample")[:3], markup=None).score.f1 > 0.9)
    True
    """
    return evaluate_variants(prints, {"": extractor}, tolerance, markup, truth)[""]

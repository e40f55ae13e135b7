"""Selection of the pairs of prints to compare, enrollment, and scoring of the pairs."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fpwb.classify.distances import Metric, check_metric, compute_pair_distances
from fpwb.common import Arrays, Failure, FpwbError, NoRidgesError, map_parallel, memoize
from fpwb.core import Dataset, Fingerprint, Minutiae, as_images
from fpwb.experiments.protocols import find_first_impressions, require_fingers
from fpwb.experiments.results import ENROLLED_DIGESTS, get_digest, map_or_raise, map_prints
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import Matcher, enrollment
from fpwb.minutiae.matching.template import check_matchable
from fpwb.texture import describe_all
from fpwb.texture.features import stack_features
from fpwb.texture.vectors import AnyDescriptor, call_descriptor, check_descriptor

#: A smaller task can be canceled sooner, but sends more copies of a template to a process.
PAIRS_PER_TASK = ContextVar("pairs_per_task", default=500)


def choose_pairs(fingers: np.ndarray, max_impostor_pairs: float) -> np.ndarray:
    """Return (n, 2) indices of all mated pairs and of all, or a seeded sample of, the non-mated pairs."""
    ids = np.unique(fingers, return_inverse=True)[1]
    impostor_count = (len(ids) ** 2 - np.square(np.bincount(ids)).sum()) / 2
    rate, rng = max_impostor_pairs / max(impostor_count, 1), np.random.default_rng(0)
    partners = [np.flatnonzero((ids[:i] == ids[i]) | (rng.random(i) < rate)) for i in range(len(ids))]
    return np.column_stack([np.concatenate(partners), np.arange(len(ids)).repeat(list(map(len, partners)))])


def is_mated(pairs: np.ndarray, fingers: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs whose prints are of the same finger."""
    return np.equal(*np.unique(fingers, return_inverse=True)[1].astype(np.int32)[pairs.T])


def is_in_fvc_protocol(pairs: np.ndarray, prints: Dataset) -> np.ndarray:
    """Return a mask of FVC's pairs: all mated pairs, and the non-mated pairs of first impressions."""
    first_impressions = find_first_impressions(prints)
    return np.equal(*first_impressions[pairs.T]) | (first_impressions[pairs] == pairs).all(axis=1)


def check_protocol(protocol: Any) -> None:
    """Raise FpwbError unless `protocol` names a verification protocol."""
    if protocol not in ("all", "fvc"):
        raise FpwbError(f"protocol must be 'all' or 'fvc'; got {protocol!r}.")


def select_protocol_pairs(prints: Dataset, protocol: str, max_impostor_pairs: int) -> np.ndarray:
    """Return the pairs of `protocol` within each set. Pairs across sensors would be trivially non-mated."""
    check_protocol(protocol)
    fingers, sets = require_fingers(prints, "or name the files like 101_1.tif"), np.array(prints.sets)
    pairs = [np.empty((0, 2), int)]
    for name in dict.fromkeys(prints.sets):
        indices = np.flatnonzero(sets == name)
        if protocol == "fvc":
            pairs.append(indices[choose_pairs(fingers[indices], 0)])
            indices = indices[np.unique(find_first_impressions(prints[indices]))]
        pairs.append(indices[choose_pairs(fingers[indices], max_impostor_pairs)])
    return np.concatenate(pairs)


def count_protocol_pairs(prints: Dataset, protocol: str) -> int:
    """Return the number of pairs that `protocol` has within the sets, before any sampling."""
    fingers, sizes = pd.Series(prints.fingers), pd.Series(prints.sets).value_counts()
    if protocol == "fvc":
        sizes = [*fingers.value_counts(), *fingers.groupby(prints.sets).nunique()]
    return sum(math.comb(size, 2) for size in sizes)


def check_extractor_for(prints: Dataset, extractor: Any) -> None:
    """Raise FpwbError unless `extractor` can be applied to `prints`."""
    enrollment.check_extractor(extractor)
    if inspect.isfunction(extractor):
        try:
            inspect.signature(extractor, follow_wrapped=False).bind("print")
        except TypeError:
            hint = "if it is a matcher, pass it as matcher=, or to compare as {'matcher': ...}"
            raise FpwbError(f"extractor {extractor.__name__} must take one print; {hint}.") from None
    if prints.holds_templates and extractor != Extractor():
        raise FpwbError(f"{prints.title} contains templates, so there is nothing to extract; omit extractor.")


def enroll_prints(
    prints: Dataset, extractor: enrollment.AnyExtractor, matcher: enrollment.AnyMatcher = Matcher()
) -> tuple[list[Any], list[Failure]]:
    """Return each print's anonymous template, with None where enrollment failed, and the failures.

    Templates are Minutiae, unless both `extractor` and `matcher` are functions. `prints` keeps the digests of
    this run, so pass a copy of a user's Dataset, whose files may change later.
    """
    check_extractor_for(prints, extractor)
    enroll = _extract_template if callable(extractor) and callable(matcher) else enrollment.enroll_print
    enroll_item = _enroll_template if prints.holds_templates else memoize(enroll, extractor)
    outputs, failures = map_prints(partial(_pair_with_digest, enroll_item), prints, "Extracting")
    ENROLLED_DIGESTS[prints] = {index: output[1] for index, output in enumerate(outputs) if output}
    return [output and _restore_template(output[0]) for output in outputs], failures


def _pair_with_digest(enroll_item: Callable[[Any], Any], print_: Any) -> tuple[Any, Any]:
    return enroll_item(print_), get_digest(print_)


def _restore_template(output: Any) -> Any:
    """Invert `_extract_template`."""
    return enrollment.restore_minutiae(output) if isinstance(output, dict) else output[0]


def _extract_template(print_: Fingerprint, extractor: Any) -> Any:
    """Return the arrays of Minutiae, or any other template as a 1-tuple, which `memoize` does not store."""
    if isinstance(template := extractor(print_.strip_labels()), Minutiae):
        return enrollment.enroll_print(print_, lambda _: template)
    if template is None:
        raise NoRidgesError(f"The extractor returned None for {print_.name}.")
    return (template,)


def _enroll_template(template: Any) -> Arrays:
    """Check that `template` can be matched, and convert it to arrays."""
    check_matchable(template, template.name)
    return enrollment.serialize_minutiae(template)


def score_pairs(templates: Sequence[Any], pairs: np.ndarray, matcher: Any) -> np.ndarray:
    """Return the score of each pair; NaN if a template is None or the matcher raises NoRidgesError."""
    chunks = np.array_split(np.fromiter(templates, object)[pairs], 1 + len(pairs) // PAIRS_PER_TASK.get())
    score_chunk = partial(_score_chunk, enrollment.make_scorer(matcher))
    return np.concatenate(list(map_or_raise(score_chunk, chunks, "Matching")))


def _score_chunk(scorer: enrollment.Scorer, chunk: np.ndarray) -> np.ndarray:
    """Score an (n, 2) object array of templates."""
    scores = np.full(len(chunk), np.nan)
    for index, (probe, reference) in enumerate(chunk.tolist()):
        if probe is not None and reference is not None:
            with suppress(NoRidgesError):
                scores[index] = scorer(probe, reference)
    return scores


def measure_pairs(
    prints: Dataset, pairs: np.ndarray, descriptor: AnyDescriptor, metric: Metric
) -> tuple[np.ndarray, list[Failure]]:
    """Return the distance of each pair's feature vectors, with NaN where a print failed, and the failures."""
    check_metric(metric)
    check_descriptor(descriptor)
    if callable(descriptor):  # Unlike describe_all, this does not segment each print first.
        outputs = map_parallel(memoize(_embed_print, descriptor), as_images(prints), "Describing")
        [features] = stack_features(outputs, prints.names)
    else:
        features = describe_all(prints, descriptor)
    distances, is_usable = np.full(len(pairs), np.nan), features.usable[pairs].all(axis=1)
    distances[is_usable] = compute_pair_distances(features.vectors, pairs[is_usable], metric)
    return distances, features.failures


def _embed_print(print_: Fingerprint, descriptor: Any) -> Arrays:
    return {"vector": call_descriptor(print_, descriptor)}

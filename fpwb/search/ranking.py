"""The search cascade: each stage re-ranks the top candidates of the previous stage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fpwb.common import Arrays
from fpwb.core import Minutiae
from fpwb.minutiae.matching import Matcher, prepare_template
from fpwb.minutiae.matching.enrollment import restore_matchable_minutiae
from fpwb.search import stages
from fpwb.search.neighborhoods import score_neighborhoods
from fpwb.search.store import EntryStore

FINE_FACTOR = 4  # the fine stage's shortlist, as a multiple of the minutiae stage's
QUICK_SHORTLIST = 16
QUICK_FACTOR = 10  # A gallery of more than this many shortlists gets a quick pass first.
_EARLY_EXIT_MARGIN = 20  # dB above a false match rate of 1 / gallery size: a false positive in 100 searches
_MAX_RESCANNED_COUNT = 100_000  # entries that the full pass scans after a quick one
_INDEX_SCORE_PER_NAT = 30.0  # the index score that divides the distance by e
_SCALES = 1.15 ** np.array([-2, -1, 1, 2])  # of the probe, where a dpi is guessed
_SCALE_DISCOUNT = 0.85  # factor on the index score at those scales


class Ranking:
    """The entries' rows, nearest first, with the distance and the name of the last stage of each."""

    def __init__(self, stage: str, distances: np.ndarray, order: np.ndarray | None = None) -> None:
        self.order = np.argsort(distances, kind="stable") if order is None else order
        self.distances = distances[self.order].astype(float)
        self.stages = np.array([stage], object).repeat(len(distances))

    def rerank(self, stage: str, distances: np.ndarray) -> np.ndarray:
        """Sort the first entries by their new `distances`, and return the permutation."""
        count, permutation = len(distances), np.argsort(distances, kind="stable")
        self.order[:count], self.distances[:count] = self.order[permutation], distances[permutation]
        self.stages[:count] = stage
        # The stages have different scales, so the remainder is offset to keep the distances increasing.
        offset = float(distances.max()) * (1 + 1e-9) - self.distances[count:].min(initial=np.inf)
        self.distances[count:] += max(offset, 0)
        return permutation


@dataclass(frozen=True)
class Query:
    """One probe against a gallery. `dpi_guessed` marks the entries with an estimated dpi."""

    method: stages.Method
    probe: Arrays
    store: EntryStore
    dpi_guessed: np.ndarray

    @cached_property
    def minutiae(self) -> Minutiae | None:
        """The probe's minutiae, or None if the method has no matcher or they cannot be matched."""
        return restore_matchable_minutiae(self.probe) if self.method.matcher else None

    def rank_entries(self) -> Ranking:
        """Run the stages. In a large gallery, a quick pass exits early above _EARLY_EXIT_MARGIN."""
        method, minutiae, size = self.method, self.minutiae, self.store.count
        if not method.is_indexed or minutiae is None:
            vectors = self.store.get_matrix("vector")
            distances = stages.compute_first_distances(method, self.probe, vectors, self.dpi_guessed)
            stage = "coarse" if method.is_aligned else "descriptor"
            return self._rerank_shortlist(Ranking(stage, distances), method.shortlist)[0]
        scores, rows = np.zeros(size), np.arange(size)
        is_large = QUICK_SHORTLIST < method.shortlist < size / QUICK_FACTOR
        if is_large and isinstance(method.matcher, Matcher):
            scores[:] = score_neighborhoods(minutiae, self.store.get_matrix("index"), quick=True)
            ranking, max_score = self._rerank_shortlist(_rank_by_index(scores), QUICK_SHORTLIST)
            if max_score >= 10 * np.log10(size) + _EARLY_EXIT_MARGIN:
                return ranking
            rows = np.sort(ranking.order[: max(_MAX_RESCANNED_COUNT, FINE_FACTOR * method.shortlist)])
        if size > method.shortlist:
            scores[rows] = self._score_index(minutiae, rows)
        return self._rerank_shortlist(_rank_by_index(scores), method.shortlist)[0]

    def _score_index(self, minutiae: Minutiae, rows: np.ndarray) -> np.ndarray:
        """Score the entries `rows`. Where either dpi is estimated, also score the probe at _SCALES."""
        codes = self.store.get_matrix("index")
        scores = score_neighborhoods(minutiae, codes, rows)
        is_guessed = self.dpi_guessed[rows] | self.probe["dpi_guessed"]
        for scale in _SCALES if is_guessed.any() else ():
            template = prepare_template(minutiae).rescale(scale)
            scaled_scores = _SCALE_DISCOUNT * score_neighborhoods(template, codes, rows[is_guessed])
            scores[is_guessed] = np.maximum(scores[is_guessed], scaled_scores)
        return scores

    def _rerank_shortlist(self, ranking: Ranking, shortlist: int) -> tuple[Ranking, float]:
        """Apply the fine and minutiae stages. Also return the highest comparison score."""
        method, distances, max_score = self.method, ranking.distances, 0.0
        if shortlist and method.is_aligned:
            rows = ranking.order[: shortlist * (FINE_FACTOR if method.matcher else 1)]
            grids = [arrays["fine"] for arrays in self.store.read_entries(rows.tolist(), "fine")]
            distances = stages.compute_fine_distances(method, self.probe, grids, self.dpi_guessed[rows])
            weights = ranking.distances[: len(rows)] if ranking.stages[0] == "index" else 1
            distances = distances[ranking.rerank("fine", distances * weights)].astype(float)
        if shortlist and self.minutiae is not None:
            templates = self.store.get_templates(ranking.order[:shortlist].tolist())
            distances, max_score = stages.compute_minutiae_distances(
                method.matcher, self.minutiae, distances[:shortlist], templates
            )
            ranking.rerank("minutiae", distances)
        return ranking, max_score


def _rank_by_index(scores: np.ndarray) -> Ranking:
    """Sort integers that hold a score and its row, which is faster than a stable argsort."""
    keys = -scores.astype(np.float32).view(np.int32).astype(np.int64) << 32 | np.arange(len(scores))
    return Ranking("index", np.exp(-scores / _INDEX_SCORE_PER_NAT), np.sort(keys) & 0xFFFFFFFF)

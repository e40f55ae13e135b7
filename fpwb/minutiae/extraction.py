"""The minutiae extraction pipeline, and its result type with every intermediate."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fpwb.common import FpwbError, check_type, freeze_array
from fpwb.core import Fingerprint, Minutiae
from fpwb.minutiae import stages
from fpwb.minutiae.detection import Candidates
from fpwb.minutiae.filters import CUSTOM_FILTER, REASONS
from fpwb.minutiae.principal.fitting import PrincipalGraph
from fpwb.minutiae.principal.graph import Curves, Graph
from fpwb.minutiae.stages import Extractor
from fpwb.ridges import RidgeField

if TYPE_CHECKING:
    import pandas as pd

#: The reusable stages, in order, and the settings that each reads.
_STAGE_SETTINGS = {"field": ["field"], "enhancement": ["enhancement"], "skeleton": ["skeleton", "curves"]}


def extract_minutiae(
    print_: Fingerprint, settings: Extractor = Extractor(), previous: Extraction | None = None
) -> Extraction:
    """Extract a print's minutiae from the principal curves of its ridges.

    Parameters
    ----------
    print_ : Fingerprint
    settings : Extractor
    previous : Extraction, optional
        A result for the same print. Its stages before the first changed setting are reused.

    Returns
    -------
    Extraction
        Minutiae in the pixels of `print_.image`; none if the image has no ridges.

    References
    ----------
    D. Miao, Q. Tang and W. Fu, "Fingerprint minutiae extraction based on principal curves", Pattern
    Recognition Letters, 2007.

    Examples
    --------
    >>> import fpwb
    >>> minutiae = fpwb.extract_minutiae(fpwb.open_dataset("sample")[0])
    >>> list(minutiae.to_frame())
    ['x', 'y', 'angle_deg', 'kind', 'quality']
    >>> len(minutiae) + len(minutiae.rejected) == len(minutiae.candidates)
    True
    """
    if not isinstance(print_, Fingerprint):
        raise FpwbError(f"print_ is a {type(print_).__name__}; use read_print(path) or Fingerprint(array).")
    if not isinstance(settings, Extractor):
        raise FpwbError(f"settings is {settings!r}; use Extractor(...) or Extractor.paper().")
    check_type(previous, "previous", Extraction, type(None))
    run_stage = _StageRunner(print_, settings, previous)

    ridges = run_stage("field", stages.estimate_field, print_.standard)
    enhanced = run_stage("enhancement", stages.enhance_ridges, ridges)
    principal, graph = run_stage("skeleton", stages.skeletonize_ridges, enhanced > 0)
    candidates = run_stage("minutiae", stages.detect_candidates, graph, ridges, enhanced)
    reasons = freeze_array(run_stage("minutiae", stages.filter_candidates, candidates))

    ends, quality = candidates.curve_ends, candidates.quality
    steps = Steps(ridges, enhanced, principal, graph, ends, quality, reasons, run_stage.seconds)
    return _build_result(candidates, steps, print_, settings)


@dataclass(frozen=True, eq=False)
class Steps:
    """The intermediate results of an extraction, at 500 dpi.

    Attributes
    ----------
    field : RidgeField
    enhanced : (height, width) float32 array
        Positive on ridges, and zero in the background.
    principal : PrincipalGraph or None
        None if the skeleton comes from thinning.
    graph : Graph
        The skeleton.
    candidates : Candidates
    quality : (n,) float32 array
        Each candidate's quality, from 0 to 1.
    reasons : (n,) int array
        Each candidate's index in REASONS: 0 if it was kept, else why it was rejected.
    seconds : dict of str to float
        Run time of each stage.
    """

    field: RidgeField
    enhanced: np.ndarray
    principal: PrincipalGraph | None
    graph: Graph
    candidates: Candidates
    quality: np.ndarray
    reasons: np.ndarray
    seconds: dict[str, float]


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction(Minutiae):
    """The Minutiae that passed the filters. Coordinates are input image pixels, except in `steps`.

    Attributes
    ----------
    print_ : Fingerprint
    settings : Extractor
    steps : Steps
        The intermediate results.
    candidates : Minutiae
        All detected minutiae, before filtering.
    rows : (n,) int array
        Each minutia's index in `candidates`.
    """

    print_: Fingerprint = field(repr=False)
    settings: Extractor = field(repr=False)
    steps: Steps = field(repr=False)
    candidates: Minutiae = field(repr=False)
    rows: np.ndarray = field(repr=False)

    def __getitem__(self, rows: np.ndarray | slice | list[int] | int) -> Self:
        """Select rows, as in `minutiae[minutiae.quality > 0.5]`. The other rows count as rejected."""
        subset, indices = super().__getitem__(rows), freeze_array(np.ravel(self.rows[rows]))
        reasons = self.steps.reasons.copy()
        reasons[np.setdiff1d(self.rows, indices)] = CUSTOM_FILTER
        return replace(subset, rows=indices, steps=replace(self.steps, reasons=freeze_array(reasons)))

    def strip_labels(self) -> Self:
        """Return a copy without name, labels or ground truth, to pass to a method under test."""
        print_, candidates = self.print_.strip_labels(), self.candidates.strip_labels()
        return replace(super().strip_labels(), print_=print_, candidates=candidates)

    @cached_property
    def curves(self) -> Curves:
        """The skeleton's curves. Iterating gives each as an (n, 2) array of subpixel x and y."""
        curves, print_ = self.steps.graph.curves, self.print_
        return replace(curves, points=print_.from_standard(curves.points), arc=curves.arc / print_.scale)

    @property
    def rejected(self) -> pd.DataFrame:
        """The rejected candidates, with the columns of `to_frame` and the `reason`."""
        frame = self.candidates.to_frame().assign(reason=np.array(REASONS)[self.steps.reasons])
        return frame[self.steps.reasons > 0].reset_index(drop=True)

    @property
    def short_ridges(self) -> np.ndarray:
        """Row index pairs: the two endings of each short ridge."""
        return self._select_kept_pairs(self.steps.candidates.find_short_ridges(self.settings.longest_feature))

    @property
    def enclosures(self) -> np.ndarray:
        """Row index pairs: the two bifurcations of each enclosure."""
        return self._select_kept_pairs(self.steps.candidates.find_enclosures(self.settings.longest_feature))

    def _select_kept_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Convert candidate index pairs to row index pairs, dropping those with a rejected member."""
        row_indices = np.full(len(self.candidates), -1)
        row_indices[self.rows] = np.arange(len(self))
        return row_indices[pairs][(row_indices[pairs] >= 0).all(axis=1)]


def _build_result(candidates: Minutiae, steps: Steps, print_: Fingerprint, settings: Extractor) -> Extraction:
    """Convert the candidates from 500 dpi to the input image's pixels, and select those that were kept."""
    points = np.clip(print_.from_standard(candidates.points), 0, np.subtract(print_.image.shape[::-1], 1))
    table = np.column_stack([points, candidates.table[:, 2:]])
    rows = freeze_array(np.flatnonzero(steps.reasons == 0))
    metadata = (print_.dpi, print_.image.shape, print_.name, print_.dpi_guessed)
    fields = {name: getattr(print_, name) for name in ("finger", "impression", "classes")}
    fields |= {"print_": print_, "settings": settings, "steps": steps, "rows": rows}
    return Extraction(table[rows], *metadata, candidates=Minutiae(table, *metadata), **fields)


class _StageRunner:
    """Runs and times each stage, or returns the previous result if its inputs and settings are unchanged."""

    def __init__(self, print_: Fingerprint, settings: Extractor, previous: Extraction | None) -> None:
        self.settings, self.seconds, self.cache = settings, dict[str, float](), dict[str, Any]()
        if previous is not None and previous.print_ is print_:
            steps = previous.steps
            results = steps.field, steps.enhanced, (steps.principal, steps.graph)
            for (stage, names), result in zip(_STAGE_SETTINGS.items(), results, strict=True):
                if any(getattr(settings, name) != getattr(previous.settings, name) for name in names):
                    break
                self.cache[stage], self.seconds[stage] = result, steps.seconds[stage]

    def __call__[Result](self, stage: str, function: Callable[..., Result], *inputs: Any) -> Result:
        if stage in self.cache:
            return self.cache[stage]
        start = time.perf_counter()
        result = function(*inputs, self.settings)
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start
        return result

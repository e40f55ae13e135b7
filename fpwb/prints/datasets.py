"""Synthetic data sets of any size, whose prints are generated on access."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import batched, chain
from typing import Any

import joblib
import numpy as np

from fpwb.common import Declaration, FpwbError, check_type, declare_parameter, track_progress
from fpwb.core import PATTERNS, Dataset, Fingerprint, Record
from fpwb.prints.orientation_model import draw_orientation_model, get_model_classes
from fpwb.prints.synthesis import Finger, FingerSettings, ImpressionSettings, grow_finger, press

_MAX_FINGER_COUNT = 10**9
_PERIOD_RANGE = 8.0, 11.0  # px
_BATCH_SIZE = 8  # Prints per task, so that a finger's impressions usually share one worker.


def generate_dataset(
    finger_count: int = 1000,
    impression_count: int = 8,
    seed: int = 0,
    settings: ImpressionSettings = ImpressionSettings(),
    patterns: str = "LWRAT",
) -> Dataset:
    """Return synthetic prints with ground truth, which are generated on access and not stored.

    Iteration generates them in order, on all cores, with a progress bar.

    Parameters
    ----------
    finger_count, impression_count : int
        Numbers of fingers and of impressions per finger. Increasing a count preserves the existing prints.
    seed : int
        Non-negative random seed. Different seeds share no finger with each other or with the sample.
    settings : ImpressionSettings
        Limits of the placement and the degradations.
    patterns : str
        Pattern classes, through which the fingers cycle. Repeat a letter for a larger fraction.

    Returns
    -------
    Dataset
        Print `i` is an impression of finger ``i // impression_count``: 480 x 416 at 500 dpi, with `truth`.

    Examples
    --------
    >>> import fpwb
    >>> prints = fpwb.generate_dataset(finger_count=1_000_000, impression_count=8, seed=0)
    >>> len(prints), prints[9].name, prints[9].finger
    (8000000, 's0f1_2', 's0f1')
    """
    Declaration(1, "", low=1, high=_MAX_FINGER_COUNT).check_value("finger_count", finger_count)
    Declaration(1, "", low=1, high=999_999).check_value("impression_count", impression_count)
    Declaration(0, "", low=0, high=2**32).check_value("seed", seed)
    check_type(settings, "settings", ImpressionSettings)
    if not (isinstance(patterns, str) and patterns and set(patterns) <= set(PATTERNS)):
        raise FpwbError(f"patterns must be a string of the letters {', '.join(PATTERNS)}; got {patterns!r}.")
    generator = _PrintGenerator(int(seed), int(impression_count), settings, patterns)
    indices = range(int(finger_count) * int(impression_count))
    records: Any = _LazySequence(generator.make_record, indices)
    loaders: Any = _LazySequence(partial(partial, generator.render_print), indices)
    return _GeneratedDataset(records, loaders, f"generated (seed {seed})")


@dataclass(frozen=True)
class _DatasetFingerSettings(FingerSettings):
    seed: int = declare_parameter(0, "Above the seeds of single fingers and of the sample.", high=2**63)


@dataclass(frozen=True)
class _PrintGenerator:
    """The picklable functions from an index of the data set to its record and its print."""

    seed: int
    impression_count: int
    settings: ImpressionSettings
    patterns: str

    def identify_finger(self, index: int) -> tuple[str, int]:
        """Return the pattern class and the random seed of the finger of print `index`."""
        number = index // self.impression_count
        return self.patterns[number % len(self.patterns)], (self.seed + 1) * _MAX_FINGER_COUNT + number

    def make_record(self, index: int) -> Record:
        finger_index, impression = divmod(index, self.impression_count)
        finger, classes = f"s{self.seed}f{finger_index}", _find_classes(*self.identify_finger(index))
        return Record(f"{finger}_{impression + 1}", finger, impression + 1, classes)

    def render_print(self, index: int) -> Fingerprint:
        record, finger = self.make_record(index), _grow_finger(*self.identify_finger(index))
        print_ = press(finger, self.settings, index % self.impression_count + 1)
        return replace(print_, name=record.name, finger=record.finger, dpi_source="data set")


@lru_cache(maxsize=4096)
def _find_classes(pattern: str, seed: int) -> tuple[str, ...]:
    rng = _DatasetFingerSettings(pattern, seed).make_rng()
    return get_model_classes(draw_orientation_model(pattern, rng), pattern)


@lru_cache(maxsize=16)
def _grow_finger(pattern: str, seed: int) -> Finger:
    period = np.random.default_rng([seed, len(PATTERNS)]).uniform(*_PERIOD_RANGE)
    finger = grow_finger(_DatasetFingerSettings(pattern, seed, period))
    return replace(finger, states=finger.states[-1:])


@dataclass(frozen=True)
class _LazySequence(Sequence[Any]):
    """The values of `function` at `indices`, with the operations of a tuple, in constant memory."""

    function: Callable[[int], Any]
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        subset = self.indices[index]
        return replace(self, indices=subset) if isinstance(subset, range) else self.function(subset)

    def __add__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*other, *self)


class _GeneratedDataset(Dataset):
    def __iter__(self) -> Iterator[Fingerprint]:
        """Prefetch a bounded number of prints. `map_parallel` has no backpressure."""
        worker_count = joblib.effective_n_jobs(joblib.parallel.get_active_backend()[1] or -1)
        with ThreadPoolExecutor(worker_count) as executor:
            tasks = batched(self.loaders, _BATCH_SIZE, strict=False)
            batches = executor.map(lambda task: [load() for load in task], tasks, buffersize=2 * worker_count)
            yield from track_progress(chain.from_iterable(batches), "Generating", len(self))

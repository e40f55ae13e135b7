"""The bundled synthetic data set. `python -m fpwb.prints.sample` rebuilds its archive.

The archive stores each finger's binary ridge pattern, because growth amplifies floating-point rounding
differences between machines. Rendering an impression does not, so that is done on demand.
"""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from fpwb.common import PathLike, write_atomically
from fpwb.common.files import has_prefix, read_arrays
from fpwb.core import Dataset, Fingerprint, Record
from fpwb.prints import synthesis
from fpwb.prints.ink import Ink
from fpwb.prints.orientation_model import draw_orientation_model, get_model_classes
from fpwb.prints.synthesis import Finger, FingerSettings, ImpressionSettings

ARCHIVE = Path(__file__).with_name("sample.npz")
FINGER_COUNT = 90
_CLASSES = "LWRAT"  # Any five consecutive fingers cover all classes.
_FIRST_SEED = 1010
# By impression number. The first has enrollment quality, and the later ones are increasingly degraded.
_IMPRESSIONS = {
    1: ImpressionSettings(shift=12, turn=8, variety=0.4, ink=Ink.level(0.3)),
    2: ImpressionSettings(),
    3: ImpressionSettings(shift=45, turn=28, warp=4, contact=0.76, ink=Ink.level(0.8)),
}


@dataclass(frozen=True, eq=False)
class _StoredFinger(Finger):
    webp: np.ndarray = field(repr=False)
    stored_minutiae: np.ndarray = field(repr=False)

    @cached_property
    def wave(self) -> np.ndarray:
        image = np.asarray(cv2.imdecode(self.webp, cv2.IMREAD_GRAYSCALE))
        return synthesis.smooth_ridges(np.where(image > 127, np.float32(1), np.float32(-1)))

    @cached_property
    def minutiae(self) -> np.ndarray:
        return self.stored_minutiae


def _make_finger_settings() -> dict[str, FingerSettings]:
    periods = enumerate(np.random.default_rng(0).uniform(8.6, 10.4, FINGER_COUNT))
    return {f"{i + 1:03}": FingerSettings(_CLASSES[i % 5], _FIRST_SEED + i, period) for i, period in periods}


@cache
def _load_fingers() -> dict[str, Finger]:
    npz, fingers = read_arrays(ARCHIVE), dict[str, Finger]()
    for name, settings in _make_finger_settings().items():
        model = draw_orientation_model(settings.pattern, settings.make_rng())
        fingers[name] = _StoredFinger(settings, model, [], npz[f"{name} ridges"], npz[f"{name} minutiae"])
    return fingers


def load_sample() -> Dataset:
    """Return the 270 sample prints, with ground truth: three impressions of 18 fingers per class."""
    records = tuple(
        Record(f"{name}_{number}", name, number, get_model_classes(finger.model, finger.settings.pattern))
        for name, finger in _load_fingers().items()
        for number in _IMPRESSIONS
    )
    return Dataset(records, tuple(partial(_load_print, record) for record in records), "sample")


@cache
def _render_impression(finger: str, impression: int) -> Fingerprint:
    return synthesis.press(_load_fingers()[finger], _IMPRESSIONS[impression], impression)


def _load_print(record: Record) -> Fingerprint:
    """Return a copy, so that a caller cannot modify the cached print."""
    print_ = _render_impression(record.finger, record.impression)
    truth = deepcopy(print_.truth)
    return replace(print_, name=record.name, finger=record.finger, truth=truth, dpi_source="data set")


def build_sample(path: PathLike = ARCHIVE) -> None:
    """Grow the fingers, and write their ridges (as lossless WebP) and minutiae to the archive `path`."""
    arrays = {}
    for name, settings in _make_finger_settings().items():
        finger = synthesis.grow_finger(settings)
        arrays[f"{name} ridges"] = cv2.imencode(".webp", 255 * (finger.wave > 0).view(np.uint8))[1].ravel()
        arrays[f"{name} minutiae"] = finger.minutiae
    with write_atomically(path, replace_if=partial(has_prefix, prefix=b"PK")) as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


if __name__ == "__main__":
    build_sample()

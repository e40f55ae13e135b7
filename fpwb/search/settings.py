"""Serialization of a gallery's settings, and verification of a user's functions on loading.

A function cannot be saved, so it is passed to `load`. It must have the saved name and version, and either
the saved digest (source text and state) or the saved output on a fixed test input. An extractor or a matcher
often builds on fpwb's, and templates stay comparable, so its output is checked only within one fpwb version.
"""

from typing import Any

import numpy as np

import fpwb
from fpwb.common import FpwbError, Parameters, PathLike
from fpwb.common.digests import compute_digest, serialize_setting
from fpwb.common.parameters import is_function
from fpwb.core import Fingerprint, Minutiae
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import Matcher
from fpwb.minutiae.matching.enrollment import run_extractor
from fpwb.texture import AlignedDescriptor, Descriptor
from fpwb.texture.vectors import compute_vectors

SETTING_NAMES = ("descriptor", "metric", "extractor", "matcher")
_CLASSES = {class_.__name__: class_ for class_ in (Descriptor, AlignedDescriptor, Extractor, Matcher)}


def _compute_test_output(name: str, setting: Any, feature_count: int) -> list[float] | None:
    """Apply the function `setting`, of the parameter `name`, to a fixed input. Return None if it raises."""
    rng = np.random.RandomState(0)  # Unlike Generator, its stream is stable across NumPy versions.
    try:
        if name == "metric":
            return [float(setting(*rng.rand(2, feature_count).astype(np.float32)))]
        if name == "matcher":
            table = np.floor(rng.rand(40, 5) * (300, 300, 360, 2, 0)) + (0, 0, 0, 0, 0.8)
            return [float(setting(Minutiae(table[:30]), Minutiae(table[10:] + (5, 9, 3, 0, 0))))]
        if name == "extractor":
            return run_extractor(_make_whorl(rng), setting).table.ravel().tolist()
        return compute_vectors(_make_whorl(rng), [setting])["0"].tolist()
    except Exception:  # A user's function can raise any exception on the synthetic input.
        return None


def _make_whorl(rng: np.random.RandomState) -> Fingerprint:
    """Make concentric ridges. Each spiral term in the phase adds one minutia."""
    y, x = np.mgrid[-240:240, -208:208]
    spirals = sum((-1) ** k * np.arctan2(y - v, x - u) for k, (u, v) in enumerate(rng.randn(30, 2) * 90))
    image = 130 + 80 * np.cos(np.hypot(x, 0.9 * y) * 2 * np.pi / 9 + spirals) + 15 * rng.randn(*x.shape)
    return Fingerprint(image.clip(0, 255).astype(np.uint8), 500)


def describe_functions(method: Any, feature_count: int) -> dict[str, Any]:
    """Return the digest ("identity") and test output ("answer") of each setting that holds a function."""
    records = {}
    for name in SETTING_NAMES:
        setting = getattr(method, name)
        if setting.get_functions() if isinstance(setting, Parameters) else is_function(setting):
            output = _compute_test_output(name, setting, feature_count)
            records[name] = {"identity": compute_digest(setting), "answer": output, "features": feature_count}
    return records


def restore_setting(header: dict[str, Any], name: str, argument: Any, path: PathLike) -> Any:
    """Rebuild the setting `name` from `header` or, for a function, verify and return `argument`."""
    value, record = header["method"].get(name), header["functions"].get(name)
    if record is None and (not isinstance(value, dict) or value.get("type") in _CLASSES):
        setting = _CLASSES[value["type"]]().replace(value["values"]) if isinstance(value, dict) else value
        if argument is None or argument == setting:
            return setting
    if isinstance(argument, Parameters) and argument.get_functions() and isinstance(value, dict):
        # Only the functions have to be passed. Other defaults may have changed since the gallery was saved.
        defaults = type(argument)().values()
        unset = {key for key, current in argument.values().items() if current == defaults.get(key)}
        argument = argument.replace(
            {key: saved for key, saved in value.get("values", {}).items() if key in unset}
        )
    if serialize_setting(argument) != value:
        raise FpwbError(f"{path} was saved with the {name} {value}; pass it to load as {name}=.")
    may_differ = name in ("extractor", "matcher") and header.get("fpwb") != fpwb.__version__
    if record is not None and not may_differ and not _is_same_function(record, name, argument):
        raise FpwbError(
            f"{name} differs in its results from the function saved in {path}; pass the original function."
        )
    return argument


def _is_same_function(record: dict[str, Any], name: str, argument: Any) -> bool:
    saved_digest, saved_output = record["identity"], record["answer"]
    if saved_digest is not None and saved_digest == compute_digest(argument):
        return True
    output = _compute_test_output(name, argument, record["features"])
    if saved_output is None or output is None:
        return saved_digest is None and saved_output == output
    return len(output) == len(saved_output) and np.allclose(output, saved_output, rtol=1e-4, atol=1e-6)

"""Build the browser's description of a control from a parameter's declaration."""

import math
from typing import Any

from fpwb.common import Declaration
from fpwb.common.parameters import is_function

_MIN_SLIDER_STEPS = 40
_MAX_SLIDER_STEPS = 5000  # An integer with a wider range, such as a seed, gets a number input.
_UNIT_SYMBOLS = {"degrees": "°", "thicknesses": "τ"}


def format_label(name: str) -> str:
    """Convert an identifier to a label: "band_width" becomes "Band width"."""
    return name[:1].upper() + name[1:].replace("_", " ")


def compute_slider_step(low: float, high: float) -> float:
    """Return the largest power of ten that divides the range into at least 40 steps."""
    return 10 ** math.floor(math.log10((high - low) / _MIN_SLIDER_STEPS))


def describe_control(
    name: str, declaration: Declaration, value: Any, reasons: dict[str, str], is_main: bool
) -> dict[str, Any]:
    """Describe the control of the parameter with this dotted name. See `Explorer.get_disabled`."""
    *groups, field_name = name.split(".")
    unit = declaration.unit
    return {
        "name": name,
        "label": format_label(declaration.label or field_name),
        "tooltip": declaration.reason + (f" In {unit}." if unit in _UNIT_SYMBOLS else ""),
        "unit": _UNIT_SYMBOLS.get(unit, unit),
        "value": declaration.default if is_function(value) else value,
        "changed": value != declaration.default,
        "disabled": next((reason for key, reason in reasons.items() if key in (name, *groups)), ""),
        "group": None if is_main else format_label(groups[-1] if groups else "other"),
        **_describe_input(declaration),
    }


def describe_button(method: Any, reason: str) -> dict[str, str]:
    """Describe the button of an explorer's method. A non-empty `reason` disables it."""
    label = format_label(method.__name__.removeprefix("show_"))
    return {"name": method.__name__, "label": label, "tooltip": method.__doc__, "disabled": reason}


def _describe_input(declaration: Declaration) -> dict[str, Any]:
    low, high, choices = declaration.low, declaration.high, list(declaration.choices)
    if isinstance(declaration.default, bool):
        return {"kind": "checkbox"}
    if choices:
        labels = [format_label(str(label)) for label in declaration.choice_labels or choices]
        return {"kind": "select", "choices": choices, "labels": labels}
    slider = {"kind": "slider", "low": low, "high": high, "step": 1}
    if isinstance(declaration.default, int):
        return slider if high - low <= _MAX_SLIDER_STEPS else slider | {"kind": "number"}
    return slider | {"step": compute_slider_step(low, high), "logarithmic": 0 < 100 * low <= high}

"""Explorers of ridge synthesis and of the ridge field."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fpwb.common import Parameters, declare_parameter
from fpwb.core import CLASS_NAMES, Fingerprint
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.minutiae import Extractor
from fpwb.minutiae.stages import enhance_ridges, estimate_field
from fpwb.prints import Finger, FingerSettings, grow_finger, press
from fpwb.ridges import singular_points
from fpwb.views.drawing import draw_points, draw_print, draw_singular_points, show_image
from fpwb.views.plots.ridges import FIELD_MAPS, draw_enhanced, draw_field, draw_map
from fpwb.views.ridges import RidgeSettings, find_unused_settings
from fpwb.views.widgets.explorer import Download, Explorer, Statements, prefix_names

_MAX_TENT_ANGLE = 15  # degrees between the core-delta line and the vertical; a larger angle is a loop


@dataclass(frozen=True)
class _GrowthView(Parameters):
    impression: int = declare_parameter(1, "Random seed of the impression of this finger.", low=1, high=9)


class GrowthExplorer(Explorer):
    """Explore the synthesis of a finger.

    Parameters
    ----------
    settings : FingerSettings

    Attributes
    ----------
    finger : Finger
    impression : Fingerprint
    """

    title = "Synthesis"
    about = "Ridges grow from random seeds along an orientation field, which the cores and deltas determine."
    hint = "Click or drag in the left panel to move the nearest core (disc) or delta (triangle)."
    main_controls = ("pattern", "seed", "period", "spots", "passes")
    has_paper = False
    has_key = True

    def __init__(self, settings: FingerSettings = FingerSettings()) -> None:
        super().__init__(None, settings, _GrowthView())

    @property
    def _singular_points(self) -> tuple[Any, Any]:
        return self.view_state.get((self.settings.pattern, self.settings.seed), (None, None))

    @property
    def impression(self) -> Fingerprint:
        return self.stage(press, self.finger, None, self.view.impression)

    def format_code(self) -> Statements:
        cores, deltas = self._singular_points
        yield f"finger = grow_finger({self.settings.as_python()}, {cores=}, {deltas=})"
        yield f"impression = press(finger, impression={self.view.impression})"

    def get_downloads(self) -> dict[str, Download]:
        return {"impression.png": lambda path: cv2.imwrite(str(path), self.impression.image)}

    def update(self) -> str:
        self.finger = finger = self.stage(grow_finger, self.settings, *self._singular_points)
        impression = self.stage(press, finger, None, self.view.impression, False)
        self.panel("left", _draw_finger, finger)
        self.panel("right", draw_print, impression, f"Impression {self.view.impression}")
        summary = f"The pattern is {_format_pattern(finger)}, with a period of {self.settings.period:g} px."
        return f"{summary}\nCores: {_format_points(finger.cores)}. Deltas: {_format_points(finger.deltas)}."

    def drag(self, panel: str, x: float, y: float) -> None:
        points = np.rint(np.concatenate([self.finger.cores, self.finger.deltas])).astype(int)
        if panel == "left" and len(points):
            points[np.linalg.norm(points - (x, y), axis=1).argmin()] = round(x), round(y)
            rows, core_count = tuple(map(tuple, points.tolist())), len(self.finger.cores)
            self.view_state[self.settings.pattern, self.settings.seed] = rows[:core_count], rows[core_count:]


def _draw_finger(ax: Axes, finger: Finger) -> None:
    show_image(ax, finger.picture(), "Master fingerprint")
    draw_singular_points(ax, finger.cores, finger.deltas)


def _format_points(points: np.ndarray) -> str:
    return " and ".join(f"({x:.0f}, {y:.0f})" for x, y in points) or "none"


def _format_pattern(finger: Finger) -> str:
    """Format the pattern class of `finger`, derived from its core and delta positions."""
    if len(finger.cores) != 1:
        return "a whorl" if len(finger.cores) else "an arch"
    dx, dy = finger.deltas[0] - finger.cores[0]
    if dy <= 0:
        return "of no standard class, because its delta is above its core"
    angle = np.degrees(np.arctan2(dx, dy))
    return "a " + CLASS_NAMES["T" if abs(angle) <= _MAX_TENT_ANGLE else "L" if angle > 0 else "R"]


@dataclass(frozen=True)
class _FieldView(Parameters):
    image: str = declare_parameter("enhanced", "The right panel.", choices=("enhanced", "print", *FIELD_MAPS))


class RidgeFieldExplorer(Explorer):
    """Explore a print's foreground mask, orientation field, singular points and enhancement.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : RidgeSettings

    Attributes
    ----------
    field : RidgeField
    points : SingularPoints
    """

    title = "Ridge field"
    paper = 2
    about = "The orientation field, its cores and deltas, and the print after contextual filtering."
    hint = "Click either panel to read the field at that point."
    has_key = True
    main_controls = prefix_names("field", "window", "rounds", "mask_threshold")
    main_controls += prefix_names("singular", "smoothing", "margin")
    main_controls += prefix_names("enhancement", "along", "passes")

    def __init__(self, prints: Any = "sample", settings: RidgeSettings = RidgeSettings()) -> None:
        super().__init__(prints, settings, _FieldView())

    def format_code(self) -> Statements:
        extractor = Extractor(self.settings.field, enhancement=self.settings.enhancement)
        yield f"steps = extract_minutiae(print_, {extractor.as_python()}).steps"
        yield "field, enhanced = steps.field, steps.enhanced"
        yield f"points = singular_points(field, {self.settings.singular.as_python()})"

    def get_disabled(self) -> dict[str, str]:
        reasons = {} if self.view.image == "enhanced" else {"enhancement": "The enhanced image is hidden."}
        return find_unused_settings(self.settings) | reasons

    def get_downloads(self) -> dict[str, Download]:
        kinds = {"core": self.points.cores, "delta": self.points.deltas}
        rows = [(kind, *point) for kind in kinds for point in self.print_.from_standard(kinds[kind])]
        return {"cores and deltas.csv": pd.DataFrame(rows, columns=["kind", "x", "y"]).round(1)}

    def update(self) -> str:
        self.field = field = self.stage(estimate_field, self.print_.standard, Extractor(self.settings.field))
        if not field.mask.any():
            raise make_no_ridges_error(self.print_)
        self.points = points = self.stage(singular_points, field, self.settings.singular)
        cursor, box = self.view_state.get(self.print_.digest, ()), self.get_box(standard=True)
        self.panel("left", draw_field, self.print_, field, points, box=box)
        self.overlay("left", draw_points, cursor, "black", "+", 16, mew=2)
        if self.view.image == "enhanced":
            image = self.stage(enhance_ridges, field, Extractor(enhancement=self.settings.enhancement))
            self.panel("right", draw_enhanced, image, box=box)
        elif self.view.image == "print":
            self.panel("right", show_image, self.print_.standard, "Input image", box=box)
        else:
            self.panel("right", draw_map, field, self.view.image, box=box)
        return (
            f"Cores: {len(points.cores)}. Deltas: {len(points.deltas)}.\n"
            f"The foreground covers {field.mask.mean():.1%} of the image, with a mean coherence of "
            f"{field.coherence[field.mask].mean():.3f}.{self._describe_point(*cursor) if cursor else ''}"
        )

    def _describe_point(self, x: float, y: float) -> str:
        field = self.field
        cell = tuple(np.clip(np.array([y, x]) // field.step, 0, np.subtract(field.mask.shape, 1)).astype(int))
        if not field.mask[cell]:
            return "\nThe cross is on the background."
        angle, period = np.degrees(field.orientation[cell]), field.period[cell]
        return f"\nAt the cross: {angle:.0f}°, period {period:.1f} px, coherence {field.coherence[cell]:.2f}."

    def drag(self, panel: str, x: float, y: float) -> None:
        self.view_state[self.print_.digest] = x, y

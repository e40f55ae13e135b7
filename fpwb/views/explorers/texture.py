"""Explorers of the tessellation and the filter banks."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fpwb.common import FpwbError, Parameters, declare_parameter, write_csv
from fpwb.core import Dataset
from fpwb.ridges import gradient_flow
from fpwb.texture import Description, Descriptor, decompose_image, describe_steps
from fpwb.views.drawing import draw_lines
from fpwb.views.plots import texture as plots
from fpwb.views.style import RED
from fpwb.views.widgets.explorer import Download, Explorer, Statements

_MAX_SHIFT = 400  # pixels at 500 dpi
_TRANSFORMS = "gabor", "steerable"
_declare_shift = partial(declare_parameter, 0, unit="px", low=-_MAX_SHIFT, high=_MAX_SHIFT)


def _save_features(description: Description, path: Path) -> None:
    """Write one row per feature, with its scale, orientation, band, sector and value."""
    names = ["scale", "orientation", "band", "sector"]
    index = pd.MultiIndex.from_product(list(map(range, description.discs.shape)), names=names)
    write_csv(path, pd.DataFrame({"value": description.discs.ravel()}, index).reset_index())


@dataclass(frozen=True)
class _GridView(Parameters):
    shift_x: int = _declare_shift("Grid offset to the right.")
    shift_y: int = _declare_shift("Grid offset downward.")


class TessellationExplorer(Explorer):
    """Explore the circular tessellation, and how an error in its center changes the features.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : Descriptor

    Attributes
    ----------
    description : Description
        Features at the translated center.
    """

    title = "Tessellation"
    paper = 1
    about = "A grid of bands and sectors is centered on the print. Any offset changes every feature."
    hint = "Click or drag on the print to move the grid. The red cross is the automatic center."
    layout = ("print automatic", "print translated")
    main_controls = ("bands", "band_width", "inner_radius", "sectors", "offset", "missing")
    buttons = ("recenter_grid",)
    _center: tuple[float, ...] | None = None  # in image pixels; None selects the automatic center

    def __init__(self, prints: Any = "sample", settings: Descriptor = Descriptor()) -> None:
        super().__init__(prints, settings, _GridView())

    def format_code(self) -> Statements:
        yield f"description = describe_steps(print_, {self.settings.as_python()}, {self._center})"

    def get_downloads(self) -> dict[str, Download]:
        return {"features.csv": partial(_save_features, self.description)}

    def update(self) -> str:
        print_, settings, shift = self.print_, self.settings, np.array([self.view.shift_x, self.view.shift_y])
        field = self.stage(gradient_flow, print_.standard)
        self._baseline = baseline = self.stage(describe_steps, print_, settings, None, field)
        self._center = tuple((baseline.centre + shift / print_.scale).tolist()) if shift.any() else None
        self.description = description = self.stage(describe_steps, print_, settings, self._center, field)
        self.panel("print", plots.draw_tessellation, print_, description, baseline.centre, box=self.get_box())
        geometry = max(4, (settings.orientations + 1) // 2), float(baseline.discs.max())
        self.panel("automatic", _draw_finest_scale, baseline, "Features at the red cross", *geometry)
        self.panel("translated", _draw_finest_scale, description, "Features at the grid's center", *geometry)
        distances = self.stage(self._format_distances, self.prints, self.chooser.index, baseline)
        return (
            f"{description.vector.size} features; the grid is {description.coverage.mean():.0%} foreground.\n"
            f"The center is {np.hypot(*shift):.0f} px from the cross, which moves the vector by "
            f"{np.linalg.norm(description.vector - baseline.vector):.2f}.\n{distances}"
        ).strip()

    def _format_distances(self, prints: Dataset, index: int, description: Description) -> str:
        """Format the feature distances from `prints[index]` to the next mated and non-mated print, if any."""
        if index >= len(prints) or prints.fingers[index] is None:
            return ""
        indices = np.roll(np.arange(len(prints)), -index)[1:]
        is_mated = np.array(prints.fingers)[indices] == prints.fingers[index]
        sentences = []
        for label, candidates in ("mated", indices[is_mated]), ("non-mated", indices[~is_mated]):
            with suppress(FpwbError, IndexError):
                print_ = self.stage(prints.__getitem__, int(candidates[0]))
                field = self.stage(gradient_flow, print_.standard)
                vector = describe_steps(print_, description.descriptor, None, field).vector
                distance = np.linalg.norm(vector - description.vector)
                sentences.append(f"Distance to a {label} print: {distance:.2f}.")
        return " ".join(sentences)

    def drag(self, panel: str, x: float, y: float) -> None:
        if panel == "print":
            shift = np.clip(((x, y) - self._baseline.centre) * self.print_.scale, -_MAX_SHIFT, _MAX_SHIFT)
            self.set(shift_x=round(shift[0]), shift_y=round(shift[1]))

    def recenter_grid(self) -> None:
        """Move the grid back to the red cross."""
        self.set(shift_x=0, shift_y=0)


def _draw_finest_scale(ax: Axes, description: Description, title: str, columns: int, vmax: float) -> None:
    plots.draw_discs(ax, description.discs[0], description.descriptor, title, columns, vmax)


@dataclass(frozen=True)
class _FilterView(Parameters):
    filter_scale: int = declare_parameter(0, "Scale of the displayed filter; 0 is the finest.", high=3)
    filter_angle: int = declare_parameter(45, "Orientation of the displayed filter.", unit="°", high=179)


class FilterExplorer(Explorer):
    """Explore a Gabor and a steerable filter: frequency response, impulse response, output and features.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : Descriptor

    Attributes
    ----------
    description : Description
        Features of the selected transform.
    """

    title = "Filters"
    paper = 1
    about = "A filter passes ridges of one orientation and frequency. Its response in a sector is a feature."
    hint = "Click a spectrum to select the filter with the highest gain at that frequency."
    layout = tuple(f"{name}-spectrum {name}-filter {name}-response {name}-disc" for name in _TRANSFORMS)
    main_controls = ("transform", "scales", "orientations", "first_level", "normalise")

    def __init__(self, prints: Any = "sample", settings: Descriptor = Descriptor()) -> None:
        super().__init__(prints, settings, _FilterView())

    def format_code(self) -> Statements:
        yield f"description = describe_steps(print_, {self.settings.as_python()})"

    def get_limits(self) -> dict[str, tuple[float, float]]:
        return {"filter_scale": (0, self.settings.scales - 1)}

    def get_downloads(self) -> dict[str, Download]:
        return {"features.csv": partial(_save_features, self.description)}

    def update(self) -> str:
        settings, angle_count = self.settings, self.settings.orientations
        scale = min(self.view.filter_scale, settings.scales - 1)
        index = scale, round(self.view.filter_angle * angle_count / 180) % angle_count
        field, fractions = self.stage(gradient_flow, self.print_.standard), []
        for name in _TRANSFORMS:
            descriptor = settings.replace(transform=name)
            description = self.stage(describe_steps, self.print_, descriptor, None, field)
            self.panel(f"{name}-spectrum", _draw_bank, description)
            contours = plots.trace_contours(descriptor.get_filter_bank()[index])
            self.overlay(f"{name}-spectrum", draw_lines, contours, RED, 2.2)
            self.panel(f"{name}-filter", _draw_kernel, descriptor, index)
            self.panel(f"{name}-response", _draw_response, description, index)
            self.panel(f"{name}-disc", _draw_features, description, index, name == settings.transform)
            if name == settings.transform:
                self.description = description
            fractions.append(description.discs[index].sum() / max(description.discs.sum(), 1e-9))
        shape = "{} scales × {} orientations × {} bands × {} sectors".format(*self.description.discs.shape)
        return (
            f"{self.description.vector.size} features ({settings.transform}): {shape}.\n"
            f"Scale {scale}, orientation {index[1] * 180 / angle_count:.1f}°: this filter contributes "
            f"{fractions[0]:.1%} of the Gabor feature sum and {fractions[1]:.1%} of the steerable one."
        )

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        if panel.endswith("-spectrum"):
            bank = self.settings.replace(transform=panel.removesuffix("-spectrum")).get_filter_bank()
            gains = np.abs(bank[..., round(y) - bank.shape[-1] // 2, round(x) - bank.shape[-1] // 2])
            scale, orientation = np.unravel_index(gains.argmax(), gains.shape)
            self.set(filter_scale=int(scale), filter_angle=round(orientation * 180 / gains.shape[1]))


def _draw_bank(ax: Axes, description: Description) -> None:
    title = f"{description.descriptor.transform.capitalize()} bank"
    plots.draw_spectrum(ax, description.window, description.descriptor.get_filter_bank(), title)


def _draw_kernel(ax: Axes, descriptor: Descriptor, index: tuple[int, int]) -> None:
    plots.draw_filter(ax, descriptor.get_filter_bank()[index], "Kernel, 64 px wide")


def _draw_response(ax: Axes, description: Description, index: tuple[int, int]) -> None:
    response = decompose_image(description.window, description.descriptor.get_filter_bank()[index])
    plots.draw_signed(ax, response, "Response", 1.5 * float(description.discs.max()))


def _draw_features(ax: Axes, description: Description, index: tuple[int, int], is_selected: bool) -> None:
    title, discs = "Features (selected)" if is_selected else "Features", description.discs
    plots.draw_discs(ax, discs[index], description.descriptor, title, vmax=float(discs.max()))

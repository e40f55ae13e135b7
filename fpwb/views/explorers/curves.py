"""The explorer of the principal graph: each fit and restructuring step, compared with thinning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fpwb.common import Parameters, declare_parameter, write_csv
from fpwb.common.parameters import get_function_name
from fpwb.core import Fingerprint
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.minutiae import Extractor
from fpwb.minutiae.principal import CurveSettings, Graph, PrincipalGraph, fit_principal_graph
from fpwb.minutiae.stages import skeletonize_ridges
from fpwb.ridges import enhance_gabor, ridge_field
from fpwb.views.drawing import draw_points, show_image
from fpwb.views.plots.curves import Window, draw_graph, draw_skeleton, draw_window
from fpwb.views.style import BLUE, GREEN, RED, style_chart_axes
from fpwb.views.widgets.explorer import Download, Explorer, Statements

_LAST_STEP = 1010  # exceeds any step count, so it always selects the last step


@dataclass(frozen=True, eq=False)
class FitStep:
    """One step of the algorithm: its graph, an earlier graph to compare it with, and the iteration count."""

    title: str
    graph: Graph
    previous: Graph | None
    iteration: int

    def find_edited_junctions(self) -> np.ndarray:
        """Return the (x, y) of the junctions of `previous` whose degree has changed."""
        if self.previous is None or len(self.previous.points) != len(self.graph.points):
            return np.empty((0, 2))
        return self.previous.points[(self.previous.degree > 2) & (self.previous.degree != self.graph.degree)]


def list_fit_steps(principal: PrincipalGraph) -> list[FitStep]:
    """List all steps. `previous` is the initial graph of a fit, or the input graph of an edit."""
    start, *graphs = principal.first_fit.graphs
    steps = [FitStep("Initialization: thinned ridges", start, None, 0)]
    steps += [FitStep(f"First fit, iteration {i}", graph, start, i) for i, graph in enumerate(graphs, 1)]
    for name, graph in principal.restructured.items():
        steps.append(FitStep(f"Restructuring: {name}", graph, steps[-1].graph, len(graphs)))
    start, *second_graphs = principal.second_fit.graphs
    iterations = enumerate(second_graphs, len(graphs) + 1)
    return steps + [FitStep(f"Second fit, iteration {i}", graph, start, i) for i, graph in iterations]


def binarize_ridges(print_: Fingerprint, ridges: str) -> np.ndarray:
    """Binarize the foreground of a print.

    Parameters
    ----------
    print_ : Fingerprint
    ridges : {"enhanced", "raw"}
        The image to threshold.

    Returns
    -------
    (height, width) bool array
        True on ridges, at 500 dpi.
    """
    field = ridge_field(print_.standard)
    image = enhance_gabor(field) if ridges == "enhanced" else field.normalised
    binary = field.per_pixel(field.mask) & (image > 0)
    if not binary.any():
        raise make_no_ridges_error(print_)
    return binary


def declare_window(default: int, low: int, high: int) -> Any:
    """Declare the parameter for the side length of a magnified region, in pixels."""
    return declare_parameter(default, "Side of the magnified region.", unit="px", low=low, high=high)


@dataclass(frozen=True)
class _CurveView(Parameters):
    step: int = declare_parameter(_LAST_STEP, "First fit, restructuring, then second fit.", high=_LAST_STEP)
    window: int = declare_window(44, 20, 120)
    ridges: str = declare_parameter("enhanced", "Raw ridges have pores.", choices=("enhanced", "raw"))
    show_projections: bool = declare_parameter(True, "Connect each ridge pixel to its projection.")


class CurveExplorer(Explorer):
    """Explore each step of a print's principal graph, compared with Zhang-Suen thinning.

    Parameters
    ----------
    prints : str, path, Fingerprint or sequence of Fingerprint
    settings : CurveSettings
    skeleton : "thinning" or callable
        The baseline. A function maps a bool ridge image to a bool skeleton.

    Attributes
    ----------
    principal : PrincipalGraph
    """

    title = "Principal curves"
    paper = 2
    about = "A graph is fitted to the ridge centerlines, restructured and refitted. Thinning is the baseline."
    hint = "Click an image to magnify that point. Dashed: the graph before this step. τ: ridge thickness."
    layout = ("graph graph overview thinning", "graph graph objective objective")
    main_controls = ("smoothness", "spacing", "shortest_branch", "shortest_loop", "shortest_link")
    has_key = True
    buttons = ("show_next_edit",)
    animated = "step"

    def __init__(
        self, prints: Any = "sample", settings: CurveSettings = CurveSettings(), skeleton: Any = "thinning"
    ) -> None:
        self._baseline = Extractor(skeleton=skeleton)
        self._baseline_name = get_function_name(skeleton) if callable(skeleton) else "Zhang-Suen thinning"
        super().__init__(prints, settings, _CurveView())

    def format_code(self) -> Statements:
        yield f"binary = binarize_ridges(print_, {self.view.ridges!r})"
        yield f"principal = fit_principal_graph(binary, {self.settings.as_python()})"

    def get_limits(self) -> dict[str, tuple[float, float]]:
        return {"step": (0, len(self._compute_steps()) - 1)}

    def get_downloads(self) -> dict[str, Download]:
        return {"curves.csv": lambda path: write_csv(path, self._tabulate_curves())}

    def _tabulate_curves(self) -> pd.DataFrame:
        curves = map(self.print_.from_standard, self.principal.graph.curves)
        rows = [(index, *point) for index, curve in enumerate(curves) for point in curve]
        return pd.DataFrame(rows, columns=["curve", "x", "y"]).round(2)

    def _compute_steps(self) -> list[FitStep]:
        self.binary = self.stage(binarize_ridges, self.print_, self.view.ridges)
        self.principal = self.stage(fit_principal_graph, self.binary, self.settings)
        return self.stage(list_fit_steps, self.principal)

    def update(self) -> str:
        steps = self._compute_steps()
        if self.view.step >= len(steps) - 1:  # Stay on the last step when the next fit has more steps.
            self.view = self.view.replace(step=_LAST_STEP)
        step = steps[min(self.view.step, len(steps) - 1)]
        _, baseline = self.stage(skeletonize_ridges, self.binary, self._baseline)
        junction = self._sort_points(steps[0].graph.points[steps[0].graph.degree > 2])[0]
        window = self.view_state.get(self.print_.digest, junction), self.view.window
        self.panel("graph", _draw_step, self.binary, step, window, self.view.show_projections)
        self.panel("overview", show_image, self.print_.standard, "Input image", box=self.get_box(True))
        self.overlay("overview", draw_window, window)
        self.panel("thinning", draw_skeleton, self.binary, baseline, self._baseline_name, window)
        self.panel("objective", _draw_objective, self.principal)
        objective = np.vstack([self.principal.first_fit.objective, self.principal.second_fit.objective])
        point = (step.iteration, objective[step.iteration - 1, 1]) if step.iteration else ()
        self.overlay("objective", draw_points, point, RED, size=13, mfc="none", mew=2)
        graphs = {"This step": step.graph, self._baseline_name: baseline}
        return "\n".join(f"{name}: {self.stage(_summarize_graph, graph)}" for name, graph in graphs.items())

    def _sort_points(self, points: np.ndarray) -> list[tuple[float, float]]:
        """Sort `points` by distance from the foreground center. If it is empty, return the center."""
        center = np.reshape(self.get_box(standard=True), (2, 2)).mean(axis=1)
        sorted_points = points[np.hypot(*(points - center).T).argsort()] if len(points) else [center]
        return [(float(x), float(y)) for x, y in sorted_points]

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        if panel != "objective":
            self.view_state[self.print_.digest] = x, y

    def show_next_edit(self) -> None:
        """Go to the next junction where restructuring removed a branch or a loop, or merged two vertices."""
        junctions = map(FitStep.find_edited_junctions, self._compute_steps())
        if edits := [(step, points) for step, points in enumerate(junctions) if len(points)]:
            cursor = self.view_state["edit count"] = self.view_state.get("edit count", -1) + 1
            step, points = edits[cursor % len(edits)]
            index = cursor // len(edits) % len(points)
            self.view_state[self.print_.digest] = self._sort_points(points)[index]
            self.set(step=step)


def _summarize_graph(graph: Graph) -> str:
    curvature = graph.curves.compute_total_curvature() / max(graph.curves.lengths.sum(), 1)
    vertices = f"{np.sum(graph.degree == 1)} ends, {np.sum(graph.degree > 2)} junctions"
    return f"{len(graph.curves)} curves, {vertices}; curvature {curvature:.2f}°/px."


def _draw_step(ax: Axes, binary: np.ndarray, step: FitStep, window: Window, show_projections: bool) -> None:
    draw_graph(ax, binary, step.graph, step.title, window, step.previous, show_projections)
    draw_points(ax, step.find_edited_junctions(), RED, size=36, mfc="none", mew=1.5)


def _draw_objective(ax: Axes, principal: PrincipalGraph) -> None:
    """Plot the objective of both fits, with a marker after each iteration."""
    start = 1
    for fit, color, marker in (principal.first_fit, BLUE, "o"), (principal.second_fit, GREEN, "s"):
        iterations = start + np.arange(len(fit.objective))
        x = np.column_stack([iterations - 0.6, iterations])  # after the projection and the optimization
        ax.plot(x.ravel(), fit.objective.ravel(), color=color, marker=marker, markevery=np.s_[1::2])
        start += len(iterations)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(3))
    style_chart_axes(ax, "Iteration", "E (px²)", "Objective: first fit ●, second fit ■")

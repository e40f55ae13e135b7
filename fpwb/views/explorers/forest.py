"""The explorer of the Optimum-Path Forest on points in the plane."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from fpwb.classify import OPFClassifier
from fpwb.common import Parameters, declare_parameter
from fpwb.views.drawing import draw_lines, draw_points, show_image, style_image_axes
from fpwb.views.plots.forest import LAST_STEP, SIDE, PlaneSettings, draw_forest, draw_samples, make_clusters
from fpwb.views.style import COLORS
from fpwb.views.widgets.explorer import Explorer, Statements

_CLASS_NAMES = ("blue circles", "orange squares", "green triangles")


def _fit_forest(settings: PlaneSettings, relabeled: tuple[int, ...]) -> tuple[OPFClassifier, np.ndarray]:
    """Return the fitted classifier and its prediction at every integer point, indexed [y, x]."""
    forest = OPFClassifier(settings.metric).fit(*make_clusters(settings, relabeled))
    y, x = np.mgrid[: SIDE + 1, : SIDE + 1]
    return forest, forest.predict(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)


def _draw_regions(ax: Axes, forest: OPFClassifier, regions: np.ndarray, test_point: tuple[int, int]) -> None:
    show_image(ax, regions, cmap=COLORS[:3], limits=(-0.5, 2.5), fade=0.72)
    path = forest.samples_[forest.optimum_path(test_point)[0]]
    draw_lines(ax, [np.vstack([path, test_point])], "black", 2, label="optimum path")
    draw_points(ax, path[0], "black", "o", 15, mfc="none", mew=1.3, label="prototype")
    draw_samples(ax, forest)
    draw_points(ax, test_point, "black", "*", 16, mec="white", label="test point")
    style_image_axes(ax, "Decision regions", xlim=(0, SIDE), ylim=(0, SIDE))


@dataclass(frozen=True)
class _ForestView(Parameters):
    step: int = declare_parameter(LAST_STEP, "Graph, tree, prototypes, then conquest.", high=LAST_STEP)
    x: int = declare_parameter(12, "Distance from the left edge.", high=SIDE, label="test point x")
    y: int = declare_parameter(50, "Distance from the bottom edge.", high=SIDE, label="test point y")


class ForestExplorer(Explorer):
    """Explore Optimum-Path Forest training step by step, and its decision regions.

    Parameters
    ----------
    settings : PlaneSettings

    Attributes
    ----------
    forest : OPFClassifier
        The fitted classifier.
    """

    title = "Optimum-Path Forest"
    about = "Samples at class boundaries become prototypes, which conquer the others along optimum paths."
    hint = "Click or drag to move the test point (star). Shift-click a sample to change its class."
    paper = 1
    has_paper = False
    has_key = True
    animated = "step"

    def __init__(self, settings: PlaneSettings = PlaneSettings()) -> None:
        super().__init__(None, settings, _ForestView())

    @property
    def _relabeled(self) -> list[int]:
        """Indices of the relabeled samples. They persist when only the metric changes."""
        return self.view_state.setdefault(self.settings.replace(metric="euclidean"), [])

    def format_code(self) -> Statements:
        yield f"points, labels = make_clusters({self.settings.as_python()}, relabeled={self._relabeled})"
        yield f"forest = OPFClassifier({self.settings.metric!r}).fit(points, labels)"
        yield f"path, cost = forest.optimum_path({self.view.x, self.view.y})"

    def update(self) -> str:
        self.forest, regions = self.stage(_fit_forest, self.settings, tuple(self._relabeled))
        forest, test_point = self.forest, (self.view.x, self.view.y)
        self.panel("left", draw_forest, forest, self.view.step)
        self.panel("right", _draw_regions, forest, regions, test_point)
        path, cost = forest.optimum_path(test_point)
        summary = f"{len(forest.prototypes_)} of {len(forest.samples_)} samples are prototypes."
        class_name = _CLASS_NAMES[forest.labels_[path[0]]]
        return f"{summary}\nThe test point joins the {class_name}; its path cost (longest arc) is {cost:.3g}."

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        if shift:
            self._relabeled.append(int(np.linalg.norm(self.forest.samples_ - (x, y), axis=1).argmin()))
        else:
            self.drag(panel, x, y)

    def drag(self, panel: str, x: float, y: float) -> None:
        self.set(x=round(np.clip(x, 0, SIDE)), y=round(np.clip(y, 0, SIDE)))

"""Gaussian clusters in the plane, and a plot of Optimum-Path Forest training on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fpwb.classify import OPFClassifier
from fpwb.classify.distances import ALL_METRICS
from fpwb.common import Parameters, declare_parameter
from fpwb.views.drawing import draw_lines, draw_points, style_image_axes
from fpwb.views.style import COLORS, GRAY, MARKERS, RED

SIDE = 100  # Coordinates are in [0, SIDE], because three of the metrics reject negative values.
LAST_STEP = 10
_MARGIN = 3
_STEP_TITLES = "Labeled samples", "Complete graph", "Minimum spanning tree", "Prototypes: ends of mixed arcs"


def declare_metric(reason: str) -> Any:
    """Declare a parameter that selects a distance metric: one of paper 1's six, or the cosine."""
    labels = {"bray_curtis": "Bray-Curtis", "squared_chi_squared": "chi-squared"}
    choice_labels = tuple(labels.get(metric, metric) for metric in ALL_METRICS)
    return declare_parameter("euclidean", reason, choices=ALL_METRICS, choice_labels=choice_labels)


@dataclass(frozen=True)
class PlaneSettings(Parameters):
    """Gaussian clusters in the plane, and the distance metric between their samples."""

    metric: str = declare_metric("The distance that weights an arc.")
    classes: int = declare_parameter(3, "Number of clusters.", low=2, high=3)
    points: int = declare_parameter(12, "Samples in each cluster.", low=2, high=40, label="samples per class")
    spread: float = declare_parameter(10.0, "Standard deviation of each cluster.", low=2, high=30)
    seed: int = declare_parameter(0, "Random seed of the samples.", high=20)


def make_clusters(
    settings: PlaneSettings = PlaneSettings(), relabeled: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Sample one Gaussian cluster per class.

    Parameters
    ----------
    settings : PlaneSettings
    relabeled : sequence of int
        Sample indices. Each occurrence increments that sample's label, modulo the class count.

    Returns
    -------
    points : (n, 2) float array
        Coordinates, reflected at the borders into a square of side 100.
    labels : (n,) int array
        Class indices, from 0.
    """
    labels = np.tile(np.arange(settings.classes), settings.points)
    centers = SIDE * np.array([(0.3, 0.32), (0.7, 0.38), (0.48, 0.7)])
    points = np.random.default_rng(settings.seed).normal(centers[labels], settings.spread)
    side_length = SIDE - 2 * _MARGIN
    reflected_points = SIDE - _MARGIN - np.abs(side_length - np.abs(points - _MARGIN) % (2 * side_length))
    np.add.at(labels, np.array(relabeled, int), 1)
    return reflected_points, labels % settings.classes


def draw_forest(ax: Axes, forest: OPFClassifier, step: int = LAST_STEP) -> None:
    """Draw one step of Optimum-Path Forest training.

    Parameters
    ----------
    ax : Axes
    forest : OPFClassifier
        Fitted on the result of `make_clusters`.
    step : int
        0 draws the samples, 1 the complete graph, 2 the minimum spanning tree, 3 the prototypes, and
        4 to 10 the progress of the conquest.
    """
    points, tree = forest.samples_, forest.mst_edges_
    non_prototypes = forest.order_[forest.predecessors_[forest.order_] >= 0]
    assigned_nodes = non_prototypes[: max(len(non_prototypes) * (step - 3) // (LAST_STEP - 3), 0)]
    if step == 1:
        draw_lines(ax, points[np.transpose(np.triu_indices(len(points), 1))], "0.8", 0.4)
    elif step > 1:
        draw_lines(ax, points[tree], GRAY if step < 4 else "0.85", 1.2)
    if step == 3:
        draw_lines(ax, points[tree[np.diff(forest.labels_[tree])[:, 0] != 0]], RED, 2.5)
    for label in forest.classes_:
        members = assigned_nodes[forest.labels_[assigned_nodes] == label]
        draw_lines(ax, points[np.column_stack([members, forest.predecessors_[members]])], COLORS[label], 2.2)
    draw_samples(ax, forest)
    if step >= 3:
        draw_points(ax, points[forest.prototypes_], "black", "o", 15, mfc="none", mew=1.3)
    title = f"Conquest: {len(assigned_nodes)} of {len(non_prototypes)} samples"
    style_image_axes(ax, _STEP_TITLES[step] if step < 4 else title, xlim=(0, SIDE), ylim=(0, SIDE))


def draw_samples(ax: Axes, forest: OPFClassifier) -> None:
    """Draw the training samples, with one color and marker per class."""
    for label in forest.classes_:
        points = forest.samples_[forest.labels_ == label]
        draw_points(ax, points, COLORS[label], MARKERS[label], 8, mec="white", label=f"class {label}")

"""The principal graph algorithm: fit curves to all ridge pixels, under a curvature penalty."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fpwb.common import Parameters, check_minimum, check_type, declare_parameter
from fpwb.minutiae.principal import restructuring
from fpwb.minutiae.principal.graph import Graph, check_binary
from fpwb.minutiae.principal.optimization import build_curvature_penalty, optimize_vertices
from fpwb.minutiae.principal.projection import project_pixels
from fpwb.minutiae.principal.thinning import thin_guo_hall

_declare_length = partial(declare_parameter, unit="thicknesses", low=0)


@dataclass(frozen=True)
class CurveSettings(Parameters):
    """Settings of the fit and the restructuring. Lengths are multiples of the measured ridge thickness."""

    smoothness: float = declare_parameter(
        0.3, "Weight of the curvature penalty against distance.", low=0.01, high=100, label="smoothness λ"
    )
    spacing: float = _declare_length(
        1.6, "Closer vertices follow high curvature, but are slower.", low=0.5, high=4, label="vertex spacing"
    )
    tolerance: float = declare_parameter(
        0.005, "Relative decrease of the objective at which the fit converges.", low=0, high=0.1, paper=0.003
    )
    max_rounds: int = declare_parameter(50, "Iteration limit; 0 skips the fit.", low=0, high=500)
    fit_twice: bool = declare_parameter(True, "Also fit before restructuring, as Kégl does.", paper=True)
    shortest_branch: float = _declare_length(1.2, "Shorter branches are ridge boundary noise.", high=6)
    shortest_loop: float = _declare_length(3.0, "Shorter loops are caused by pores.", high=10)
    shortest_link: float = _declare_length(1.0, "Closer junctions are merged into one crossing.", high=4)


@dataclass(frozen=True, eq=False)
class Fit:
    """The iterations of one fit.

    Attributes
    ----------
    graphs : tuple of Graph
        The initial graph, then the graph after each iteration.
    objective : (iterations, 2) float array
        The objective per ridge pixel, in px^2, after each projection and after each vertex optimization.
    converged : bool
        Whether the tolerance was met within `max_rounds`.
    """

    graphs: tuple[Graph, ...] = field(repr=False)
    objective: np.ndarray = field(repr=False)
    converged: bool


@dataclass(frozen=True, eq=False)
class PrincipalGraph:
    """The principal graph of a binary image, with its intermediate results.

    Attributes
    ----------
    skeleton : (height, width) bool array
        The thinned image that initializes the graph.
    thickness : float
        Mean ridge thickness, in pixels.
    first_fit, second_fit : Fit
        The fits before and after restructuring.
    restructured : dict of str to Graph
        The graph after each restructuring operation.
    """

    skeleton: np.ndarray = field(repr=False)
    thickness: float
    first_fit: Fit
    restructured: dict[str, Graph] = field(repr=False)
    second_fit: Fit

    @property
    def graph(self) -> Graph:
        """The final graph."""
        return self.second_fit.graphs[-1]


def fit_graph(
    binary: np.ndarray, graph: Graph, thickness: float, settings: CurveSettings = CurveSettings()
) -> Fit:
    """Alternate projection and vertex optimization until the objective converges.

    Kégl's lambda is proportional to the image extent, which suits handwritten digits but oversmooths
    fingerprint ridges. Here it is scaled by `thickness`, so it is independent of spacing and image size.

    Parameters
    ----------
    binary : (height, width) bool array
        True on the ridges.
    graph : Graph
        The initial graph. Its topology does not change.
    thickness : float
        Ridge thickness, in pixels.
    settings : CurveSettings

    Returns
    -------
    Fit
    """
    check_type(graph, "graph", Graph)
    check_minimum(0.0, thickness=thickness)
    penalty = build_curvature_penalty(graph, 2 * settings.smoothness * thickness**4 / settings.spacing)
    objective: list[np.ndarray] = []
    graphs, projection, has_converged = [graph], None, False
    while not has_converged and len(objective) < settings.max_rounds:
        projection = project_pixels(binary, graph, projection)
        points, old_value, new_value = optimize_vertices(graph, projection.sums, penalty)
        objective.append(np.array([old_value, new_value]) / max(len(projection.pixels), 1))
        graphs.append(graph := Graph(points, graph.edges, graph.types))
        has_converged = old_value - new_value <= settings.tolerance * new_value
    return Fit(tuple(graphs), np.reshape(objective, (-1, 2)), bool(has_converged))


def restructure_graph(
    graph: Graph, thickness: float, settings: CurveSettings = CurveSettings()
) -> dict[str, Graph]:
    """Apply Kégl's restructuring operations in sequence.

    Parameters
    ----------
    graph : Graph
    thickness : float
        Ridge thickness, in pixels.
    settings : CurveSettings

    Returns
    -------
    dict of str to Graph
        The graph after each operation. The last is the result.
    """
    check_type(graph, "graph", Graph)
    check_minimum(0.0, thickness=thickness)
    pruned_graph = restructuring.delete_short_branches(graph, settings.shortest_branch * thickness)
    graph = restructuring.remove_short_loops(pruned_graph, settings.shortest_loop * thickness)
    graphs = {"short branches": pruned_graph, "short loops": graph}
    graphs["merged forks"] = graph = restructuring.merge_junctions(graph, settings.shortest_link * thickness)
    graphs["vertex types"] = graph = restructuring.update_types(graph)
    return graphs | {"filtered vertices": restructuring.filter_vertices(graph, settings.spacing * thickness)}


def fit_principal_graph(binary: np.ndarray, settings: CurveSettings = CurveSettings()) -> PrincipalGraph:
    """Skeletonize a binary image with principal curves: thin, fit, restructure and fit again.

    Parameters
    ----------
    binary : (height, width) bool array
        True on the ridges.
    settings : CurveSettings

    Returns
    -------
    PrincipalGraph

    References
    ----------
    B. Kégl and A. Krzyżak, "Piecewise linear skeletonization using principal curves", IEEE TPAMI, 2002.
    """
    check_type(settings, "settings", CurveSettings)
    binary = check_binary(binary)
    skeleton = thin_guo_hall(binary)
    pixel_graph = Graph.from_skeleton(skeleton)
    thickness = max(np.count_nonzero(binary) / max(float(pixel_graph.curves.lengths.sum()), 1), 1)
    initial_graph = restructuring.filter_vertices(pixel_graph, settings.spacing * thickness)
    first_fit = Fit((initial_graph,), np.empty((0, 2)), False)
    if settings.fit_twice:
        first_fit = fit_graph(binary, initial_graph, thickness, settings)
    graphs = restructure_graph(first_fit.graphs[-1], thickness, settings)
    second_fit = fit_graph(binary, graphs["filtered vertices"], thickness, settings)
    return PrincipalGraph(skeleton, thickness, first_fit, graphs, second_fit)

"""Kégl's restructuring: changes to the graph's topology, which vertex optimization cannot make.

Each operation returns a new graph. Lengths are in pixels.
"""

from collections import defaultdict

import numpy as np

from fpwb.minutiae.principal.graph import CORNER, LINE, STAR3, STAR4, Graph, T, X, Y, compute_opposite_angles

_MIN_RIGHT_ANGLE, _MAX_RIGHT_ANGLE, _MIN_STRAIGHT_ANGLE = np.radians([80, 100, 160])


def _is_sharp(graph: Graph, vertices: np.ndarray) -> np.ndarray:
    directions = graph.compute_directions(vertices, 2)
    return np.cos(directions[:, 0] - directions[:, 1]) > np.cos(_MAX_RIGHT_ANGLE)


def _list_kept_edges(graph: Graph, to_remove: list[int]) -> np.ndarray:
    is_kept = np.ones(len(graph.curves), bool)
    is_kept[to_remove] = False
    return graph.curves.list_edges(graph.curves.repeat_values(is_kept))


def _rebuild_graph(graph: Graph, points: np.ndarray, edges: np.ndarray) -> Graph:
    """Replace the points and edges. A vertex whose degree changed is retyped, as a corner if it is sharp."""
    new_graph = Graph(points, edges, graph.types.copy())
    vertices = np.flatnonzero(new_graph.degree != graph.degree)
    new_graph.types[vertices] = new_graph.degree[vertices]
    line_vertices = vertices[new_graph.degree[vertices] == 2]
    new_graph.types[line_vertices[_is_sharp(new_graph, line_vertices)]] = CORNER
    return new_graph


def _select_short_curves(graph: Graph, is_eligible: np.ndarray, min_length: float) -> list[int]:
    """Greedily select eligible, vertex-disjoint curves shorter than `min_length`, shortest first."""
    selection, used_vertices, lengths = [], set[int](), graph.curves.lengths
    for curve in sorted(np.flatnonzero(is_eligible & (lengths < min_length)), key=lengths.__getitem__):
        ends = graph.curves.ends[curve].tolist()
        if used_vertices.isdisjoint(ends):
            selection.append(int(curve))
            used_vertices.update(ends)
    return selection


def delete_short_branches(graph: Graph, min_length: float) -> Graph:
    """Remove curves shorter than `min_length` that have an endpoint of degree 1, shortest first."""
    while to_remove := _select_short_curves(graph, (graph.degree[graph.curves.ends] == 1).any(1), min_length):
        graph = _rebuild_graph(graph, graph.points, _list_kept_edges(graph, to_remove))
    return graph


def remove_short_loops(graph: Graph, min_length: float) -> Graph:
    """Break each cycle shorter than `min_length` by removing its longest curve."""
    curves, to_remove = graph.curves, []
    adjacency: dict[int, list[tuple[int, float]]] = defaultdict(list)

    def has_path(source: int, target: int, max_length: float, path: tuple[int, ...]) -> bool:
        return source == target or any(
            has_path(neighbor, target, max_length - length, (*path, source))
            for neighbor, length in adjacency[source]
            if length < max_length and neighbor not in path
        )

    candidates = np.flatnonzero((curves.lengths < min_length) & (graph.degree[curves.ends] > 1).all(axis=1))
    for curve in sorted(candidates, key=curves.lengths.__getitem__):
        (start, end), length = curves.ends[curve].tolist(), curves.lengths[curve]
        if has_path(start, end, min_length - length, ()):
            to_remove.append(int(curve))
        else:
            adjacency[start].append((end, length))
            adjacency[end].append((start, length))
    return _rebuild_graph(graph, graph.points, _list_kept_edges(graph, to_remove)) if to_remove else graph


def merge_junctions(graph: Graph, min_length: float) -> Graph:
    """Contract each curve under `min_length` between two degree-3 junctions to a crossing at its midpoint."""
    ends = graph.curves.ends
    is_link = (graph.degree[ends] == 3).all(axis=1) & (ends[:, 0] != ends[:, 1])
    if not (to_remove := _select_short_curves(graph, is_link, min_length)):
        return graph
    start, end = ends[to_remove].T
    points, new_index = graph.points.copy(), np.arange(len(graph.points), dtype=np.int32)
    points[start], new_index[end] = (points[start] + points[end]) / 2, start
    edges = new_index[_list_kept_edges(graph, to_remove)]
    return _rebuild_graph(graph, points, edges[edges[:, 0] != edges[:, 1]])


def update_types(graph: Graph) -> Graph:
    """Type each junction by its angles, and retype a corner that is no longer sharp as a line vertex."""
    types = graph.types.copy()
    junctions, corners = np.flatnonzero(types == STAR3), np.flatnonzero(types == CORNER)
    smallest, median, largest = np.sort(compute_opposite_angles(graph.compute_directions(junctions, 3))).T
    is_t = (smallest > _MIN_RIGHT_ANGLE) & (median < _MAX_RIGHT_ANGLE) & (largest > _MIN_STRAIGHT_ANGLE)
    types[junctions] = np.where(is_t, T, Y)
    types[types == STAR4] = X
    types[corners[~_is_sharp(graph, corners)]] = LINE
    return Graph(graph.points, graph.edges, types)


def filter_vertices(graph: Graph, spacing: float) -> Graph:
    """Subsample the line vertices of each curve to about `spacing` apart."""
    curves = graph.curves
    min_segments = np.where(curves.ends[:, 0] == curves.ends[:, 1], 3, 2)
    density = np.maximum(np.rint(curves.lengths / spacing), min_segments) / (curves.lengths + 1e-9)
    arc_length = curves.arc - curves.repeat_values(curves.arc[curves.bounds[:, 0]])
    half_step = np.minimum(np.diff(curves.arc, append=curves.arc[-1:]), spacing) / 2
    segment = ((arc_length + half_step) * curves.repeat_values(density)).astype(np.int32)
    is_kept = graph.types[curves.vertices] != LINE
    is_kept[1:] |= segment[1:] != segment[:-1]
    is_kept[curves.bounds] = True
    return Graph(graph.points, curves.list_edges(is_kept), graph.types).drop_unused_vertices()

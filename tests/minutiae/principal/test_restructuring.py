import numpy as np
import pytest

from fpwb.minutiae.principal import VERTEX_TYPES, Graph, restructuring


def make_graph(points, edges):
    return Graph(points, edges, np.bincount(np.ravel(edges)))


def get_type_names(graph):
    return [VERTEX_TYPES[vertex_type] for vertex_type in graph.types]


def test_pruning_deletes_only_shortest_branch_and_retypes_junction():
    graph = make_graph([(0, 0), (30, 0), (33, 0), (30, 4)], [(0, 1), (1, 2), (1, 3)])
    assert get_type_names(restructuring.delete_short_branches(graph, 5)) == ["end", "corner", "unused", "end"]


def test_loop_removal_deletes_longest_curve():
    graph = make_graph([(0, 0), (20, 0), (22, 3), (24, 0), (44, 0)], [(0, 1), (1, 2), (2, 3), (1, 3), (3, 4)])
    assert restructuring.remove_short_loops(graph, 12).curves.lengths.tolist() == [44]
    assert len(restructuring.remove_short_loops(graph, 11).curves) == 4


def test_close_junctions_merge_into_crossing():
    points = [(0, 0), (0, 20), (10, 10), (13, 10), (23, 0), (23, 20)]
    graph = make_graph(points, [(0, 2), (1, 2), (2, 3), (3, 4), (3, 5)])
    merged = restructuring.update_types(restructuring.merge_junctions(graph, 4)).drop_unused_vertices()
    assert sorted(get_type_names(merged)) == ["X", "end", "end", "end", "end"]
    assert merged.points[get_type_names(merged).index("X")].tolist() == [11.5, 10]


@pytest.mark.parametrize(
    ("ends", "expected"), [([(-9, 0), (9, 0), (0, 9)], "T"), ([(-9, 0), (9, 4), (9, -4)], "Y")]
)
def test_junction_type_follows_angles(ends, expected):
    graph = make_graph([(0, 0), *ends], [(0, 1), (0, 2), (0, 3)])
    assert get_type_names(restructuring.update_types(graph))[0] == expected

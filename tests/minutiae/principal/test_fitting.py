"""The principal graph's fit, and its projection, optimization and solver steps."""

import cv2
import numpy as np
import pytest

from fpwb import FpwbError
from fpwb.core.minutiae import BIFURCATION, ENDING
from fpwb.minutiae import find_candidates, principal
from fpwb.minutiae.principal import VERTEX_TYPES, CurveSettings, Graph, fit_principal_graph, project_pixels
from fpwb.minutiae.principal.optimization import (
    LENGTH,
    RIGHT_ANGLE,
    build_curvature_penalty,
    evaluate_objective,
)
from fpwb.minutiae.principal.solver import solve_pcg

SEGMENT = Graph([(2, 2), (-6, 15)], [(0, 1)], [1, 1])


def test_five_curve_ridge_of_paper_has_two_bifurcations_and_four_endings():
    a, b, c, d, e, f = (10, 60), (60, 60), (120, 45), (185, 100), (185, 15), (185, 60)
    lines = np.array([[a, b], [b, c], [b, d], [c, e], [c, f]])
    graph = fit_principal_graph(cv2.polylines(np.zeros((120, 200), np.uint8), list(lines), False, 1, 4)).graph
    candidates = find_candidates(graph, 10)
    assert len(graph.curves) == 5
    assert sorted(candidates.kinds) == [ENDING] * 4 + [BIFURCATION] * 2
    assert np.cos(candidates.angles[candidates.kinds == BIFURCATION]).min() > 0.95


@pytest.mark.parametrize("fit_twice", [True, False])
def test_fit_finds_subpixel_centerline(fit_twice):
    band = np.zeros((30, 120), bool)
    band[10:14, 10:110] = True
    (curve,) = fit_principal_graph(band, CurveSettings(fit_twice=fit_twice)).graph.curves
    assert curve[2:-2, 1] == pytest.approx(11.5, abs=0.05)
    assert np.ptp(curve[:, 0]) > 96


def test_fit_halves_radial_error_of_thinning():
    y, x = np.indices((100, 100))
    result = fit_principal_graph(np.abs(np.hypot(x - 50.3, y - 49.6) - 30) < 2.5)
    (curve,) = result.graph.curves
    thinned = np.argwhere(result.skeleton)[:, ::-1]
    fit_error, thinning_error = (np.hypot(*(points - (50.3, 49.6)).T).std() for points in (curve, thinned))
    assert np.array_equal(curve[0], curve[-1])
    assert fit_error < thinning_error / 2


def test_objective_decreases_monotonically_and_converges(binary_ridges):
    result = fit_principal_graph(binary_ridges)
    for fit in (result.first_fit, result.second_fit):
        assert fit.converged
        assert (fit.objective[:, 1] < fit.objective[:, 0]).all()
        assert (np.diff(fit.objective.ravel()) < 1e-5).all()


@pytest.mark.parametrize("spacing", [0.5, 1.6])
def test_higher_lambda_reduces_curvature_and_preserves_length(binary_ridges, spacing):
    variants = [CurveSettings(smoothness=value, spacing=spacing) for value in (0.01, 0.3, 3, 10, 30, 100)]
    results = [fit_principal_graph(binary_ridges, settings).graph.curves for settings in variants]
    assert (np.diff([curves.compute_total_curvature() for curves in results]) < 0).all()
    lengths = [curves.lengths.sum() for curves in results]
    np.testing.assert_allclose(lengths, lengths[1], rtol=0.1)


def test_pcg_agrees_with_dense_solver():
    rng = np.random.default_rng(0)
    band = [(i, i + offset) for offset in (1, 2) for i in range(30 - offset)]
    diagonal, rhs = rng.uniform(1, 2, 30), rng.normal(size=(30, 2)) @ (1, 1j)
    for pairs, tolerance in ((band, 1e-12), ([*band, (0, 29), (20, 5)], 0.05)):
        pairs, couplings = np.array(pairs, np.uint32), rng.uniform(0, 50, len(pairs))
        incidence = np.eye(30)[pairs[:, 0]] - np.eye(30)[pairs[:, 1]]
        matrix = np.diag(diagonal) + incidence.T * couplings @ incidence
        expected = np.linalg.solve(matrix, rhs)
        error = solve_pcg(diagonal, pairs, couplings, rhs) - expected
        assert np.vdot(error, matrix @ error).real < tolerance * np.vdot(expected, matrix @ expected).real


def test_projection_does_not_wrap_around_image_border():
    binary = np.zeros((20, 60), bool)
    binary[:, :4] = binary[:, 54:] = True
    assert project_pixels(binary, SEGMENT).pixels[:, 0].max() == 3


def test_projection_agrees_with_exhaustive_search(binary_ridges):
    crop = binary_ridges[200:290, 150:240]
    graph = fit_principal_graph(crop).graph
    projection = project_pixels(crop, graph)
    start, end = graph.points[graph.edges.T]
    offsets = projection.pixels[:, None] - start
    t = np.clip((offsets * (end - start)).sum(2) / np.square(end - start).sum(1), 0, 1)
    expected = np.square(offsets - t[..., None] * (end - start)).sum(2).min(1).sum()
    assert len(projection.pixels) > 0.98 * crop.sum()
    assert projection.sums[:, -1].sum() == pytest.approx(expected, rel=0.01)
    assert np.square(projection.pixels - projection.compute_foot_points(graph)).sum() == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize(
    ("degree", "name"), [(2, "line"), (2, "corner"), (3, "star3"), (3, "T"), (3, "Y"), (4, "star4"), (4, "X")]
)
def test_objective_and_gradient_agree_with_definition(degree, name):
    ends = [(20, 10), (11, 21), (2, 8), (9, 1)][:degree]
    edges = [(0, k + 1) for k in range(degree)]
    graph = Graph([(10, 10), *ends], edges, [VERTEX_TYPES.index(name)] + [1] * degree)
    projection, penalty = project_pixels(np.ones((24, 24), bool), graph), build_curvature_penalty(graph, 500)
    points, pixels = graph.points @ (1, 1j), projection.pixels @ (1, 1j)
    start, end = graph.edges[projection.edge].T
    t = (
        (projection.compute_foot_points(graph) @ (1, 1j) - points[start]) / (points[end] - points[start])
    ).real

    def compute_objective(shift):
        shifted = points + shift
        vertex, a, b = shifted[penalty.vertices.T]
        cosine = np.cos(np.angle((a - vertex) / (b - vertex)))
        kinds = [penalty.kinds == LENGTH, penalty.kinds == RIGHT_ANGLE]
        terms = np.select(kinds, [abs(a - vertex) ** 2, 2 * cosine**2], 1 + cosine)
        foot_points = (1 - t) * shifted[start] + t * shifted[end]
        return np.sum(abs(pixels - foot_points) ** 2) + penalty.weights @ terms

    def differentiate_objective(step):
        return (compute_objective(shift + step) - compute_objective(shift - step)) / 0.002

    shift = np.random.default_rng(0).normal(0, 0.5, graph.points.shape) @ (1, 1j)
    value, gradient = evaluate_objective(graph, projection.sums, penalty, shift)
    steps = 0.001 * np.eye(len(points))
    expected = [complex(differentiate_objective(step), differentiate_objective(1j * step)) for step in steps]
    assert value == pytest.approx(compute_objective(shift), rel=1e-5)
    assert gradient == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    "binary",
    [
        np.zeros((9, 9), bool),
        np.ones((1, 1), bool),
        np.ones((1, 40), bool),
        np.ones((40, 40), bool),
        np.random.default_rng(0).random((60, 60)) < 0.6,
    ],
)
def test_degenerate_image_gives_valid_graph(binary):
    graph = fit_principal_graph(binary).graph
    assert np.isfinite(graph.points).all()
    assert set(graph.degree) <= {1, 2, 3, 4}
    assert sum(len(curve) - 1 for curve in graph.curves) == len(graph.edges)


@pytest.mark.parametrize(
    "function",
    [
        fit_principal_graph,
        principal.thin_guo_hall,
        principal.thin_zhang_suen,
        Graph.from_skeleton,
        lambda image: project_pixels(image, SEGMENT),
        lambda image: principal.fit_graph(image, SEGMENT, 3),
    ],
)
@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.arange(81, dtype=np.uint8).reshape(9, 9), "must be a binary image.*81 levels"),
        (np.eye(9) * 2 - 1, "must be a binary image"),
        (np.ones((9, 9, 3), bool), r"must have shape \(height, width\); got \(9, 9, 3\)"),
        (np.zeros((0, 5), bool), "must not be empty"),
        (np.full((9, 9), np.nan), "must be finite"),
    ],
)
def test_entry_points_reject_nonbinary_image(function, image, message):
    with pytest.raises(FpwbError, match=message):
        function(image)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph([(0, 0), (1, 1)], [(0, 2)], [1, 1]), "edges must index 2 points; got 0 to 2"),
        (lambda: Graph([(0, 0), (1, 1)], [(0, -1)], [1, 1]), "edges must index 2 points; got -1 to 0"),
        (lambda: Graph(np.zeros((2, 3)), [(0, 1)], [1, 1]), r"points must have shape \(n, 2\)"),
        (lambda: Graph([(0, 0), (1, 1)], [(0, 1)], [1]), r"types must have shape \(2\)"),
        (lambda: principal.fit_graph(np.eye(9), SEGMENT, -1), "thickness must be .* got -1"),
        (lambda: principal.restructure_graph(SEGMENT, np.nan), "thickness must be .* got nan"),
        (lambda: find_candidates(np.eye(9), 10), "graph must be of type Graph"),
        (lambda: find_candidates(SEGMENT, -10), "must be a number of at least 0; got -10"),
    ],
)
def test_entry_points_reject_invalid_graph_or_length(call, message):
    with pytest.raises(FpwbError, match=message):
        call()

"""The vertex optimization step: move all vertices to reduce squared distance plus curvature penalty.

With g the angle at a vertex between two neighbors, Kégl's penalties are 1 + cos g where a curve should be
straight, 2 cos^2 g where it should form a right angle, and the squared edge length at an end or star vertex.

The step is Newton's, with the Hessian approximated by a diagonal plus a weighted graph Laplacian, so it
converges fast at any lambda. Vectors (x, y) are complex numbers here.
"""

from typing import NamedTuple

import numpy as np

from fpwb.common import kernel
from fpwb.minutiae.principal.graph import VERTEX_TYPES, Graph, compute_opposite_angles
from fpwb.minutiae.principal.projection import COUNT, SUM_RR, SUM_RX, SUM_RY, SUM_T, SUM_TRX, SUM_TRY, SUM_TT
from fpwb.minutiae.principal.solver import solve_pcg

STRAIGHT, RIGHT_ANGLE, LENGTH = range(3)
_JUNCTION_FRACTION = 0.2  # of the line weight; at 1, the penalty displaces a junction along its stem
_MAX_JUNCTION_WEIGHT = 100.0  # also for corners; a higher weight distorts the adjacent curves
_LENGTH_FRACTION = 0.0002  # per px^2; keeps the curve lengths constant at high lambda
_MIN_DIAGONAL = 1.0  # regularizes a vertex that has no pixels
_EPSILON = 1e-4  # px^2, added to a squared edge length, which may be 0
_MAX_HALVINGS = 10
_KINK_DAMPING = 2.0  # edge lengths are not constant at a sharp angle, so the step is damped there

#: Each vertex type's degree, and its terms as (neighbor, neighbor, penalty). A stem is neighbor 0.
_TERMS = {
    "end": (1, [(0, 0, LENGTH)]),
    "line": (2, [(0, 1, STRAIGHT)]),
    "corner": (2, [(0, 1, RIGHT_ANGLE)]),
    "star3": (3, [(k, k, LENGTH) for k in range(3)]),
    "T": (3, [(1, 2, STRAIGHT), (0, 1, RIGHT_ANGLE), (0, 2, RIGHT_ANGLE)]),
    "Y": (3, [(0, 1, STRAIGHT), (0, 2, STRAIGHT)]),
    "star4": (4, [(k, k, LENGTH) for k in range(4)]),
    "X": (4, [(0, 2, STRAIGHT), (1, 3, STRAIGHT)]),
}


class Penalty(NamedTuple):
    """The curvature penalty's terms: each has a row of (vertex, neighbor, neighbor), a kind and a weight."""

    vertices: np.ndarray
    kinds: np.ndarray
    weights: np.ndarray


def _sort_neighbors(graph: Graph, vertices: np.ndarray, type_name: str, degree: int) -> np.ndarray:
    """Order the neighbors as _TERMS assumes: the stem first, or by direction at a crossing."""
    neighbors = graph.get_neighbors(vertices, degree)
    if type_name not in ("T", "Y", "X"):
        return neighbors
    angles = graph.compute_directions(vertices, degree)
    if type_name != "X":
        angles = compute_opposite_angles(angles) * (1 if type_name == "Y" else -1)
    return np.take_along_axis(neighbors, np.argsort(angles), axis=1)


def build_curvature_penalty(graph: Graph, weight: float) -> Penalty:
    """List the terms of each vertex's type. `weight` is the coefficient of 1 + cos g at a line vertex."""
    blocks, kinds, weights = [np.empty((3, 0), np.int32)], [], []
    junction_weight = min(weight * _JUNCTION_FRACTION, _MAX_JUNCTION_WEIGHT)
    for vertex_type in np.flatnonzero(np.bincount(graph.types)).tolist():
        type_name, vertices = VERTEX_TYPES[vertex_type], np.flatnonzero(graph.types == vertex_type)
        degree, terms = _TERMS.get(type_name, (0, []))
        neighbors = _sort_neighbors(graph, vertices, type_name, degree)
        angle_weight = weight if type_name == "line" else junction_weight
        for a, b, kind in terms:
            blocks.append(np.array([vertices, neighbors[:, a], neighbors[:, b]], np.int32))
            kinds.append(kind)
            weights.append(weight * _LENGTH_FRACTION if kind == LENGTH else angle_weight)
    repeats = [block.shape[1] for block in blocks[1:]]
    vertices = np.ascontiguousarray(np.concatenate(blocks, axis=1).T)
    return Penalty(vertices, np.array(kinds, int).repeat(repeats), np.array(weights, float).repeat(repeats))


def evaluate_objective(
    graph: Graph, sums: np.ndarray, penalty: Penalty, shift: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the objective and its gradient, with each vertex translated by `shift`.

    Each pixel keeps its edge and its parameter t on that edge. This gives an upper bound on its distance, so
    a step that lowers this value also lowers the true objective.
    """
    gradient = np.zeros_like(shift)
    distance = _sum_distances(shift, graph.edges, sums, gradient)
    return distance + _sum_penalties(_to_complex(graph) + shift, penalty, gradient), gradient


def optimize_vertices(graph: Graph, sums: np.ndarray, penalty: Penalty) -> tuple[np.ndarray, float, float]:
    """Take a Newton step with backtracking. Return the new points, and the objective before and after."""
    old_value, gradient = evaluate_objective(graph, sums, penalty, np.zeros(len(graph.points), complex))
    diagonal = np.full(len(graph.points), _MIN_DIAGONAL)
    pairs, couplings = _build_hessian(_to_complex(graph), graph.edges, sums, penalty, diagonal)
    step = solve_pcg(diagonal, pairs, couplings, -gradient)
    for _ in range(_MAX_HALVINGS):
        new_value, _ = evaluate_objective(graph, sums, penalty, step)
        if new_value < old_value:
            return graph.points + step.astype(np.complex64).view("f4").reshape(-1, 2), old_value, new_value
        step /= 2
    return graph.points, old_value, old_value


def _to_complex(graph: Graph) -> np.ndarray:
    return np.ascontiguousarray(graph.points, float).view(complex).ravel()


@kernel
def _compute_dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@kernel
def _sum_distances(shift: np.ndarray, edges: np.ndarray, sums: np.ndarray, gradient: np.ndarray) -> float:
    """Sum |r - (1 - t) shift[a] - t shift[b]|^2 over pixels, from the per-edge `sums`; add to `gradient`.

    The edge runs from vertex a to b, and a pixel lies at offset r from the point at parameter t on it.
    """
    total = 0.0
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        r, tr = complex(sums[e, SUM_RX], sums[e, SUM_RY]), complex(sums[e, SUM_TRX], sums[e, SUM_TRY])
        delta = shift[b] - shift[a]
        new_r = r - sums[e, COUNT] * shift[a] - sums[e, SUM_T] * delta
        new_tr = tr - sums[e, SUM_T] * shift[a] - sums[e, SUM_TT] * delta
        total += sums[e, SUM_RR] - _compute_dot(shift[a], r + new_r) - _compute_dot(delta, tr + new_tr)
        gradient[a] -= 2 * (new_r - new_tr)
        gradient[b] -= 2 * new_tr
    return total


@kernel
def _sum_penalties(points: np.ndarray, penalty: Penalty, gradient: np.ndarray) -> float:
    """Return the weighted sum of the penalty terms, and add its gradient to `gradient`."""
    total, (vertices, kinds, weights) = 0.0, penalty
    for i, weight in enumerate(weights):
        v, a, b = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        va, vb = points[a] - points[v], points[b] - points[v]
        if kinds[i] == LENGTH:
            total += weight * _compute_dot(va, va)
            gradient_a, gradient_b = 2 * weight * va, 0j
        else:
            inv_a, inv_b = 1 / (_compute_dot(va, va) + _EPSILON), 1 / (_compute_dot(vb, vb) + _EPSILON)
            inv_ab = np.sqrt(inv_a * inv_b)
            cosine = _compute_dot(va, vb) * inv_ab
            total += weight * (2 * cosine * cosine if kinds[i] == RIGHT_ANGLE else 1 + cosine)
            slope = weight * (4 * cosine if kinds[i] == RIGHT_ANGLE else 1)
            gradient_a = slope * (inv_ab * vb - cosine * inv_a * va)
            gradient_b = slope * (inv_ab * va - cosine * inv_b * vb)
        gradient[a] += gradient_a
        gradient[b] += gradient_b
        gradient[v] -= gradient_a + gradient_b
    return total


@kernel
def _build_hessian(
    points: np.ndarray, edges: np.ndarray, sums: np.ndarray, penalty: Penalty, diagonal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the Hessian for `solve_pcg`: add to `diagonal`, and return the pairs and couplings.

    With the two edge lengths p and q fixed, 1 + cos g equals |(a - v) / p + (b - v) / q|^2 / 2, which couples
    v positively to a and to b, and a negatively to b.
    """
    vertices, kinds, weights = penalty
    pairs = np.empty((len(edges) + 3 * len(weights), 2), np.uint32)
    couplings = np.empty(len(pairs))
    for e in range(len(edges)):
        diagonal[edges[e, 0]] += 2 * (sums[e, COUNT] - sums[e, SUM_T])
        diagonal[edges[e, 1]] += 2 * sums[e, SUM_T]
        pairs[e, 0], pairs[e, 1] = edges[e, 0], edges[e, 1]
        couplings[e] = 2 * (sums[e, SUM_TT] - sums[e, SUM_T])
    for i, weight in enumerate(weights):
        v, a, b = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        va, vb = points[a] - points[v], points[b] - points[v]
        inv_a, inv_b = 1 / (_compute_dot(va, va) + _EPSILON), 1 / (_compute_dot(vb, vb) + _EPSILON)
        if kinds[i] == STRAIGHT:
            inv_ab = np.sqrt(inv_a * inv_b)
            damping = 1 + _KINK_DAMPING * (1 + _compute_dot(va, vb) * inv_ab)
            factors = damping * inv_a + inv_ab, damping * inv_b + inv_ab, -inv_ab
        else:
            factors = (8 * inv_a, 8 * inv_b, 0.0) if kinds[i] == RIGHT_ANGLE else (2.0, 0.0, 0.0)
        for k, pair in enumerate(((v, a), (v, b), (a, b))):
            row = len(edges) + 3 * i + k
            pairs[row, 0], pairs[row, 1], couplings[row] = pair[0], pair[1], weight * factors[k]
    return pairs, couplings

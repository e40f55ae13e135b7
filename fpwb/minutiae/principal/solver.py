"""Preconditioned conjugate gradients for the linear system of each Newton step.

The matrix is a diagonal plus a weighted graph Laplacian. For each vertex i, the solution x satisfies
diagonal[i] x[i] + sum of coupling (x[i] - x[j]) over its pairs (i, j) = rhs[i].

Along a curve, only vertices whose indices differ by 1 or 2 are coupled. That pentadiagonal part is solved
exactly as the preconditioner, and the iterations account for the few couplings across junctions. Vectors
(x, y) are complex numbers here.
"""

import numpy as np

from fpwb.common import kernel

_TOLERANCE = 0.01  # the squared preconditioned residual norm at convergence, relative to the initial one
_MAX_ITERATIONS = 200
MAIN, SUB1, SUB2 = range(3)  # columns of a band matrix: the main diagonal and two subdiagonals


@kernel
def _factorize_band(band: np.ndarray, pairs: np.ndarray, couplings: np.ndarray) -> None:
    """Replace the diagonal in `band` with the L D L^T factors of the pentadiagonal part: 1 / D, then L.

    A coupling outside the band is lumped onto the diagonal, which keeps the matrix positive definite.
    """
    for k, coupling in enumerate(couplings):
        low, high = min(pairs[k, 0], pairs[k, 1]), max(pairs[k, 0], pairs[k, 1])
        if high - low <= SUB2:
            band[high, high - low] -= coupling
        else:
            coupling += abs(coupling)
        band[low, MAIN] += coupling
        band[high, MAIN] += coupling
    for i in range(len(band)):  # In rows 0 and 1, entries at negative indices are multiplied by 0.
        sub2 = band[i, SUB2]
        sub1 = band[i, SUB1] - sub2 * band[i - 1, SUB1]
        band[i, SUB2] = sub2 * band[i - 2, MAIN]
        band[i, SUB1] = sub1 * band[i - 1, MAIN]
        band[i, MAIN] = 1 / (band[i, MAIN] - sub1 * band[i, SUB1] - sub2 * band[i, SUB2])


@kernel
def _solve_band(factors: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Solve by forward substitution through L, division by D, and back substitution."""
    solution = np.empty_like(rhs)
    lag1 = lag2 = 0j
    for i in range(len(rhs)):
        value = rhs[i] - factors[i, SUB2] * lag2 - factors[i, SUB1] * lag1
        solution[i], lag1, lag2 = value * factors[i, MAIN], value, lag1
    for i in range(len(rhs) - 1, 0, -1):
        solution[i - 1] -= factors[i, SUB1] * solution[i]
        solution[i - 2] -= factors[i, SUB2] * solution[i]
    return solution


@kernel
def _add_laplacian(pairs: np.ndarray, couplings: np.ndarray, vector: np.ndarray, product: np.ndarray) -> None:
    """Add the graph Laplacian times `vector` to `product`."""
    for k, coupling in enumerate(couplings):
        term = coupling * (vector[pairs[k, 0]] - vector[pairs[k, 1]])
        product[pairs[k, 0]] += term
        product[pairs[k, 1]] -= term


def solve_pcg(diagonal: np.ndarray, pairs: np.ndarray, couplings: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Solve the system. Convergence is fast if the vertices are numbered along their curves."""
    factors, solution, residual = np.zeros((len(diagonal), 3)), np.zeros_like(rhs), rhs.copy()
    factors[:, MAIN] = diagonal
    _factorize_band(factors, pairs, couplings)
    direction = _solve_band(factors, residual)
    error = initial_error = np.vdot(residual, direction).real
    for _ in range(_MAX_ITERATIONS):
        if error <= _TOLERANCE * initial_error:
            break
        _add_laplacian(pairs, couplings, direction, product := diagonal * direction)
        step_size = error / np.vdot(direction, product).real
        solution += step_size * direction
        residual -= step_size * product
        correction = _solve_band(factors, residual)
        previous_error, error = error, np.vdot(residual, correction).real
        direction = correction + error / previous_error * direction
    return solution

"""The projection step: assign each ridge pixel to the nearest point of the graph."""

from dataclasses import dataclass, field

import numpy as np

from fpwb.common import FpwbError, check_type, kernel
from fpwb.minutiae.principal.graph import Graph, check_binary
from fpwb.ridges.grids import pad_zeros

F = np.float32
#: Columns of `Projection.sums`.
COUNT, SUM_T, SUM_TT, SUM_RX, SUM_RY, SUM_TRX, SUM_TRY, SUM_RR = range(8)
#: Columns of `segments`, the edges' precomputed geometry.
_X, _Y, _DX, _DY, _INVERSE_LENGTH_SQ, _SEARCH_THRESHOLD = range(6)


@dataclass(frozen=True, eq=False)
class Projection:
    """The ridge pixels, partitioned by their nearest edge.

    Attributes
    ----------
    pixels : (n, 2) float32 array
        x and y of each ridge pixel.
    edge : (n,) int32 array
        Index of each pixel's nearest edge.
    sums : (edges, 8) float32 array
        Sufficient statistics of each edge's pixels: the sums of 1, t, t^2, r (x and y), t r (x and y) and
        r^2, for a pixel at offset r from its foot point, which lies at parameter t in [0, 1] on the edge.
    """

    pixels: np.ndarray = field(repr=False)
    edge: np.ndarray = field(repr=False)
    sums: np.ndarray = field(repr=False)

    def compute_foot_points(self, graph: Graph) -> np.ndarray:
        """Return each pixel's foot point on `graph`, as an (n, 2) array."""
        start, end = graph.points[graph.edges[self.edge].T]
        step = end - start
        t = ((self.pixels - start) * step).sum(axis=1) / (np.square(step).sum(axis=1) + 1e-9)
        return start + np.clip(t, 0, 1)[:, None] * step


def project_pixels(binary: np.ndarray, graph: Graph, previous: Projection | None = None) -> Projection:
    """Project the ridge pixels onto a graph. A connected component that contains no edge is omitted.

    Each pixel is initialized with an edge of its connected component. A local search over adjacent edges
    then minimizes the distance, which avoids an exhaustive search.

    Parameters
    ----------
    binary : (height, width) bool array
        True on the ridges.
    graph : Graph
    previous : Projection, optional
        A projection of the same image onto a graph with the same edges, as a warm start.

    Returns
    -------
    Projection
    """
    check_type(graph, "graph", Graph)
    if previous is None:
        image, count = pad_zeros(check_binary(binary).view(np.uint8), 1).view(bool), np.count_nonzero(binary)
        pixels, edge = _label_pixels(image.ravel(), image.shape[1], count, graph.points, graph.edges)
    elif len(previous.sums) != len(graph.edges):
        raise FpwbError(f"previous has {len(previous.sums)} edges, but graph has {len(graph.edges)}.")
    else:
        pixels, edge = previous.pixels, previous.edge.copy()
    sums = _find_nearest_edges(pixels, edge, graph.points, graph.edges, graph.adjacency)
    return Projection(pixels, edge, sums)


@kernel
def _label_pixels(
    is_unvisited: np.ndarray, width: int, pixel_count: int, points: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Label the pixels of a flat, padded image by breadth-first search from the rasterized edges."""
    tail, queue, labels = 0, np.empty(pixel_count + 1, np.int32), np.empty(pixel_count + 1, np.int32)
    for e in range(len(edges)):
        x, y = points[edges[e, 0], 0], points[edges[e, 0], 1]
        dx, dy = points[edges[e, 1], 0] - x, points[edges[e, 1], 1] - y
        step_count = int(max(abs(dx), abs(dy)) + 1)
        for k in range(step_count):
            t = (k + 0.5) / step_count
            column = min(max(int(x + t * dx + 1.5), 0), width - 1)  # A vertex may lie outside the image.
            pixel = min(max(int(y + t * dy + 1.5) * width + column, 0), len(is_unvisited) - 1)
            queue[tail], labels[tail] = pixel, e
            tail += is_unvisited[pixel]
            is_unvisited[pixel] = False
    head = 0
    while head < tail:
        source_pixel, e = queue[head], labels[head]
        for pixel in (source_pixel - 1, source_pixel + 1, source_pixel - width, source_pixel + width):
            queue[np.uint64(tail)], labels[np.uint64(tail)] = pixel, e
            tail += is_unvisited[np.uint64(pixel)]
            is_unvisited[np.uint64(pixel)] = False
        head += 1
    pixels = np.empty((tail, 2), np.float32)
    for i in range(tail):
        row = np.floor((queue[i] + 0.5) / width)
        pixels[i, 0], pixels[i, 1] = queue[i] - row * width - 1, row - 1
    return pixels, labels[:tail]


@kernel
def _project_point(segments: np.ndarray, e: np.uint32, x: F, y: F) -> tuple[F, F, F, F]:
    """Project (x, y) onto edge `e`. Return the parameter t, the offset's x and y, and its squared length."""
    x, y, dx, dy = x - segments[e, _X], y - segments[e, _Y], segments[e, _DX], segments[e, _DY]
    t = min(max((x * dx + y * dy) * segments[e, _INVERSE_LENGTH_SQ], F(0)), F(1))
    x, y = x - t * dx, y - t * dy
    return t, x, y, x * x + y * y


@kernel
def _find_nearest_edges(
    pixels: np.ndarray, edge: np.ndarray, points: np.ndarray, edges: np.ndarray, adjacency: np.ndarray
) -> np.ndarray:
    """Update `edge` in place by local search, and return the per-edge sums.

    Adjacent edges are searched only if the foot point is a vertex, or if the edge ends at a junction.
    """
    segments, sums = np.empty((len(edges), 6), np.float32), np.zeros((len(edges), 8), np.float32)
    for j in range(len(edges)):
        a, b = edges[j, 0], edges[j, 1]
        dx, dy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
        threshold = 0 if max(adjacency[a, 2], adjacency[b, 2]) >= 0 else 0.5
        values = points[a, 0], points[a, 1], dx, dy, F(1 / (dx * dx + dy * dy + 1e-9)), F(threshold)
        for k, value in enumerate(values):  # A row assignment would take seconds to compile.
            segments[j, k] = value
    for i in range(len(pixels)):
        x, y, e = pixels[i, 0], pixels[i, 1], np.uint32(edge[i])
        t, rx, ry, distance_sq = _project_point(segments, e, x, y)
        while abs(t - F(0.5)) >= segments[e, _SEARCH_THRESHOLD]:
            vertex, previous_edge = edges[e, int(t > 0.5)], e
            for k in range(4):
                if adjacency[vertex, k] < 0:
                    break
                neighbor = np.uint32(adjacency[vertex, k] >> 1)
                if neighbor != previous_edge:
                    projection = _project_point(segments, neighbor, x, y)
                    if projection[-1] < distance_sq - F(1e-4):
                        e, (t, rx, ry, distance_sq) = neighbor, projection
            if e == previous_edge:
                break
        edge[i] = e
        for k, value in enumerate((F(1), t, t * t, rx, ry, t * rx, t * ry, distance_sq)):
            sums[e, k] += value
    return sums

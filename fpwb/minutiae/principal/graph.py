"""A skeleton as a graph of typed vertices, and the curves between its endpoints and junctions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fpwb.common import FpwbError, check_array, kernel

#: Kégl's vertex types. The indices of the first five equal their degrees.
VERTEX_TYPES = ("unused", "end", "line", "star3", "star4", "corner", "T", "Y", "X")
UNUSED, END, LINE, STAR3, STAR4, CORNER, T, Y, X = range(9)


@dataclass(frozen=True, eq=False)
class Curves:
    """Polylines in a flat layout. Indexing or iterating gives each curve as an (n, 2) array of x and y.

    Attributes
    ----------
    points : (n, 2) float32 array
        Vertex coordinates, in pixels.
    vertices : int array
        Vertex indices of all curves, concatenated. A closed curve ends with its first vertex.
    starts : int array
        Curve i consists of `vertices[starts[i]:starts[i + 1]]`.
    arc : float array
        Cumulative arc length at each entry of `vertices`, in pixels, continued from curve to curve.
    """

    points: np.ndarray = field(repr=False)
    vertices: np.ndarray = field(repr=False)
    starts: np.ndarray = field(repr=False)
    arc: np.ndarray = field(repr=False)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        return self.points[self.vertices[self.starts[index] : self.starts[index + 1]]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each curve's first and last index into `vertices`."""
        return np.column_stack([self.starts[:-1], self.starts[1:] - 1])

    @cached_property
    def ends(self) -> np.ndarray:
        """Each curve's first and last vertex."""
        return self.vertices[self.bounds]

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each curve's arc length, in pixels."""
        return self.arc[self.bounds[:, 1]] - self.arc[self.bounds[:, 0]]

    def interpolate_points(self, curve: np.ndarray, side: np.ndarray, distance: float) -> np.ndarray:
        """Return the point at arc length `distance` from each curve's start (side 0) or end (side 1)."""
        offset = (1 - 2 * side) * np.minimum(distance, self.lengths[curve])
        target = self.arc[self.bounds[curve, side]] + offset
        index = np.clip(np.searchsorted(self.arc, target), self.bounds[curve, 0] + 1, self.bounds[curve, 1])
        fraction = (self.arc[index] - target) / (self.arc[index] - self.arc[index - 1] + 1e-9)
        end, start = self.points[self.vertices[index]], self.points[self.vertices[index - 1]]
        return end + fraction[..., None] * (start - end)

    def compute_total_curvature(self) -> float:
        """Return the total absolute curvature of all curves, in degrees. Lower is smoother."""
        steps = np.diff(self.points[self.vertices] @ (1, 1j))
        steps[self.starts[1:-1] - 1] = np.nan  # the gap between consecutive curves
        return float(np.nansum(np.abs(np.angle(steps[1:] * np.conj(steps[:-1]), deg=True))))

    def list_edges(self, keep: np.ndarray) -> np.ndarray:
        """Return the pairs of consecutive vertices among the entries that the mask `keep` selects."""
        is_last = np.zeros(len(self.vertices), bool)
        is_last[self.bounds[:, 1]] = True
        vertices, indices = self.vertices[keep], np.flatnonzero(~is_last[keep])
        return np.column_stack([vertices[indices], vertices[indices + 1]])

    def repeat_values(self, values: np.ndarray) -> np.ndarray:
        """Broadcast one value per curve to each of its entries in `vertices`."""
        return values.repeat(self.starts[1:] - self.starts[:-1])


@dataclass(frozen=True, eq=False)
class Graph:
    """An undirected graph in the image plane, of maximum degree 4.

    Parameters
    ----------
    points : (n, 2) array
        Vertex coordinates x and y, in pixels.
    edges : (m, 2) int array
        Pairs of vertex indices.
    types : (n,) int array
        Each vertex's index in VERTEX_TYPES.
    """

    points: np.ndarray = field(repr=False)
    edges: np.ndarray = field(repr=False)
    types: np.ndarray = field(repr=False)

    def __post_init__(self) -> None:
        points = check_array(self.points, "points", ("n", 2)).astype(np.float32, copy=False)
        edges = check_array(self.edges, "edges", ("m", 2)).astype(np.int32, copy=False)
        if edges.size and edges.view(np.uint32).max() >= len(points):  # The kernels do not check bounds.
            raise FpwbError(f"edges must index {len(points)} points; got {edges.min()} to {edges.max()}.")
        vars(self).update(points=points, edges=edges, types=check_array(self.types, "types", (len(points),)))

    @classmethod
    def from_skeleton(cls, skeleton: np.ndarray) -> Graph:
        """Create one vertex per pixel of a thinned bool image, typed by its degree (crossing number)."""
        skeleton = np.ascontiguousarray(check_binary(skeleton, "skeleton"))
        points, edges = _link_pixels(skeleton, np.flatnonzero(skeleton))
        return cls(points, edges, np.bincount(edges.ravel(), minlength=len(points)).astype(np.int8))

    @cached_property
    def adjacency(self) -> np.ndarray:
        """Each vertex's outgoing half-edges, padded with -1. Half-edge h starts at `edges.flat[h]`."""
        adjacency = np.full((len(self.points), 4), -1, np.int32)
        _fill_adjacency(self.edges.ravel(), np.zeros(len(self.points), np.int8), adjacency)
        return adjacency

    @cached_property
    def degree(self) -> np.ndarray:
        """Each vertex's number of edges."""
        return np.bincount(self.edges.ravel(), minlength=len(self.points))

    @cached_property
    def curves(self) -> Curves:
        """The maximal paths through vertices of degree 2."""
        arrays = self.points, self.edges.ravel(), self.adjacency, self.degree
        return Curves(self.points, *_trace_curves(*arrays, np.zeros(len(self.edges), bool)))

    def get_neighbors(self, vertices: np.ndarray, degree: int) -> np.ndarray:
        """Return the neighbors of `vertices`, which all have this `degree`."""
        return self.edges.ravel()[self.adjacency.take(vertices, axis=0)[:, :degree] ^ 1]

    def compute_directions(self, vertices: np.ndarray, degree: int) -> np.ndarray:
        """Return the direction from `vertices` to each neighbor, in counter-clockwise radians."""
        steps = self.points[self.get_neighbors(vertices, degree)] - self.points[vertices, None]
        return np.arctan2(-steps[..., 1], steps[..., 0])

    def drop_unused_vertices(self) -> Graph:
        """Return the graph without isolated vertices, renumbered in the order of `edges`."""
        tails, new_index = self.edges.ravel(), np.empty(len(self.points), np.int32)
        new_index[tails] = half_edges = np.arange(len(tails))
        vertices = tails[new_index[tails] == half_edges]  # one occurrence of each vertex
        new_index[vertices] = np.arange(len(vertices))
        return Graph(self.points.take(vertices, axis=0), new_index.take(self.edges), self.types[vertices])


def check_binary(image: np.ndarray, name: str = "binary") -> np.ndarray:
    """Return a 2-D image as bool. Raises FpwbError unless its values are 0 and one positive level."""
    image = check_array(image, name, ("height", "width"))
    if not image.size:
        raise FpwbError(f"{name} must not be empty; got shape {image.shape}.")
    if image.dtype != bool and ((image < 0) | ((image > 0) & (image < image.max()))).any():
        raise FpwbError(f"{name} must be a binary image, true on ridges; got {len(np.unique(image))} levels.")
    return image.astype(bool, copy=False)


def compute_opposite_angles(directions: np.ndarray) -> np.ndarray:
    """Return the angle between the other two of a junction's three directions; smallest for the stem."""
    return np.arccos(np.cos(directions[:, [1, 2, 0]] - directions[:, [2, 0, 1]]))


@kernel
def _link_pixels(skeleton: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and edges under m-adjacency, which avoids spurious junctions."""
    width, edge_count = skeleton.shape[1], 0
    points = np.empty((len(pixels), 2), np.float32)
    edges = np.empty((2 * len(pixels) + 1, 2), np.int32)
    row_vertices = np.empty((2, width + 1), np.int32)  # vertex indices in the current and the previous row
    for i in range(len(pixels)):
        y, x = divmod(pixels[i], width)
        points[i, 0], points[i, 1], row_vertices[y & 1, x] = x, y, i
        has_west, has_east = x > 0, x + 1 < width
        west, north = has_west & skeleton[y, x - 1], (y > 0) & skeleton[y - 1, x]
        allow_diagonal, east_x = (y > 0) & (not north), min(x + 1, width - 1)
        north_west = allow_diagonal & has_west & (not west) & skeleton[y - 1, x - 1]
        north_east = allow_diagonal & has_east & (not skeleton[y, east_x]) & skeleton[y - 1, east_x]
        row = row_vertices[1 - (y & 1)]  # the previous row
        diagonals = (north_west, row[x - 1]), (north_east, row[x + 1])
        for is_adjacent, neighbor in ((west, np.int32(i - 1)), (north, row[x]), diagonals[0], diagonals[1]):
            edges[edge_count, 0], edges[edge_count, 1] = neighbor, i
            edge_count += is_adjacent
    return points, edges[:edge_count]


@kernel
def _fill_adjacency(tails: np.ndarray, degrees: np.ndarray, adjacency: np.ndarray) -> None:
    for half_edge in range(len(tails)):
        adjacency[tails[half_edge], degrees[tails[half_edge]] & 3] = half_edge
        degrees[tails[half_edge]] += 1


@kernel
def _trace_curves(
    points: np.ndarray, tails: np.ndarray, adjacency: np.ndarray, degree: np.ndarray, is_visited: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Traverse every edge once: first from endpoints and junctions, then around the remaining cycles."""
    vertices, arc = np.empty(len(tails), np.int32), np.empty(len(tails), np.float64)
    starts = np.empty(len(is_visited) + 1, np.int64)
    starts[0], entry_count, curve_count, arc_length = 0, 0, 0, 0.0
    for is_cycle_pass in range(2):
        for start_edge in range(len(tails)):
            half_edge, tail = start_edge, tails[start_edge]
            if (degree[tail] == 2) != is_cycle_pass or is_visited[start_edge >> 1]:
                continue
            vertices[entry_count], arc[entry_count] = tail, arc_length
            entry_count += 1
            while not is_visited[half_edge >> 1]:
                is_visited[half_edge >> 1], head = True, tails[half_edge ^ 1]
                dx, dy = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
                arc_length += np.sqrt(dx * dx + dy * dy)
                vertices[entry_count], arc[entry_count], tail = head, arc_length, head
                entry_count += 1
                if degree[tail] == 2:
                    half_edge = adjacency[tail, 0] + adjacency[tail, 1] - (half_edge ^ 1)
            curve_count += 1
            starts[curve_count] = entry_count
    return vertices[:entry_count], starts[: curve_count + 1], arc[:entry_count]

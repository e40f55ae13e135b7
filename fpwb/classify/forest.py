"""Graph algorithms for OPF: the minimum spanning tree, the optimum-path forest and path costs."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from fpwb.common import kernel

BLOCK_SIZE = 2048  # Maximum number of samples on each side of a block of distances.


def iterate_blocks(count: int) -> Iterator[slice]:
    """Yield slices of at most BLOCK_SIZE that cover `count` samples."""
    return (slice(start, min(start + BLOCK_SIZE, count)) for start in range(0, count, BLOCK_SIZE))


def build_spanning_tree(count: int, compute_block: Callable[..., np.ndarray]) -> tuple[np.ndarray, ...]:
    """Return a minimum spanning tree's edges and weights, from one `compute_block(rows, columns)` at a time.

    By the cycle property, an edge outside the spanning tree of its own block is not needed globally.
    """
    block_edges, block_weights = [], []
    for rows in iterate_blocks(count):
        for columns in iterate_blocks(rows.stop):
            graph, samples = compute_block(rows, columns), np.r_[rows]
            if rows != columns:
                graph, samples = _make_bipartite_graph(graph), np.r_[rows, columns]
            parents, weights = np.zeros(len(samples), np.int64), np.full(len(samples), np.inf, np.float32)
            _run_prim(graph, np.arange(len(samples)), parents, weights)
            block_edges.append(np.column_stack([samples[parents], samples])[1:])
            block_weights.append(weights[1:])
    edges, weights = np.concatenate(block_edges), np.concatenate(block_weights)
    order = np.argsort(weights, kind="stable")
    if len(edges) >= count:
        ranks = np.arange(1.0, len(order) + 1)  # SciPy treats a zero weight as no edge, so it gets ranks.
        adjacency = coo_array((ranks, tuple(edges[order].T.astype(np.int32))), (count, count))
        order = order[np.sort(minimum_spanning_tree(adjacency).data).astype(int) - 1]
    return edges[order], weights[order]


def _make_bipartite_graph(distances: np.ndarray) -> np.ndarray:
    """Embed a rectangular block in a square adjacency matrix, with infinite weights within each side."""
    row_count = len(distances)
    graph = np.full((sum(distances.shape),) * 2, np.inf, np.float32)
    graph[:row_count, row_count:], graph[row_count:, :row_count] = distances, distances.T
    return graph


def build_forest(edges: np.ndarray, weights: np.ndarray, prototypes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Run paper 1's algorithm 1 on a tree. Return the costs, predecessors, roots and visit order."""
    neighbors = defaultdict(list)
    for (u, v), weight in zip(edges.tolist(), weights.tolist(), strict=True):
        neighbors[u].append((v, weight))
        neighbors[v].append((u, weight))
    paths: dict[int, tuple[float, int, int]] = {}
    queue = [(0.0, -1, sample, sample) for sample in prototypes.tolist()]
    while queue:
        cost, predecessor, sample, root = heapq.heappop(queue)
        if sample not in paths:
            paths[sample] = cost, predecessor, root
            for neighbor, weight in neighbors[sample]:
                if neighbor not in paths:
                    heapq.heappush(queue, (max(cost, weight), sample, neighbor, root))
    costs, predecessors, roots = zip(*(paths[sample] for sample in range(len(edges) + 1)), strict=True)
    return np.array(costs, np.float32), np.array(predecessors), np.array(roots), np.array(list(paths))


@kernel
def _run_prim(distances: np.ndarray, queue: np.ndarray, parents: np.ndarray, weights: np.ndarray) -> None:
    """Run Prim's algorithm from sample 0, filling each other sample's parent and edge weight."""
    min_index = 0
    for queue_size in range(len(queue) - 1, 0, -1):
        vertex, min_weight = queue[min_index], np.float32(np.inf)
        queue[min_index] = queue[queue_size]
        for k in range(queue_size):
            sample = queue[k]
            if distances[vertex, sample] < weights[sample]:
                weights[sample], parents[sample] = distances[vertex, sample], vertex
            if weights[sample] < min_weight:
                min_index, min_weight = k, weights[sample]


@kernel
def relax_costs(distances: np.ndarray, costs: np.ndarray, classes: np.ndarray, minima: np.ndarray) -> None:
    """Lower `minima[query, class]` to the minimum path cost through any of these training samples."""
    for query in range(len(distances)):
        for sample in range(len(costs)):
            cost = max(costs[sample], distances[query, sample])
            if cost < minima[query, classes[sample]]:
                minima[query, classes[sample]] = cost

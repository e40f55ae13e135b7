import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number
from skimage.morphology import thin

from fpwb.minutiae.principal import Graph, thin_guo_hall, thin_zhang_suen


def make_blobs(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(70, 90)), 2) > 0


@pytest.mark.parametrize("seed", range(3))
def test_guo_hall_equals_scikit_image_for_any_dtype_and_memory_order(seed):
    binary = make_blobs(seed)
    for image in binary, np.asfortranarray(binary), binary.astype(np.uint8) * 255:
        assert np.array_equal(thin_guo_hall(image), thin(binary))


def test_zhang_suen_follows_published_rules():
    image = np.pad(make_blobs(0), 1)
    for iteration in range(40):
        before = image.astype(int)
        for y, x in np.argwhere(before):
            p2, p3, p4, p5, p6, p7, p8, p9 = ring = before[
                y + np.array([-1, -1, 0, 1, 1, 1, 0, -1]), x + np.array([0, 1, 1, 1, 0, -1, -1, -1])
            ]
            products = (p2 * p4 * p8, p2 * p6 * p8) if iteration % 2 else (p2 * p4 * p6, p4 * p6 * p8)
            if 2 <= ring.sum() <= 6 and (ring < np.roll(ring, -1)).sum() == 1 and products == (0, 0):
                image[y, x] = False
    assert np.array_equal(thin_zhang_suen(make_blobs(0)), image[1:-1, 1:-1])


def test_pixel_graph_preserves_topology_and_crossing_numbers(binary_ridges):
    skeleton = thin_zhang_suen(binary_ridges[150:300, 120:280])
    graph = Graph.from_skeleton(skeleton)
    assert len(graph.points) - len(graph.edges) == euler_number(skeleton, connectivity=2)
    x, y = graph.points.astype(int).T + 1
    steps = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
    ring = np.array([np.pad(skeleton, 1)[y + dy, x + dx] for dy, dx in steps])
    assert np.array_equal(graph.degree, (ring < np.roll(ring, 1, axis=0)).sum(axis=0))

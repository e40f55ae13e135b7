import numpy as np
from scipy.signal import correlate

from fpwb.classify import network


def test_network_matches_scipy_convolutions():
    maps = field = np.random.default_rng(0).uniform(-1, 1, (13, 10, 2)).astype(np.float32)
    with np.load(network.SYNTHETIC_WEIGHTS) as stored:
        for layer, (size, stride, _) in enumerate(network.LAYERS):
            padded = np.pad(maps, [(size // 2,) * 2] * 2 + [(0, 0)])
            kernels = np.moveaxis(stored[f"{layer} kernel"].astype(float), -1, 0)
            sums = np.dstack([correlate(padded, kernel, "valid", "direct") for kernel in kernels])
            maps = np.maximum(sums[::stride, ::stride] + stored[f"{layer} bias"], 0)
    features = network.pool_features(field, network.load_pattern_weights(synthetic=True))
    np.testing.assert_allclose(features, maps.max(axis=(0, 1)), atol=1e-3)

import numpy as np
import pytest
from scipy.signal import correlate

from fpwb import FpwbError
from fpwb.common.networks import convolve_relu, load_weights


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (1, 2), (3, 1), (3, 2), (5, 3)])
def test_convolution_matches_scipy(size, stride):
    rng = np.random.default_rng(0)
    batch, kernel, bias = (
        rng.standard_normal(shape, "f") for shape in ((2, 9, 12, 3), (size, size, 3, 4), 4)
    )
    for maps, outputs in zip(batch, convolve_relu(batch, kernel, bias, stride), strict=True):
        padded = np.pad(maps, [(size // 2,) * 2] * 2 + [(0, 0)])
        sums = np.dstack([correlate(padded, kernel[..., channel], "valid") for channel in range(4)])
        expected = np.maximum(sums[::stride, ::stride] + bias, 0)
        np.testing.assert_allclose(
            [outputs, convolve_relu(maps, kernel, bias, stride)], [expected] * 2, atol=1e-4
        )


def test_loader_caches_read_only_float32_until_file_changes(tmp_path):
    np.savez(path := tmp_path / "weights.npz", bias=np.float16([1, 2]))
    weights = load_weights(path)
    assert load_weights(str(path)) is weights
    assert weights["bias"].dtype == np.float32 and not weights["bias"].flags.writeable
    np.savez(path, bias=[3, 4, 5])
    assert load_weights(path)["bias"].tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    "write_file",
    [
        lambda path: None,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"PK\x03\x04 truncated"),
        lambda path: path.write_text("text"),
        lambda path: np.savez(path, bias=[np.nan]),
        lambda path: np.savez(path, bias=np.array([{}])),
    ],
)
def test_loader_rejects_invalid_file(write_file, tmp_path):
    write_file(path := tmp_path / "weights.npz")
    with pytest.raises(FpwbError, match="NPZ file of network weights.*weights.npz"):
        load_weights(path)

"""Neural network inference in NumPy: the weight loader and the layers that all of fpwb's networks use."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from zipfile import BadZipFile

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpwb.common.arrays import check_array, freeze_array
from fpwb.common.errors import FpwbError
from fpwb.common.files import PathLike, read_arrays

type Weights = Mapping[str, np.ndarray]


def load_weights(path: PathLike) -> Weights:
    """Load a network's weights from an NPZ file. The result is cached until the file changes.

    Parameters
    ----------
    path : path-like
        NPZ file of finite numeric arrays. Pickled objects are rejected.

    Returns
    -------
    mapping of str to float32 array
        Read-only, like its arrays.

    Raises
    ------
    FpwbError
        If the file is missing, corrupt or not an NPZ file of finite numbers.
    """
    try:
        file = Path(path).expanduser().absolute()
        status = file.stat()
        return _read_weights(file, status.st_mtime_ns, status.st_size)
    except (OSError, EOFError, TypeError, ValueError, BadZipFile) as error:
        raise FpwbError(f"path must be an NPZ file of network weights; got {str(path)!r}: {error}") from error


@lru_cache(maxsize=16)
def _read_weights(path: Path, *version: int) -> Weights:
    """Read and validate the arrays. `version` only extends the cache key."""
    arrays = {name: check_array(array, name, array.shape) for name, array in read_arrays(path).items()}
    return MappingProxyType({name: freeze_array(array, np.float32) for name, array in arrays.items()})


def convolve_relu(maps: np.ndarray, kernel: np.ndarray, bias: np.ndarray, stride: int = 1) -> np.ndarray:
    """Apply a zero-padded convolution layer and a ReLU, as one matrix product (im2col).

    It equals PyTorch's `relu(conv2d(maps, kernel, bias, stride, padding=size // 2))`, channels last.

    Parameters
    ----------
    maps : (..., height, width, in_channels) float32 array
        Feature maps, with optional leading batch axes.
    kernel : (size, size, in_channels, out_channels) float32 array
        Filter weights; `size` is odd.
    bias : (out_channels,) float32 array
    stride : int

    Returns
    -------
    (..., ceil(height / stride), ceil(width / stride), out_channels) float32 array
    """
    size, _, in_channels, out_channels = kernel.shape
    *batch_shape, height, width, _ = maps.shape
    patches = maps[..., ::stride, ::stride, None, None, :]  # Sufficient for a 1 x 1 kernel.
    if margin := size // 2:
        padded = np.zeros((*batch_shape, height + 2 * margin, width + 2 * margin, in_channels), np.float32)
        padded[..., margin:-margin, margin:-margin, :] = maps
        windows = sliding_window_view(padded, (size, size, in_channels), axis=(-3, -2, -1))  # type: ignore[call-overload]
        patches = windows[..., ::stride, ::stride, 0, :, :, :]
    outputs = patches.reshape(-1, size * size * in_channels) @ kernel.reshape(-1, out_channels)
    outputs += bias
    cv2.threshold(outputs, 0, 0, cv2.THRESH_TOZERO, outputs)
    return outputs.reshape(*patches.shape[:-3], out_channels)


def apply_layers(maps: np.ndarray, weights: Weights, layers: Iterable[tuple[int, int, int]]) -> np.ndarray:
    """Apply `convolve_relu` for each (kernel size, stride, channels), with "0 kernel", "0 bias" and so on."""
    for index, (_, stride, _) in enumerate(layers):
        maps = convolve_relu(maps, weights[f"{index} kernel"], weights[f"{index} bias"], stride)
    return maps

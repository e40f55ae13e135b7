"""What the training scripts share: the device, convolution blocks, the optimizer and the weights file."""

import argparse
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from fpwb.common import write_atomically

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WARMUP_STEPS = 50
_REPORT_COUNT = 10


def create_parser(description: str, step_count: int) -> argparse.ArgumentParser:
    """Return a parser with the options that every training script has."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_path", type=Path, help="the weights file to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=step_count)
    return parser


def map_in_processes(function: Callable, items: Iterable) -> Iterable:
    """Yield `function(item)` for each item, in order, using every core."""
    return Parallel(n_jobs=-1, return_as="generator")(delayed(function)(item) for item in items)


def create_block(size: int, input_channels: int, output_channels: int, stride: int) -> nn.Sequential:
    """Return a zero-padded convolution, its batch normalization and a ReLU."""
    convolution = nn.Conv2d(input_channels, output_channels, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.ReLU(inplace=True))


def create_blocks(input_channels: int, layers: Iterable[tuple[int, int, int]]) -> nn.Sequential:
    """Return one block for each (kernel size, stride, output channels) in `layers`."""
    blocks = nn.Sequential()
    for size, stride, channels in layers:
        blocks.append(create_block(size, input_channels, channels, stride))
        input_channels = channels
    return blocks


def enable_mixed_precision() -> torch.autocast:
    """Return a context that computes in bfloat16 on a GPU, and has no effect on a CPU."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")


def orthogonalize_gradient(gradient: torch.Tensor) -> torch.Tensor:
    """Return a kernel's gradient with singular values near 1, by Newton-Schulz iteration, as in Muon."""
    matrix = gradient.flatten(1) / (gradient.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix.view(gradient.shape)


def fit_network(
    network: nn.Module, compute_loss: Callable[[], torch.Tensor], step_count: int, learning_rate: float = 0.01
) -> None:
    """Minimize `compute_loss`, which draws its own batch, and leave `network` in evaluation mode.

    Convolution kernels follow their orthogonalized momentum, and all other parameters follow Adam.
    """
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if DEVICE.type == "cuda" else "highest")
    network.to(DEVICE, memory_format=torch.channels_last).train()
    momenta = {kernel: torch.zeros_like(kernel) for kernel in network.parameters() if kernel.ndim == 4}
    adam = torch.optim.Adam(parameter for parameter in network.parameters() if parameter not in momenta)
    losses = []
    for step in range(step_count):
        network.zero_grad()
        loss = compute_loss()
        loss.backward()
        rate = learning_rate * min((step + 1) / _WARMUP_STEPS, 1 - step / step_count)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        for kernel, momentum in momenta.items():
            update = orthogonalize_gradient(momentum.lerp_(kernel.grad, 0.1).lerp(kernel.grad, 0.1))
            kernel.data.mul_(1 - 0.06 * rate).sub_(update, alpha=2 * rate)
        losses.append(loss.detach())
        if len(losses) >= step_count / _REPORT_COUNT:
            print(f"step {step + 1} of {step_count}: loss {torch.stack(losses).mean():.4f}", flush=True)
            losses.clear()
    network.eval()


def get_layer_weights(layers: Mapping[str, nn.Module]) -> dict[str, torch.Tensor]:
    """Return "NAME kernel" and "NAME bias" of each block or linear layer, with normalization folded in.

    A block's kernel is (row, column, input, output), and a linear layer's is (input, output).
    """
    weights = {}
    for name, layer in layers.items():
        fused = layer if isinstance(layer, nn.Linear) else fuse_conv_bn_eval(layer[0], layer[1])
        kernel = fused.weight.T if fused is layer else fused.weight.permute(2, 3, 1, 0)
        weights |= {f"{name} kernel": kernel, f"{name} bias": fused.bias}
    return weights


def save_weights(weights: Mapping[str, torch.Tensor], output_path: Path) -> None:
    """Write `weights` as float16 arrays in an NPZ file."""
    arrays = {name: tensor.detach().half().contiguous().cpu().numpy() for name, tensor in weights.items()}
    with write_atomically(output_path, replace_if=zipfile.is_zipfile) as file:
        np.savez_compressed(file, **arrays)

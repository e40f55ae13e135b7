"""Random distortion and degradation of square patches, in batches on the training device.

A batch is (patch, row, column), from 0 for black to 1 for white. `step` is the pixels between its samples,
and all other lengths are pixels at 500 dpi.
"""

import math
from functools import cache

import torch
from torch.nn import functional
from training_loop import DEVICE


def draw_uniform(count: int, low: float = 0.0, high: float = 1.0) -> torch.Tensor:
    """Return one uniform value for each patch, as (count, 1, 1)."""
    return torch.empty(count, 1, 1, device=DEVICE).uniform_(low, high)


def draw_normal(count: int, deviation: float = 1.0) -> torch.Tensor:
    """Return one normal value for each patch, as (count, 1, 1)."""
    return torch.empty(count, 1, 1, device=DEVICE).normal_(0, deviation)


def draw_flag(count: int, probability: float | torch.Tensor) -> torch.Tensor:
    """Return 1 with `probability`, or else 0, for each patch, as (count, 1, 1)."""
    return (draw_uniform(count) < probability).float()


@cache
def get_coordinates(size: int, step: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the x of each column and the y of each row, relative to the center of a patch."""
    axis = (torch.arange(size, device=DEVICE) - (size - 1) / 2) * step
    return axis[None, :], axis[:, None]


@cache
def _get_blur_matrix(size: int, sigma: float) -> torch.Tensor:
    x, y = get_coordinates(size, 1)
    return functional.normalize(torch.exp(-0.5 * ((x - y) / sigma) ** 2), p=1)


@cache
def _get_noise_basis(size: int, sigma: float) -> torch.Tensor:
    knots = torch.arange(-sigma, size + 2 * sigma, max(1.5 * sigma, 1), device=DEVICE)
    distances = torch.arange(size, device=DEVICE)[:, None] - knots
    return functional.normalize(torch.exp(-0.5 * (distances / sigma) ** 2))


def blur_patches(patches: torch.Tensor, sigma: float, step: float) -> torch.Tensor:
    """Return `patches` under a Gaussian blur of `sigma` px."""
    matrix = _get_blur_matrix(patches.shape[-1], sigma / step)
    return matrix @ (patches @ matrix.T)


def draw_noise(count: int, size: int, sigma: float, step: float) -> torch.Tensor:
    """Return `count` patches of noise with unit variance, smooth over `sigma` px."""
    basis = _get_noise_basis(size, sigma / step)
    return basis @ (torch.randn(count, basis.shape[1], basis.shape[1], device=DEVICE) @ basis.T)


def draw_distances(count: int, size: int, step: float) -> torch.Tensor:
    """Return each sample's signed distance from a random line through the center."""
    (x, y), angle = get_coordinates(size, step), draw_uniform(count, 0, 2 * math.pi)
    return x * angle.cos() + y * angle.sin()


def sample_images(
    images: torch.Tensor, indices: torch.Tensor, poses: torch.Tensor, x: torch.Tensor, y: torch.Tensor
) -> torch.Tensor:
    """Sample uint8 `images[indices]` bilinearly at (x, y) in the frame of each pose.

    `poses` has rows of x, y and a direction in radians, clockwise on screen. Outside an image is white.
    """
    (_, height, width), (center_x, center_y, angle) = images.shape, poses.T[..., None, None]
    x, y = center_x + angle.cos() * x - angle.sin() * y, center_y + angle.sin() * x + angle.cos() * y
    column, row = x.clamp(0, width - 1.01), y.clamp(0, height - 1.01)
    offsets = indices[:, None, None] * (height * width) + (row.int() * width + column.int())
    corners = [images.view(-1)[shift:].take(offsets).float() for shift in (0, 1, width, width + 1)]
    dx, dy = column - column.floor(), row - row.floor()
    top, bottom = corners[0].lerp(corners[1], dx), corners[2].lerp(corners[3], dx)
    return torch.where((column == x) & (row == y), top.lerp(bottom, dy) / 255, 1)


def _change_moisture(patches: torch.Tensor, severity: torch.Tensor, step: float) -> torch.Tensor:
    """Threshold the ridges again: dry skin leaves specks of ridge, and wet skin leaves dashes of valley."""
    count, size, _ = patches.shape
    smooth = blur_patches(patches, 1.0, step)
    detail = blur_patches(smooth, 4, step) - smooth
    contrast = blur_patches(detail.abs(), 5, step)
    level = (0.3 + severity) * (draw_uniform(count, -1.3, 1.3) + 0.35 * draw_noise(count, size, 20, step))
    roughness = draw_uniform(count, 0, 0.5) * draw_noise(count, size, 1.2, step)
    roughness += draw_uniform(count, 0, 0.6) * draw_noise(count, size, 3, step)
    relief = detail / (contrast + 0.004) + level + (0.2 + severity) * roughness
    darkness = torch.sigmoid(draw_uniform(count, 1.5, 7) * relief) * (contrast * 100 - 0.3).clamp(0, 1)
    return patches.lerp(
        1 - 0.9 * darkness, draw_flag(count, 0.45) * draw_uniform(count, 0.6, 1.6).clamp(max=1)
    )


def _erase_ridges(patches: torch.Tensor, severity: torch.Tensor, step: float) -> torch.Tensor:
    """Smudge some regions, fade others, and end the contact area at a curved edge."""
    count, size, _ = patches.shape
    for sigma, replacement in (
        (9, blur_patches(patches, 4, step)),
        (14, draw_uniform(count, 0, 3).clamp(max=1)),
    ):
        level = draw_noise(count, size, sigma, step) + 1.8 * severity - draw_uniform(count, 1.2, 2.8)
        patches = patches.lerp(replacement, torch.sigmoid(3 * level) * draw_flag(count, severity))
    outside = draw_distances(count, size, step) + 8 * draw_noise(count, size, 20, step)
    outside = torch.sigmoid((outside - draw_uniform(count, 8, 60)) * draw_uniform(count, 0.15, 1))
    return patches.lerp(draw_uniform(count, 0.5, 2).clamp(max=1), outside * draw_flag(count, 0.35))


def _add_clutter(patches: torch.Tensor, severity: torch.Tensor, step: float) -> torch.Tensor:
    """Add light creases, dark lines, and the residue of another print."""
    count, size, _ = patches.shape
    bend = draw_noise(count, size, 25, step)
    for shade, probability in ((1.0, 0.6), (1.0, 0.4), (0.1, 0.3)):
        distance = draw_distances(count, size, step) + draw_normal(count, 4) * bend + draw_normal(count, 30)
        line = torch.exp(-(distance / draw_uniform(count, 1, 4.5)).square().clamp(max=20))
        patches = patches + (shade - patches) * line * draw_flag(count, probability * severity)
    residue = patches.roll(1, 0).transpose(1, 2)
    residue = torch.where(draw_flag(count, 0.3) > 0, residue.transpose(1, 2).flip(1, 2), residue)
    return patches * (1 - (1 - residue) * draw_uniform(count, 0, 0.6) * draw_flag(count, 0.3 * severity))


def _add_sensor_noise(patches: torch.Tensor, severity: torch.Tensor, step: float) -> torch.Tensor:
    """Blur, add noise at three scales, and change the tone curve and the contrast."""
    count, size, _ = patches.shape
    patches = patches.lerp(blur_patches(patches, 1.7, step), draw_uniform(count) * draw_flag(count, 0.4))
    amplitude = severity * (patches - blur_patches(patches, 4, step)).std((1, 2), keepdim=True)
    for sigma, maximum in ((0.8, 0.9), (2, 1.1), (5, 1.5)):
        patches = patches + amplitude * maximum * draw_uniform(count) ** 2 * draw_noise(
            count, size, sigma, step
        )
    patches = patches.clamp(0, 1) ** draw_normal(count, 0.3).exp()
    return 1 - (1 - patches) * draw_uniform(count, 0.15, 1.6).clamp(max=1)


def degrade_patches(patches: torch.Tensor, severity: torch.Tensor, step: float) -> torch.Tensor:
    """Return degraded `patches`. `severity` is (patch, 1, 1), from 0 (unchanged) to 1."""
    degraded = patches
    for degrade in (_change_moisture, _erase_ridges, _add_clutter, _add_sensor_noise):
        degraded = degrade(degraded, severity, step)
    return torch.where(severity > 0, degraded, patches)

"""Rebuild fpwb/minutiae/matching/patches.npz from generated prints and NIST-4's fingers 1 to 600.

    python scripts/train_patch_network.py OUTPUT.npz --nist DIRECTORY

Two patches of one point of skin, distorted and degraded independently, must be more similar to each other
than to the other patches of the batch.
"""

import math
import random
from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from training_degradation import (
    degrade_patches,
    draw_flag,
    draw_noise,
    draw_normal,
    draw_uniform,
    get_coordinates,
    sample_images,
)
from training_loop import (
    DEVICE,
    create_blocks,
    create_parser,
    enable_mixed_precision,
    fit_network,
    get_layer_weights,
    map_in_processes,
    save_weights,
)
from training_nist import FIRST_MATCHER_FINGER, find_nist_pairs
from training_pairs import generate_pair, read_nist_pair

from fpwb.minutiae.matching.patches import BLUR, CELL_CHANNELS, LAYERS, SAMPLE_STEP, compute_patch_similarity
from fpwb.ridges.detector import TILE_SIZE, normalize_tiles

SIMILARITY_SCALE = 8.0  # logits per unit of similarity
#: The fraction of a batch from: two real impressions, one real impression used twice, two generated ones.
SOURCE_FRACTIONS = (0.5, 0.3, 0.2)
REPLAY_COUNT, HISTORY_LENGTH = 3, 400  # chunks: the old ones in a batch, and those that they are drawn from


class PatchNetwork(nn.Module):
    """Maps patches to descriptors, in the form that `unpack_descriptors` returns."""

    def __init__(self):
        super().__init__()
        self.blocks, self.cells = create_blocks(1, LAYERS), nn.Linear(LAYERS[-1][2], CELL_CHANNELS + 1)

    def forward(self, patches):
        with enable_mixed_precision():
            features = self.blocks(patches[:, None])
        cells = self.cells(features.flatten(2).transpose(1, 2).float())
        confidence = cells[..., -1].sigmoid()
        return (functional.normalize(cells[..., :-1], dim=2) * confidence[..., None]).flatten(1), confidence

    def get_layers(self):
        return {str(index): block for index, block in enumerate(self.blocks)} | {"cells": self.cells}


class PatchSampler:
    """Draws batches of corresponding patches from real and generated pairs of impressions."""

    def __init__(self, real, generated):
        pairs, sources = real + generated, ([], [], [])
        for index, pair in enumerate(pairs):
            image_indices = np.broadcast_to([[2 * index], [2 * index + 1]], (len(pair.correspondences), 2, 1))
            sources[0 if index < len(real) else 2].extend(np.dstack([image_indices, pair.correspondences]))
            for impression, poses in enumerate(pair.poses if index < len(real) else ()):
                sources[1].extend([(2 * index + impression, *pose)] * 2 for pose in poses)
        #: For each source: its fraction of a batch, and (correspondence, side, image index and pose).
        self.sources = [
            (fraction, torch.tensor(np.array(rows), dtype=torch.float32, device=DEVICE))
            for fraction, rows in zip(SOURCE_FRACTIONS, sources, strict=True)
        ]
        self.images = torch.from_numpy(np.concatenate([pair.images for pair in pairs])).to(DEVICE)
        self.blur = torch.from_numpy(BLUR).to(DEVICE)

    def draw_batch(self, pair_count):
        """Return (side, pair, row, column) patches, and each pair's finger index."""
        rows = torch.cat(
            [
                rows[torch.randint(len(rows), (round(fraction * pair_count),), device=DEVICE)]
                for fraction, rows in self.sources
            ]
        )
        fingers, rows = rows[:, 0, 0].long() // 2, rows.transpose(0, 1).flatten(0, 1)
        severity = draw_uniform(len(rows)) * draw_flag(len(rows), 0.7)
        patches = sample_images(self.images, rows[:, 0].long(), rows[:, 1:], *draw_sample_points(severity))
        patches = crop_patches(degrade_patches(patches, severity, SAMPLE_STEP), 0.2)
        return normalize_tiles(255 * patches, self.blur).unflatten(0, (2, -1)), fingers


def draw_sample_points(severity):
    """Return the x and y of each patch's samples in its minutia's frame.

    Pose errors and elastic distortion are independent. A reflection, a scale factor and a translation are
    common to both patches of a pair, which makes it a new identity.
    """
    count, (x, y), spread = len(severity), get_coordinates(TILE_SIZE, SAMPLE_STEP), 0.4 + severity
    angle, shear = spread * draw_normal(count, 0.09), spread * draw_normal(count, 0.035)
    x_scale, y_scale = (1 + spread * draw_normal(count, 0.045) for _ in range(2))
    x, y = x_scale * x + (shear - angle) * y, y_scale * y + (shear + angle) * x
    x = x + spread * (draw_normal(count, 3.0) + 1.2 * draw_noise(count, TILE_SIZE, 28, SAMPLE_STEP))
    y = y + spread * (draw_normal(count, 1.6) + 1.2 * draw_noise(count, TILE_SIZE, 28, SAMPLE_STEP))
    scale, reflection = (draw_normal(count // 2, 0.11) + 0.02).exp(), 1 - 2 * draw_flag(count // 2, 0.5)
    dx, dy = (draw_normal(count, 12) * draw_flag(count // 2, 0.25).repeat(2, 1, 1)).chunk(2)
    scale, reflection, dx, dy = (values.repeat(2, 1, 1) for values in (scale, reflection, dx, dy))
    return scale * x + dx, scale * reflection * y + dy


def crop_patches(patches, probability):
    """With `probability`, fill a patch with gray outside a random square that contains its center."""
    count, (x, y) = len(patches), get_coordinates(TILE_SIZE, SAMPLE_STEP)
    angle, radius = draw_uniform(count, 0, math.pi / 2), draw_uniform(count, 36, 100)
    u, v = (
        x * direction.cos() + y * direction.sin() + (radius - 5) * draw_uniform(count, -1, 1)
        for direction in (angle, angle + math.pi / 2)
    )
    mean = patches.mean((1, 2), keepdim=True)
    fill_value = mean.lerp(torch.ones_like(mean), draw_uniform(count, -0.2, 0.8) * draw_flag(count, 0.5))
    is_inside = torch.maximum(u.abs(), v.abs()) * draw_flag(count, probability) < radius
    return torch.where(is_inside, patches, fill_value)


def compute_contrastive_loss(descriptors, fingers):
    """Return the cross-entropy of finding each patch's counterpart among the other fingers' patches."""
    first, second = zip(*(values.chunk(2) for values in descriptors), strict=True)
    same_finger = (fingers[:, None] == fingers).fill_diagonal_(False)
    logits = (SIMILARITY_SCALE * compute_patch_similarity(first, second)).masked_fill(same_finger, -math.inf)
    return ((logits.logsumexp(0) + logits.logsumexp(1)) / 2 - logits.diagonal()).mean()


def train_network(sampler, step_count, pair_count):
    """Return a trained network. Degradation costs more than a step, so most of a batch is replayed."""
    network, rng, chunk_size = PatchNetwork(), random.Random(0), pair_count // (1 + REPLAY_COUNT)
    history = deque((sampler.draw_batch(chunk_size) for _ in range(REPLAY_COUNT)), HISTORY_LENGTH)

    def compute_loss():
        replayed = rng.sample(history, REPLAY_COUNT)
        chunks = [
            (patches.flip(2) if rng.random() < 0.5 else patches, fingers) for patches, fingers in replayed
        ]
        history.append(sampler.draw_batch(chunk_size))
        patches, fingers = zip(*chunks, history[-1], strict=True)
        return compute_contrastive_loss(network(torch.cat(patches, 1).flatten(0, 1)), torch.cat(fingers))

    fit_network(network, compute_loss, step_count)
    return network


def main():
    parser = create_parser(__doc__, step_count=7000)
    parser.add_argument("--nist", type=Path, required=True, help="a directory with NIST-4's images")
    parser.add_argument("--generated", type=int, default=700, help="the number of generated fingers")
    parser.add_argument("--batch", type=int, default=256, help="the number of pairs in a batch")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    real = map_in_processes(read_nist_pair, find_nist_pairs(arguments.nist, 1, FIRST_MATCHER_FINGER - 1))
    sampler = PatchSampler(list(real), list(map_in_processes(generate_pair, range(arguments.generated))))
    network = train_network(sampler, arguments.steps, arguments.batch)
    save_weights(get_layer_weights(network.get_layers()), arguments.output_path)


if __name__ == "__main__":
    main()

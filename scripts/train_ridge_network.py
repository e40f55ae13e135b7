"""Rebuild fpwb/ridges/network.npz from generated prints and NIST-4's fingers 1 to 600.

    python scripts/train_ridge_network.py OUTPUT.npz --nist DIRECTORY

Without `--nist`, no real print is read. The patches stay in memory, at 0.3 MB each.
"""

from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from training_hard_prints import generate_hard_patch
from training_loop import (
    DEVICE,
    create_block,
    create_parser,
    fit_network,
    get_layer_weights,
    map_in_processes,
    save_weights,
)
from training_nist import FIRST_MATCHER_FINGER, find_nist_pairs
from training_prints import compute_targets, draw_log_uniform, generate_patch

from fpwb.ridges import network
from fpwb.ridges.grids import NOMINAL_PERIOD
from fpwb.ridges.network import CLARITY, COSINE, FOREGROUND, LOG_PERIOD, OCCLUSION, SINE
from fpwb.ridges.normalization import normalize_contrast
from fpwb.ridges.spectrum import FREQUENCIES, SPECTRUM_STEP, compute_local_spectra

HARD_FRACTION = 0.5
CHUNK_SIZE = 20  # patches that share one real print and one task of a worker process
#: Each layer's kernel size, input channels, output channels and stride.
LAYERS = {
    "cells": (1, len(FREQUENCIES) + 19, 32, 1),
    "fine": (1, 32, 32, 1),
    "to middle": (3, 32, 48, 2),
    "middle": (3, 48, 48, 1),
    "to coarse": (3, 48, 64, 2),
    "coarse": (3, 64, 64, 1),
    "strongest": (1, 64, 64, 1),
    "context": (3, 64, 48, 1),
    "back to middle": (3, 48, 32, 1),
    "back to fine": (1, 32, 32, 1),
}


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict({name: create_block(*layer) for name, layer in LAYERS.items()})
        self.outputs = nn.Linear(32, 6)

    def forward(self, cells):
        def apply_layer(name, maps, stride=1):
            return self.layers[name](maps)

        def pool_max(maps):
            return functional.max_pool2d(maps, network.POOL_SIZE, 1, network.POOL_SIZE // 2)

        def add_skip(fine, coarse):
            upsampled = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
            return fine + upsampled[..., : fine.shape[2], : fine.shape[3]]

        features = network.run_unet(cells.permute(0, 3, 1, 2), apply_layer, pool_max, add_skip)
        return self.outputs(features.permute(0, 2, 3, 1))


def generate_chunk(seed, real_paths, index):
    """Return float16 (patch, row, column, channel): each cell's inputs, followed by its six targets."""
    rng, examples = np.random.default_rng([seed, index]), []
    real_path = real_paths[index % len(real_paths)] if real_paths else None
    for _ in range(CHUNK_SIZE):
        is_hard = rng.random() < HARD_FRACTION
        image, *truth = generate_hard_patch(rng, real_path) if is_hard else generate_patch(rng)
        radius, window = (draw_log_uniform(rng, 2, 20), rng.uniform(4, 12)) if rng.random() < 0.06 else (3, 8)
        normalized, contrast = normalize_contrast(image, radius, floor_fraction=0)
        inputs = network.build_network_inputs(image, contrast, compute_local_spectra(normalized, window))
        examples.append(np.dstack([inputs, compute_targets(image, *truth, SPECTRUM_STEP)]))
    return np.array(examples, np.float16)


def compute_loss(outputs, targets):
    """Sum the losses. Those of orientation, period and clarity are restricted to the foreground."""
    entropy = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
    orientation_loss = (outputs - targets)[..., COSINE : SINE + 1].square().sum(-1).add(1e-3).sqrt()
    period_loss = (outputs[..., LOG_PERIOD] - (targets[..., LOG_PERIOD] / NOMINAL_PERIOD).log()).abs()
    ridge_loss = 2 * orientation_loss + 2 * period_loss + entropy[..., CLARITY] + 2 * entropy[..., OCCLUSION]
    mask_loss = entropy[..., FOREGROUND] + 0.2 * entropy[..., OCCLUSION]
    return (mask_loss + targets[..., FOREGROUND] * ridge_loss).mean()


def main():
    parser = create_parser(__doc__, step_count=14_000)
    parser.add_argument("--nist", type=Path, help="a directory with NIST-4's images")
    parser.add_argument("--patches", type=int, default=14_000)
    parser.add_argument("--batch", type=int, default=12)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    pairs = find_nist_pairs(arguments.nist, 1, FIRST_MATCHER_FINGER - 1) if arguments.nist else ()
    generate = partial(generate_chunk, arguments.seed, list(chain(*pairs)))
    chunks = map_in_processes(generate, range(arguments.patches // CHUNK_SIZE))
    examples, model = torch.cat([torch.from_numpy(chunk).to(DEVICE) for chunk in chunks]), Network()

    def compute_batch_loss():
        batch = examples[torch.randint(len(examples), (arguments.batch,), device=DEVICE)].float()
        return compute_loss(model(batch[..., :-6]), batch[..., -6:])

    fit_network(model, compute_batch_loss, arguments.steps)
    save_weights(get_layer_weights({**model.layers, "outputs": model.outputs}), arguments.output_path)


if __name__ == "__main__":
    main()

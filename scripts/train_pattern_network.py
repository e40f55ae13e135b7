"""Rebuild the weights of a pattern network.

    python scripts/train_pattern_network.py fpwb/classify/network.npz --nist DIRECTORY
    python scripts/train_pattern_network.py fpwb/classify/synthetic.npz

Both forms train on generated orientation fields. The first continues on a mixture of those and NIST-4's
fingers 1 to 800, and the second reads no real print.
"""

import math
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from training_degradation import draw_flag, draw_noise, draw_normal, draw_uniform, get_coordinates
from training_fields import SIDE, generate_examples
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
from training_nist import LAST_FINGER, find_nist_pairs, read_classes, read_image

import fpwb
from fpwb.classify import FlowDescriptor
from fpwb.classify.network import LAYERS
from fpwb.core.classes import MIRRORED_INDICES, PATTERNS

CHUNK_SIZE = 1000  # generated fields per task of a worker process
SECOND_CLASS_PROBABILITY = 0.4  # the target for the second class of a print that has two
ROTATED_FRACTION = 0.06


class PatternNetwork(nn.Module):
    """Maps (field, 2, row, column) to the logits of the five classes and of "not upright"."""

    def __init__(self, layers=LAYERS):
        super().__init__()
        self.blocks = create_blocks(2, layers)
        self.dropout, self.output = nn.Dropout(0.1), nn.Linear(layers[-1][2], len(PATTERNS) + 1)

    def forward(self, fields):
        with enable_mixed_precision():
            features = self.blocks(fields).amax((2, 3))
        return self.output(self.dropout(features.float()))

    def get_layers(self):
        return {str(index): block for index, block in enumerate(self.blocks)} | {"output": self.output}


def read_nist_example(path):
    """Return the field and the target of one print, in the format of `generate_examples`."""
    field = FlowDescriptor(upright=False).estimate_field(fpwb.Fingerprint(read_image(path), 500))
    classes, target = read_classes(path), np.zeros(len(PATTERNS) + 1, np.float32)
    target[PATTERNS.index(classes[0])] += 1 - SECOND_CLASS_PROBABILITY
    target[PATTERNS.index(classes[-1])] += SECOND_CLASS_PROBABILITY
    return np.rint(127 * field[None]).astype(np.int8), target[None]


def stack_examples(chunks):
    """Return chunks of int8 fields and their targets as two tensors on the training device."""
    fields, targets = (torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*chunks, strict=True))
    return fields.to(DEVICE).permute(0, 3, 1, 2), targets.to(DEVICE)


def draw_batch(dataset, count):
    """Return `count` random fields as floats, half of them mirrored, and their targets."""
    indices = torch.randint(len(dataset[0]), (count,), device=DEVICE)
    fields, targets = dataset[0][indices] / 127, dataset[1][indices]
    fields[::2], targets[::2] = fields[::2].flip(3), targets[::2, [*MIRRORED_INDICES, -1]]
    fields[::2, 1] *= -1
    return fields, targets


def augment_fields(fields, targets):
    """Rotate, scale, translate, distort, crop and corrupt real fields. Lengths are in cells."""
    count, (x, y) = len(fields), get_coordinates(SIDE, 1)
    draw_map = partial(draw_noise, count, SIDE, step=1)
    is_rotated = draw_flag(count, ROTATED_FRACTION)
    angle = draw_normal(count, 0.17).lerp(draw_uniform(count, 1.25, 2 * math.pi - 1.25), is_rotated)
    scale, distortion = (draw_normal(count, 0.12) + 0.08).exp(), draw_uniform(count, 0, 0.8)
    u, v = (
        scale * values + draw_normal(count, 4) + distortion * draw_map(10)
        for values in (x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos())
    )
    grid = torch.stack([u, v], 3) / (SIDE / 2)
    vectors = torch.complex(*functional.grid_sample(fields, grid, align_corners=False).unbind(1))
    vectors *= torch.exp(2j * (angle + draw_uniform(count, 0, 0.07) * (draw_map(1) + draw_map(5))))
    radius = torch.hypot(u / draw_uniform(count, 15, 32), v / draw_uniform(count, 21, 36))
    vectors *= radius * draw_flag(count, 0.35) < 1
    corruption = torch.sigmoid(3 * (draw_map(3) - draw_uniform(count, 1, 4)))
    noise = 0.3 * torch.complex(draw_map(1), draw_map(1)) * vectors.abs()
    vectors = (vectors + corruption * (noise - vectors)) * draw_uniform(count, 0.8, 1.1)
    targets = torch.cat([targets[:, :-1] * (1 - is_rotated[:, 0]), is_rotated[:, 0]], dim=1)
    return torch.stack([vectors.real, vectors.imag], 1), targets


def train_network(network, generated, real, step_count, batch_size):
    """Minimize the cross-entropy against the soft labels. Half of a batch is from `real`, unless None."""

    def compute_loss():
        batches = [draw_batch(generated, batch_size // 2 if real else batch_size)]
        if real:
            batches.append(augment_fields(*draw_batch(real, batch_size // 2)))
        fields, targets = map(torch.cat, zip(*batches, strict=True))
        return functional.cross_entropy(network(fields), targets, label_smoothing=0.01)

    fit_network(network, compute_loss, step_count, learning_rate=0.004 if real else 0.01)


def main():
    parser = create_parser(__doc__, step_count=9000)
    parser.add_argument("--nist", type=Path, help="a directory with NIST-4's images and text files")
    parser.add_argument("--fields", type=int, default=120_000, help="the number of generated fields")
    parser.add_argument("--batch", type=int, default=80)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    pairs = arguments.nist and find_nist_pairs(arguments.nist, 1, LAST_FINGER)
    seeds = [(arguments.seed, index) for index in range(math.ceil(arguments.fields / CHUNK_SIZE))]
    generated = stack_examples(map_in_processes(partial(generate_examples, CHUNK_SIZE), seeds))
    train_network(network := PatternNetwork(), generated, None, arguments.steps, arguments.batch)
    if pairs:
        real = stack_examples(map_in_processes(read_nist_example, chain(*pairs)))
        train_network(network, generated, real, arguments.steps // 4, arguments.batch)
    save_weights(get_layer_weights(network.get_layers()), arguments.output_path)


if __name__ == "__main__":
    main()

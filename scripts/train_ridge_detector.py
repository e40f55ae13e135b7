"""Rebuild fpwb/ridges/detector.npz from generated images and NIST-4's fingers 1 to 300.

python scripts/train_ridge_detector.py fpwb/ridges/detector.npz --nist DIRECTORY
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from training_degradation import (
    degrade_patches,
    draw_distances,
    draw_flag,
    draw_normal,
    draw_uniform,
    get_coordinates,
    sample_images,
)
from training_loop import (
    DEVICE,
    create_blocks,
    create_parser,
    fit_network,
    get_layer_weights,
    map_in_processes,
    save_weights,
)
from training_nist import IMAGE_SIZE, find_nist_pairs, read_image
from training_prints import generate_patch
from training_scenes import generate_scene

from fpwb.prints.ink import Ink
from fpwb.prints.synthesis import ImpressionSettings, synthetic_print
from fpwb.ridges.detector import BLUR, LAYERS, TILE_SIZE, find_tile_centers, normalize_tiles

LAST_FINGER, FIRST_SEED = 300, 300_000
PRINT_COUNT, PATCH_COUNT, SCENE_COUNT = 40, 400, 1200
#: Tiles in a batch: of NIST-4, of generated prints, of degraded generated patches, and of scenes.
BATCH_SIZES = 52, 10, 18, 48


def read_nist_example(path):
    """Return an image and the centers of its training tiles, as the other examples do."""
    image = read_image(path)
    return image, find_tile_centers(image)[:100]


def generate_print_example(index):
    settings = ImpressionSettings(ink=Ink.level(0.1 + index % 9 / 10))
    image = synthetic_print("LWRTA"[index % 5], FIRST_SEED + index, 1, settings).image
    return image, find_tile_centers(image)[:60]


def generate_patch_example(index):
    image, _, foreground, _ = generate_patch(FIRST_SEED + index)
    centers = find_tile_centers(image)[:24]
    return image, centers[foreground[*centers.astype(int).T[::-1]]]


def generate_scene_example(index):
    image = generate_scene(index)
    return image, find_tile_centers(image)[:24]


def stack_examples(examples):
    """Return the images, padded to one size, and a row of image index, x and y for each tile."""
    images, rows = [], []
    for index, (image, centers) in enumerate(examples):
        images.append(np.pad(image, [(0, IMAGE_SIZE - side) for side in image.shape], "reflect"))
        rows += [(index, *center) for center in centers]
    return torch.from_numpy(np.array(images)).to(DEVICE), torch.tensor(
        rows, dtype=torch.float32, device=DEVICE
    )


def draw_tiles(images, rows, count, degraded_fraction):
    """Return `count` rotated, scaled and degraded tiles, from 0 to 1. Some are faint and crossed by a bar."""
    rows = rows[torch.randint(len(rows), (count,), device=DEVICE)]
    poses = torch.cat(
        [rows[:, 1:] + 6 * torch.randn(count, 2, device=DEVICE), draw_uniform(count, 0, 2 * math.pi)[:, 0]], 1
    )
    (x, y), scale = get_coordinates(TILE_SIZE, 1), draw_normal(count, 0.17).exp()
    tiles = sample_images(
        images, rows[:, 0].long(), poses, scale * x, scale * (1 - 2 * draw_flag(count, 0.5)) * y
    )
    if degraded_count := round(degraded_fraction * count):
        tiles[:degraded_count] = degrade_patches(
            tiles[:degraded_count], draw_uniform(degraded_count, 0.01, 0.85), 1
        )
    bar = torch.sigmoid(2 * (draw_distances(count, TILE_SIZE, 1) - draw_uniform(count, 10, 30)))
    barred = (0.5 + draw_uniform(count, 0.1, 0.5) * tiles) * (1 - bar * draw_uniform(count, 0.3, 1))
    return tiles.lerp(barred, draw_flag(count, 0.06))


def train_network(datasets, step_count):
    """Return the convolutions, and the linear layer for the logits of ridges and of dark polarity."""
    blocks, output = create_blocks(1, LAYERS), nn.Linear(LAYERS[-1][2], 2)
    blur, ridge_count = torch.from_numpy(BLUR).to(DEVICE), sum(BATCH_SIZES[:-1])
    is_ridge = (torch.arange(sum(BATCH_SIZES), device=DEVICE) < ridge_count).float()

    def compute_loss():
        sources = zip(datasets, BATCH_SIZES, (0.65, 0.5, 0, 0.15), strict=True)
        tiles = 255 * torch.cat(
            [draw_tiles(*dataset, count, fraction) for dataset, count, fraction in sources]
        )
        signs = 1 - 2 * draw_flag(len(tiles), 0.5)
        logits = output(blocks((signs * normalize_tiles(tiles, blur))[:, None]).mean((2, 3)))
        polarity_loss = functional.softplus(-logits[:, 1] * signs.ravel())[:ridge_count].mean()
        return functional.binary_cross_entropy_with_logits(logits[:, 0], is_ridge) + polarity_loss

    fit_network(nn.ModuleList([blocks, output]), compute_loss, step_count)
    return {str(index): block for index, block in enumerate(blocks)} | {"output": output}


def main():
    parser = create_parser(__doc__, step_count=2000)
    parser.add_argument("--nist", type=Path, required=True, help="a directory with NIST-4's images")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    paths = [path for pair in find_nist_pairs(arguments.nist, 1, LAST_FINGER) for path in pair]
    sources = [
        (read_nist_example, paths),
        (generate_print_example, range(PRINT_COUNT)),
        (generate_patch_example, range(PATCH_COUNT)),
        (generate_scene_example, range(SCENE_COUNT)),
    ]
    datasets = [stack_examples(map_in_processes(*source)) for source in sources]
    save_weights(get_layer_weights(train_network(datasets, arguments.steps)), arguments.output_path)


if __name__ == "__main__":
    main()

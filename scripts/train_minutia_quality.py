"""Train the minutia quality network (fpwb/minutiae/quality.npz) on generated prints only.

    python scripts/train_minutia_quality.py OUTPUT.npz

Retrain after any change to the stages before it, including the ridge field's network.
"""

import argparse
import itertools

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier
from tqdm import trange
from training_hard_prints import generate_hard_patch
from training_prints import generate_patch

import fpwb
from fpwb.common.files import has_prefix, write_atomically
from fpwb.minutiae.quality import compute_quality_features, sample_patches
from fpwb.prints.growth import find_true_minutiae
from fpwb.prints.truth import select_foreground_rows

FIRST_SEED = 20_000  # disjoint from the seeds of the other models
MAX_DISTANCE, MIN_COSINE = 9, 0.8  # position (px) and direction tolerances for labeling a candidate true
#: Mostly the default, with variants so that the network generalizes to changed stages.
EXTRACTORS = [fpwb.Extractor()] * 7 + [
    fpwb.Extractor(skeleton="thinning").replace({"field.method": "spectra"}),
    fpwb.Extractor().replace({"enhancement.passes": 1, "enhancement.fidelity": 0}),
]


def generate_sample(seed):
    """Return a generated patch and its true minutiae, excluding those at the foreground's border."""
    rng = np.random.default_rng(seed)
    image, wave, foreground, _ = generate_patch(rng) if seed % 4 else generate_hard_patch(rng, None)
    interior = cv2.erode(foreground.view(np.uint8), np.ones((9, 9)), borderValue=0) > 0
    return image, select_foreground_rows(find_true_minutiae(wave > 0), interior)


def build_examples(image, truth, extractor):
    """Return each candidate's network inputs and label, or None if there is no candidate."""
    extraction = fpwb.extract_minutiae(fpwb.Fingerprint(image, dpi=500), extractor)
    steps, candidates = extraction.steps, extraction.candidates
    if not len(candidates):
        return None
    is_close = np.linalg.norm(candidates.points[:, None] - truth[:, :2], axis=2) < MAX_DISTANCE
    is_aligned = np.cos(np.radians(candidates.angle_deg[:, None] - truth[:, 2])) > MIN_COSINE
    features = compute_quality_features(steps.candidates, steps.field, steps.enhanced)
    patches = sample_patches(steps.candidates, candidates.points, steps.field)
    return np.column_stack([*features.values(), patches]), (is_close & is_aligned).any(axis=1)


def train_network(samples, output_path):
    """Fit the perceptron, fold the input standardization into its first layer, and save its weights."""
    batches = (
        build_examples(*sample, extractor)
        for sample, extractor in zip(samples, itertools.cycle(EXTRACTORS), strict=False)
    )
    inputs, labels = map(np.concatenate, zip(*filter(None, batches), strict=True))
    inputs = inputs.astype(np.float32)
    mean, std = inputs.mean(axis=0), inputs.std(axis=0)
    network = MLPClassifier(
        (32,),
        alpha=0.05,
        batch_size=400,
        learning_rate_init=0.004,
        tol=1e-3,
        n_iter_no_change=4,
        random_state=0,
    )
    network.fit((inputs - mean) / std, labels)
    (hidden_kernel, output_kernel), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
    weights = {
        "hidden kernel": hidden_kernel / std[:, None],
        "hidden bias": hidden_bias - (mean / std) @ hidden_kernel,
        "kernel": output_kernel[:, 0],
        "bias": output_bias,
    }
    with write_atomically(output_path, replace_if=lambda path: has_prefix(path, b"PK")) as file:
        np.savez_compressed(file, **weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", type=int, default=1400)
    parser.add_argument("output_path", help="the weights file to write")
    arguments = parser.parse_args()
    seeds = trange(FIRST_SEED, FIRST_SEED + arguments.patches, disable=None)
    train_network(map(generate_sample, seeds), arguments.output_path)

"""The matcher's accuracy, calibration and speed.

    python benchmarks/matching.py DATA [PART ...]

DATA holds fvc2002/, fvc2004/DB1_B, minex/, simulated-latents/, socofing/, and NIST-4's fingers 801 to 1000 in
a directory whose name starts with nist4. The parts are `errors`, `residue`, `ablation`, `scale` and `cost`.
"""

import argparse
import itertools
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import fpwb
from fpwb.experiments.verification import Verification
from fpwb.minutiae.matching import THRESHOLD, Matcher, Weights
from fpwb.minutiae.matching.enrollment import restore_matchable_minutiae, serialize_minutiae
from fpwb.prints.ink import make_smooth_noise

FVC_SETS = [*(f"fvc2002/DB{k}_B" for k in (1, 2, 3, 4)), "fvc2004/DB1_B"]
SETS = [*FVC_SETS, "minex", "nist4"]
MAX_NON_MATED_COUNT, MAX_DEGRADED_COUNT = 20_000, 200
RESIDUE_FINGER_COUNT, RESIDUE_OFFSET = 15, (104, 78)  # 130 px


@cache
def open_set(data, name):
    """Return a set's prints and their fingers."""
    if name == "nist4":
        paths = [path for path in data.glob("nist4*/**/[fs][01]*_*") if path.suffix in (".png", ".jp2")]
        paths = sorted((int(path.name[1:5]), path) for path in paths if 800 < int(path.name[1:5]) <= 1000)
        prints = [fpwb.Fingerprint(cv2.imread(path, cv2.IMREAD_GRAYSCALE), 500) for _, path in paths]
        return prints, np.array([finger for finger, _ in paths])
    if name == "simulated-latents":
        prints = [fpwb.read_print(path, 500) for path in sorted((data / name).glob("*.png"))]
        return prints, np.arange(len(prints)) // 2
    prints = fpwb.open_dataset(name if name == "sample" else data / name)
    return prints, np.arange(len(prints)) if name == "socofing" else np.array(prints.fingers)


def enroll_minutiae(print_, extractor=fpwb.Extractor()):
    """Return the minutiae with their ridge map, or None if there are too few to match."""
    with suppress(fpwb.FpwbError):
        return restore_matchable_minutiae(serialize_minutiae(fpwb.extract_minutiae(print_, extractor)))


def crop_fragment(print_, ridges, side):
    """Crop a square of `side` pixels around the foreground's centroid."""
    centroid, image = np.argwhere(ridges[..., 0]).mean(axis=0) * 8 + 4, print_.standard
    top, left = np.clip(centroid - side / 2, 0, np.subtract(image.shape, side)).astype(int)
    return fpwb.Fingerprint(image[top : top + side, left : left + side], 500)


def degrade_print(print_):
    """Simulate a poor impression: fade the ridges in patches, and add white and correlated noise."""
    image, rng = print_.standard.astype(np.float32), np.random.default_rng(int(print_.digest[:8], 16))
    ridges = image - cv2.GaussianBlur(image, (0, 0), 5)
    fading = np.clip(0.4 + 0.35 * make_smooth_noise(rng, image.shape, 50), 0, 0.95)
    noise = 0.6 * ridges.std() * (rng.normal(size=image.shape) + make_smooth_noise(rng, image.shape, 3))
    foreground = cv2.GaussianBlur(abs(ridges), (0, 0), 6) > 0.15 * ridges.std()
    return fpwb.Fingerprint(np.clip(image - fading * ridges + noise * foreground, 0, 255).astype(np.uint8))


@cache
def enroll_set(data, name, variant):
    """Return each print's minutiae. `variant` is "whole", "degraded", "paper" or the side of a fragment."""
    prints = open_set(data, name)[0][: MAX_DEGRADED_COUNT if variant == "degraded" else None]
    if isinstance(variant, int):
        rows = zip(prints, enroll_set(data, name, "whole"), strict=True)
        return [
            whole and enroll_minutiae(crop_fragment(print_, whole.ridges, variant)) for print_, whole in rows
        ]
    extractor = fpwb.Extractor.paper() if variant == "paper" else fpwb.Extractor()
    return [
        enroll_minutiae(print_, extractor)
        for print_ in (map(degrade_print, prints) if variant == "degraded" else prints)
    ]


def score_pair(a, b, settings=Matcher()):
    with suppress(fpwb.FpwbError):
        return fpwb.match(a, b, settings)
    return 0.0


def run_trial(data, name, variant="whole", settings=Matcher(), max_count=MAX_NON_MATED_COUNT):
    """Score all mated pairs and up to `max_count` others. A fragment is compared with whole prints."""
    fingers, probes = open_set(data, name)[1], enroll_set(data, name, variant)
    references = enroll_set(data, name, "whole") if isinstance(variant, int) else probes
    i, j = np.indices((len(probes),) * 2).reshape(2, -1)
    is_used = (i % 2 > j % 2) if name == "simulated-latents" else i < j if probes is references else i != j
    pairs = np.column_stack([i, j])[is_used]
    mated = np.equal(*fingers[pairs.T])
    pairs = np.vstack([pairs[mated], np.random.default_rng(0).permutation(pairs[~mated])[:max_count]])
    scores = np.array([score_pair(probes[i], references[j], settings) for i, j in pairs.tolist()])
    return pairs, scores, fingers


def summarize_trials(trials):
    """Return the trials' mean error rates, and their pooled FMR as a multiple of the nominal one."""
    non_mated = np.concatenate([scores[np.not_equal(*fingers[pairs.T])] for pairs, scores, fingers in trials])
    row = {"non-mated": len(non_mated), "at 40": np.sum(non_mated >= THRESHOLD)}
    row |= {f"{level} dB": np.mean(non_mated >= level) * 10 ** (level / 10) for level in (20, 30, 40)}
    if len(non_mated) < sum(len(scores) for _, scores, _ in trials):
        results = [Verification(*trial) for trial in trials]
        row["EER %"] = 100 * np.mean([result.eer.value for result in results])
        row["worst EER %"] = 100 * max(result.eer.value for result in results)
        row["FNMR %"] = 100 * np.mean([np.mean(result.genuine < THRESHOLD) for result in results])
    return row


def print_rows(rows):
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string(), end="\n\n", flush=True)


def report_errors(data):
    """Print the error rates and the calibration for each set and each kind of input."""
    trials = {name: [run_trial(data, name)] for name in [*SETS, "simulated-latents", "socofing", "sample"]}
    trials["FVC"] = [trials[name][0] for name in FVC_SETS]
    trials["socofing, paper"] = [run_trial(data, "socofing", "paper")]
    trials["FVC, minutiae only"] = [
        run_trial(data, name, "whole", Matcher(minutiae_only=True)) for name in FVC_SETS
    ]
    trials["FVC, degraded"] = [run_trial(data, name, "degraded") for name in FVC_SETS]
    trials["nist4, degraded"] = [run_trial(data, "nist4", "degraded")]
    trials |= {f"FVC, {side} px": [run_trial(data, name, side) for name in FVC_SETS] for side in (128, 80)}
    print_rows({label: summarize_trials(group) for label, group in trials.items()})
    pairs, scores, _ = trials["simulated-latents"][0]
    best = pairs[pd.Series(scores).groupby(pairs[:, 0]).idxmax()]
    print(f"Simulated latents at rank 1: {np.sum(best[:, 0] == best[:, 1] + 1)} of {len(best)}\n")


def report_ablation(data):
    """Print the error rates of hard inputs from two sets with each term disabled, and no refit."""
    variants = {
        "default": Matcher(),
        "ridges=False": Matcher(ridges=False),
        "patches=False": Matcher(patches=False),
    }
    variants |= {name: Matcher().disable_terms(name) for name in list(Weights().values())[1:]}
    inputs = {"128 px": (FVC_SETS[2::2], 128, 600), "degraded": (FVC_SETS[2::2], "degraded", 600)}
    rows = {label: {} for label in variants}
    for (label, settings), (kind, (names, variant, count)) in itertools.product(
        variants.items(), inputs.items()
    ):
        results = [Verification(*run_trial(data, name, variant, settings, count)) for name in names]
        rows[label][f"{kind}: EER %"] = 100 * np.mean([result.eer.value for result in results])
        misses = [np.mean(result.genuine <= np.quantile(result.impostor, 0.99)) for result in results]
        rows[label][f"{kind}: FNMR % at FMR 1%"] = 100 * np.mean(misses)
    print_rows(rows)


def add_residue(print_, residue, contrast):
    """Multiply the reflectances of a print and of `residue`, which is offset by RESIDUE_OFFSET."""
    layers = []
    for image, offset in (print_.standard, (0, 0)), (residue.standard, RESIDUE_OFFSET):
        reflectance, matrix = np.minimum(image / np.percentile(image, 90), 1), np.c_[np.eye(2), offset]
        size = np.add(print_.standard.shape[::-1], RESIDUE_OFFSET)
        layers.append(cv2.warpAffine(reflectance, matrix, size, borderValue=1))
    return fpwb.Fingerprint(np.rint(245 * layers[0] * (1 - contrast * (1 - layers[1]))).astype(np.uint8), 500)


def report_residue(data):
    """Put one print under two impressions of each of 15 other fingers, and count the matches."""
    rows = {}
    for name, contrast in itertools.product(("sample", "minex"), (0.5, 0.7)):
        prints, fingers = open_set(data, name)
        groups = [indices[:2].tolist() for indices in pd.Series(fingers).groupby(fingers).indices.values()]
        (residue, _), *groups = [group for group in groups if len(group) == 2][: RESIDUE_FINGER_COUNT + 1]
        first, second = (
            [enroll_minutiae(add_residue(prints[index], prints[residue], contrast)) for index in column]
            for column in zip(*groups, strict=True)
        )
        non_mated = np.array([score_pair(*pair) for pair in itertools.combinations(first, 2)])
        rows[f"{name}, contrast {contrast:.0%}"] = {
            "false matches of 105": np.sum(non_mated >= THRESHOLD),
            "highest": non_mated.max(),
            "mates of 15": sum(score_pair(*pair) >= THRESHOLD for pair in zip(first, second, strict=True)),
        }
    print_rows(rows)


def enroll_untagged_copy(print_, scale):
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = cv2.resize(print_.standard, None, fx=scale, fy=scale, interpolation=interpolation)
    with tempfile.TemporaryDirectory() as directory, suppress(fpwb.FpwbError):
        cv2.imwrite(f"{directory}/copy.jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])
        return enroll_minutiae(fpwb.read_print(f"{directory}/copy.jpg"))


def report_scale_search(data):
    """Match two impressions of up to 40 fingers per set; one or both are JPEGs of random, untagged dpi."""
    rng, counts = np.random.default_rng(0), []
    for name in SETS:
        (prints, fingers), templates = open_set(data, name), enroll_set(data, name, "whole")
        finger_rows = pd.Series(fingers).groupby(fingers).indices.values()
        rows = np.array([indices[:2] for indices in finger_rows if len(indices) > 1][:40])
        originals = [[templates[i] for i in column] for column in rows.T]
        copies = [
            [
                templates[i] and enroll_untagged_copy(prints[int(i)], 0.6 * (5 / 0.6) ** rng.random())
                for i in column
            ]
            for column in rows.T
        ]
        sides = {"stated dpi": originals, "one copy": (originals[0], copies[1]), "two copies": copies}
        tables = {
            label: np.array([[score_pair(a, b) for b in right] for a in left])
            for label, (left, right) in sides.items()
        }
        matched, impostor = tables["stated dpi"].diagonal() >= THRESHOLD, ~np.eye(len(rows), dtype=bool)
        for label, table in tables.items():
            false_matches = {
                f"impostors at {level}": np.sum(table[impostor] >= level) for level in (20, 30, 40)
            }
            match_count = np.sum(table.diagonal()[matched] >= THRESHOLD)
            counts.append(
                {"prints": label, "mates matched": match_count, "impostors": impostor.sum(), **false_matches}
            )
    print(pd.DataFrame(counts).groupby("prints", sort=False).sum().to_string())


def report_cpu_time(data):
    """Print the CPU time per pair: the mean with template preparation, the median and the slowest tenth."""
    for name in SETS:
        templates = [replace(minutiae) for minutiae in enroll_set(data, name, "whole")[:80] if minutiae]
        fpwb.match(*map(replace, templates[:2]))
        means = []
        for _ in range(2):  # the second round uses cached templates
            times_ms = []
            for a, b in itertools.combinations(templates, 2):
                start = time.process_time()
                fpwb.match(a, b)
                times_ms.append(1000 * (time.process_time() - start))
            means.append(np.mean(times_ms))
        slowest_mean = np.mean(np.sort(times_ms)[-len(times_ms) // 10 :])
        median = np.median(times_ms)
        print(f"{name}: {means[0]:.3f} ms per pair; median {median:.3f}, slowest tenth {slowest_mean:.3f}")


PARTS = {
    "errors": report_errors,
    "residue": report_residue,
    "ablation": report_ablation,
    "scale": report_scale_search,
    "cost": report_cpu_time,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.data)

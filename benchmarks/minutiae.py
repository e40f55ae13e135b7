"""Accuracy of extraction and matching, beside NBIS, with 95% intervals that resample fingers.

    python benchmarks/minutiae.py DATA [PART ...]

DATA holds fvc2002/, fvc2004/, minex/, nist4/ and, for `reference`, reference-minutiae/fvc2002-leader.csv.
Needs the `oracles` extra. DB2_B and the synthetic seeds here had no part in choosing any setting.
"""

import argparse
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

import cv2
import nbis
import numpy as np
import pandas as pd

import fpwb
from fpwb.experiments import paper2
from fpwb.experiments.metrics.intervals import bootstrap_statistic
from fpwb.experiments.metrics.minutiae import MinutiaCounts, score_minutiae
from fpwb.experiments.verification import verify
from fpwb.prints.ink import make_smooth_noise
from fpwb.prints.patterns import ExactSettings, exact_pattern
from fpwb.prints.synthesis import synthetic_print
from fpwb.prints.transforms import crop_centers

OPTIONS = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
MINDTCT = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, ppi=500.0, **OPTIONS))


def run_mindtct(print_):
    return MINDTCT.extract_minutiae(cv2.imencode(".png", print_.image)[1].tobytes())


def rescore_with_nbis(prints, result):
    """Return `result` with NBIS's scores for the same pairs."""
    templates = [run_mindtct(print_) for print_ in prints]
    scores = np.array([templates[i].compare(templates[j]) for i, j in result.pairs], float)
    return replace(result, scores=scores)


@cache
def load_fvc2002(data):
    return {
        directory.name: list(fpwb.open_dataset(directory))
        for directory in sorted((data / "fvc2002").glob("DB*"))
    }


@cache
def generate_prints():
    return [synthetic_print("LWRAT"[k % 5], 90_000 + k) for k in range(200)]


def average_values(estimates):
    return np.mean([estimate.value for estimate in estimates])


def pool_counts(scores, fingers, name):
    return bootstrap_statistic(
        lambda sums: getattr(MinutiaCounts(*sums.T), name), [astuple(counts) for counts in scores], fingers
    )


def print_table(rows):
    print(pd.DataFrame(rows).T.to_string(), end="\n\n", flush=True)


def report_error_rates(data):
    """Equal error rates of the default extractor and the paper's, with fpwb's matcher, beside NBIS."""
    rates = {}
    difficult_sets = {name: list(fpwb.open_dataset(data / name)) for name in ("fvc2004", "minex", "nist4")}
    for name, prints in (load_fvc2002(data) | difficult_sets).items():
        result = verify(prints, most_strangers=10_000)
        rates[name] = {
            "fpwb": result.eer,
            "paper": verify(prints, fpwb.Extractor.paper(), most_strangers=10_000).eer,
            "NBIS": rescore_with_nbis(prints, result).eer,
        }
    rates["FVC mean"] = {
        method: average_values([rates[name][method] for name in load_fvc2002(data)])
        for method in rates["nist4"]
    }
    print_table(
        {name: {method: f"{rate:.2%}" for method, rate in row.items()} for name, row in rates.items()}
    )


def degrade_print(print_, kind, rng):
    image, shape = print_.image.astype(np.float32), print_.image.shape
    if kind == "distorted":  # smooth displacements of 7 px, as from skin distortion
        y, x = np.indices(shape, np.float32) + [7 * make_smooth_noise(rng, shape, 130) for _ in range(2)]
        image = cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    elif kind == "faint":  # a fifth of the contrast, unevenly, with noise of 2 gray levels
        image = (
            230
            + (image - image.max()) * np.clip(0.2 + 0.08 * make_smooth_noise(rng, shape, 40), 0, 1)
            + rng.normal(0, 2, shape)
        )
    else:  # white noise at the ridge amplitude, and correlated noise at half of it
        ridges = (image - cv2.GaussianBlur(image, (0, 0), 5)).std()
        image = 128 + 0.5 * (
            image - image.mean() + ridges * (rng.normal(size=shape) + 0.5 * make_smooth_noise(rng, shape, 4))
        )
    return print_.with_image(np.clip(image, 0, 255).astype(np.uint8))


def report_degraded(data):
    """The mean equal error rate over degraded copies of the four sets."""
    rows, rng = {}, np.random.default_rng(7)
    for kind in ("small", "faint", "noisy", "distorted"):
        sets = [
            crop_centers(prints, 180)
            if kind == "small"
            else [degrade_print(print_, kind, rng) for print_ in prints]
            for prints in load_fvc2002(data).values()
        ]
        fpwb_results = [verify(prints) for prints in sets]
        nbis_results = [
            rescore_with_nbis(prints, result) for prints, result in zip(sets, fpwb_results, strict=True)
        ]
        rows[kind] = {
            name: f"{average_values([result.eer for result in results]):.1%}"
            for name, results in (("fpwb", fpwb_results), ("NBIS", nbis_results))
        }
    print_table(rows)


def report_reference(data):
    """F1 against LEADER's minutiae, which are model-labelled."""
    table = (
        pd.read_csv(data / "reference-minutiae" / "fvc2002-leader.csv")
        .assign(kind=0)
        .set_index(["set", "image"])
        .sort_index()
    )
    variants = paper2.skeleton_variants() | paper2.filter_variants() | {"paper": fpwb.Extractor.paper()}
    scores = {label: {name: [] for name in load_fvc2002(data)} for label in variants}
    for name, prints in load_fvc2002(data).items():
        for print_ in prints:
            default, expected = fpwb.extract_minutiae(print_), fpwb.Minutiae(table.loc[name, print_.name])
            for label, settings in variants.items():
                scores[label][name].append(
                    score_minutiae(fpwb.extract_minutiae(print_, settings, default), expected)
                )
    fingers = [f"{name} {print_.finger}" for name, prints in load_fvc2002(data).items() for print_ in prints]
    print_table(
        {
            label: {name: f"{sum(counts, MinutiaCounts()).f1:.3f}" for name, counts in sets.items()}
            | {"pooled": f"{pool_counts(sum(sets.values(), []), fingers, 'f1'):.3f}"}
            for label, sets in scores.items()
        }
    )


def report_truth(_):
    """Accuracy on synthetic impressions at the generator's default difficulty, and each filter's effect."""
    scores = []
    for print_ in generate_prints():
        predicted = fpwb.Minutiae(
            [(minutia.x(), minutia.y(), minutia.angle(), 0, 1) for minutia in run_mindtct(print_).get()]
        )
        minutiae, depth = paper2.get_true_minutiae(print_, None)
        scores.append(score_minutiae(predicted, minutiae, depth=depth))
    print(f"mindtct: A {pool_counts(scores, range(len(scores)), 'accuracy')}, {sum(scores, MinutiaCounts())}")
    results = paper2.evaluate_variants(
        generate_prints(), paper2.filter_variants() | {"paper": fpwb.Extractor.paper()}, markup=None
    )
    print_table(
        {
            label: {"A": f"{result.compute_measures()['A']}", **vars(result.score)}
            for label, result in results.items()
        }
    )


def report_skeletons(data):
    """Paper 2's claim: principal curves against thinning, with all else equal."""
    sets = {"impressions": generate_prints()}
    for noise in (0.0, 0.6, 1.0):
        shapes = ["planar", "arched", "concentric"] * 20
        sets[f"exact, noise {noise}"] = [
            exact_pattern(ExactSettings(shape, 900 + k), noise) for k, shape in enumerate(shapes)
        ]
    for name, prints in sets.items():
        results = paper2.evaluate_variants(prints, paper2.skeleton_variants(), markup=None)
        measures = {label: result.compute_measures() for label, result in results.items()}
        rows = {
            label: {key: f"{value.value:.3f}" for key, value in row.items()}
            | {"ms": f"{1000 * results[label].rows.skeleton_s.median():.1f}"}
            for label, row in measures.items()
        }
        gains = {
            key: f"{value - measures['thinning'][key]}" for key, value in measures["principal curves"].items()
        }
        print(
            name,
            "; curves minus thinning:",
            {key: gains[key] for key in ("A", "position error", "direction error")},
        )
        print_table(rows)
    rows = {}
    for label, settings in paper2.skeleton_variants().items():
        rates = [verify(prints, settings).eer for prints in load_fvc2002(data).values()]
        rows[label] = {"mean EER": f"{average_values(rates):.2%}"}
    print_table(rows)


if __name__ == "__main__":
    reports = report_error_rates, report_degraded, report_reference, report_truth, report_skeletons
    parts = {report.__name__.removeprefix("report_"): report for report in reports}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(f"# {name}: {parts[name].__doc__}")
        parts[name](arguments.data)

"""The three gallery searches, with 95% intervals that resample fingers.

    python benchmarks/retrieval.py DATA [TABLE...] [--out DIR]

DATA holds nist4/ and, if you have it, fvc2002/. Every fifth finger of nist4, and DB2_B, are held out: no
setting was chosen on them. `--out` also saves the tables as CSV.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import rotate

import fpwb
from fpwb.common.files import write_csv
from fpwb.experiments.classification import cross_validate
from fpwb.experiments.retrieval import (
    evaluate_search,
    exclusive_curve,
    split_gallery_and_probes,
    texture_ablation,
)
from fpwb.search.stages import METHODS

MEASURES = [
    "rank 1",
    "within 5%",
    "within 10%",
    "within 12.5%",
    "mean penetration",
    "FNIR at FPIR 1%",
    "failed",
]


def format_measures(result):
    measures = result.compute_measures()
    return {name: f"{measures[name]:.1%}" for name in MEASURES}


def evaluate_methods(prints):
    """Evaluate each method on all probes, and on the held-out fingers' probes, with the same gallery."""
    held_out_fingers = np.unique(prints.fingers)[4::5]
    for method in METHODS:
        result = evaluate_search(prints, method=method)
        yield {"method": method, "probes": "all", **format_measures(result)}
        gallery_indices, probe_indices, _ = split_gallery_and_probes(prints)
        is_held_out = np.isin(np.array(prints.fingers)[probe_indices], held_out_fingers)
        held_out_result = replace(
            result,
            prints=prints[np.r_[gallery_indices, probe_indices[is_held_out]]],
            distances=result.distances[is_held_out],
        )
        yield {"method": method, "probes": "held out", **format_measures(held_out_result)}
    # The shortlist of a gallery of 100,000 is this fraction of it.
    result = evaluate_search(prints, method="texture", shortlist=round(0.003 * len(gallery_indices)))
    yield {"method": "texture, shortlist 0.3%", "probes": "all", **format_measures(result)}


def evaluate_altered_probes(prints):
    """Evaluate searches with rotated, translated or cropped probes."""
    transforms = {
        "rotated 15 degrees": lambda image: rotate(image, 15, reshape=False, order=1, cval=210),
        "rotated 30 degrees": lambda image: rotate(image, -30, reshape=False, order=1, cval=210),
        "translated 60 px": lambda image: np.pad(image[60:, 60:], (0, 60), constant_values=210),
        "left 40% cropped": lambda image: image[:, 205:],
    }
    gallery_indices, probe_indices, _ = split_gallery_and_probes(prints)
    for name, transform in transforms.items():
        altered_prints = prints[gallery_indices] + [
            replace(print_, image=transform(print_.image)) for print_ in prints[probe_indices]
        ]
        for method in ("paper", "texture"):
            yield {
                "probes": name,
                "method": method,
                **format_measures(evaluate_search(altered_prints, method=method)),
            }


def evaluate_other_sensors(directory):
    """Report rank 1 only, since each set has just ten fingers."""
    for path in sorted(directory.glob("DB*")):
        prints = fpwb.open_dataset(path)
        ranks = {method: f"{evaluate_search(prints, method=method).at_rank(1):.1%}" for method in METHODS}
        yield {"set": path.name, **ranks}


def compute_exclusive_curves(prints):
    for method in ("paper", "best"):
        curve = exclusive_curve(cross_validate(prints, **fpwb.PatternClassifier(method).parts()))
        yield curve[:2].assign(classifier=method)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help="default: all")
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    prints = fpwb.open_dataset(arguments.data / "nist4")
    ablation_measures = ["rank 1", "within 10%", "mean penetration"]
    tables = {
        "search": lambda: pd.DataFrame(evaluate_methods(prints)),
        "ablation": lambda: texture_ablation(prints).query(f"measure in {ablation_measures}"),
        "exclusive": lambda: pd.concat(compute_exclusive_curves(prints)),
        "altered": lambda: pd.DataFrame(evaluate_altered_probes(prints)),
        "fvc2002": lambda: pd.DataFrame(evaluate_other_sensors(arguments.data / "fvc2002")),
    }
    for name in arguments.tables or tables:
        table = tables[name]()
        print(f"\n{name}\n{table.round(3).to_string(index=False)}")
        if arguments.out:
            write_csv(arguments.out / f"{name}.csv", table)


if __name__ == "__main__":
    main()

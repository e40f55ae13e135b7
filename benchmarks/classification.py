"""Accuracy of the pattern classifiers on NIST-4, with 95% bootstrap intervals over fingers.

    python benchmarks/classification.py DATA [--out DIR]

DATA contains NIST-4's fingers 801 to 1000, in a directory whose name starts with nist4, and optionally
fvc2002/. `--out` also saves the tables as CSV.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd
from scipy.ndimage import rotate

import fpwb
from fpwb.classify import ablation, classify_print, explain_class
from fpwb.common.files import write_csv
from fpwb.core import as_dataset
from fpwb.experiments.classification import cross_validate
from fpwb.experiments.learning import learning_curve
from fpwb.experiments.metrics.intervals import bootstrap_mean
from fpwb.experiments.protocols import Protocol
from fpwb.prints import grow_finger, press


def format_measures(result):
    measures = result.compute_measures()
    return {name: f"{measures[name]:.1%}" for name in ("accuracy", "four classes", "first label", "failed")}


def open_test_prints(data):
    """Return NIST-4's fingers 801 to 1000, on which no network was trained."""
    directory = next(data.glob("nist4*/**/f0801_*.txt")).parent
    prints = fpwb.open_dataset(directory)
    return prints[np.array([800 < int(name[1:5]) <= 1000 for name in prints.names])]


def measure_accuracy(prints):
    """Return the accuracy of `classify_print`, with either label."""
    correct = [classify_print(print_).pattern in print_.classes for print_ in prints]
    return f"{bootstrap_mean(correct, prints.fingers):.1%}"


def tabulate_rejection(result):
    curve = result.rejection_curve()
    return curve.iloc[np.searchsorted(curve["rejected"], [0, 0.018, 0.05, 0.1, 0.2, 0.325])].round(3)


def tabulate_calibration(result):
    """Compare mean confidence with first-label accuracy in each confidence bin."""
    table = result.rescored(label="first").predictions
    groups = table.groupby(pd.cut(table["confidence"], [0, 0.6, 0.8, 0.95, 1]), observed=True)
    means = groups.agg(prints=("right", "size"), predicted=("confidence", "mean"), observed=("right", "mean"))
    return means.round(3).reset_index()


def evaluate_transforms(prints):
    """Measure `classify_print` on prints that are rotated, or cropped to a small sensor's size."""
    transforms = {
        f"rotated {angle}": partial(rotate, angle=angle, order=1, cval=210) for angle in (20, 45, 90, 180)
    }
    transforms["central 300 x 300"] = lambda image: image[90:390, 106:406]
    for name, transform in transforms.items():
        transformed = as_dataset([print_.with_image(transform(print_.image)) for print_ in prints])
        yield {"transform": name, "accuracy": measure_accuracy(transformed)}


def measure_consistency(directory):
    """FVC sets have no class labels, so measure agreement among the impressions of each finger."""
    for path in sorted(directory.glob("DB*")):
        prints = fpwb.open_dataset(path)
        predicted = np.array([classify_print(print_).pattern for print_ in prints])
        fingers = np.array(prints.fingers)
        majority = [mode(predicted[fingers == finger]) for finger in fingers]
        yield {"set": path.name, "agreement with the majority class": f"{np.mean(predicted == majority):.1%}"}


def measure_times(print_):
    sample, finger = fpwb.open_dataset("sample"), grow_finger()
    large_print = print_.with_image(np.pad(print_.image, 512, constant_values=255))
    tasks = {
        "grow_finger": grow_finger,
        "press": lambda: press(finger),
        "load a print of the sample": lambda: sample[0],
        "classify_print, 512 x 512": lambda: classify_print(print_),
        "explain_class, 512 x 512": lambda: explain_class(print_),
        "classify_print, 1536 x 1536": lambda: classify_print(large_print),
        "best: fit half of the sample, predict the rest": lambda: (
            fpwb.PatternClassifier().fit(sample[:135]).predict(sample[135:])
        ),
    }
    for name, run_task in tasks.items():
        run_task()
        start_time = time.process_time()
        for _ in range(3):
            run_task()
        yield {"task": name, "CPU ms": round((time.process_time() - start_time) / 3 * 1000, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    prints = open_test_prints(arguments.data)
    results = {
        name: cross_validate(prints, **classifier.parts(), protocol=Protocol(repeats=3))
        for name, classifier in ablation().items()
    }
    *_, best, synthetic = results.values()
    curve = learning_curve(prints)
    tables = {
        "ablation": pd.DataFrame({"step": name, **format_measures(results[name])} for name in results),
        "learning-curve": curve.to_frame().round(3),
        "confusion": best.confusion().reset_index(),
        "rejection": tabulate_rejection(best),
        "calibration-best": tabulate_calibration(best),
        "calibration-synthetic": tabulate_calibration(synthetic),
        "transforms": pd.DataFrame(evaluate_transforms(prints[::3])),
        "fvc2002": pd.DataFrame(measure_consistency(arguments.data / "fvc2002")),
        "times": pd.DataFrame(measure_times(prints[0])),
    }
    for name, table in tables.items():
        print(f"\n{name}\n{table.to_string(index=False)}")
        if arguments.out:
            write_csv(arguments.out / f"{name}.csv", table)
    print(f"\n{curve.explained()}\n{curve.explained(fingers=512)}")
    print(f"\nclassify_print: {measure_accuracy(prints)}")
    print(f"\nbest minus synthetic: {best.accuracy() - synthetic.accuracy():+.1%}")


if __name__ == "__main__":
    main()

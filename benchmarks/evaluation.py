"""Coverage of the confidence intervals, accuracy of the audit, and the cost of large evaluations.

    python benchmarks/evaluation.py [DATA] [--only coverage|draws|audit|large|embeddings] [--runs N]

DATA holds any of nist4/, minex/, fvc2002/ and fvc2004/. Without it, only the simulations run.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.stats import norm

import fpwb
from fpwb.common.parallel import map_parallel
from fpwb.core.dataset import Record
from fpwb.experiments import Retrieval, Verification, verify
from fpwb.experiments.label_errors import MAX_PAIR_COUNT, find_suspects, screen_pairs
from fpwb.experiments.metrics.intervals import bootstrap_mean
from fpwb.experiments.pairs import choose_pairs, enroll_prints, is_mated
from fpwb.experiments.results import make_label_dataset

FINGER_COUNTS = (10, 30, 100)
RATES = (0.01, 0.05, 0.2)
DESIGNS = (2, 0.5), (4, 0.8)  # impressions per finger, and correlation of its genuine scores
MAX_IMPOSTOR_PAIRS = 5000


def draw_correlated(fingers, correlation, generator):
    """Draw a unit normal value per row. Rows of one finger have the correlation `correlation`."""
    effects = generator.normal(size=fingers.max() + 1)[fingers]
    return correlation**0.5 * effects + (1 - correlation) ** 0.5 * generator.normal(size=len(fingers))


def simulate_study(count, impressions, correlation, rate, generator):
    """Return each measure's estimate and true value, in a study whose error rates are all `rate`."""
    fingers = np.arange(count).repeat(impressions)
    pairs, threshold = choose_pairs(fingers, MAX_IMPOSTOR_PAIRS), norm.isf(rate)
    mates, genuine = is_mated(pairs, fingers), draw_correlated(fingers[pairs[:, 0]], correlation, generator)
    impostor_effects = generator.normal(size=count)[fingers[pairs]].sum(axis=1)
    impostor = 0.1**0.5 * impostor_effects + 0.8**0.5 * generator.normal(size=len(pairs))
    result = Verification(pairs, np.where(mates, 2 * threshold + genuine, impostor), fingers)
    perfect = replace(result, scores=np.where(mates, 99, impostor))
    correct = draw_correlated(fingers, correlation, generator) < threshold
    return {
        "EER": (result.eer, rate),
        "FMR100": (result.compute_measures()["FMR100"], norm.cdf(norm.isf(0.01) - 2 * threshold)),
        "FNMR": (result.false_non_match(threshold), rate),
        "FMR": (result.false_match(threshold), rate),
        "accuracy": (bootstrap_mean(correct, fingers), 1 - rate),
        "rank 1": (simulate_search(fingers, impressions, correct).at_rank(1), 1 - rate),
        "difference of EERs": (result.eer - perfect.eer, rate),
    }


def simulate_search(fingers, impressions, correct):
    """Build a search in which the mates of the `correct` probes rank first, and the others last."""
    is_probe = np.arange(len(fingers)) % impressions > 0
    records = [Record(str(k), f"{finger:03}", 1 + int(is_probe[k])) for k, finger in enumerate(fingers)]
    distances = np.ones((is_probe.sum(), fingers.max() + 1))
    distances[np.arange(is_probe.sum()), fingers[is_probe]] = np.where(correct[is_probe], 0, 2)
    return Retrieval(make_label_dataset(records, "simulated"), {}, distances, [])


def measure_coverage(runs):
    """Return the minimum and mean coverage over the rates and designs."""
    generator, rows = np.random.default_rng(0), []
    for count in FINGER_COUNTS:
        for design in DESIGNS:
            for rate in RATES:
                for _ in range(runs):
                    for name, (estimate, truth) in simulate_study(count, *design, rate, generator).items():
                        rows.append((name, count, design, rate, estimate.low <= truth <= estimate.high))
    table = pd.DataFrame(rows, columns=["measure", "fingers", "design", "rate", "covered"])
    cases = table.groupby(["measure", "fingers", "design", "rate"], sort=False)["covered"].mean()
    return cases.groupby(["measure", "fingers"], sort=False).agg(["min", "mean"]).unstack().round(3)


@cache
def verify_all_pairs(directory):
    return verify(fpwb.open_dataset(directory), most_strangers=MAX_PAIR_COUNT)


def measure_subset_coverage(data, runs):
    """Measure how often the EER's interval on a subset of NIST-4's fingers contains the full set's EER."""
    full, generator, rows = verify_all_pairs(data / "nist4"), np.random.default_rng(0), []
    for count in FINGER_COUNTS:
        covered = []
        for _ in range(runs):
            drawn = np.isin(full.fingers, generator.choice(np.unique(full.fingers), count, replace=False))
            in_subset = drawn[full.pairs].all(axis=1)
            pairs = (np.cumsum(drawn) - 1)[full.pairs[in_subset]]
            eer = Verification(pairs, full.scores[in_subset], full.fingers[drawn]).eer
            covered.append(eer.low <= full.eer.value <= eer.high)
        rows.append({"fingers": count, "covered": np.mean(covered), "EER of all": f"{full.eer:.2%}"})
    return pd.DataFrame(rows)


def swap_labels(prints, generator):
    """Swap 2% of the finger labels in pairs within a set. Return the prints and the affected names."""
    records, swapped = list(prints.records), set()
    while len(swapped) < 0.02 * len(prints):
        i, j = generator.choice(len(prints), 2, replace=False)
        first, second = records[i], records[j]
        if prints.sets[i] == prints.sets[j] and first.finger != second.finger and not {i, j} & swapped:
            records[i], records[j] = (
                first._replace(finger=second.finger),
                second._replace(finger=first.finger),
            )
            swapped |= {i, j}
    return replace(prints, records=tuple(records)), {prints.names[i] for i in swapped}


def replace_images_with_digests(prints):
    """Precompute the digests, so that the audit does not read the images in every run."""
    digests = map_parallel(attrgetter("digest"), prints)
    return replace(prints, loaders=tuple(partial(SimpleNamespace, digest=digest) for digest in digests))


def audit_scores(prints, result, is_candidate):
    """Return what `audit` would for `prints`, from the scores of all pairs."""
    is_matched = is_candidate | is_mated(result.pairs, np.array(prints.fingers))
    return find_suspects(prints, result.pairs, np.where(is_matched, result.compared_scores, 0))


def measure_audit(data, runs):
    """Measure the detection rate of swapped labels, and the rate of rows that name no swapped print."""
    rows = []
    for name in ("fvc2002", "fvc2004", "nist4", "minex"):
        if (data / name).exists():
            result, generator = verify_all_pairs(data / name), np.random.default_rng(0)
            templates = enroll_prints(result.prints, fpwb.Extractor())[0]
            is_candidate = screen_pairs(templates, result.prints.sets, result.pairs)
            prints = replace_images_with_digests(result.prints)
            detected, flagged = [], []
            for _ in range(runs):
                relabeled, swapped = swap_labels(prints, generator)
                table = audit_scores(relabeled, result, is_candidate)
                detected += [label in {*table["name"], *table["other"]} for label in swapped]
                flagged.append((~table["name"].isin(swapped) & ~table["other"].isin(swapped)).sum())
            problems = audit_scores(prints, result, is_candidate)["problem"].value_counts().to_dict()
            false_alarm_rate = np.mean(flagged) / (len(prints) - len(swapped))
            rows.append((name, len(prints), np.mean(detected), false_alarm_rate, problems))
    return pd.DataFrame(
        rows, columns=["set", "prints", "swaps found", "others flagged", "as published"]
    ).round(4)


def time_large_file():
    """Read and summarize all pairs of 4,480 prints in a subprocess."""
    names = np.array([f"{finger:04}_{k}" for finger in range(560) for k in range(1, 9)], object)
    first, second = np.triu_indices(len(names), 1)
    scores = np.random.default_rng(0).normal(4 * (first // 8 == second // 8)).round(6)
    script = "import sys, fpwb.experiments as e; print(e.read_scores(sys.argv[1]).summary())"
    with tempfile.TemporaryDirectory() as directory:
        with (path := Path(directory) / "scores.csv").open("w") as file:
            file.write("probe,reference,score\n")
            for rows in np.array_split(np.arange(len(scores)), 100):
                columns = names[first[rows]], names[second[rows]], scores[rows].tolist()
                file.writelines(map("{},{},{}\n".format, *columns, strict=True))
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", script, path], check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
    return f"{len(scores):,} scores: {seconds:.0f} s, {cpu_seconds:.0f} s of CPU time, {gigabytes:.2f} GB"


def time_embeddings():
    """Verify 4,000 prints with a descriptor that only looks up 512 values, by an index in two pixels."""
    generator, image, prints = np.random.default_rng(0), np.full((300, 300), 200, np.uint8), []
    vectors = generator.normal(size=(1000, 512)).repeat(4, axis=0) + 2 * generator.normal(size=(4000, 512))
    for index in range(len(vectors)):
        image[0, :2] = divmod(index, 256)
        prints.append(fpwb.Fingerprint(image, finger=str(index // 4)))
    lines = []
    for count in 100_000, MAX_PAIR_COUNT:
        start_time = time.process_time()
        options = {"descriptor": lambda print_: vectors[print_.image[0, :2] @ [256, 1]], "metric": "cosine"}
        result = verify(prints, most_strangers=count, **options)
        lines.append(f"{len(result.scores):,} pairs: {time.process_time() - start_time:.1f} s of CPU time")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--only", choices=("coverage", "draws", "audit", "large", "embeddings"))
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    benchmarks = {"large": time_large_file, "embeddings": time_embeddings}
    benchmarks |= {"coverage": lambda: measure_coverage(arguments.runs)}
    if arguments.data:
        benchmarks |= {
            "draws": lambda: measure_subset_coverage(arguments.data, arguments.runs),
            "audit": lambda: measure_audit(arguments.data, arguments.runs // 4),
        }
    pd.set_option("display.width", 200, "display.max_columns", None, "display.max_colwidth", None)
    for name, run_benchmark in benchmarks.items():
        if arguments.only in (None, name):
            print(f"\n{name}", run_benchmark(), sep="\n", flush=True)

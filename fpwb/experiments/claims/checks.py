"""Tests of paper 1's claims.

A check returns rows of claim, quantity, value, low, high and verdict. The verdict is "holds" if the whole
confidence interval supports the claim, "fails" if it all contradicts it, and otherwise "open". Accuracy
differences are in percentage points.
"""

from functools import partial

import numpy as np
import pandas as pd

from fpwb.classify import METRICS, OPFClassifier
from fpwb.experiments.classification import validate_features
from fpwb.experiments.metrics.intervals import Estimate, as_table, average_estimates, bootstrap_ratio
from fpwb.experiments.paper1.reproduction import BEST_CELL, Reproduction
from fpwb.texture import Features
from fpwb.texture.features import compute_feature_sets

_EQUIVALENCE_MARGIN = 1.0  # percentage points within which two accuracies are equivalent
_MEASURES = {"paper": "paper's accuracy", "plain": "plain accuracy"}
_NOISE_LEVELS = (0, 1, 1.5, 2, 3, 4, 6)


def _as_percent(estimate: Estimate) -> Estimate:
    """Scale `estimate` by 100."""
    return Estimate(100 * estimate.value, 100 * estimate.replicates, estimate.fingers)


def _assess_claim(claim: str, quantities: dict[str, Estimate], bound: float = 0) -> pd.DataFrame:
    """Tabulate the claim that each of the `quantities` exceeds `bound`."""
    table = as_table(quantities).rename(columns={"measure": "quantity"})
    table.insert(0, "claim", claim)
    verdicts = np.select([table["low"] > bound, table["high"] < bound], ["holds", "fails"], "open")
    return table.assign(verdict=verdicts)


def check_table1_claims(run: Reproduction) -> pd.DataFrame:
    """Test the claims about transforms, metrics and orientation counts, each over the other two factors.

    Parameters
    ----------
    run : Reproduction
        Result of `reproduce_paper1`.

    Returns
    -------
    DataFrame
        Three rows of claim, quantity, value, low, high and verdict.
    """

    def average_cells(*levels: object) -> Estimate:
        estimates = [estimate for cell, estimate in run.accuracies.items() if set(cell) & set(levels)]
        return _as_percent(average_estimates(estimates))

    top_metrics = {"euclidean", "manhattan"}
    transform_gain = average_cells("steerable") - average_cells("gabor")
    metric_gain = average_cells(*top_metrics) - average_cells(*set(METRICS) - top_metrics)
    tables = [
        _assess_claim("Steerable beats Gabor", {"steerable - Gabor": transform_gain}),
        _assess_claim("Euclidean and Manhattan lead", {"those two - the other four": metric_gain}),
        _assess_claim("More orientations help", {"8 orientations - 4": average_cells(8) - average_cells(4)}),
    ]
    return pd.concat(tables, ignore_index=True)


def _check_scale_count(run: Reproduction) -> pd.DataFrame:
    """Test that a third or fourth scale gains less than the equivalence margin."""
    descriptors = [run.descriptor.replace(transform="steerable", orientations=8, scales=n) for n in (3, 4)]
    differences = {}
    for descriptor, features in zip(descriptors, compute_feature_sets(run.prints, descriptors), strict=True):
        accuracy = validate_features(run.prints, features, protocol=run.protocol).accuracy("paper")
        quantity = f"{run.descriptor.scales} scales - {descriptor.scales}"
        differences[quantity] = _as_percent(run.accuracies[BEST_CELL] - accuracy)
    return _assess_claim("Two scales suffice", differences, -_EQUIVALENCE_MARGIN)


def measure_prototypes_and_errors(run: Reproduction) -> pd.DataFrame:
    """Measure OPF's prototype fraction and test error as Gaussian noise increases the class overlap.

    Parameters
    ----------
    run : Reproduction
        Result of `reproduce_paper1`.

    Returns
    -------
    DataFrame
        Columns noise (in mean standard deviations of the features), prototypes and error.
    """
    return _measure_overlap(run)[0]


def _measure_overlap(run: Reproduction) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the table of `measure_prototypes_and_errors`, and its errors as (replicates, noise levels)."""
    features, generator = run.features[BEST_CELL[:2]], np.random.default_rng(run.protocol.seed)
    sigma, rows, replicates = features.vectors[features.usable].std(axis=0).mean(), [], []
    for level in _NOISE_LEVELS:
        noise = level * sigma * generator.standard_normal(features.vectors.shape, np.float32)
        noisy_features = Features(features.vectors + noise, features.failures)
        result = validate_features(run.prints, noisy_features, protocol=run.protocol)
        accuracy, totals = result.accuracy(), result.splits.sum()
        rows.append((level, totals["prototypes"] / totals["train"], 1 - accuracy.value))
        replicates.append(1 - accuracy.replicates)
    return pd.DataFrame(rows, columns=["noise", "prototypes", "error"]), np.array(replicates).T


def _check_prototype_correlation(run: Reproduction) -> pd.DataFrame:
    """Test that the prototype fraction correlates with the error rate."""
    table, errors = _measure_overlap(run)
    correlations = np.corrcoef(table["prototypes"], np.vstack([table["error"], errors]))[0, 1:]
    estimate = Estimate(correlations[0], correlations[1:])
    return _assess_claim("Prototypes track class overlap", {"correlation with the error rate": estimate})


def _check_svm_accuracy(run: Reproduction) -> pd.DataFrame:
    """Test that OPF is at most the equivalence margin less accurate than the SVM, by both measures."""
    opf, svm = run.results[BEST_CELL], run.svm
    gaps = {label: opf.accuracy(measure) - svm.accuracy(measure) for measure, label in _MEASURES.items()}
    differences = {f"OPF - SVM, {label}": _as_percent(gap) for label, gap in gaps.items()}
    return _assess_claim("OPF rivals an SVM", differences, -_EQUIVALENCE_MARGIN)


def check_opf_speed(run: Reproduction) -> pd.DataFrame:
    """Test that OPF trains and tests in a tenth of the SVM's CPU time.

    Parameters
    ----------
    run : Reproduction
        Result of `reproduce_paper1`.

    Returns
    -------
    DataFrame
        One row of claim, quantity, value, low, high and verdict. A split's time is the minimum of two runs,
        and the interval resamples the splits. The result is not deterministic.
    """
    validate = partial(validate_features, run.prints, run.features[BEST_CELL[:2]], protocol=run.protocol)
    models = run.svm.settings["classifier"], OPFClassifier()
    run_times = [[validate(classifier=model).splits["seconds"] for _ in range(2)] for model in models]
    min_times = np.min(run_times, axis=1).T + 1e-6
    ratio = bootstrap_ratio(min_times, range(len(min_times)))
    return _assess_claim("OPF takes a tenth of an SVM's time", {"SVM's time / OPF's": ratio}, 10)


def check_claims(run: Reproduction, timed: bool = True) -> pd.DataFrame:
    """Test all of paper 1's claims.

    Parameters
    ----------
    run : Reproduction
        Result of `reproduce_paper1`.
    timed : bool
        Include the claim about speed. Without it, the table is deterministic.

    Returns
    -------
    DataFrame
        Columns claim, quantity, value, low, high and verdict.
    """
    checks = [check_table1_claims, _check_scale_count, _check_prototype_correlation, _check_svm_accuracy]
    checks += [check_opf_speed] if timed else []
    return pd.concat([check(run) for check in checks], ignore_index=True)


def protocol_effects(run: Reproduction) -> pd.DataFrame:
    """Measure how much the split by image and the paper's accuracy change the result.

    Parameters
    ----------
    run : Reproduction
        Result of `reproduce_paper1`.

    Returns
    -------
    DataFrame
        Columns quantity, value, low and high, in percent.
    """
    validate = partial(validate_features, run.prints, run.features[BEST_CELL[:2]])
    results = {split: validate(protocol=run.protocol.replace(split=split)) for split in ("image", "finger")}
    values = {
        f"split by {split}, {label}": _as_percent(result.accuracy(measure))
        for measure, label in _MEASURES.items()
        for split, result in results.items()
    }
    by_image, by_finger, plain_by_image, _ = values.values()
    values["effect of the split by image"] = by_image - by_finger
    values["effect of the paper's accuracy"] = by_image - plain_by_image
    return as_table(values).rename(columns={"measure": "quantity"})

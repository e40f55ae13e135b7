"""Paper 1's accuracy and claims under its own protocol, with 95% intervals that resample fingers.

    python benchmarks/paper1.py DATA

DATA holds nist4/ and, optionally, further fingers of NIST-4 in nist4-extra/.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import fpwb
from fpwb.experiments.claims import check_claims, protocol_effects
from fpwb.experiments.paper1 import load_paper1_table, reproduce_paper1


def compute_class_errors(confusion):
    """Return each class's recall, and the points that it subtracts from the paper's accuracy."""
    counts = confusion[confusion.index].to_numpy(float)
    sizes, correct = confusion.sum(axis=1).to_numpy(float), np.diag(counts)
    false_positive_rates = (counts.sum(axis=0) - correct) / (sizes.sum() - sizes)
    losses = (1 - correct / sizes + false_positive_rates) / (2 * len(sizes))
    return 100 * pd.DataFrame({"recall": correct / sizes, "loss": losses}, confusion.index)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    prints = fpwb.open_dataset(data / "nist4")
    if (data / "nist4-extra").exists():
        prints += fpwb.open_dataset(data / "nist4-extra")
    print(prints, run := reproduce_paper1(prints), sep="\n", flush=True)
    for transform, table_name in ("steerable", "table2a"), ("gabor", "table2b"):
        result = run.results[transform, 8, "euclidean"]
        print(f"\n{transform}: {result.accuracy('paper'):.2%}, plain {result.accuracy():.2%}")
        print(result.splits[["train", "test"]].mean().to_dict(), result.tests["print"].nunique(), "tested")
        matrices = {"measured": result.confusion(), "published": load_paper1_table(table_name)}
        print(pd.concat({name: compute_class_errors(matrices[name]) for name in matrices}, axis=1).round(2))
    for table in run.table2c, protocol_effects(run), check_claims(run):
        print(f"\n{table.round(3).to_string(index=False)}", flush=True)


if __name__ == "__main__":
    main()

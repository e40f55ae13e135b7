"""How well `assess_quality` predicts match scores, beside NFIQ 2.

    python benchmarks/quality.py DATA

DATA holds minex/ and fvc2004/. NFIQ 2 is computed by nbis-py. The errors are the weakest tenth of
the genuine pairs; the table counts those that remain after rejecting the fifth of lowest quality.
"""

import argparse
import io
from pathlib import Path

import nbis
import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import spearmanr

import fpwb
from fpwb.experiments import verify
from fpwb.experiments.rejection import error_against_reject, quality_scores

REJECTED_FRACTION = 0.2


def compute_nfiq2_scores(prints):
    options = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": True}
    extractor = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, ppi=500.0, **options))
    for print_ in prints:
        Image.fromarray(print_.standard).save(content := io.BytesIO(), "png")
        try:
            yield extractor.extract_minutiae(content.getvalue()).quality().score
        except nbis.NbisError.Nfiq2ComputeFailed:  # NFIQ 2 fails on a print with too few ridges.
            yield 0


def evaluate_quality(result, qualities):
    curve = error_against_reject(result, qualities)
    pair_qualities = qualities[result.pairs[result.mates]].min(axis=1)
    return {
        "genuine pairs": len(pair_qualities),
        "errors": curve["errors"][0],
        "remaining": np.interp(REJECTED_FRACTION, curve["rejected"], curve["errors"]),  # ties are prorated
        "rank correlation": spearmanr(pair_qualities, result.genuine).statistic,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["minex", "fvc2004"])
    arguments, rows = parser.parse_args(), {}
    for name in arguments.sets:
        prints = fpwb.open_dataset(arguments.data / name)
        qualities = {
            "fpwb": quality_scores(prints),
            "NFIQ 2": np.array(list(compute_nfiq2_scores(prints)), float),
        }
        held_out = np.isin(prints.fingers, sorted(set(prints.fingers))[2::3])
        for split, selected in (("all", np.ones(len(prints), bool)), ("held out", held_out)):
            result = verify(prints[selected], most_strangers=100)
            rows |= {
                (name, split, score): evaluate_quality(result, values[selected])
                for score, values in qualities.items()
            }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()

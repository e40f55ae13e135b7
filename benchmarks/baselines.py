"""Compare the baselines with the default pipeline. Each baseline replaces one stage.

    python benchmarks/baselines.py DATA [--fingers 100] [--impostors 2000]

DATA contains fvc2002/, fvc2004/, minex/, nist4/ and reference-minutiae/. The first fingers of each set are
used, with all genuine pairs and a sample of impostor pairs. F1 is against LEADER's model-labelled minutiae.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fpwb
from fpwb.baselines import hong_field, hough_score, mcc_score, stft_enhancement
from fpwb.experiments import verify
from fpwb.experiments.metrics.minutiae import MinutiaCounts, score_minutiae

FVC2002 = [f"fvc2002/DB{number}_B" for number in (1, 2, 3, 4)]
SETS = [*FVC2002, "fvc2004/DB1_B", "minex", "nist4"]
EXTRACTORS = {
    "default": fpwb.Extractor(),
    "hong_field": fpwb.Extractor(field=hong_field),
    "stft_enhancement": fpwb.Extractor(enhancement=stft_enhancement),
    "Extractor.paper()": fpwb.Extractor.paper(),
}
MATCHERS = {"mcc_score": mcc_score, "hough_score": hough_score}


def load_reference(data, extractor, name, prints):
    """Load another extractor's minutiae for each print of an FVC2002 set."""
    table = pd.read_csv(data / "reference-minutiae" / f"fvc2002-{extractor}.csv").assign(kind=0)
    rows = table[table.pop("set") == Path(name).name].set_index("image")
    return [fpwb.Minutiae(rows.loc[[print_.name]], print_.dpi) for print_ in prints]


def time_calls(function, jobs):
    """Return the results and the mean CPU time per call in ms."""
    function(*jobs[0])
    start_time = time.process_time()
    results = [function(*job) for job in jobs]
    return results, 1000 * (time.process_time() - start_time) / len(jobs)


def measure_matcher(prints, templates, matcher, impostors):
    """Return the EER on precomputed templates, and the time per comparison."""
    by_digest = {print_.digest: minutiae for print_, minutiae in zip(prints, templates, strict=True)}
    result = verify(prints, lambda print_: by_digest[print_.digest], matcher, impostors)
    usable = [template for template in templates[:20] if len(template) > 10]
    pairs = [(a, b) for i, a in enumerate(usable) for b in usable[:i]]
    return {"EER": 100 * result.eer.value, "pair, ms": time_calls(matcher, pairs)[1]}


def benchmark_set(data, name, fingers, impostors):
    prints = fpwb.open_dataset(data / name)
    prints = list(prints[np.isin(prints.fingers, sorted(set(prints.fingers))[:fingers])])
    for label, settings in EXTRACTORS.items():
        templates, extraction_ms = time_calls(
            fpwb.extract_minutiae, [(print_, settings) for print_ in prints]
        )
        row = {"method": label, "set": name, "print, ms": extraction_ms}
        if name in FVC2002:
            row["score"] = sum(
                map(score_minutiae, templates, load_reference(data, "leader", name, prints), strict=True),
                MinutiaCounts(),
            )
        yield row | measure_matcher(prints, templates, fpwb.match, impostors)
        for matcher_name, matcher in MATCHERS.items() if label == "default" else ():
            yield {"method": matcher_name, "set": name} | measure_matcher(
                prints, templates, matcher, impostors
            )
    if name in FVC2002:
        mindtct_templates = load_reference(data, "mindtct", name, prints)
        yield {"method": "mcc_score on mindtct", "set": name} | measure_matcher(
            prints, mindtct_templates, mcc_score, 10**6
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fingers", type=int, default=100)
    parser.add_argument("--impostors", type=int, default=2000)
    arguments = parser.parse_args()
    rows = pd.DataFrame(
        row
        for name in SETS
        for row in benchmark_set(arguments.data, name, arguments.fingers, arguments.impostors)
    )
    table = rows.pivot_table("EER", "method", "set", sort=False)
    fvc_groups = rows[rows["set"].isin(FVC2002)].groupby("method")
    table = table.join(fvc_groups[["EER", "print, ms", "pair, ms"]].mean().add_prefix("FVC2002 "))
    scores = rows.dropna(subset="score").groupby("method")["score"]
    table["FVC2002 F1"] = scores.apply(lambda counts: sum(counts, MinutiaCounts()).f1)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()

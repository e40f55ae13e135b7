"""fpwb and its peers, side by side on one thread in one warm process; then the startup time.

    python benchmarks/speed.py --data DATA [--only extract match describe opf startup]

`make bench` runs this. DATA holds fvc2002/ and nist4/. It needs nbis-py, pyrtools and, for opf, opforch.
The sides alternate, and each one's minimum CPU time over the rounds is reported. No result is cached.
"""

import argparse
import contextlib
import io
import itertools
import logging
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scale import fit_and_predict, make_clusters, measure_time
from threadpoolctl import threadpool_limits

import fpwb
from fpwb.minutiae.matching import Matcher
from fpwb.minutiae.matching.enrollment import restore_minutiae, serialize_minutiae

OTHER_METRICS = ("manhattan", "canberra", "bray_curtis", "squared_chord", "squared_chi_squared")
WARM_UP_BYTES = 28_000_000  # After a block of this size is freed, glibc reuses memory without page faults.
FIRST_USE_SCRIPT = """
import fpwb
from fpwb.minutiae.matching import Matcher
from fpwb.minutiae.matching.enrollment import restore_minutiae, serialize_minutiae
prints = list(fpwb.open_dataset("sample")[:15])
fpwb.Gallery(prints[:3]).search(prints[3])
fpwb.classify_print(prints[0])
from fpwb.classify.distances import METRICS
for metric in METRICS:
    fpwb.PatternClassifier("paper", metric=metric).fit(prints).predict(prints[:1])
from fpwb.prints.synthesis import synthetic_print
synthetic_print()
"""


def describe_processor():
    """Return the processor's name and widest vector instructions, where the system reports them."""
    text = path.read_text() if (path := Path("/proc/cpuinfo")).exists() else ""
    names = re.findall(r"model name\s*: (.*)", text) or [platform.processor() or platform.machine()]
    return ", ".join([names[0], *[flag for flag in ("avx512f", "avx2") if flag in text][:1]])


def time_items(function, items):
    """Return the mean CPU seconds of `function` per item."""
    return measure_time(lambda: [function(item) for item in items], 1) / len(items)


def time_pairs(extract, compare, items):
    """Return the mean CPU seconds per pair of new templates, so that their preparation is included."""
    return time_items(lambda pair: compare(*pair), list(itertools.combinations(map(extract, items), 2)))


def copy_print(print_):
    return fpwb.Fingerprint(print_.image, print_.dpi)


def extract_template(print_):
    return fpwb.extract_minutiae(copy_print(print_))


def encode_uncompressed(print_):
    Image.fromarray(print_.image).save(content := io.BytesIO(), "png", compress_level=0)
    return content.getvalue()


@cache
def read_fvc_sets(data_directory):
    """Return mindtct, and each set's name, prints and PNG files."""
    import nbis

    options = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
    mindtct = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, ppi=500.0, **options))
    sets = {path.name: list(fpwb.open_dataset(path)) for path in sorted(data_directory.glob("fvc2002/DB*"))}
    return mindtct.extract_minutiae, [
        (name, sets[name], list(map(encode_uncompressed, sets[name]))) for name in sets
    ]


def list_extract_jobs(data_directory):
    mindtct, sets = read_fvc_sets(data_directory)
    for name, prints, files in sets:
        peer_job = partial(time_items, lambda file: bool(mindtct(file)), files)
        yield name, peer_job, partial(time_items, lambda print_: len(extract_template(print_)), prints)


def enroll_template(print_):
    """Extract as `verify` and `Gallery` do, which includes the patch descriptors."""
    return restore_minutiae(serialize_minutiae(extract_template(print_)))


def list_match_jobs(data_directory, extract=extract_template, settings=Matcher()):
    mindtct, sets = read_fvc_sets(data_directory)
    for name, prints, files in sets:
        templates = list(map(mindtct, files))
        peer_job = partial(time_pairs, lambda template: template, type(templates[0]).compare, templates)
        yield name, peer_job, partial(time_pairs, extract, partial(fpwb.match, settings=settings), prints)


def list_describe_jobs(data_directory):
    from pyrtools.pyramids import SteerablePyramidFreq

    def describe_print(descriptor, print_):
        return fpwb.describe(copy_print(print_), descriptor)

    prints = list(fpwb.open_dataset(data_directory / "nist4")[:40])
    crops = [print_.image[128:384, 128:384].astype(float) for print_ in prints]
    peer_job = partial(
        time_items, lambda crop: SteerablePyramidFreq(crop, height=2, order=7).num_scales, crops
    )
    for transform in ("steerable", "gabor"):
        function = partial(describe_print, fpwb.Descriptor(transform=transform))
        yield transform, peer_job, partial(time_items, function, prints)


def list_opf_jobs(_):
    import torch
    from opforch.models import SupervisedOPF

    logging.disable()
    torch.set_num_threads(1)
    arrays = make_clusters(2048)
    for metric in ("euclidean", *OTHER_METRICS):
        peer = SupervisedOPF(distance=metric if metric == "euclidean" else "manhattan", device="cpu")
        peer_call = partial(fit_and_predict, peer, *map(torch.from_numpy, arrays))
        call = partial(fit_and_predict, fpwb.OPFClassifier(metric), *arrays)
        yield metric, partial(measure_time, peer_call, 1), partial(measure_time, call, 1)


#: Each yields a case's name and two functions that return seconds: the peer's, then fpwb's.
JOBS = {
    "extract": list_extract_jobs,
    "match": list_match_jobs,
    "match-enrolled": partial(list_match_jobs, extract=enroll_template),
    "match-no-patches": partial(list_match_jobs, settings=Matcher(patches=False)),
    "describe": list_describe_jobs,
    "opf": list_opf_jobs,
}


def compare_with_peers(work, data_directory, round_count):
    cases = list(JOBS[work](data_directory))
    for job in cases[0][1:]:
        job()  # Loads the compiled code and the weights.
    rows = {
        name: np.min([[job() for job in jobs] for _ in range(round_count)], axis=0) for name, *jobs in cases
    }
    table = 1000 * pd.DataFrame.from_dict(rows, orient="index", columns=["peer ms", "fpwb ms"])
    if work != "opf":
        table.loc["mean"] = table.mean()
    print(f"\n{work}\n{table.assign(ratio=table['peer ms'] / table['fpwb ms']).round(3).to_string()}")


def measure_startup():
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": directory, "FPWB_CACHE": "off"}
        for label, code in (
            ("import fpwb", "import fpwb"),
            ("first use", FIRST_USE_SCRIPT),
            ("later use", FIRST_USE_SCRIPT),
        ):
            job = partial(
                subprocess.run, [sys.executable, "-c", code], env=environment, check=True, capture_output=True
            )
            print(f"{label}, whole process: {measure_time(job, 1, time.perf_counter):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--only", nargs="+", choices=[*JOBS, "startup"], default=[*JOBS, "startup"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not all((arguments.data / name).is_dir() for name in ("fvc2002", "nist4")):
        sys.exit(f"{arguments.data} lacks fvc2002/ or nist4/; see data/README.md, and set DATA.")
    print(describe_processor())
    np.ones(WARM_UP_BYTES, np.uint8)
    cv2.setNumThreads(1)
    # opforch writes a log to the working directory.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory), threadpool_limits(1):
        for work in filter(JOBS.__contains__, arguments.only):
            compare_with_peers(work, arguments.data, arguments.rounds)
    if "startup" in arguments.only:
        measure_startup()

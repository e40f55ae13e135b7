"""Speed and memory on large collections, and on two cores.

    python benchmarks/scale.py DATA [PART ...]

DATA holds nist4/. Each part runs in a separate process, with an empty cache. All but `table1`, `cores`
and `first_use` use one thread, and report CPU time. Linux or macOS.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "LOKY_MAX_CPU_COUNT")


def measure_time(job, repeats=7, clock=time.process_time):
    """Return the median duration of `repeats` runs in seconds, after a warm-up run if `repeats` > 1."""
    seconds = []
    for _ in range(repeats + (repeats > 1)):
        start_time = clock()
        job()
        seconds.append(clock() - start_time)
    return float(np.median(seconds[-repeats:]))


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def make_clusters(count):
    """Make five overlapping classes of 1,280 positive features."""
    rng = np.random.default_rng(0)
    labels, vectors = rng.integers(5, size=count), rng.random((count, 1280), np.float32)
    for label in range(5):
        vectors[labels == label] += 0.3 * rng.random(1280, np.float32)
    return vectors, labels


def fit_and_predict(model, vectors, labels):
    model.fit(vectors[:1024], labels[:1024])
    return model.predict(vectors[1024:])


def measure_large_opf(_):
    from fpwb import OPFClassifier

    seconds = measure_time(partial(OPFClassifier().fit, *make_clusters(20_000)), 1)
    print(f"OPF fit, 20,000 x 1,280: {seconds:.1f} s, peak {get_peak_megabytes():.0f} MB")


def measure_table1(data_directory):
    from fpwb import open_dataset
    from fpwb.experiments.paper1 import reproduce_paper1

    for state in ("cold", "cached"):
        start_time = time.process_time()
        wall_s = measure_time(
            lambda: reproduce_paper1(open_dataset(data_directory / "nist4")).table1, 1, time.perf_counter
        )
        print(f"table 1, {state}: {wall_s:.1f} s ({time.process_time() - start_time:.1f} s of CPU time)")


def measure_cores(data_directory):
    import cv2
    import joblib

    import fpwb
    from fpwb.texture.features import describe_all

    cv2.setNumThreads(1)  # Otherwise one worker would use both cores.
    os.environ["FPWB_CACHE"] = "off"
    prints = fpwb.open_dataset(data_directory / "nist4")[::2]
    for name, job in {
        "describe_all": describe_all,
        "Gallery, texture": partial(fpwb.Gallery, method="texture"),
        "Gallery, best": fpwb.Gallery,
        "classify": fpwb.PatternClassifier("synthetic").predict,
    }.items():
        seconds = []
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"backend": "threading", "n_jobs": 2}):
            with joblib.parallel_config(**options):
                job(prints[:30])
                seconds.append(
                    min(measure_time(partial(job, prints), 1, time.perf_counter) for _ in range(2))
                )
        default_speedup, thread_speedup = seconds[0] / np.array(seconds[1:])
        print(f"{name}: {seconds[0]:.2f} s; default {default_speedup:.2f} x, threads {thread_speedup:.2f} x")


def measure_first_use(_):
    """Run the README's first example in a new process, with an empty numba cache."""
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    command = [sys.executable, "-c", re.search(r"```python\n(.*?)```", readme, re.S)[1]]
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": directory}
        run_example = partial(subprocess.run, command, cwd=directory, env=environment, check=True)
        print(f"README's first example: {measure_time(run_example, 1, time.perf_counter):.1f} s")


def measure_memory(data_directory):
    from fpwb import open_dataset
    from fpwb.texture.features import describe_all

    os.environ["FPWB_CACHE"] = "off"
    prints = open_dataset(data_directory / "nist4")
    for count in (400, 4000):
        megabytes = describe_all(prints[np.arange(count) % len(prints)]).vectors.nbytes / 1e6
        print(f"describe_all, {count}: peak {get_peak_megabytes():.0f} MB, result {megabytes:.0f} MB")


PARTS = {
    "large_opf": measure_large_opf,
    "table1": measure_table1,
    "cores": measure_cores,
    "first_use": measure_first_use,
    "memory": measure_memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--in-process", action="store_true", help="run one part in this process")
    arguments = parser.parse_args()
    if arguments.in_process:
        return PARTS[arguments.parts[0]](arguments.data)
    for part in arguments.parts:
        limits = {} if part in ("table1", "cores", "first_use") else dict.fromkeys(THREAD_VARIABLES, "1")
        with tempfile.TemporaryDirectory() as directory:
            command = [sys.executable, __file__, arguments.data, part, "--in-process"]
            subprocess.run(command, env=os.environ | limits | {"FPWB_CACHE": directory}, check=True)


if __name__ == "__main__":
    main()

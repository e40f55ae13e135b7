"""The search table: the mates that "best" finds, and its time and memory in large galleries.

    python benchmarks/search.py DATA [PART ...]

DATA holds nist4/ and nist4-extra/. The probes are the second impressions of fingers 801 to 1000, which had no
part in any setting of the search. Each part runs in its own process, on Linux or macOS:

    shortlist   rank 1 among NIST-4's 1,000, with a shortlist of 1%
    distinct    rank 1 among 10,000 distinct entries (some minutes)
    100k, 1m    time and memory, with 300 entries repeated; 1m writes 54 GB to the temporary directory
    dask        enrollment on a local cluster (only if it is named)
"""

import argparse
import multiprocessing
import platform
import re
import resource
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import joblib
import numpy as np
from scipy.ndimage import rotate
from threadpoolctl import threadpool_limits

import fpwb
from fpwb.common import map_parallel
from fpwb.prints import FingerSettings, ImpressionSettings, Ink, grow_finger, press

REPEATED_COUNT, FIRST_SEED = 300, 100_000


def get_processor_name():
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", info)
    extension = "AVX-512" if "avx512bw" in info else "AVX2" if "avx2" in info else platform.machine()
    return f"{name[1] if name else platform.processor()} ({extension})"


def open_nist(data):
    """Return the first and the second impressions of fingers 1 to 1000, in that order."""
    prints = fpwb.open_dataset(data / "nist4") + fpwb.open_dataset(data / "nist4-extra")
    order = np.argsort([Path(name).name for name in prints.names])
    return prints[order[:1000]], prints[order[1000:]]


def rotate_print(print_, angle):
    return print_.with_image(rotate(print_.image, angle, order=1, cval=np.percentile(print_.image, 90)))


def mirror_print(print_):
    """Return a mirror image, which is a different finger with the same quality."""
    return print_.with_image(print_.image[:, ::-1])


def generate_print(seed):
    """Generate an impression with poor to fair ink. Dense seed spots need few growth passes."""
    finger = grow_finger(FingerSettings("LWRLWRLWRATW"[seed % 12], FIRST_SEED + seed, spots=2000, passes=5))
    ink = Ink.level(np.random.default_rng(seed).uniform(0.4, 0.9))
    return press(finger, ImpressionSettings(ink=ink), 1, with_truth=False)


def report_ranks(title, gallery, probes):
    rows = enumerate(map_parallel(gallery.distances, probes), 800)
    ranks = np.array([np.sum(distances <= distances[mate]) for mate, distances in rows])
    print(f"{title}: rank 1 {np.mean(ranks == 1):.1%}, rank 10 {np.mean(ranks <= 10):.1%}", flush=True)


def measure_shortlist(data):
    references, probes = open_nist(data)
    angles = np.random.default_rng(0).uniform(0, 360, 200)
    rotated = list(map(rotate_print, probes[800:], angles, strict=True))
    gallery = fpwb.Gallery(references, cache=True)
    for shortlist, name in (10, "shortlist of 1%"), (0, "index alone"):
        gallery.method = replace(gallery.method, shortlist=shortlist)
        report_ranks(f"1,000 entries, {name}, upright", gallery, probes[800:])
        report_ranks(f"1,000 entries, {name}, any rotation", gallery, rotated)


def measure_distinct(data):
    """Enroll NIST-4's 1,000 fingers and 4,000 generated ones, and the mirror image of each."""
    references, probes = open_nist(data)
    gallery = fpwb.Gallery(references).add(list(map(mirror_print, references)))
    for start in range(0, 4000, 200):
        prints = list(map_parallel(generate_print, range(start, start + 200)))
        gallery.add(prints + list(map(mirror_print, prints)))
    report_ranks(f"{len(gallery):,} distinct entries, default settings", gallery, probes[800:])


def measure_time(job):
    """Return the wall time and the CPU time of `job`, in seconds."""
    start_times = np.array([time.perf_counter(), time.process_time()])
    job()
    return np.array([time.perf_counter(), time.process_time()]) - start_times


def format_time(seconds):
    return f"{seconds[0]:.2f} s (CPU {seconds[1]:.2f})"


def save_repeated_gallery(data, count, path):
    gallery = fpwb.Gallery(open_nist(data)[0][800:] + open_nist(data)[0][: REPEATED_COUNT - 200])
    entries = [arrays | {"dpi_guessed": False} for arrays in gallery._store.loaded.values()]
    for start in range(len(gallery), count, 100_000):
        rows = range(start, min(start + 100_000, count))
        names = [f"entry {row}" for row in rows]
        gallery._add_encodings(names, [None] * len(rows), (entries[row % len(entries)] for row in rows))
    gallery.save(path)


def measure_large_gallery(count, data):
    """Time one thread. The gallery is written by another process, so the peak memory is that of using it."""
    (references, probes), threadpool = open_nist(data), threadpool_limits(1)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as directory, threadpool, joblib.parallel_config(n_jobs=1):
        path = Path(directory) / "gallery.db"
        run_in_process(save_repeated_gallery, data, count, path)
        fpwb.Gallery(references[:2], shortlist=1).search(probes[0])  # loads the compiled code
        print(f"{count:,} entries, {path.stat().st_size / 1e9:.1f} GB")
        print(f"  reopening: {format_time(measure_time(partial(fpwb.Gallery.load, path)))}")
        gallery = fpwb.Gallery.load(path)
        print(f"  first query: {format_time(measure_time(partial(gallery.search, probes[0])))}")
        for name, prints in ("mated", probes[800:830]), ("non-mated", probes[400:405]):
            times = [measure_time(partial(gallery.search, print_)) for print_ in prints]
            median, maximum = map(format_time, np.percentile(times, (50, 100), axis=0))
            print(f"  {name} query: median {median}, max {maximum}")
        add_time = measure_time(partial(gallery.add, references[400:410]))
        print(f"  adding ten and saving: {format_time(add_time + measure_time(partial(gallery.save, path)))}")
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"  peak memory: {peak_bytes / 1e9:.2f} GB")


def measure_dask(data):
    from distributed import Client

    references, probes = open_nist(data)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**options) as client, joblib.parallel_config("dask"):
        gallery = fpwb.Gallery(references[:20])  # starts the workers
        seconds = measure_time(partial(gallery.add, references[20:120]))[0]
        task_counts = list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    is_equal = gallery.search(probes[50]).equals(fpwb.Gallery(references[:120]).search(probes[50]))
    print(f"Dask: 100 prints in {seconds:.1f} s; tasks per worker {task_counts}; same ranking: {is_equal}")


def run_in_process(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


PARTS = {
    "shortlist": measure_shortlist,
    "100k": partial(measure_large_gallery, 100_000),
    "1m": partial(measure_large_gallery, 1_000_000),
    "distinct": measure_distinct,
    "dask": measure_dask,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1])
    arguments = parser.parse_args()
    print(get_processor_name(), flush=True)
    for part in arguments.parts:
        run_in_process(PARTS[part], arguments.data)

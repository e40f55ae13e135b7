"""Speed and memory of `generate_dataset`, and repeatability of `align_print`.

python benchmarks/training.py              # generation
python benchmarks/training.py DATASET...   # alignment of each data set's mated prints
"""

import sys
import time
from itertools import combinations

import joblib
import numpy as np
import psutil

import fpwb
from fpwb.minutiae.matching import THRESHOLD, pair_minutiae
from fpwb.prints.pose import estimate_pose
from fpwb.ridges import gradient_flow


def measure_generation(finger_count: int, worker_count: int) -> None:
    process, peak_bytes = psutil.Process(), 0
    prints = fpwb.generate_dataset(finger_count, 8, seed=finger_count * worker_count)
    start, cpu_start = time.perf_counter(), time.process_time()
    with joblib.parallel_config(n_jobs=worker_count):
        for _ in prints:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
    rate, cpu_ms = len(prints) / (time.perf_counter() - start), 1e3 * (time.process_time() - cpu_start)
    print(f"{len(prints)} prints, {worker_count} workers: {rate:.0f} a second,", end=" ")
    print(f"{cpu_ms / len(prints):.1f} ms of CPU each, peak memory {peak_bytes / 2**20:.0f} MB")


def measure_alignment(path: str) -> None:
    """Compare the poses of mated prints with the transform that the matcher finds between them."""
    prints, errors = fpwb.open_dataset(path), []
    for finger in sorted(set(prints.fingers))[-40:]:
        mates = list(prints[np.equal(prints.fingers, finger)])
        features = [(fpwb.extract_minutiae(p), *estimate_pose(gradient_flow(p.standard))) for p in mates]
        for (first, source, first_deg), (second, target, second_deg) in combinations(features, 2):
            if (pairing := pair_minutiae(first, second)).score >= THRESHOLD:
                matrix = pairing.transform
                rotation = np.degrees(np.arctan2(matrix[0, 1], matrix[0, 0]))
                mapped = second.print_.to_standard(matrix @ (*first.print_.from_standard(source), 1))
                angles = (np.array([rotation, rotation - second_deg + first_deg]) + 180) % 360 - 180
                errors.append([*abs(angles), np.hypot(*(mapped - target))])
    cells = (f"{median:.1f} ({tail:.1f})" for median, tail in np.percentile(errors, (50, 90), axis=0).T)
    print(prints.title, len(errors), "pairs; rotation before, rotation after, offset after:", *cells)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        measure_alignment(path)
    if not sys.argv[1:]:
        fpwb.generate_dataset(1, 1)[0]  # Loads the libraries and the compiled code.
        for finger_count, worker_count in (20, 1), (20, 2), (100, 2):
            measure_generation(finger_count, worker_count)

"""Run each method once, so that numba's cache holds its kernels before a user calls it."""

import gc
import os
import sys

import numpy as np

import fpwb
from fpwb.common.compiled import FIRST_USE
from fpwb.minutiae.matching import Template, elastic, pairing
from fpwb.minutiae.matching.ridge_map import MappedMinutiae


def warm_up_matcher() -> None:
    """Compile the matcher on random templates that need no extraction.

    The slowest kernels come first, which leaves the others to a process that needs them meanwhile.
    """
    rng = np.random.default_rng(0)
    table, ridges = rng.random((40, 5)) * (240, 240, 360, 0, 1), np.full((30, 30, 4), 144, np.uint8)
    template, similarity = Template(table.astype(np.float32), ridges.copy()), np.eye(40, dtype=np.float32)
    pair, maps = (template.minutiae,) * 2, (template.ridges,) * 2
    _, partners, weights = pairing.align_templates(*pair, maps, similarity, (32, 3), (18.0, 0.7, 3.0))
    elastic.pair_elastically(*pair, partners[0], weights[0], 0.7)
    for count in range(40, 4, -4):  # ever fewer common minutiae, so that some score is inconclusive
        other = np.vstack([table[:count], rng.permuted(table[count:], axis=0)])
        fpwb.match(MappedMinutiae(table, ridges=ridges), MappedMinutiae(other, ridges=ridges))


def warm_up() -> None:
    """Compile the kernels in the order of the course. Only machine code is written to disk."""
    from fpwb.classify import METRICS  # slow imports, which `warm_up_matcher` does not need
    from fpwb.prints import grow_finger
    from fpwb.views import make_clusters

    prints = list(fpwb.open_dataset("sample")[:4])
    for extractor in fpwb.Extractor(), fpwb.Extractor.paper(), fpwb.Extractor(skeleton="thinning"):
        probe, reference = (fpwb.extract_minutiae(print_, extractor) for print_ in prints[:2])
    points, labels = make_clusters()
    for metric in METRICS:
        fpwb.OPFClassifier(metric).fit(points, labels).predict(points)
    fpwb.match(probe, reference)
    warm_up_matcher()
    grow_finger()
    fpwb.PatternClassifier("synthetic").predict(prints[:1])
    for method in "paper", "texture", "best":
        fpwb.Gallery(prints[1:], method, shortlist=2).distances(prints[0])


if __name__ == "__main__":
    FIRST_USE.needs_helper = False
    if sys.argv[1:] == ["matcher"]:
        gc.disable()  # saves a twentieth of the time
        warm_up_matcher()
    else:
        if os.name == "posix":
            os.nice(10)
        warm_up()

"""Measure the effect of the file format on results: python benchmarks/formats.py DATA [PART ...]

DATA contains nist4, minex, fvc2002, fvc2004 and socofing. Needs the wsq and oracles extras, and Linux for the
memory limit.
"""

import argparse
import io
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from pages import is_match, select_mated_pairs
from PIL import Image

import fpwb
from fpwb.experiments.metrics.minutiae import score_minutiae
from fpwb.minutiae.matching import THRESHOLD

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from image_forms import LOSSLESS, as_wsq, decode_print

# Each variant's scale, Pillow format and options.
LOSSY = {
    "JPEG, quality 75": (1, "JPEG", {"quality": 75}),
    "JPEG, quality 90": (1, "JPEG", {"quality": 90}),
    "WSQ": (1, "WSQ", {}),
    "1000 dpi, tagged": (2, "TIFF", {"dpi": (1000, 1000)}),
    "1000 dpi, untagged": (2, "BMP", {}),
    "250 dpi, untagged": (0.5, "BMP", {}),
}
MEMORY_LIMITED_READ = """import resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
start = time.perf_counter()
import fpwb
try:
    fpwb.read_print(sys.argv[1])
except fpwb.FpwbError as error:
    print(f"refused in {time.perf_counter() - start:.2f} s, imports included: {error}")"""


def encode_image(image, scale=1, format="BMP", options=None):
    pil_image = Image.fromarray(image)
    pil_image = pil_image.resize([round(side * scale) for side in pil_image.size], Image.Resampling.LANCZOS)
    if format == "WSQ":
        return as_wsq(np.array(pil_image))
    pil_image.save(file := io.BytesIO(), format, **(options or {}))
    return file.getvalue()


def benchmark_lossless(prints, directory):
    identical_count = 0
    for print_ in prints:
        expected = fpwb.extract_minutiae(print_).table
        for name, save in LOSSLESS.items():
            save(print_.image, directory / name)
            identical_count += np.array_equal(
                fpwb.extract_minutiae(fpwb.read_print(directory / name)).table, expected
            )
    print(
        f"{len(LOSSLESS)} lossless formats: identical in {identical_count} of {len(prints) * len(LOSSLESS)}"
    )


def benchmark_lossy(prints):
    originals = [fpwb.extract_minutiae(print_) for print_ in prints]
    print(f"{len(prints)} prints: pooled F1, prints with F1 >= 0.9, copies that match")
    for name, (scale, format, options) in LOSSY.items():
        totals = defaultdict(float)
        for original in originals:
            content = encode_image(original.print_.image, scale, format, options)
            minutiae = fpwb.extract_minutiae(decode_print(content, "copy"))
            scaled_table = np.column_stack([(original.points + 0.5) * scale - 0.5, original.table[:, 2:]])
            true_dpi = fpwb.Minutiae(minutiae.table, 500 * scale)
            f1 = score_minutiae(true_dpi, replace(true_dpi, table=scaled_table)).f1
            totals["weighted"] += f1 * (len(minutiae) + len(original))
            totals["weight"] += len(minutiae) + len(original)
            totals["high_f1"] += f1 >= 0.9
            totals["matched"] += len(minutiae) > 3 and fpwb.match(minutiae, original) >= THRESHOLD
        counts = "".join(f"{totals[key]:5.0f}" for key in ("high_f1", "matched"))
        print(f"  {name:20}{totals['weighted'] / totals['weight']:.3f}{counts}")


def round_trip_image(image, scale=1, format="BMP", **options):
    """Encode the image and read it as a print. Return None if it is rejected."""
    with suppress(fpwb.FpwbError):
        return decode_print(encode_image(image, scale, format, options), "untagged")


def benchmark_scales(pairs):
    """Compare each print, as an untagged JPEG at a random scale, with its mate and ten impostors."""
    rng, totals, errors = np.random.default_rng(0), defaultdict(Counter), []
    mates = [fpwb.extract_minutiae(mate) for _, mate in pairs]
    for index, (print_, _) in enumerate(pairs):
        original = fpwb.extract_minutiae(print_)
        matched, scale = is_match(original, mates[index]), np.exp(rng.uniform(np.log(0.6), np.log(5)))
        copies = {"original": print_, "untagged": round_trip_image(print_.image)}
        copies["scaled"] = round_trip_image(print_.image, scale, "JPEG", quality=85)
        for name, copy in copies.items():
            if copy is not None:
                minutiae = fpwb.extract_minutiae(copy)
                totals[name]["still match"] += matched and is_match(minutiae, mates[index])
                totals[name]["false matches"] += sum(
                    is_match(minutiae, mates[index - k]) for k in range(1, 11)
                )
        errors += [abs(copy.dpi / print_.dpi / scale - 1)] if copy else []
    print(f"{len(pairs)} mates and {10 * len(pairs)} impostors:", {k: dict(v) for k, v in totals.items()})
    print(
        "  Error of the guessed dpi: median {:.0%}, 95th percentile {:.0%}".format(
            *np.quantile(errors, [0.5, 0.95])
        )
    )


def benchmark_tags(sets):
    """Count resolution and polarity errors for prints read singly, under an uninformative name."""
    for name, prints in sets.items():
        totals = Counter(prints=len(prints))
        for print_ in prints:
            tag, untagged = {"dpi": (print_.dpi, print_.dpi)}, round_trip_image(print_.image)
            for image in (print_.image, np.pad(print_.image, 64, constant_values=255)):
                totals["tag overruled"] += (
                    getattr(round_trip_image(image, **tag), "dpi_source", "refused") != "tag"
                )
            totals["untagged, not at 500 dpi"] += getattr(untagged, "dpi", "refused") != 500
            totals["wrongly flipped"] += getattr(untagged, "inverted", False)
            totals["inverted and detected"] += fpwb.Fingerprint(
                255 - print_.image, print_.dpi, polarity=None
            ).inverted
        print(f"{name}: {dict(totals)}")


def benchmark_socofing(directory):
    """Match each print with a rotated and upscaled copy of itself, since the set has no mated prints."""
    totals, templates = Counter(), []
    for path in sorted(directory.glob("*.BMP")):
        totals["files"] += 1
        with suppress(fpwb.FpwbError):
            minutiae = fpwb.extract_minutiae(print_ := fpwb.read_print(path))
            totals["open"] += 1
            rotated = Image.fromarray(print_.standard).rotate(10, Image.Resampling.BICUBIC, fillcolor=255)
            score = fpwb.match(minutiae, fpwb.extract_minutiae(round_trip_image(np.array(rotated))))
            totals.update({"scored": 1, "matched": int(score >= THRESHOLD)})
            templates.append(minutiae)
    print(f"SOCOFing, file by file: {dict(totals)}")
    dataset_templates = [fpwb.extract_minutiae(print_) for print_ in fpwb.open_dataset(directory)]
    for name, minutiae in (("file by file", templates), ("as a data set", dataset_templates)):
        scores = np.array([fpwb.match(*pair) for pair in combinations(minutiae, 2)])
        counts = {level: int(np.sum(scores >= level)) for level in (20, 30, 40)}
        print(f"  Of {len(scores)} impostors, {name}, count at or above each threshold: {counts}")


def benchmark_oversized(directory):
    for side in (8000, 30000):
        Image.new("1", (side, side)).save(directory / "huge.png")
        subprocess.run([sys.executable, "-c", MEMORY_LIMITED_READ, "huge.png"], cwd=directory, check=True)


def benchmark_peer_templates(prints, directory):
    import nbis

    options = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
    peer = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, ppi=500.0, **options))
    scores = []
    for print_ in prints:
        fpwb.extract_minutiae(print_).save(directory / "exported", "nbis-py")
        exported = peer.load_iso_19794_2_2005((directory / "exported").read_bytes())
        scores.append(exported.compare(peer.extract_minutiae(encode_image(print_.image, format="PNG"))))
    print(
        f"nbis-py, fpwb template against NBIS template: median {np.median(scores):.0f}, min {min(scores)};",
        end=" ",
    )
    print(f"{sum(score >= 40 for score in scores)} of {len(scores)} reach 40")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["forms", "scales", "tags", "socofing", "peer"])
    parser.add_argument("--development", action="store_true", help="use development fingers for scales")
    arguments = parser.parse_args()
    sets = {
        name: fpwb.open_dataset(arguments.data / name) for name in ("nist4", "minex", "fvc2002", "fvc2004")
    }
    selected = [print_ for print_ in sets["nist4"][:300:20] + sets["fvc2002"][::5] if print_.dpi == 500]
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        parts = {
            "forms": lambda: (
                benchmark_lossless(selected[::12], directory),
                benchmark_lossy(selected),
                benchmark_oversized(directory),
            ),
            "scales": lambda: benchmark_scales(select_mated_pairs(arguments.data, arguments.development)),
            "tags": lambda: benchmark_tags(sets),
            "socofing": lambda: benchmark_socofing(arguments.data / "socofing"),
            "peer": lambda: benchmark_peer_templates(selected, directory),
        }
        for part in arguments.parts:
            parts[part]()


if __name__ == "__main__":
    main()

"""Real prints on synthetic pages, and real slaps: python benchmarks/pages.py DATA [PART ...]

DATA holds nist4, minex, fvc2002, fvc2004 and formats/ansi-nist. The fingers and fonts are those that were
held out from development, unless you add --development. Needs the wsq extra, and Linux.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import fpwb
from fpwb import find_prints
from fpwb.capture.sheet import FINGERS, HANDS, IMPRESSIONS
from fpwb.minutiae.matching import THRESHOLD
from fpwb.prints.mockups import filled_sheet, make_camera_homography, photograph, stamp_print
from fpwb.ridges.grids import rescale_image

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import cards

# For each set: the stride of its held-out fingers, and the number of mated pairs.
SETS = {"nist4": (5, 54), "minex": (3, 54), "fvc2004/DB1_B": (3, 3), "fvc2002/DB2_B": (1, 9)}
SHEET_ORDER = [(f"{hand}-{finger}", k) for hand in HANDS for finger in FINGERS for k in IMPRESSIONS]
TIMING_SCRIPT = """import re, sys, time
start = time.perf_counter()
import fpwb
count = len(fpwb.find_prints(sys.argv[1]))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
seconds = f"{time.process_time():.1f} s CPU, {time.perf_counter() - start:.1f} s wall"
print(f"{count} prints, {seconds}, {peak >> 10} MB")"""


def select_mated_pairs(data, development):
    """Select the first two impressions of some fingers of each set."""
    pairs = []
    for name, (stride, count) in SETS.items():
        prints = fpwb.open_dataset(data / name)
        fingers = sorted(finger for finger, n in Counter(prints.fingers).items() if n > 1)
        held_out = sorted(set(prints.fingers))[stride - 1 :: stride]
        for finger in [finger for finger in fingers if (finger in held_out) != development][:count]:
            pairs.append(list(prints[np.array(prints.fingers) == finger][:2]))
    return pairs


def is_match(first, second):
    with suppress(fpwb.NoRidgesError):
        return fpwb.match(first, second) >= THRESHOLD
    return False


def simulate_capture(page, acquisition, seed, path):
    """Save a page of 500 dpi as a JPEG, and return the homography from the page to that."""
    if acquisition == "photo":
        Image.fromarray(photograph(page, seed)).save(path, quality=85)
        return make_camera_homography(page.shape, seed)
    scale, tag = (1.2, {"dpi": (600, 600)}) if acquisition == "600 dpi scan" else (0.6, {})
    Image.fromarray(rescale_image(page, scale)).save(path, quality=85, **tag)
    return np.diag([scale, scale, 1])


def find_on_sheet(prints, acquisition, seed, fonts, path):
    """Return the detection of each print, or None, and the number of spurious detections."""
    simulate_capture(filled_sheet(prints), acquisition, seed, path)
    detections = {
        (print_.finger.partition("/")[2], print_.impression): print_ for print_ in find_prints(path)
    }
    return [detections.pop(label, None) for label in SHEET_ORDER[: len(prints)]], len(detections)


def find_on_card(prints, acquisition, seed, fonts, path):
    card, centers = cards.make_filled_card(
        prints, np.random.default_rng(seed), fonts, row_count=5, column_count=5
    )
    inverse = np.linalg.inv(simulate_capture(card, acquisition, seed, path))
    detections, assigned = find_prints(path), [None] * len(prints)
    for print_ in detections:
        distances = np.hypot(
            *(cv2.perspectiveTransform(np.array([print_.place]), inverse)[0].mean(0) - centers).T
        )
        if distances.min() < 250:
            assigned[distances.argmin()] = print_
    return assigned, len(detections) - sum(print_ is not None for print_ in assigned)


def benchmark_pages(pairs, fonts, path):
    mates = [fpwb.extract_minutiae(mate) for _, mate in pairs]
    baseline = [
        is_match(fpwb.extract_minutiae(print_), mate) for (print_, _), mate in zip(pairs, mates, strict=True)
    ]
    print(f"{len(pairs)} prints, of which {sum(baseline)} match their mates")
    for find_on_page in (find_on_sheet, find_on_card):
        for acquisition in ("600 dpi scan", "untagged 300 dpi scan", "photo"):
            totals = Counter()
            for start in range(0, len(pairs), 24):
                detections, spurious_count = find_on_page(
                    [print_ for print_, _ in pairs[start : start + 24]], acquisition, start, fonts, path
                )
                totals["spurious"] += spurious_count
                for index, print_ in enumerate(detections, start):
                    if print_ is not None:
                        minutiae = fpwb.extract_minutiae(print_)
                        totals["found"] += 1
                        totals["still match"] += baseline[index] and is_match(minutiae, mates[index])
                        totals["match an impostor"] += is_match(minutiae, mates[index - 1])
            print(f"  {find_on_page.__name__}, {acquisition}: {dict(totals)}", flush=True)


def benchmark_forms(pairs, fonts, path):
    rng, count = np.random.default_rng(1), 0
    for seed in range(6):
        simulate_capture(cards.make_empty_card(rng, fonts), ("600 dpi scan", "photo")[seed % 2], seed, path)
        count += len(find_prints(path))
    print(f"6 empty forms: {count} prints")
    totals = Counter()
    for index, font in enumerate(fonts):
        form = Image.new("L", (900, 900), 255)
        draw, typeface = (
            ImageDraw.Draw(form),
            ImageFont.truetype(cards.FONT_DIRECTORY / f"{font}.ttf", rng.integers(50, 85)),
        )
        draw.rectangle([30, 30, 870, 870], outline=0, width=4)
        for y in (50, 140, rng.integers(350, 760)):  # The last line runs across the print.
            draw.text((50, y), " ".join(rng.choice(cards.TEXT.split(), 6)), 0, typeface)
        prints = [print_ for print_, _ in pairs[index :: len(fonts)][:15]]
        totals["pairs"] += len(prints) * (len(prints) - 1) // 2
        for name, page in (("on the form", form), ("on blank paper", Image.new("L", form.size, 255))):
            templates = []
            for print_ in prints:
                stamp_print(image := np.array(page), print_, (450, 530))
                with suppress(fpwb.FpwbError):
                    templates.append(fpwb.extract_minutiae(fpwb.Fingerprint(image)))
            totals["rejected"] += len(prints) - len(templates)
            totals[name] += sum(is_match(*pair) for pair in combinations(templates, 2))
    print(f"Different fingers that match, without cropping: {dict(totals)}")


def benchmark_slaps(data):
    card = fpwb.open_dataset(data / "formats/ansi-nist/type-4-tpcard.an2")
    rolled = [fpwb.extract_minutiae(print_) for print_ in card[:10]]
    for slap in card[10:]:
        for print_ in find_prints(slap):
            scores = np.array([fpwb.match(fpwb.extract_minutiae(print_), mate) for mate in rolled])
            second, first = np.sort(scores)[-2:]
            print(f"  {print_.name}: {rolled[scores.argmax()].name}, {first:.0f} dB; next {second:.0f} dB")


def benchmark_cost(pairs, fonts, path):
    prints = [print_ for print_, _ in pairs[:30]]
    card, _ = cards.make_filled_card(
        prints[:25], np.random.default_rng(0), fonts, row_count=5, column_count=5
    )
    for name, page in (("sheet", filled_sheet(prints)), ("card", card)):
        simulate_capture(page, "photo", 0, path)
        print(f"A 12-megapixel photo of a {name}, imports included:", end=" ", flush=True)
        subprocess.run([sys.executable, "-c", TIMING_SCRIPT, path], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["pasted", "forms", "slaps", "cost"])
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    pairs = select_mated_pairs(arguments.data, arguments.development)
    fonts = cards.DEVELOPMENT_FONTS if arguments.development else cards.HELD_OUT_FONTS
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "page.jpg"
        parts = {
            "pasted": lambda: benchmark_pages(pairs, fonts, path),
            "forms": lambda: benchmark_forms(pairs, fonts, path),
            "slaps": lambda: benchmark_slaps(arguments.data),
            "cost": lambda: benchmark_cost(pairs, fonts, path),
        }
        for part in arguments.parts:
            parts[part]()


if __name__ == "__main__":
    main()

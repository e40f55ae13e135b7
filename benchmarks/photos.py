"""Contactless photos: python benchmarks/photos.py DATA [real] [hands] [fingers]

DATA holds photos (eight real photos of one finger) and fvc2002. The hands and single fingers are simulated
from real prints, with seeds that were not used in development, and compared with another impression.
"""

import sys
from collections import Counter
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import fpwb
from fpwb.minutiae.matching import THRESHOLD

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import hands

FIRST_SEED = 2000


def is_match(first, second):
    with suppress(fpwb.NoRidgesError):
        return fpwb.match(first, second) >= THRESHOLD
    return False


def load_pairs(data):
    """Return the first impression of each finger of DB1 and DB2, and the minutiae of its second."""
    sets = [fpwb.open_dataset(data / "fvc2002" / name) for name in ("DB1_B", "DB2_B")]
    return [(prints[i], fpwb.extract_minutiae(prints[i + 1])) for prints in sets for i in range(0, 80, 8)]


def benchmark_real(data):
    templates = []
    for path in sorted((data / "photos").iterdir()):
        try:
            templates.append(fpwb.extract_minutiae(fpwb.read_print(path, capture="photo")))
        except fpwb.FpwbError as error:
            print(f"  {error}")
    matches = [is_match(*pair) for pair in combinations(templates, 2)]
    print(f"Real photos: {len(templates)} give one print; {sum(matches)} of {len(matches)} pairs match")


def benchmark_hands(data):
    pairs, totals = load_pairs(data), Counter(hands=20)
    for index in range(totals["hands"]):
        prints, mates = zip(*(pairs[(4 * index + k) % len(pairs)] for k in range(4)), strict=True)
        size = (3024, 4032) if index % 7 == 6 else (1512, 2016)
        photo, angle_deg = hands.make_photo(prints, FIRST_SEED + index, size)
        if len(results := fpwb.find_prints(photo, capture="photo")) == 4:
            totals["four in order"] += hands.is_in_order(results, angle_deg)
            totals["fingers that match"] += sum(
                map(is_match, map(fpwb.extract_minutiae, results), mates, strict=True)
            )
    print(f"Simulated hands: {dict(totals)}")


def benchmark_fingers(data):
    totals = Counter()
    for index, (print_, mate) in enumerate(2 * load_pairs(data)):
        photo, _ = hands.make_photo([print_], FIRST_SEED + index, (1000, 1300))
        images = {"whole": photo, "cropped": hands.make_cropped_photo(print_, FIRST_SEED + index)}
        for name, image in images.items():
            results = fpwb.find_prints(image, capture="photo")
            totals[f"{name}: {len(results)} prints"] += 1
            totals[f"{name}: match"] += any(
                is_match(fpwb.extract_minutiae(result), mate) for result in results
            )
    print(f"Simulated single fingers: {dict(sorted(totals.items()))}")


if __name__ == "__main__":
    parts = {"real": benchmark_real, "hands": benchmark_hands, "fingers": benchmark_fingers}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))

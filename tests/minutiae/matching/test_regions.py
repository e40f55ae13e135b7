import numpy as np
import pytest

import fpwb
from fpwb.experiments.markup import Markup
from fpwb.minutiae.matching import THRESHOLD, extract_region, pair_minutiae

UPPER_REGION = [(60, 60), (350, 60), (350, 235), (60, 235)]


@pytest.fixture(scope="module")
def spliced_print(prints):
    """The upper half of one finger above the lower half of another."""
    return fpwb.Fingerprint(np.vstack([prints[0].image[:240], prints[3].image[240:]]), 500)


def test_region_excludes_second_finger(spliced_print, extractions):
    assert fpwb.match(fpwb.extract_minutiae(spliced_print), extractions[4]) > THRESHOLD
    minutiae = extract_region(spliced_print, UPPER_REGION)
    assert ((minutiae.points >= UPPER_REGION[0]) & (minutiae.points <= UPPER_REGION[2])).all()
    assert fpwb.match(minutiae, extractions[1]) > THRESHOLD > fpwb.match(minutiae, extractions[4])


def test_pixels_outside_region_have_no_effect(spliced_print, print_):
    first, second = (extract_region(image, UPPER_REGION) for image in (spliced_print, print_))
    assert np.array_equal(first.table, second.table) and np.array_equal(first.ridges, second.ridges)


@pytest.mark.parametrize(
    "region", [[(0, 0), (50, 50)], [(900, 900), (950, 900), (900, 950)], [1, 2, 3], [(0, np.nan)] * 3, "all"]
)
def test_invalid_region_is_rejected(print_, region, tmp_path):
    with pytest.raises(fpwb.FpwbError, match="region"):
        extract_region(print_, region)
    with pytest.raises(fpwb.FpwbError, match="region"):
        Markup(print_, tmp_path).set_region(region)


def test_markup_without_edits_scores_as_extraction(print_, extractions, tmp_path):
    score = fpwb.match(Markup(print_, tmp_path).template, extractions[1])
    assert score == pytest.approx(fpwb.match(extractions[0], extractions[1]), abs=0.5)


def test_markup_template_applies_saved_region_and_corrections(spliced_print, extractions, tmp_path):
    markup = Markup(spliced_print, tmp_path)
    markup.set_region(UPPER_REGION)
    before = pair_minutiae(markup.template, extractions[1])
    index = int(before.pairs[0, 0])
    mark = markup.marks[index]
    markup.change(index, false=True)
    markup.add(200, 400, 0)  # outside the region
    removed = pair_minutiae(Markup(spliced_print, tmp_path).template, extractions[1])
    assert len(removed.first) == len(before.first) - 1 and len(removed.pairs) == len(before.pairs) - 1

    markup.add(mark.x + 1, mark.y, mark.angle_deg, mark.kind)
    restored = pair_minutiae(markup.template, extractions[1])
    assert len(restored.pairs) == len(before.pairs) and restored.first.quality[-1] == 1

    markup.set_region(None)
    assert Markup(spliced_print, tmp_path).region is None
    assert len(markup.template) == len(before.first) + 1

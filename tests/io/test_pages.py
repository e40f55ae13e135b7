"""Pages, slaps, the collection sheet and photos. The pages are synthetic, with known print coordinates."""

import re

import cards
import cv2
import numpy as np
import pytest
from PIL import Image

import fpwb
from fpwb.capture.sheet import render_blank_sheet
from fpwb.cli import main
from fpwb.common.sources import Source
from fpwb.io.pages import find_prints, read_prints, read_sheet
from fpwb.minutiae.matching import THRESHOLD
from fpwb.prints.mockups import filled_sheet, make_camera_homography, photograph, stamp_print

SAMPLE = fpwb.open_dataset("sample")
FIRST_IMPRESSIONS = list(SAMPLE[:18:3])


def compute_score(first, second):
    return fpwb.match(fpwb.extract_minutiae(first), fpwb.extract_minutiae(second))


def compute_center(print_):
    return np.mean(print_.place, axis=0)


def compute_up_angle(print_):
    """Return the page direction of the print's top, in degrees counter-clockwise from east."""
    x, y = np.subtract(print_.place[0], print_.place[3])
    return np.degrees(np.arctan2(-y, x)) % 360


@pytest.fixture(scope="module")
def card():
    return cards.make_filled_card(FIRST_IMPRESSIONS, np.random.default_rng(0), row_count=2, column_count=3)


@pytest.fixture(scope="module")
def slap():
    """Four fingers from left to right, the outer two far lower."""
    page = np.full((1050, 1700), 255, np.uint8)
    for print_, center in zip(
        FIRST_IMPRESSIONS, [(220, 720), (630, 330), (1040, 260), (1450, 640)], strict=False
    ):
        stamp_print(page, print_, center)
    return page


@pytest.fixture(scope="module")
def sheet():
    """The right thumb twice, the right index once, and the left little finger once, at 300 dpi."""
    return filled_sheet([SAMPLE[0], SAMPLE[1], None, SAMPLE[3], *[None] * 25, SAMPLE[6]], dpi=300)


SHEET_LABELS = [("right-thumb", 1), ("right-index", 1), ("right-thumb", 2), ("left-little", 3)]


def get_labels(prints):
    return [(print_.finger.partition("/")[2], print_.impression) for print_ in prints]


def test_find_prints_on_scanned_card_preserves_order_and_pixels(card):
    page, centers = card
    prints = find_prints(page, dpi=500)
    assert np.abs([compute_center(print_) for print_ in prints] - centers).max() < 60
    for print_ in prints:
        left, top = np.int32(print_.place[0])
        assert np.array_equal(print_.image[150:250, 150:250], page[top:, left:][150:250, 150:250])
    assert compute_score(prints[4], FIRST_IMPRESSIONS[4]) > THRESHOLD


@pytest.mark.parametrize("contrast, count", [(0.3, 1), (0, 0)])
def test_find_prints_detects_faint_print_but_not_noise(contrast, count):
    image = FIRST_IMPRESSIONS[2].image.astype(float)
    local_mean = cv2.GaussianBlur(image, (0, 0), 5)
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 150, image.shape), (0, 0), 1)
    faint = (local_mean + contrast * (image - local_mean) + noise).clip(0, 255).astype(np.uint8)
    stamp_print(page := np.full((900, 1200), 255, np.uint8), fpwb.Fingerprint(faint), (500, 450))
    assert len(find_prints(page, dpi=500)) == count


def test_find_prints_on_photographed_card_estimates_dpi(card):
    page, centers = card
    size = (1800, 2300)
    prints = find_prints(photograph(page, 1, size))
    expected = cv2.perspectiveTransform(centers[None], make_camera_homography(page.shape, 1, size))[0]
    assert np.abs([compute_center(print_) for print_ in prints] - expected).max() < 45
    assert prints[0].dpi_guessed and prints[0].dpi == pytest.approx(
        500 * 0.93 * 1800 / page.shape[1], rel=0.2
    )
    assert compute_score(prints[0], FIRST_IMPRESSIONS[0]) > THRESHOLD


def test_find_prints_on_empty_form_returns_nothing():
    form = cards.make_empty_card(np.random.default_rng(2), row_count=1, column_count=4)
    assert find_prints(form) == find_prints(form, dpi=500) == find_prints(np.full((400, 400), 255)) == []
    assert find_prints(photograph(render_blank_sheet(200), size=(1500, 2000))) == []


@pytest.mark.parametrize("rotation_count", range(4))
def test_find_prints_orients_and_orders_slap(rotation_count, slap):
    prints = find_prints(np.rot90(slap, rotation_count), dpi=500)
    assert [compute_up_angle(print_) for print_ in prints] == pytest.approx(
        [(90 + 90 * rotation_count) % 360] * 4
    )
    for print_, original in zip(prints, FIRST_IMPRESSIONS[:4], strict=True):
        assert (
            cv2.matchTemplate(print_.image, original.image[200:280, 170:250], cv2.TM_CCOEFF_NORMED).max()
            > 0.95
        )


def test_find_prints_corrects_tilt_of_plain_print():
    narrow = fpwb.Fingerprint(FIRST_IMPRESSIONS[0].image[:, 100:310])
    stamp_print(page := np.full((1200, 1200), 255, np.uint8), narrow, (600, 600))
    (print_,) = find_prints(Image.fromarray(page).rotate(30, Image.Resampling.BICUBIC, fillcolor=255))
    assert compute_up_angle(print_) == pytest.approx(120, abs=8)


def test_find_prints_rejects_oversized_page():
    with pytest.raises(fpwb.FpwbError, match="100 dpi exceeds the maximum page area"):
        find_prints(np.full((2400, 2400), 255, np.uint8), dpi=100)


def test_find_prints_returns_single_print_uncropped():
    assert [print_.digest for print_ in find_prints(FIRST_IMPRESSIONS[0])] == [FIRST_IMPRESSIONS[0].digest]


@pytest.mark.parametrize("method", [fpwb.extract_minutiae, fpwb.classify_print, fpwb.describe])
def test_methods_reject_multiple_fingers(method, slap):
    with pytest.raises(fpwb.FpwbError, match="4 fingers.*find_prints"):
        method(fpwb.Fingerprint(slap))


def test_photo_of_one_print_gives_one_result_in_file_coordinates(tmp_path, capsys):
    page = cards.make_empty_card(np.random.default_rng(0), row_count=1, column_count=2)[400:]
    stamp_print(page, SAMPLE[0], center := (520, 1500))
    size, path, mate = (1800, 2100), tmp_path / "ink.jpg", tmp_path / "mate.png"
    Image.fromarray(photograph(page, size=size)).save(path, quality=90)
    Image.fromarray(SAMPLE[1].image).save(mate, dpi=(500, 500))
    (print_,), (crop,) = read_prints(path), find_prints(path)
    assert print_.digest == fpwb.read_print(path).digest == fpwb.open_dataset(path)[0].digest
    assert print_.image.shape == size[::-1] and np.ptp(print_.standard[:900]) == 0
    expected = cv2.perspectiveTransform(np.float32([[center]]), make_camera_homography(page.shape, 0, size))
    assert np.abs(fpwb.extract_minutiae(print_).points - expected[0]).max() < 260
    assert (score := compute_score(print_, SAMPLE[1])) > 0.85 * compute_score(crop, SAMPLE[1])
    assert main(["match", str(path), str(mate)]) == 0
    assert capsys.readouterr().out.startswith(f"{score:.1f} dB: a match")


def test_read_prints_crops_slap_and_sheet(sheet, slap, tmp_path):
    for name, image in (("anna", sheet), ("slap", slap)):
        Image.fromarray(image).save(tmp_path / f"{name}.bmp")
    assert get_labels(read_prints(tmp_path / "anna.bmp")) == SHEET_LABELS
    assert [print_.name for print_ in read_prints(tmp_path / "slap.bmp")][-1] == "slap-print04"


def test_clipped_neighbor_is_not_counted_as_finger():
    page = np.hstack(
        [FIRST_IMPRESSIONS[0].image, np.full((480, 150), 255, np.uint8), FIRST_IMPRESSIONS[1].image[:, :130]]
    )
    assert compute_score(fpwb.Fingerprint(page), FIRST_IMPRESSIONS[0]) > THRESHOLD


def test_find_prints_separates_adjacent_prints():
    plain = np.hstack(
        [np.pad(print_.image[:, 90:330], 25, constant_values=255) for print_ in FIRST_IMPRESSIONS[:3]]
    )
    assert [compute_center(print_)[0] for print_ in find_prints(plain, dpi=500)] == pytest.approx(
        [145, 435, 725], abs=30
    )
    y, x = np.indices((500, 1000))
    rolled = np.cos(2 * np.pi / 9 * np.hypot(x % 500 - 250, y - 250))
    assert [compute_center(print_)[0] for print_ in find_prints(rolled, dpi=500)] == pytest.approx(
        [250, 750], abs=30
    )


def test_find_prints_joins_occluded_print():
    page = np.pad(FIRST_IMPRESSIONS[0].image, 200, constant_values=255)
    page[410:470] = 0
    (print_,) = find_prints(np.pad(page, 200, constant_values=255), dpi=500)
    assert compute_center(print_) == pytest.approx((608, 640), abs=30)
    assert compute_score(fpwb.Fingerprint(page), FIRST_IMPRESSIONS[0]) > THRESHOLD


@pytest.mark.parametrize("rotation_count", [1, 2])
def test_scanned_sheet_gives_labels_and_exact_dpi(rotation_count, sheet):
    prints = find_prints(np.rot90(sheet, rotation_count))
    assert get_labels(prints) == SHEET_LABELS
    assert {(print_.dpi, print_.dpi_source, print_.guesses) for print_ in prints} == {(300, "sheet", "")}


def test_photographed_sheet_preserves_print_size(sheet):
    prints = find_prints(photograph(sheet, size=(2400, 3200)))
    assert get_labels(prints) == SHEET_LABELS
    correlation = cv2.matchTemplate(
        prints[0].standard, SAMPLE[0].image[100:380, 90:330], cv2.TM_CCOEFF_NORMED
    )
    assert correlation.max() > 0.7  # A scale error of 3% would put the outer ridges out of phase.


@pytest.mark.parametrize(
    ("size", "sigma", "problem"), [((3024, 4032), 5, "out of focus"), ((1200, 1600), 1, "too few pixels")]
)
def test_unresolved_sheet_keeps_every_inked_box_with_cause(size, sigma, problem, sheet):
    prints = find_prints(cv2.GaussianBlur(photograph(sheet, size=size), (0, 0), sigma))
    assert get_labels(prints) == SHEET_LABELS
    assert {fpwb.assess_quality(print_).problems for print_ in prints} == {(problem,)}


def test_mildly_blurred_sheet_is_not_too_faint():
    photo = cv2.GaussianBlur(photograph(filled_sheet(SAMPLE[:8:2], dpi=400)), (0, 0), 1.6)
    assert all("too faint" not in fpwb.assess_quality(print_).problems for print_ in find_prints(photo))


def test_shadow_and_pen_stroke_are_not_inked_boxes():
    page = render_blank_sheet(150)
    page[:, 560:] //= 2
    cv2.line(page, (180, 300), (300, 450), 0, 4)
    assert find_prints(page) == []


def test_half_sheet_is_read_and_two_sheets_are_rejected(sheet):
    assert get_labels(find_prints(sheet[:2100])) == SHEET_LABELS[:3]
    with pytest.raises(fpwb.FpwbError, match="more than one collection sheet"):
        find_prints(np.hstack([sheet, sheet]))


def test_read_sheet_ignores_other_images(sheet, slap, tmp_path):
    for name, image in (("anna", sheet), ("slap", slap), ("one", FIRST_IMPRESSIONS[0].image)):
        Image.fromarray(image).save(tmp_path / f"{name}.bmp")
    assert read_sheet(Source(tmp_path / "anna.bmp"))[0].finger == "anna/right-thumb"
    assert read_sheet(Source(tmp_path / "slap.bmp")) is read_sheet(Source(tmp_path / "one.bmp")) is None


@pytest.mark.parametrize("paper, size_pt", [("a4", (595.3, 841.9)), ("letter", (612, 792))])
def test_sheet_pdf_matches_paper_size(paper, size_pt, tmp_path):
    assert main(["sheet", "--out", str(tmp_path / "a.pdf"), "--paper", paper]) == 0
    box = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+) \]", (tmp_path / "a.pdf").read_bytes())
    assert [float(side) for side in box.groups()] == pytest.approx(size_pt, abs=0.2)


def test_split_preserves_labels_and_omits_estimated_dpi(sheet, slap, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, image in (("anna", sheet), ("slap", slap), ("blank", 0 * slap + 255)):
        Image.fromarray(image).save(f"{name}.bmp")
    assert main(["split", "anna.bmp", "slap.bmp", "blank.bmp", "--out", "cut"]) == 1
    assert "blank.bmp shows no ridges" in capsys.readouterr().err
    crops = fpwb.open_dataset("cut")
    assert len(crops) == 8 and crops["slap-print04"].dpi_guessed
    thumb = crops["anna_right-thumb_2"]
    assert (thumb.finger, thumb.impression, thumb.dpi) == ("anna/right-thumb", 2, 300)
    (tmp_path / "cut" / "slap-print01.png").write_bytes(b"user file")
    assert main(["split", "anna.bmp", "slap.bmp", "--out", "cut"]) == 2
    assert (tmp_path / "cut" / "slap-print01.png").read_bytes() == b"user file"


def test_fingertip_photo_is_mirrored_inverted_and_scaled(tmp_path):
    photo = cards.make_fingertip_photo(FIRST_IMPRESSIONS[1], np.random.default_rng(0))
    Image.fromarray(photo).save(tmp_path / "thumb.jpg", quality=90, dpi=(300, 300))
    print_ = fpwb.read_print(tmp_path / "thumb.jpg", capture="photo")
    assert print_.dpi_guessed and print_.inverted and compute_score(print_, FIRST_IMPRESSIONS[1]) > THRESHOLD
    assert compute_center(print_)[0] == pytest.approx(photo.shape[1] / 2, rel=0.05)
    assert compute_up_angle(print_) == pytest.approx(90, abs=5)
    Image.fromarray(photo[:300, :300]).save(tmp_path / "background.jpg")
    with pytest.raises(fpwb.NoRidgesError, match="background.jpg shows no ridges"):
        fpwb.read_print(tmp_path / "background.jpg", capture="photo")
    with pytest.raises(fpwb.FpwbError, match="capture is 'camera'"):
        fpwb.read_print(tmp_path / "thumb.jpg", capture="camera")


def test_real_slap_crops_rank_rolled_mates_first(real_data):
    pytest.importorskip("wsq")
    card = fpwb.open_dataset(real_data("formats/ansi-nist/type-4-tpcard.an2"))
    rolled = [fpwb.extract_minutiae(print_) for print_ in card[:10]]
    crops = [fpwb.extract_minutiae(print_) for slap in card[10:] for print_ in find_prints(slap)]
    best_indices = [np.argmax([fpwb.match(probe, mate) for mate in rolled]) for probe in crops]
    assert best_indices == [9, 8, 7, 6, 5, 0, 1, 2, 3, 4]

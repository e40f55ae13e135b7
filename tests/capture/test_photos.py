"""Contactless photos of a finger or a hand. The simulated ones have known prints, order and direction."""

import cv2
import hands
import numpy as np
import pytest
from PIL import Image

import fpwb
from fpwb.cli import main
from fpwb.io import read_prints
from fpwb.minutiae.matching import THRESHOLD
from fpwb.prints import photograph_hand

SAMPLE = fpwb.open_dataset("sample")
PRINTS, MATES = list(SAMPLE[:12:3]), list(SAMPLE[1:12:3])
FINGER_SIZE = (900, 1100)


def is_match(first, second):
    return fpwb.match(fpwb.extract_minutiae(first), fpwb.extract_minutiae(second)) >= THRESHOLD


@pytest.mark.parametrize("seed", range(len(hands.SCENES)))
def test_hand_gives_four_upright_prints_in_order(seed):
    photo, angle_deg = hands.make_photo(PRINTS, seed)
    prints = fpwb.find_prints(photo, capture="photo")
    assert len(prints) == 4 and hands.is_in_order(prints, angle_deg)
    assert sum(map(is_match, prints, MATES, strict=True)) >= 3


@pytest.mark.parametrize("seed", range(len(hands.SCENES)))
def test_one_finger_gives_one_matching_print(seed):
    for photo in (
        hands.make_photo(PRINTS[:1], seed, FINGER_SIZE)[0],
        hands.make_cropped_photo(PRINTS[0], seed),
    ):
        (print_,) = fpwb.find_prints(photo, capture="photo")
        assert is_match(print_, MATES[0])


def test_glare_across_tip_does_not_split_finger():
    photo = photograph_hand(PRINTS[:1], size=FINGER_SIZE, angle_deg=90)
    photo[360:440] = cv2.blur(photo, (15, 15))[360:440]
    (print_,) = fpwb.find_prints(photo, capture="photo")
    assert np.min(print_.place, axis=0)[1] < 260 and np.max(print_.place, axis=0)[1] > 560
    assert is_match(print_, MATES[0])


def test_advice_for_photo_names_glare_and_not_ink():
    photo = photograph_hand(PRINTS[:1], size=FINGER_SIZE, angle_deg=90)
    photo[330:520] = cv2.blur(photo, (15, 15))[330:520]
    assert fpwb.assess_quality(*fpwb.find_prints(photo, capture="photo")).problems == ("glare",)


def test_print_ends_at_first_crease_and_has_contact_scale(tmp_path):
    Image.fromarray(photograph_hand(PRINTS[1:2], 1, FINGER_SIZE, 200)).save(tmp_path / "a.jpg", quality=90)
    print_ = fpwb.read_print(tmp_path / "a.jpg", capture="photo")
    assert print_.dpi_guessed and print_.inverted and 1.2 < len(print_.image) / print_.image.shape[1] < 1.7
    fields = [fpwb.extract_minutiae(image).steps.field for image in (print_, PRINTS[1])]
    period, expected = (np.median(field.period[field.mask]) for field in fields)
    assert period == pytest.approx(expected, rel=0.15)
    assert [result.digest for result in read_prints(tmp_path / "a.jpg", capture="photo")] == [print_.digest]


def test_hand_gives_equal_prints_through_every_interface(tmp_path):
    path, exif = tmp_path / "hand_1.jpg", Image.Exif()
    exif[0x0112] = 6  # Stored sideways, as by a phone.
    Image.fromarray(np.rot90(photograph_hand(PRINTS))).save(path, quality=90, exif=exif)
    prints, dataset = fpwb.find_prints(path, capture="photo"), fpwb.open_dataset(tmp_path, capture="photo")
    assert hands.is_in_order(prints, 0) and dataset.names == [f"hand_1-print0{i}" for i in range(1, 5)]
    assert not any(dataset.fingers)
    assert main(["split", str(path), "--capture", "photo", "--out", str(tmp_path / "cut")]) == 0
    for results in dataset, read_prints(path, capture="photo"), fpwb.open_dataset(tmp_path / "cut"):
        assert [result.digest for result in results] == [print_.digest for print_ in prints]
    with pytest.raises(fpwb.FpwbError, match="4 fingers.*find_prints"):
        fpwb.read_print(path, capture="photo")


@pytest.mark.parametrize(
    ("degrade", "message"),
    [
        (lambda photo: cv2.GaussianBlur(photo, (0, 0), 8), "is out of focus"),
        (lambda photo: cv2.resize(cv2.blur(photo, (7, 7)), None, fx=0.3, fy=0.3), "has too few pixels"),
        (lambda photo: photo[:200, :200], "shows no ridges"),
    ],
)
def test_unusable_photo_is_rejected_with_cause(degrade, message, tmp_path):
    Image.fromarray(degrade(photograph_hand(PRINTS[:1], size=FINGER_SIZE))).save(tmp_path / "a.png")
    with pytest.raises(fpwb.NoRidgesError, match=f"a.png {message}"):
        fpwb.read_print(tmp_path / "a.png", capture="photo")
    assert fpwb.find_prints(tmp_path / "a.png", capture="photo") == []


def test_photograph_hand_rejects_five_prints():
    with pytest.raises(fpwb.FpwbError, match="1 to 4 items, one per finger; got 5"):
        photograph_hand(SAMPLE[:5])


def test_real_photos_give_one_print_each(real_data):
    first, second = (fpwb.read_print(real_data(f"photos/good_0{i}.jpeg"), capture="photo") for i in (1, 5))
    assert is_match(first, second)
    with pytest.raises(fpwb.FpwbError, match="blurry_01.jpeg is out of focus"):
        fpwb.read_print(real_data("photos/blurry_01.jpeg"), capture="photo")

"""Photographs are refused, polarity is read from the ridges, and clutter does not change the resolution."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import fpwb
from fpwb.prints.ink import make_smooth_noise
from fpwb.ridges import FieldSettings, segment_foreground
from fpwb.ridges.detector import is_fingerprint

SAMPLE = fpwb.open_dataset("sample")


@pytest.mark.parametrize(
    "name", ["rocket", "astronaut", "camera", "chelsea", "coffee", "text", "immunohistochemistry"]
)
def test_photograph_is_refused_by_every_entry(name, tmp_path):
    Image.fromarray(image := getattr(data, name)()).save(path := tmp_path / "photograph.bmp")
    with pytest.raises(fpwb.NoRidgesError, match="shows no ridges"):
        fpwb.read_print(path)
    for print_ in (fpwb.Fingerprint(image), fpwb.Fingerprint(image, dpi=None)):
        assert not len(fpwb.extract_minutiae(print_)) and fpwb.assess_quality(print_).score == 0
        assert not segment_foreground(print_.standard, FieldSettings.paper()).any()
        for function in (fpwb.describe, fpwb.classify_print):
            with pytest.raises(fpwb.NoRidgesError):
                function(print_)


@pytest.mark.parametrize(("name", "dpi"), [("brick", 714), ("camera", 714), ("text", 417)])
def test_describe_refuses_photograph_with_fine_oriented_texture(name, dpi):
    with pytest.raises(fpwb.NoRidgesError):
        fpwb.describe(fpwb.Fingerprint(getattr(data, name)(), dpi))


@pytest.mark.parametrize("index", range(0, 18, 3))
def test_polarity_is_detected_without_background(index):
    image = SAMPLE[index].image[110:370, 90:330]
    assert fpwb.Fingerprint(image, polarity=None).guesses == ""
    guessed = fpwb.Fingerprint(255 - image, polarity=None)
    assert np.array_equal(guessed.image, image) and guessed.guesses == "light ridges (guessed)"


def test_polarity_of_real_rolled_prints(real_data):
    paths = sorted(real_data("nist4-extra").glob("f09[0-1]*.jp2"))
    images = [np.array(Image.open(path)) for path in paths]
    assert len(images) == 20 and not any(fpwb.Fingerprint(image, polarity=None).inverted for image in images)
    assert sum(fpwb.Fingerprint(255 - image, polarity=None).inverted for image in images) >= 19


@pytest.mark.parametrize("index", [0, 3, 6])
def test_bars_do_not_change_estimated_dpi(index):
    image = (120 + 0.2 * SAMPLE[index].image).astype(np.uint8)
    image[np.arange(len(image)) % 90 < 30] = 30
    print_ = fpwb.Fingerprint(image, dpi=None)
    assert print_.dpi == 500 and len(fpwb.extract_minutiae(print_)) >= 8


@pytest.mark.parametrize("index", [0, 3, 6, 9])
def test_smudged_print_is_not_refused(index):
    """The blotches have more amplitude than the ridges, as the shapes in a photograph do."""
    absorbance = gaussian_filter(1 - SAMPLE[index].image / 255, 1.5)
    blotches = make_smooth_noise(np.random.default_rng(index), absorbance.shape, 16)
    image = np.clip(170 - 60 * absorbance + 20 * blotches, 0, 255).astype(np.uint8)
    assert not is_fingerprint(image, segment_foreground(SAMPLE[index].image))
    assert fpwb.match(*map(fpwb.extract_minutiae, (fpwb.Fingerprint(image), SAMPLE[index + 1]))) > 40


@pytest.mark.parametrize(("directory", "name"), [("nist4", "s0085"), ("nist4-extra", "s0968")])
def test_faint_real_print_is_not_refused(real_data, directory, name):
    (path,) = real_data(directory).glob(f"{name}*.[jp][pn]?")
    assert len(fpwb.extract_minutiae(fpwb.read_print(path))) > 20

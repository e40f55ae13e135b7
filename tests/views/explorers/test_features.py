"""The descriptor explorer and the feature cache."""

import cv2
import numpy as np
import pytest

import fpwb
from fpwb import views
from fpwb.core.dataset import as_dataset
from fpwb.experiments import cross_validate, evaluate_search
from fpwb.texture.features import describe_all
from fpwb.views.explorers.features import get_cached_features


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:30])


def test_cached_features_equal_describe_all(prints):
    upsampled = fpwb.Fingerprint(cv2.resize(prints[1].image, None, fx=2, fy=2), dpi=1000)
    mixed = as_dataset([prints[0], prints[0].with_image(np.full((200, 200), 255, np.uint8)), upsampled])
    with pytest.warns(UserWarning, match="1 of 3"):
        cached = get_cached_features(
            mixed, fpwb.Descriptor(bands=3), lambda function, *arguments: function(*arguments)
        )
        expected = describe_all(mixed, fpwb.Descriptor(bands=3))
    assert np.array_equal(cached.vectors, expected.vectors) and cached.failures == expected.failures


def test_measures_equal_experiment_results(prints):
    explorer = views.DescriptorExplorer(prints)
    explorer.set({"descriptor.bands": 3, "descriptor.transform": "gabor", "metric": "canberra"})
    arguments = vars(explorer.settings)
    assert explorer.measures["accuracy"].value == cross_validate(prints, **arguments).accuracy().value
    assert (
        explorer.measures["penetration"].value
        == evaluate_search(prints, **arguments).mean_penetration().value
    )
    assert explorer.readout.startswith(f"{3 * 16 * 2 * 8} features")


def test_measures_are_attributed_to_collection(prints):
    explorer = views.DescriptorExplorer(prints)
    explorer.chooser.add_print(fpwb.Fingerprint(prints[7].image, name="thumb"))
    explorer.choose("thumb")
    assert "On the collection (not the opened files): Accuracy" in explorer.readout

import pytest

import fpwb


@pytest.fixture(scope="package")
def prints():
    """Six fingers, with three impressions each."""
    return fpwb.open_dataset("sample")[:18]


@pytest.fixture(scope="package")
def extractions(prints):
    return [fpwb.extract_minutiae(print_) for print_ in prints]


@pytest.fixture(scope="package")
def print_(prints):
    return prints[0]


@pytest.fixture(scope="package")
def extraction(print_):
    return fpwb.extract_minutiae(print_)


@pytest.fixture(scope="package")
def binary_ridges(extraction):
    return extraction.steps.enhanced > 0

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """`real_data("nist4")` returns the path of a real data set or file, or skips the test if it is missing.

    The search path is the directory in FPWB_TEST_DATA, or else data/ and then ../shared/data.
    """
    override = os.environ.get("FPWB_TEST_DATA")
    directories = [Path(override).expanduser()] if override else [ROOT / "data", SHARED_DATA]

    def find_path(name):
        paths = [directory / name for directory in directories if (directory / name).exists()]
        return paths[0].resolve() if paths else pytest.skip(f"real data {name} is not present")

    return find_path


@pytest.fixture(scope="session", autouse=True)
def disable_disk_cache():
    """Keep the tests out of the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FPWB_CACHE", raising=False)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return reject_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return reject_skip((yield))


def reject_skip(report):
    """In CI with the real prints present, every test must run."""
    if report.skipped and os.environ.get("CI") and SHARED_DATA.exists() and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report

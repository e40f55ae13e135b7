import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


def test_environment_yml_agrees_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["test"]]
    expected = {requirement.partition(">=")[0] for requirement in requirements}
    section = (ROOT / "environment.yml").read_text().partition("dependencies:")[2]
    listed = set(
        re.findall(r"^ +- ([^>\n]+)", section.replace("matplotlib-base", "matplotlib"), re.MULTILINE)
    )
    assert listed == expected | {f"python={PYTHON_VERSION}", "pip", "pip:", "-e ."}
    assert project["requires-python"] == f">={PYTHON_VERSION}"


@pytest.mark.skipif(not ((ROOT / ".git").exists() and shutil.which("git")), reason="not a git checkout")
def test_git_ignores_real_prints():
    paths = ["data/nist4/f0001_01.png", "data/labels.csv", "data/fvc2002/DB1_B/101_1.tif"]
    command = ["git", "check-ignore", "--no-index", *paths, "data/README.md"]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split() == paths

"""The examples of the README and the docs run, and their links resolve."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import fpwb
from fpwb.cli import main

ROOT = Path(__file__).parents[1]
RELEASE = "bdca9dd"  # version 0.2.0
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language, commit=None):
    """Concatenate a page's code blocks, from the working tree or from a git commit."""
    text = run_git("show", f"{commit}:{page}") if commit else (ROOT / page).read_text("utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


def run_git(*arguments):
    try:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")
    except OSError, subprocess.CalledProcessError:
        pytest.skip("the git history is not available")


def run_examples(page, commit=None):
    variables = {}
    exec(compile(read_code_blocks(page, "python", commit), page, "exec"), variables)
    return variables


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_readme_example_gives_stated_results():
    variables = run_examples("README.md")
    assert variables["score"] >= 40
    assert variables["ranking"]["name"][0] == variables["first"].name
    assert len(fpwb.read_minutiae("first.iso")) == len(variables["minutiae"])


def test_readme_commands_process_whole_sample():
    for line in re.findall(r"^fpwb (.*)", read_code_blocks("README.md", "sh"), re.M):
        assert main(shlex.split(line, comments=True)) == 0
    count = len(fpwb.open_dataset("sample"))
    assert len(pd.read_csv("classes.csv")) == len(pd.read_csv("results/fpwb-summary.csv")) == count


@pytest.mark.parametrize("page", [page.name for page in PAGES[2:] if read_code_blocks(page, "python")])
def test_page_examples_run_in_order(page):
    assert len(run_examples(f"docs/{page}")) > 1  # more than __builtins__


def test_examples_of_version_0_2_0_run_unchanged(subtests, tmp_path_factory, monkeypatch):
    pages = run_git("grep", "--name-only", "^```python", RELEASE, "README.md", "docs").split()
    assert len(pages) > 10
    for page in pages:
        with subtests.test(page):
            monkeypatch.chdir(tmp_path_factory.mktemp("example"))
            assert len(run_examples(page.removeprefix(f"{RELEASE}:"), RELEASE)) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]

from dataclasses import dataclass

import pytest

from fpwb import FpwbError
from fpwb.common.parameters import Parameters, declare_parameter


@dataclass(frozen=True)
class Inner(Parameters):
    """Inner settings.

    References
    ----------
    A citation.
    """

    width: float = declare_parameter(2.0, "A length.", unit="px", low=1, high=5, paper=4.0)


@dataclass(frozen=True)
class Outer(Parameters):
    inner: Inner = Inner()
    count: int = declare_parameter(3, "A count.", low=0, high=9)
    shape: str = declare_parameter("round", "A choice.", choices=("round", "square"))
    enabled: bool = declare_parameter(True, "A switch.", paper=False)


@pytest.mark.parametrize(
    ("name", "value", "domain"),
    [
        ("inner.width", 9, "a number from 1 to 5 px"),
        ("inner.width", float("nan"), "a number from 1 to 5 px"),
        ("count", 2.5, "an integer"),
        ("count", True, "an integer"),
        ("shape", "oval", "'round', 'square'"),
        ("enabled", "no", "True, False"),
        ("inner", 3, "Inner"),
        ("cuont", 3, "count"),
    ],
)
def test_error_names_parameter_and_domain(name, value, domain):
    with pytest.raises(FpwbError, match=f"{name.split('.')[-1]}.*{domain}"):
        Outer().replace({name: value})


def test_docstring_lists_declarations_before_other_sections():
    assert Inner.__doc__ == (
        "Inner settings.\n\nParameters\n----------\nwidth : float, default 2.0\n"
        "    A length. Must be a number from 1 to 5 px. The published method uses 4.0.\n\n"
        "References\n----------\nA citation."
    )
    assert "inner : Inner\n    Inner settings.\ncount : int, default 3\n" in Outer.__doc__


def test_settings_round_trip_through_json_and_python(tmp_path):
    settings = Outer.paper().replace(count=5)
    assert settings == Outer(Inner(4.0), 5, "round", False)
    settings.save(tmp_path / "settings.json")
    assert Outer.load(tmp_path / "settings.json") == settings
    assert eval(settings.as_python()) == settings
    with pytest.raises(FpwbError, match="contains Outer settings"):
        Inner.load(tmp_path / "settings.json")


def test_save_replaces_only_settings_files(tmp_path):
    for count in (1, 2):
        Outer(count=count).save(tmp_path / "a.json")
    assert Outer.load(tmp_path / "a.json").count == 2
    (tmp_path / "a.json").write_text("{}")
    with pytest.raises(FpwbError, match="a.json exists"):
        Outer().save(tmp_path / "a.json")


def test_start_directory_is_searched_on_load_and_never_written(tmp_path, monkeypatch):
    Outer(count=1).save(tmp_path / "a.json")
    (tmp_path / "course").mkdir()
    monkeypatch.chdir(tmp_path / "course")
    monkeypatch.setenv("FPWB_START", str(tmp_path))
    assert Outer.load("a.json").count == 1
    Outer(count=2).save("a.json")
    assert (Outer.load("a.json").count, Outer.load(tmp_path / "a.json").count) == (2, 1)

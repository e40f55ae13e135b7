"""Properties of every explorer, tested without a browser."""

import inspect
import re
from functools import cache
from importlib import import_module

import matplotlib
import numpy as np
import pytest
from frames import download_file, get_controls, get_frame, press_button, run_code, send_request

import fpwb
from fpwb import views

#: For each explorer: changes to its controls, and for each variable of its code, the part to compare.
REPRODUCTIONS = {
    "GrowthExplorer": ({"period": 11, "impression": 3}, {"impression": lambda print_: print_.image}),
    "RidgeFieldExplorer": (
        {"field.window": 10, "singular.smoothing": 20},
        {"field": lambda field: field.orientation, "points": lambda points: points.cores},
    ),
    "QualityExplorer": (
        {"smudge": 90, "noise": 20, "enhancement.along": 7},
        {"minutiae": lambda minutiae: minutiae.table, "quality": lambda quality: quality.score},
    ),
    "ResolutionExplorer": ({"dpi": 175, "filters.border": 30}, {"score": float}),
    "TessellationExplorer": ({"shift_x": 30, "bands": 3}, {"description": lambda value: value.vector}),
    "FilterExplorer": (
        {"transform": "gabor", "orientations": 4},
        {"description": lambda value: value.vector},
    ),
    "DescriptorExplorer": (
        {"descriptor.bands": 2, "metric": "canberra"},
        {"accuracy": lambda estimate: estimate.value, "penetration": lambda estimate: estimate.value},
    ),
    "ForestExplorer": ({"spread": 20, "metric": "canberra"}, {"forest": lambda forest: forest.predecessors_}),
    "ConfusionExplorer": (
        {"metric": "canberra", "descriptor.bands": 2, "protocol.label": "first"},
        {"result": lambda result: result.predictions["confidence"].round(5)},
    ),
    "ComparisonExplorer": (
        {"fingers": 60, "subset_seed": 2, "descriptor.bands": 1},
        {"difference": lambda estimate: estimate.replicates},
    ),
    "RetrievalExplorer": ({"metric": "canberra"}, {"result": lambda result: result.ranks["rank"]}),
    "CurveExplorer": ({"ridges": "raw", "smoothness": 5}, {"principal": lambda value: value.graph.points}),
    "MinutiaeExplorer": ({"filters.border": 40}, {"minutiae": lambda minutiae: minutiae.table}),
    "MarkupExplorer": ({"skeleton": "thinning"}, {"minutiae": lambda minutiae: minutiae.table}),
    "MatchExplorer": (
        {"sensor": "192 px", "distance": 20},
        {"score": float, "result": lambda value: value.scores},
    ),
    "ProtectionExplorer": ({"key": 5, "strength": 10}, {"scores": dict, "full_score": float}),
}


@pytest.fixture(params=list(views.EXPLORERS))
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def takes_prints(name):
    return "prints" in inspect.signature(getattr(views, name)).parameters


@cache
def load_prints():
    """Two fingers of each class, with two impressions each."""
    return [print_ for print_ in fpwb.open_dataset("sample")[:30] if print_.impression < 3]


def open_explorer(name):
    explorer = getattr(views, name)(*[load_prints()] * takes_prints(name))
    assert not explorer.error
    return explorer


def list_extremes(control):
    if control["kind"] == "checkbox":
        return [False, True]
    return control["choices"] if control["kind"] == "select" else [control["low"], control["high"]]


def get_result(explorer, variable):
    """Return the explorer's counterpart of a variable in its code."""
    if isinstance(explorer, views.DescriptorExplorer):
        return explorer.measures[variable]
    if isinstance(explorer, views.MatchExplorer) and variable == "score":
        return explorer.pairing.score
    return getattr(explorer, variable)


def test_code_reproduces_result(name):
    explorer, (changes, selectors) = open_explorer(name), REPRODUCTIONS[name]

    def select_results(get_value):
        return [select(get_value(variable)) for variable, select in selectors.items()]

    defaults = select_results(lambda variable: get_result(explorer, variable))
    explorer.set(changes)
    if takes_prints(name):
        explorer.choose(2)
    assert not explorer.error
    expected = select_results(lambda variable: get_result(explorer, variable))
    np.testing.assert_equal(
        [
            np.asarray(value).tolist()
            for value in select_results(run_code(explorer, prints=load_prints()).get)
        ],
        [np.asarray(value).tolist() for value in expected],
    )
    assert not all(map(np.array_equal, defaults, expected, strict=True))
    for module, names in re.findall(r"^from (fpwb\S*) import (.*)", explorer.code, re.MULTILINE):
        assert set(names.split(", ")) <= set(import_module(module).__all__)


def test_main_controls_accept_their_extremes(name):
    explorer = open_explorer(name)
    assert explorer.about
    assert all(control["tooltip"] and "_" not in control["label"] for control in explorer.list_controls())
    images = set()
    for key, control in get_controls(explorer).items():
        if control["group"] is None:
            for value in [value for value in list_extremes(control) if value != control["value"]]:
                send_request(explorer, "set", name=key, value=value)
                assert not explorer.error, f"{key} = {value}"
                images.add(explorer.frame.image)
            explorer.set({key: control["value"]})
    assert len(images) > 2


def test_controls_determine_result_and_reset_restores_initial_state(name):
    """After a sequence of changes, a new explorer with the same control values has the same result."""
    explorer, copy, rng = open_explorer(name), open_explorer(name), np.random.default_rng(0)
    initial = explorer.readout, explorer.code, explorer.list_controls(), explorer.canvas.pixels.copy()
    if explorer.has_paper:
        press_button(explorer, "use_paper")
        assert explorer.frame.state["isPaper"]
    main_controls = [key for key, control in get_controls(explorer).items() if control["group"] is None]
    for key in rng.choice(main_controls, 2):
        send_request(explorer, "set", name=str(key), value=list_extremes(get_controls(explorer)[key])[-1])
    copy.set({key: control["value"] for key, control in get_controls(explorer).items()})
    assert (copy.readout, copy.code, copy.error) == (explorer.readout, explorer.code, "")
    assert np.array_equal(copy.canvas.pixels, explorer.canvas.pixels)

    for position in rng.random((4, 2)).tolist():
        send_request(explorer, "drag", position=position)
    for panel in explorer.canvas.axes:
        send_request(explorer, "zoom", panel=panel, left=0.2, top=0.3, size=0.5)
    press_button(explorer, "reset")
    assert (explorer.readout, explorer.code, explorer.list_controls()) == initial[:3]
    assert np.array_equal(explorer.canvas.pixels, initial[3])


def test_clicks_buttons_and_downloads_work_without_changing_rc_params(name):
    style = dict(dict.items(matplotlib.rcParams))
    explorer = open_explorer(name)
    for x, y in np.random.default_rng(0).random((6, 2)).tolist():
        send_request(explorer, "click", position=[x, y], shift=x > 0.8)
        assert not explorer.error
    for button in explorer.buttons:
        press_button(explorer, button)
    for suffix in get_frame(explorer).state["downloads"]:
        file_name, content = download_file(explorer, suffix)
        assert file_name.endswith(suffix.replace(" ", "-")) and len(content) > 20
    assert download_file(explorer, "pdf")[1].startswith(b"%PDF")
    assert dict(dict.items(matplotlib.rcParams)) | {"backend": None} == style | {"backend": None}


@pytest.mark.filterwarnings("ignore:.*no usable ridges")
@pytest.mark.parametrize("name", list(filter(takes_prints, views.EXPLORERS)), indirect=True)
def test_blank_print_gives_no_traceback_and_guessed_dpi_is_reported(name):
    explorer = open_explorer(name)
    blank = fpwb.Fingerprint(np.full((200, 200), 255, np.uint8), name="blank")
    explorer.chooser.add_print(blank)
    explorer.choose("blank")
    assert "Traceback" not in get_frame(explorer).state["update_error"]
    guessed = fpwb.Fingerprint(load_prints()[0].image, 480, "thumb", dpi_source="ridges")
    explorer.chooser.add_print(guessed)
    explorer.choose("thumb", 0)
    assert "thumb: 480 dpi (guessed)" in explorer.readout

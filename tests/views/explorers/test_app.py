"""The app without a browser, and its launcher."""

import cv2
import pytest
from browser import write_sample
from frames import send_request, upload_file

import fpwb
from fpwb import views
from fpwb.cli import launch, main
from fpwb.cli.warm_up import warm_up
from fpwb.views.explorers.app import Workbench


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:6])


def encode_png(image):
    return cv2.imencode(".png", image)[1].tobytes()


def test_selection_persists_across_stages_and_reload(prints, tmp_path, monkeypatch):
    monkeypatch.delenv("FPWB_DATA", raising=False)
    app = Workbench(tmp_path)
    upload_file(app, "thumb.png", encode_png(prints[4].image))
    send_request(app, "correct_print", dpi=520)
    for name in "TessellationExplorer", "GrowthExplorer", "CurveExplorer":
        assert send_request(app, "stage", name=name)["title"] == getattr(views, name).title
    before = app.state
    assert (app.explorer.print_.name, app.explorer.print_.dpi) == ("thumb", 520)
    assert send_request(Workbench(tmp_path), "restore", **before["session"]) == before


def test_filters_reach_markup_matching_and_protection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app, extractor = Workbench(tmp_path), fpwb.Extractor().replace({"filters.border": 50})
    send_request(app, "open_path", path=write_sample(tmp_path, 2))
    send_request(app, "stage", name="MatchExplorer")
    send_request(app, "stage", name="MinutiaeExplorer")
    send_request(app, "set", name="filters.border", value=50)
    first, second = (fpwb.extract_minutiae(print_, extractor) for print_ in app.chooser.prints)
    assert send_request(app, "stage", name="MarkupExplorer")["readout"].startswith(f"{len(first)} minutiae")
    for name in "MatchExplorer", "ProtectionExplorer":
        readout = send_request(app, "stage", name=name)["readout"]
        assert f"{fpwb.match(first, second):.1f} dB" in readout and extractor.as_python() in readout


def test_missing_data_directory_is_reported_and_sample_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("FPWB_DATA", str(tmp_path / "mistyped"))
    app = Workbench(tmp_path)
    state = send_request(app, "restore")
    assert (
        "mistyped" in state["action_error"] and state["readout"] and app.menu[0]["label"].startswith("sample")
    )


def test_lab_does_not_parse_port_as_directory(monkeypatch):
    calls = []
    monkeypatch.setattr(launch, "launch_lab", lambda *arguments: calls.append(arguments))
    main(["lab", "--port", "8972", "--no-browser"])
    assert calls == [(None, False, ["--no-browser", "--port=8972"])]


def test_warm_up_stores_no_features(tmp_path, monkeypatch):
    monkeypatch.setenv("FPWB_CACHE", str(tmp_path))
    warm_up()
    assert not list(tmp_path.iterdir())

"""The retrieval explorer."""

import pytest
from frames import run_code

import fpwb
from fpwb import views


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:30])


def test_enrolled_print_is_replaced_by_mated_query(prints):
    explorer = views.RetrievalExplorer(prints)
    assert "001_1 is in the gallery" in explorer.readout
    assert explorer.canvas.axes["ranking"].texts[0].get_text() == "001_2\nquery"


def test_ranking_shows_mate_and_pinned_curve_persists(prints):
    explorer = views.RetrievalExplorer(prints)
    explorer.run_action(explorer.show_worst_query)
    worst_rank = explorer.result.ranks["rank"].max()
    assert f"{explorer.print_.finger}_1: mate\nrank {worst_rank}," in str(
        list(explorer.canvas.axes["ranking"].texts)
    ).replace("\\n", "\n")
    explorer.run_action(explorer.pin_curve)
    explorer.set(metric="canberra")
    assert explorer.canvas.axes["curves"].get_legend_handles_labels()[1] == ["paper", "paper, canberra"]


def test_code_ranks_gallery_for_opened_file(prints):
    explorer, thumb = views.RetrievalExplorer(prints), fpwb.Fingerprint(prints[7].image, name="thumb")
    explorer.chooser.add_print(thumb, "thumb")
    explorer.choose("thumb")
    name, distance = run_code(explorer, prints=prints, thumb=thumb)["candidates"].iloc[0, :2]
    assert explorer.canvas.axes["ranking"].texts[1].get_text() == f"{name}\nrank 1, at {distance:.3g}"


def test_index_alone_ranks_mate_of_rotated_query_first(prints):
    explorer = views.RetrievalExplorer(prints[:15])
    explorer.set(method="best", shortlist=0, query_rotation=180)
    assert explorer.canvas.axes["ranking"].texts[1].get_text() == "001_1: mate\nrank 1, index"
    assert explorer.canvas.axes["curves"].get_legend_handles_labels()[1] == ["best, index alone"]
    assert "transform_print(prints[1], 180, " in explorer.code
    assert run_code(explorer, prints=prints[:15])["candidates"]["name"][0] == "001_1"
    explorer.set(shortlist=1)
    assert explorer.canvas.axes["ranking"].texts[1].get_text().endswith("minutiae")

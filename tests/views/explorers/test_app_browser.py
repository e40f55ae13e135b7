"""The app, started by `fpwb app` and used in a real browser. All tests share one server and one tab."""

import re
import time
import zipfile

import cv2
import numpy as np
import pytest
from browser import (
    CHROMIUM,
    click_figure,
    list_errors,
    list_external_urls,
    open_app,
    open_browser,
    run_server,
    select_stage,
    wait_for_app,
    wait_until_idle,
    write_sample,
)
from cards import make_fingertip_photo
from playwright.sync_api import expect

import fpwb
from fpwb.cli import main
from fpwb.prints import photograph

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def app_session(tmp_path_factory):
    """The app's server and its page."""
    data_directory = write_sample(tmp_path_factory.mktemp("data"), 30)
    with (
        open_browser() as page,
        run_server(tmp_path_factory.mktemp("app"), "app", FPWB_DATA=data_directory) as server,
    ):
        page.goto(server.address)
        assert "/login" in page.url
        open_app(page, server)
        yield server, page
    assert not list_external_urls(page, server)


@pytest.fixture
def app(app_session):
    return app_session[1].locator(".fpwb-app")


def write_print(path, index):
    cv2.imwrite(str(path), fpwb.open_dataset("sample")[index].image)
    return path


def get_menus(app):
    """Return the menus of the collection, the first print and the second print."""
    return [app.locator(".fpwb-collection select"), *app.locator(".fpwb-print select").all()]


def get_selected_names(app):
    return [menu.evaluate("menu => menu.selectedOptions[0]?.text") for menu in get_menus(app)]


def list_opened_files(app):
    return get_menus(app)[1].locator("[label='Opened files'] option").all_text_contents()


def upload_files(app, *paths):
    """Upload files, and wait for the response to the last. The input is cleared after it is sent."""
    app.locator("[type=file]").set_input_files(paths)
    expect(app.locator("[type=file]")).to_have_value("")
    return wait_until_idle(app)


def open_path(app, path, is_photo=False):
    app.locator("summary", has_text="Open…").click()
    app.get_by_label("A photo of the fingertip").set_checked(is_photo)
    app.get_by_label("Or type a path").fill(str(path))
    app.get_by_label("Or type a path").press("Enter")
    return wait_until_idle(app)


def reload_app(app):
    app.page.reload()
    return wait_until_idle(wait_for_app(app.page))


def download_minutiae(app):
    app.get_by_text("Save…").click()
    with app.page.expect_download() as download:
        app.get_by_role("button", name="Minutiae as CSV").click()
    return download.value


def run_code(app):
    variables = {}
    exec(app.locator("pre").text_content(), variables)
    return variables


def test_every_stage_fits_viewport_and_has_tooltips(app):
    for title in app.locator("nav button").all_inner_texts():
        select_stage(app, title)
        assert app.locator("h3").inner_text() == title and not list_errors(app)
        overflowing = app.evaluate(
            """app => [app, ...app.querySelectorAll("nav, aside, .fpwb-readout")]
                .filter(part => part.scrollHeight > part.clientHeight || part.scrollWidth > part.clientWidth)
                .map(part => part.className)"""
        )
        assert not overflowing, title
        assert app.locator("canvas").bounding_box()["width"] > 750, title
        untitled = "nodes => nodes.filter(n => !n.closest('[title]:not([title=\"\"])')).map(n => n.outerHTML)"
        assert not app.locator("button, select, input:not([hidden])").evaluate_all(untitled), title
    expect(app.locator("pre")).to_be_hidden()


def test_path_opens_on_enter_only(app):
    select_stage(app, "Ridge field")
    app.locator("summary", has_text="Open…").click()
    app.get_by_label("Or type a path").fill("half/typ")
    app.locator(".fpwb-readout").click()
    wait_until_idle(app)
    assert not list_errors(app)
    app.locator("summary", has_text="Open…").click()
    app.get_by_label("Or type a path").press("Enter")
    expect(app.get_by_role("alert").filter(has_text="half/typ")).to_be_in_viewport()


def test_keyboard_marks_and_zooms_but_drag_adds_no_mark(app):
    before = select_stage(app, "Markup")
    page, box = app.page, app.locator("canvas").bounding_box()
    x, y = box["x"] + 0.75 * box["width"], box["y"] + 0.5 * box["height"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 30, y + 20, steps=3)
    page.mouse.up()
    assert wait_until_idle(app) == before
    page.mouse.wheel(0, -100)
    page.wait_for_timeout(100)
    assert wait_until_idle(app)[0] != before[0]
    page.keyboard.press("0")
    assert wait_until_idle(app) == before
    for key in "PageDown", "PageDown", "ArrowLeft", "Enter":
        page.keyboard.press(key)
    assert "All 1 marked" in wait_until_idle(app)[1]
    app.get_by_role("button", name="Undo").press("Enter")
    assert wait_until_idle(app)[1] == before[1]


def test_region_reaches_reload_second_tab_and_matching(app, app_session):
    _, unmarked = select_stage(app, "Markup")
    app.get_by_label("Tool").select_option(label="Region")
    for position in (0.12, 0.25), (0.38, 0.25), (0.38, 0.7), (0.12, 0.7), (0.12, 0.25):
        wait_until_idle(app)
        click_figure(app, *position)
    _, readout = wait_until_idle(app)
    assert "minutiae in the region" in readout and app.get_by_label("Tool").input_value() == "Minutiae"
    assert reload_app(app)[1] == readout
    with app.page.context.new_page() as page:
        second_tab = open_app(page, app_session[0])
        assert select_stage(second_tab, "Markup")[1] == readout
        select_stage(app, "Matching")
        app.get_by_label("Use markup").check()
        assert f"Of {readout.split()[0]} and " in wait_until_idle(app)[1]
        second_tab.get_by_role("button", name="Clear region").click()
        assert wait_until_idle(second_tab)[1] == unmarked
        page.goto("about:blank")  # stops the tab's kernel
    assert "markup" not in select_stage(app, "Matching")[1]


def test_large_upload_persists_across_stages_and_reloads(app, app_session, tmp_path):
    server, page = app_session
    upload = tmp_path / "left & right $_^$.bmp"
    enlarged = cv2.resize(fpwb.open_dataset("sample")[4].image, None, fx=4.5, fy=4.5)
    cv2.imwrite(str(upload), np.dstack([enlarged] * 3))
    assert upload.stat().st_size > 11e6
    select_stage(app, "Ridge field")
    app.locator("[type=file]").set_input_files(upload)
    expect(app.locator(".fpwb-readout")).to_contain_text(re.compile(r"right .*: 2\d{3} dpi \(guessed"))
    app.get_by_title("Dots per inch").fill("2250")
    page.keyboard.press("Enter")
    wait_until_idle(app)
    assert not list_errors(app)
    before = select_stage(app, "Minutiae and filters")
    assert "guessed" not in before[1]
    assert reload_app(app)[1] == before[1]
    assert app.get_by_title("The print to show").input_value() == upload.stem
    download = download_minutiae(app)
    assert download.suggested_filename == "left-right-_-minutiae.csv"
    assert len(fpwb.read_minutiae(download.path(), "csv")) == int(before[1].split()[0])
    deadline = time.monotonic() + 20  # before idle kernels would be culled
    while len(server.list_kernels()) > 1 and time.monotonic() < deadline:
        time.sleep(0.2)
    assert len(server.list_kernels()) == 1


def test_help_and_definitions_are_at_hand(app):
    select_stage(app, "Matching")
    assert "1 in 10,000" in app.locator("abbr", has_text="dB").get_attribute("title")
    app.get_by_role("button", name="Help").click()
    assert {"dB", "EER", "DET", "coherence", "penetration"} <= set(app.locator("dt").all_inner_texts())
    app.get_by_role("dialog").get_by_role("button", name="Minutiae and filters").click()
    expect(app.locator("footer")).to_contain_text("The paper: Miao, Tang and Fu")


def test_figure_keeps_its_size_and_no_value_is_cut_off_at_150_percent_zoom(app):
    select_stage(app, "Minutiae and filters")
    width = app.locator("canvas").bounding_box()["width"]
    app.page.set_viewport_size({"width": 853, "height": 480})
    try:
        assert 1.5 * app.locator("canvas").bounding_box()["width"] >= width
        is_clipped = "nodes => nodes.filter(n => n.scrollWidth > n.clientWidth + 1).map(n => n.outerHTML)"
        assert not app.locator("input, select, .fpwb-caption, aside").evaluate_all(is_clipped)
    finally:
        app.page.set_viewport_size({"width": 1280, "height": 720})


def test_play_waits_for_each_step(app):
    select_stage(app, "Optimum-Path Forest")
    slider = app.get_by_role("slider", name="Step")
    app.get_by_role("button", name="Play").evaluate("""(button) => {
        button.click();
        const root = button.closest(".fpwb-app");
        window.keepBusy = new MutationObserver(() => root.ariaBusy === "true" || (root.ariaBusy = true));
        keepBusy.observe(root, { attributes: true });
    }""")
    app.page.wait_for_timeout(1000)
    assert slider.input_value() == "0"
    app.evaluate("(root) => { keepBusy.disconnect(); root.ariaBusy = false }")
    expect(slider).not_to_have_value("0")


def test_uploads_survive_refusal_other_collections_and_renamed_directory(app, tmp_path):
    select_stage(app, "Ridge field")
    before = upload_files(app, write_print(tmp_path / "kept.png", 40)), get_selected_names(app)
    with zipfile.ZipFile(tmp_path / "essay.docx", "w") as document:
        document.writestr("word/document.xml", "<document/>")
    with zipfile.ZipFile(tmp_path / "damaged.zip", "w") as archive:
        archive.writestr("1_1.png", "no image")
    for name in "essay.docx", "damaged.zip":
        after = upload_files(app, tmp_path / name)
        assert list_errors(app)[0].startswith(name) and "fpwb-" not in list_errors(app)[0]
        assert (after, get_selected_names(app)) == before
        app.get_by_title("Close this message").click()
        assert wait_until_idle(app) == after and not list_errors(app)

    (directory := tmp_path / "scans").mkdir()
    open_path(app, write_sample(directory, 2))
    assert get_selected_names(app)[:2] == ["scans", "001_1"] and "kept" in list_opened_files(app)
    get_menus(app)[0].select_option(label="sample")
    expect(get_menus(app)[1].locator("optgroup").first).to_have_attribute("label", re.compile("^sample"))
    get_menus(app)[0].select_option(label="scans")
    wait_until_idle(app)
    directory.rename(tmp_path / "renamed")
    reload_app(app)
    assert "scans does not exist" in list_errors(app)[0]
    assert get_selected_names(app)[0] == "sample" and "kept" in list_opened_files(app)


def test_each_tab_keeps_its_own_state(app, app_session, tmp_path):
    select_stage(app, "Ridge field")
    upload_files(app, write_print(tmp_path / "first tab.png", 43))
    app.get_by_title("Dots per inch").fill("520")
    app.page.keyboard.press("Enter")
    select_stage(app, "Protection")
    get_menus(app)[2].select_option(index=1)
    before = wait_until_idle(app)[1], get_selected_names(app)
    with app.page.context.new_page() as page:
        second_tab = open_app(page, app_session[0])
        assert not list_opened_files(second_tab)
        upload_files(second_tab, write_print(tmp_path / "second tab.png", 46))
        assert (reload_app(app)[1], get_selected_names(app)) == before
        assert app.get_by_title("Dots per inch").input_value() == "520"
        assert "second tab" not in list_opened_files(app) and list_opened_files(second_tab) == ["second tab"]
        page.goto("about:blank")  # stops the tab's kernel


def test_two_uploads_are_compared_with_each_other(app, tmp_path):
    select_stage(app, "Matching")
    get_menus(app)[2].select_option(index=0)
    _, readout = upload_files(app, write_print(tmp_path / "a.png", 48), write_print(tmp_path / "b.png", 49))
    assert get_selected_names(app)[1:] == ["a", "b"] and "dB: a match" in readout


def test_app_command_and_function_agree_on_photo_of_inked_print(app, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = np.full((1000, 1333), 255, np.uint8)
    page[420:900, 700:1116] = fpwb.open_dataset("sample")[51].image
    cv2.imwrite("photo.jpg", photograph(page, size=(4000, 3000))[..., ::-1])
    paths = [tmp_path / "photo.jpg", write_print(tmp_path / "scan.png", 52)]
    probe, reference = (fpwb.extract_minutiae(fpwb.read_print(path)) for path in paths)
    expected = f"{fpwb.match(probe, reference):.1f} dB: a match"
    main(["match", "photo.jpg", "scan.png"])
    assert expected in capsys.readouterr().out
    select_stage(app, "Matching")
    assert expected in upload_files(app, *paths)[1]

    select_stage(app, "Minutiae and filters")
    main(["minutiae", "photo.jpg", "--out", "results"])
    assert download_minutiae(app).path().read_bytes() == (tmp_path / "results/photo.csv").read_bytes()
    assert np.array_equal(run_code(app)["minutiae"].table, probe.table)
    assert probe.shape == (3000, 4000) and probe.points[:, 0].min() > 1800


def test_directory_opens_as_photos_on_its_first_readable_file(app, tmp_path):
    (tmp_path / "1_1.jpg").write_bytes(b"\xff\xd8 truncated")
    cv2.imwrite(
        str(tmp_path / "1_2.jpg"),
        make_fingertip_photo(fpwb.open_dataset("sample")[0], np.random.default_rng(0))[..., ::-1],
    )
    select_stage(app, "Minutiae and filters")
    _, readout = open_path(app, tmp_path, is_photo=True)
    expected = fpwb.extract_minutiae(fpwb.read_print(tmp_path / "1_2.jpg", capture="photo"))
    assert get_selected_names(app)[1] == "1_2" and not list_errors(app)
    assert readout.startswith(f"{len(expected)} of {len(expected.candidates)} candidates")
    app.locator("summary", has_text="Notes").click()
    expect(app.locator(".fpwb-notes")).to_contain_text("1_1.jpg")


def test_code_reproduces_dragged_grid_and_degradation(app):
    open_path(app, "sample")
    select_stage(app, "Tessellation")
    automatic = run_code(app)["description"].vector
    click_figure(app, 0.2, 0.35)
    _, readout = wait_until_idle(app)
    distance = np.linalg.norm(run_code(app)["description"].vector - automatic)
    assert distance > 0 and f"moves the vector by {distance:.2f}" in readout

    _, before = select_stage(app, "Mask and quality")
    app.get_by_role("slider", name="Fading").fill("75")
    _, readout = wait_until_idle(app)
    assert readout != before and readout.startswith(f"Quality {run_code(app)['quality'].score:.0f} of")
    expect(app.locator("meter")).to_be_hidden()  # the quality of the print before the degradation


def test_stopped_server_is_reported(app, app_session):
    app_session[0].process.terminate()
    expect(app.locator(".fpwb-disconnected")).to_contain_text("nothing is computed or saved")

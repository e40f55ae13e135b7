"""Latency from a control to the new image, in the app in headless Chromium, on 512 x 512 prints.

python benchmarks/explorers.py [DATA] [--only TITLE ...] [--screenshots DIR] [--reloads 20] [--cpu]

The first 60 prints of DATA, finger by finger, are resized to that size. Each main slider and the figure
are clicked at random positions. The timer runs in the page, from the mouse press to the next painted frame:
once for the first image that answers the click, and once for the final image. They differ for a deferred
change, which reprocesses the whole collection: its first image has placeholders for that result. Such a
slider is then clicked again during that work, for the last column.

With --cpu, no browser runs, and the timer counts the CPU time of the widget, which other load hardly affects.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import psutil

import fpwb
from fpwb.views import EXPLORERS, Workbench
from fpwb.views.explorers.matching import index_first_fingers

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from browser import open_app, open_browser, run_server, select_stage, wait_for_app
from frames import send_request

TIMER_SCRIPT = """(app) => {
    window.clock = {};
    app.addEventListener("pointerdown", (event) => {
        clock = { start: event.timeStamp, interrupts: app.classList.contains("fpwb-partial") };
    }, true);
    app.addEventListener("fpwb-drawn", () => requestAnimationFrame(() => {
        const elapsed = performance.now() - clock.start;
        if (app.classList.contains("fpwb-partial")) clock.partial ??= elapsed;
        if (app.ariaBusy === "false") clock.final ??= elapsed;
    }));
}"""


def write_prints(data, directory):
    directory.mkdir()
    rows = []
    prints = fpwb.open_dataset(data)
    for print_ in prints[index_first_fingers(prints, 60)]:
        cv2.imwrite(str(directory / f"{print_.name}.png"), cv2.resize(print_.image, (512, 512)))
        rows.append((f"{print_.name}.png", print_.finger, "".join(print_.classes[:1])))
    pd.DataFrame(rows, columns=["file", "finger", "class"]).to_csv(directory / "labels.csv", index=False)


def wait_for_response(app):
    app.page.wait_for_function("document.querySelector('.fpwb-app').ariaBusy === 'false'", polling=200)
    app.page.wait_for_timeout(60)


def time_clicks(app, target, rng, count, is_double=False):
    """Yield the clock of each click on `target` that sent a request. `is_double` precedes it with another."""
    for x, y in rng.uniform((0.03, 0.3), (0.97, 0.7), (count, 2)):
        box = target.bounding_box()
        if is_double:
            app.page.mouse.click(
                box["x"] + rng.uniform(0.03, 0.97) * box["width"], box["y"] + y * box["height"]
            )
            app.page.wait_for_function("document.querySelector('.fpwb-partial, [aria-busy=false]')")
            time.sleep(0.05)  # until the workers have started
        app.page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        time.sleep(0.25)  # Polling the page would compete with it for the CPU.
        wait_for_response(app)
        if "final" in (clock := app.page.evaluate("clock")):
            yield {"first": clock.get("partial", clock["final"]), **clock}


def format_percentiles(clocks, name):
    times = [clock[name] for clock in clocks]
    return "{:.0f} / {:.0f}".format(*np.percentile(times, (50, 95))) if times else ""


def measure_latency(app, clicks):
    """Return the cells of one explorer's row."""
    rng, clocks, interruptions = np.random.default_rng(0), [], []
    for target in app.locator(".fpwb-main-controls [type=range]:enabled:visible, .fpwb-clickable").all():
        clocks += (new_clocks := list(time_clicks(app, target, rng, clicks)))
        if sum("partial" in clock for clock in new_clocks) > 1:
            double_clocks = time_clicks(app, target, np.random.default_rng(1), clicks, is_double=True)
            interruptions += [clock for clock in double_clocks if clock["interrupts"]]
        app.get_by_role("button", name="Reset").click()
        wait_for_response(app)
    return format_cells(clocks, interruptions)


def list_requests(state, rng, clicks):
    """Yield, for each main slider and the figure, the requests that random clicks on it would send."""
    for control in state["controls"]:
        if control["group"] is None and control["kind"] == "slider" and not control["disabled"]:
            low, high, step = control["low"], control["high"], control["step"]
            fractions = rng.uniform(0.03, 0.97, clicks)
            values = low + step * np.rint((high - low) * fractions / step).astype(int)
            values = low * (high / low) ** fractions if control.get("logarithmic") else values
            values = [value for value in dict.fromkeys(values.tolist()) if value != control["value"]]
            yield [("set", {"name": control["name"], "value": value}) for value in values]
    positions = rng.uniform((0.03, 0.3), (0.97, 0.7), (clicks * state["clickable"], 2)).tolist()
    yield [("click", {"position": position}) for position in positions]


def print_cpu_times(directory, titles, clicks):
    app, times = Workbench(directory), []
    app.observe(lambda _: times.append(1000 * time.process_time()), "state")
    send_request(app, "open_path", path="prints")
    for name in (name for name, cls in EXPLORERS.items() if titles is None or cls.title in titles):
        state, clocks = send_request(app, "stage", name=name), []
        for requests in list_requests(state, np.random.default_rng(0), clicks):
            for action, arguments in requests:
                times[:] = [1000 * time.process_time()]
                app.submit_request({"action": action, "arguments": arguments, "id": times[0]}).result()
                start, first, *later = times
                clocks.append({"first": first - start, "final": times[-1] - start})
                clocks[-1] |= {"partial": first - start} if later else {}
            send_request(app, "button", name="reset")
        print(f"| {state['title']} | {' | '.join(format_cells(clocks, []))} |", flush=True)


def format_cells(clocks, interruptions):
    deferred = [clock for clock in clocks if "partial" in clock]
    columns = (clocks, "first"), (deferred, "final"), (interruptions, "first")
    return [f"{len(clocks)} ({len(deferred)})", *(format_percentiles(*column) for column in columns)]


def count_kernels(page, server, reloads):
    for _ in range(reloads):
        page.reload()
        wait_for_app(page)
    time.sleep(3)
    print(f"Kernels after {reloads} reloads: {len(server.list_kernels())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", default="sample", help="a directory of prints")
    parser.add_argument("--only", nargs="*", help="the titles of some stages")
    parser.add_argument("--clicks", type=int, default=5, help="for each control")
    parser.add_argument("--screenshots", type=Path, help="a directory for each stage's, in both themes")
    parser.add_argument("--reloads", type=int, default=0, help="then reload, and count the kernels")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, without a browser")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        write_prints(arguments.data, Path(directory, "prints"))
        variables = {"FPWB_DATA": "prints", "FPWB_CACHE": str(Path(directory, "cache"))}
        print(f"Median / 95th percentile, in ms. Load average: {psutil.getloadavg()[0]:.1f}.")
        print("| Explorer | Changes (deferred) | First image | Deferred result | While computing |")
        if arguments.cpu:
            os.environ.update(variables)
            with chdir(directory):
                return print_cpu_times(directory, arguments.only, arguments.clicks)
        with run_server(Path(directory), "app", **variables) as server, open_browser() as page:
            app = open_app(page, server)
            app.evaluate(TIMER_SCRIPT)
            for title in (
                app.locator("nav button").all_inner_texts() if arguments.only is None else arguments.only
            ):
                select_stage(app, title)
                for theme in ("dark", "light") if arguments.screenshots else ():
                    page.emulate_media(color_scheme=theme)
                    page.screenshot(path=arguments.screenshots / f"{title}, {theme}.png")
                print(f"| {title} | {' | '.join(measure_latency(app, arguments.clicks))} |", flush=True)
            if arguments.reloads:
                count_kernels(page, server, arguments.reloads)


if __name__ == "__main__":
    main()

"""The "Explore" tasks, performed as written: each function asserts the outcomes of one explorer's tasks.

conftest.py runs each in its notebook's kernel, on the explorer that the notebook opens.
"""

import re

COMMON_BUTTONS = {"Reset", "Paper's settings"}


def run_tasks(explorer, text):
    """Assert that each bold label in `text` is a control or button, and that the stated outcomes occur."""
    assert not explorer.error, explorer.error
    state = explorer.get_state()
    labels = {item["label"] for item in state["controls"] + state["buttons"]} | COMMON_BUTTONS
    steps = "\n".join(re.findall(r"^(?:\d\.|\|) .*", text, re.MULTILINE))
    assert set(re.findall(r"\*\*(.+?)\*\*", steps)) <= labels, labels
    name = re.sub(r"(?<=.)([A-Z])", r"_\1", type(explorer).__name__.removesuffix("Explorer")).lower()
    globals()[f"check_{name}"](explorer)


def read_value(explorer, pattern, changes=None, **kwargs):
    """Apply the changes, and return the number in the readout that matches the # in `pattern`."""
    explorer.set(changes, **kwargs)
    assert not explorer.error, explorer.error
    match = re.search(pattern.replace("#", r"([-+]?\d+(?:\.\d+)?)"), explorer.readout)
    assert match, explorer.readout
    return float(match[1])


def check_growth(explorer):
    (x, _), (_, y) = explorer.finger.cores[0], explorer.finger.deltas[0]
    for offset, name in (100, "left loop"), (0, "tented arch"), (-100, "right loop"):
        explorer.run_action(explorer.drag, "left", (explorer.finger.deltas[0][0] + x + offset) / 2, y)
        explorer.run_action(explorer.drag, "left", x + offset, y)
        assert name in explorer.readout, explorer.readout


def check_ridge_field(explorer):
    def count_points(changes=None):
        return read_value(explorer, "Cores: #", changes), read_value(explorer, "Deltas: #")

    explorer.choose("006_3")
    assert count_points() == (1, 1)
    assert count_points({"field.rounds": 0, "field.window": 4}) == (2, 2)
    assert count_points({"singular.smoothing": 30}) == (1, 1)


def check_quality(explorer):
    clean = read_value(explorer, "Quality #")
    assert read_value(explorer, "Quality #", fading=40) > clean - 10
    assert read_value(explorer, "Quality #", fading=75) < clean - 30 and "faint" in explorer.readout
    smudged = read_value(explorer, "Quality #", fading=0, smudge=120)
    assert smudged < read_value(explorer, "Quality #", smudge=0, noise=60) - 5
    noisy, minutiae = read_value(explorer, "Quality #", noise=100), read_value(explorer, "Minutiae: #")
    assert read_value(explorer, "Quality #", {"enhancement.passes": 0}) == noisy
    assert read_value(explorer, "Minutiae: #") > 2 * minutiae


def check_tessellation(explorer):
    def measure_change(shift_x, **kwargs):
        return read_value(explorer, "vector by #", shift_x=shift_x, **kwargs) / read_value(
            explorer, "non-mated print: #"
        )

    assert 0 < measure_change(8) < measure_change(30) < 1 < measure_change(150)
    assert measure_change(30, sectors=4, bands=2, band_width=40) < measure_change(
        30, sectors=16, bands=5, band_width=20
    )
    assert measure_change(150, missing="zero") > measure_change(150, missing="mean")


def check_filter(explorer):
    assert [read_value(explorer, "# features", orientations=count) for count in (3, 12)] == [480, 1920]
    baseline = read_value(explorer, "#% of the steerable", orientations=8)
    assert read_value(explorer, "#% of the steerable", first_level=0) < baseline / 2


def check_forest(explorer):
    assert read_value(explorer, "# of", spread=25) > 2 * read_value(explorer, "# of", spread=10)


def check_confusion(explorer):
    either = read_value(explorer, "Accuracy #")
    first = read_value(explorer, "Accuracy #", {"protocol.label": "first"})
    assert first < either - 3
    assert read_value(explorer, "Accuracy #", {"protocol.classes": 4}) > first + 3


def check_retrieval(explorer):
    assert (
        read_value(explorer, "include #", penetration=10)
        < 90
        < read_value(explorer, "include #", penetration=45)
        < 99
    )
    explorer.run_action(explorer.show_worst_query)
    assert read_value(explorer, "rank #") > 40
    baseline = read_value(explorer, "include #", penetration=10)
    metric_effect = abs(read_value(explorer, "include #", metric="manhattan") - baseline)
    assert read_value(explorer, "include #", method="texture") - baseline > 2 * metric_effect
    explorer.choose("001_1")
    for method in "paper", "texture", "best":
        assert (read_value(explorer, "rank #", method=method, query_rotation=90) == 1) == (method == "best")


def check_descriptor(explorer):
    def find_significant_losses(orientations):
        changes = {"descriptor.orientations": orientations}
        accuracy_high = read_value(explorer, r"Accuracy, current minus paper: \S+ \(\S+ to #", changes)
        return accuracy_high < 0, read_value(explorer, r"penetration, current minus paper: \S+ \(#") > 0

    assert list(map(find_significant_losses, (4, 2, 1))) == [(False, False), (True, False), (True, True)]


def check_curve(explorer):
    curvature = read_value(explorer, "curvature #")
    assert read_value(explorer, "curvature #", smoothness=30) < curvature
    assert read_value(explorer, "curvature #", smoothness=0.01, spacing=0.5) > 2 * curvature
    explorer.reset()
    assert read_value(explorer, "# ends") > read_value(explorer, "# ends", shortest_branch=6)
    explorer.reset()
    explorer.choose("003_3")
    assert read_value(explorer, "# junctions") < read_value(explorer, "# junctions", ridges="raw") / 2
    explorer.run_action(explorer.show_next_edit)
    assert not explorer.error


def check_minutiae(explorer):
    def read_measures(**filters):
        explorer.reset()
        explorer.set({f"filters.{name}": value for name, value in filters.items()})
        return {name: read_value(explorer, f"{name} #") for name in ("precision", "recall", "accuracy A")}

    baseline, unpaired = read_measures(), read_measures(broken_ridge=0, bridge=0)
    assert read_measures(border=0)["precision"] < baseline["precision"] - 15
    assert read_measures(border=50)["recall"] < baseline["recall"] - 10
    assert unpaired["precision"] < baseline["precision"]
    assert read_measures(broken_ridge=40, bridge=40)["recall"] < baseline["recall"]
    assert read_measures(broken_ridge=0, bridge=0, low_quality=0.4)["precision"] > unpaired["precision"]
    explorer.reset()
    assert abs(read_value(explorer, "accuracy A #", skeleton="thinning") - baseline["accuracy A"]) < 20


def check_markup(explorer):
    assert read_value(explorer, "^# minutiae") > read_value(
        explorer, "^# minutiae", {"filters.low_quality": 0.8}
    )


def check_match(explorer):
    assert read_value(explorer, "#% false matches", threshold=10) > read_value(
        explorer, "#% false matches", threshold=40
    )
    fnmr = read_value(explorer, "#% false non")
    explorer.run_action(explorer.show_best_impostor)
    assert "non-mated" in explorer.readout
    assert read_value(explorer, "EER: #") - 1 < read_value(explorer, "EER: #", distance=30)
    assert read_value(explorer, "#% false non", distance=14, sensor="192 px") < fnmr - 10
    assert read_value(explorer, "#% false matches") < 0.5


def check_comparison(explorer):
    def measure_width(**changes):
        return read_value(explorer, r"to #%\)", **changes) - read_value(explorer, r"\(#% to")

    assert "significantly better" in explorer.readout
    assert 1.5 < measure_width(fingers=25) / measure_width(fingers=100) < 4
    gains = [read_value(explorer, r"\(#% to", fingers=20, subset_seed=seed) > 0 for seed in range(6)]
    assert sum(gains) < 3


def check_resolution(explorer):
    assert read_value(explorer, "is # dB", dpi=150) > 40 > read_value(explorer, "is # dB", dpi=75)


def check_protection(explorer):
    def get_scores(**changes):
        explorer.set(changes)
        return tuple(explorer.scores[keys] for keys in ("no key", "the same key", "different keys"))

    plain, same, different = get_scores(strength=0)
    assert plain == same == different
    _, same, different = get_scores(strength=20)
    assert plain > same > 40 > different
    assert get_scores(wavelength=100)[1] < same
    explorer.reset()
    explorer.choose("003_1", "003_3")
    plain, same, _ = get_scores()
    assert plain > 40 > same

import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
from fixtures import RELEASED
from scipy.ndimage import rotate

import fpwb
from fpwb import Descriptor, FpwbError, Gallery
from fpwb.classify.distances import pairwise
from fpwb.experiments.retrieval import evaluate_search
from fpwb.search import ranking, stages
from fpwb.texture.alignment import add_energy_channel, compute_aligned_distances

SAMPLE = fpwb.open_dataset("sample")
ENROLLED, PROBE = list(SAMPLE[:30:3]), SAMPLE[13]
BLANK = fpwb.Fingerprint(np.full((200, 200), 255, np.uint8), name="blank", finger="nobody")


# The released galleries record the names and source text of these two functions.
def mean_rows(print_):
    return print_.image[:256].reshape(16, -1).mean(axis=1)


def keep_reliable(candidates):
    return candidates.quality > 0.5


mean_rows.version = 1


def compute_profile(print_):
    return print_.image.mean(axis=0)


@pytest.mark.parametrize("method", ["paper", "texture", "best"])
def test_gallery_searches_saves_loads_and_extends(method, tmp_path):
    gallery = Gallery(ENROLLED, method)
    candidates = gallery.search(PROBE)
    assert candidates["finger"][0] == PROBE.finger and sorted(candidates["entry"]) == list(range(10))
    assert candidates["distance"].is_monotonic_increasing
    assert gallery.search(PROBE, top=3).equals(candidates[:3])
    assert gallery.search(PROBE, radius=candidates["distance"][4]).equals(candidates[:5])
    Gallery(ENROLLED[:6], method).save(tmp_path / "gallery")
    assert Gallery.load(tmp_path / "gallery").add(ENROLLED[6:]).search(PROBE).equals(candidates)


def test_paper_method_ranks_by_metric():
    descriptor = Descriptor(bands=3, transform="gabor")
    expected = pairwise(
        fpwb.describe(PROBE, descriptor),
        [fpwb.describe(print_, descriptor) for print_ in ENROLLED],
        "canberra",
    )
    np.testing.assert_allclose(
        Gallery(ENROLLED, "texture", descriptor, "canberra").distances(PROBE), expected[0]
    )


def test_aligned_distance_matches_formula():
    values, weights = np.split(np.random.default_rng(0).random((7, 4, 50), np.float32), [3], axis=1)
    cells = add_energy_channel(np.concatenate([values * weights, weights], axis=1))
    joint_weights = weights[:3, None, 0] * weights[3:, 0]
    squares = np.square(values[:3, None] - values[3:]).sum(axis=2)
    expected = ((joint_weights * squares).sum(axis=2) + 0.4 * 0.3) / (joint_weights.sum(axis=2) + 0.4)
    np.testing.assert_allclose(
        compute_aligned_distances(cells[:3], cells[3:]), expected.min(axis=0), rtol=1e-4
    )


def test_search_tolerates_rotation_and_occlusion():
    image = rotate(ENROLLED[4].image, 25, order=1, cval=230)[:, 170:]
    assert Gallery(ENROLLED, "texture").search(fpwb.Fingerprint(image))["entry"][0] == 4
    assert Gallery(ENROLLED, "texture", metric="squared_chord").search(PROBE)["entry"][0] == 4
    assert Gallery(ENROLLED).search(replace(PROBE, image=PROBE.image[::-1, ::-1]))["entry"][0] == 4


def test_entries_beyond_shortlist_keep_order():
    index_ranking = Gallery(ENROLLED, shortlist=0).search(PROBE)
    candidates = Gallery(ENROLLED, shortlist=2).search(PROBE)
    assert candidates["stage"].tolist() == ["minutiae"] * 2 + ["fine"] * 6 + ["index"] * 2
    assert (
        candidates["name"][8:].equals(index_ranking["name"][8:])
        and candidates["distance"].is_monotonic_increasing
    )


def test_failed_print_is_reported_and_not_ranked(tmp_path):
    with pytest.warns(UserWarning, match="blank"):
        gallery = Gallery([BLANK, *ENROLLED[:2]], "texture")
    gallery.save(tmp_path / "gallery.npz")
    gallery = Gallery.load(tmp_path / "gallery.npz")
    assert gallery.failures[0].index == 0 and np.isinf(gallery.distances(PROBE)).tolist() == [
        True,
        False,
        False,
    ]
    with pytest.raises(fpwb.NoRidgesError, match="blank"):
        gallery.search(BLANK)


def test_load_requires_custom_descriptor(tmp_path):
    Gallery(ENROLLED, "paper", compute_profile).save(tmp_path / "custom.npz")
    with pytest.raises(FpwbError, match="compute_profile"):
        Gallery.load(tmp_path / "custom.npz")
    assert Gallery.load(tmp_path / "custom.npz", compute_profile).search(ENROLLED[3])["entry"][0] == 3


@pytest.mark.parametrize("name", ["gallery.npz", "gallery.db"])
def test_load_rejects_corrupt_file_or_returns_same_gallery(name, tmp_path):
    path, rng = tmp_path / name, np.random.default_rng(0)
    gallery = Gallery(ENROLLED[:2], "paper", Descriptor(bands=1, sectors=2))
    gallery.save(path)
    content, expected = path.read_bytes(), gallery.search(PROBE)
    for index in rng.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), 150).tolist():
        path.write_bytes(
            content[:index] + (bytes([content[index] ^ 0x11]) + content[index + 1 :]) * (index % 4 > 0)
        )
        try:
            reopened = Gallery.load(path)
        except FpwbError as error:
            assert name in str(error)
        else:
            assert reopened.search(PROBE).equals(expected)


@pytest.mark.parametrize("invalid", [{"top": 0}, {"top": 1.5}, {"radius": -1}, {"radius": np.nan}])
def test_search_rejects_invalid_limits(invalid):
    with pytest.raises(FpwbError, match=next(iter(invalid))):
        Gallery(method="paper").search(PROBE, **invalid)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["paper", "texture", "best", "function"])
def test_version1_galleries_load_and_rank_mates(kind, tmp_path):
    custom = mean_rows if kind == "function" else None
    gallery = Gallery.load(RELEASED / f"gallery-{kind}.npz", custom)
    assert gallery.entries["name"].tolist() == list(SAMPLE[:15:3].names)
    gallery.add(SAMPLE[15]).save(tmp_path / "again.npz")
    gallery = Gallery.load(tmp_path / "again.npz", custom)
    candidates = [gallery.search(probe) for probe in (SAMPLE[:18:3] if custom else SAMPLE[1:18:3])]
    missed = {index for index, item in enumerate(candidates) if item["entry"][0] != index}
    assert missed <= ({2} if kind == "paper" else set())  # 0.1.0 also ranks that mate lower
    if kind == "best":  # by minutiae: 40 dB is a factor of 3
        assert all(item["distance"][1] > 3 * item["distance"][0] for item in candidates)


def test_load_rejects_missing_column(tmp_path):
    Gallery(ENROLLED[:2]).save(tmp_path / "complete.npz")
    with zipfile.ZipFile(tmp_path / "complete.npz") as complete:
        for missing in set(complete.namelist()) - {"index.npy", "index_shapes.npy"}:
            with zipfile.ZipFile(tmp_path / "corrupt.npz", "w") as corrupt:
                for name in set(complete.namelist()) - {missing}:
                    corrupt.writestr(name, complete.read(name))
            with pytest.raises(FpwbError, match="corrupt.npz"):
                Gallery.load(tmp_path / "corrupt.npz")


@pytest.mark.parametrize("name", ["gallery.npz", "gallery.db"])
def test_save_is_private_and_replaces_only_galleries(name, tmp_path):
    for count in (2, 1):
        gallery = Gallery(ENROLLED[:count], "paper")
        gallery.save(tmp_path / name)
    assert len(Gallery.load(tmp_path / name)) == 1
    assert (tmp_path / name).stat().st_mode & 0o077 == 0
    np.savez(tmp_path / "user.npz", [1])
    with pytest.raises(FpwbError, match="is kept"):
        gallery.save(tmp_path / "user.npz")


@pytest.mark.parametrize(
    "slot, make_setting",
    [
        ("descriptor", lambda k: lambda print_: print_.image[::k].mean(axis=0)),
        ("metric", lambda k: lambda a, b: np.linalg.norm(a - b, k)),
        ("extractor", lambda k: lambda print_: fpwb.extract_minutiae(print_)[::k]),
        ("extractor", lambda k: fpwb.Extractor(filters=lambda candidates: candidates.quality > 0.45 * k)),
        ("matcher", lambda k: lambda a, b: fpwb.match(a, b) ** k),
    ],
)
def test_load_rejects_different_function_with_same_name(slot, make_setting, tmp_path):
    gallery = Gallery(
        ENROLLED[3:5], "best" if slot in ("extractor", "matcher") else "paper", **{slot: make_setting(1)}
    )
    gallery.save(tmp_path / "custom.npz")
    assert (
        Gallery.load(tmp_path / "custom.npz", **{slot: make_setting(1)})
        .search(PROBE)
        .equals(gallery.search(PROBE))
    )
    for invalid in (make_setting(2), None):
        with pytest.raises(FpwbError, match=slot):
            Gallery.load(tmp_path / "custom.npz", **{slot: invalid})


def test_custom_functions_receive_no_labels_and_determine_ranking():
    labels = []

    def extract_template(print_):
        labels.append((print_.name, print_.finger))
        return fpwb.extract_minutiae(print_)

    def negate_score(a, b):
        labels.extend((item.name, item.finger) for item in (a, b))
        return -1e-3 * fpwb.match(a, b)

    assert (
        Gallery(ENROLLED[2:6], extractor=extract_template, matcher=negate_score).search(PROBE)["entry"][3]
        == 2
    )
    assert set(labels) == {("print", None), ("minutiae", None)}
    custom = Gallery(ENROLLED[2:6], extractor=fpwb.extract_minutiae, matcher=fpwb.match)
    assert custom.search(PROBE).equals(Gallery(ENROLLED[2:6]).search(PROBE))


def test_print_without_minutiae_is_ranked_by_texture():
    def extract_template(print_):
        minutiae = fpwb.extract_minutiae(print_)
        return minutiae[:0] if print_.digest == ENROLLED[4].digest else minutiae

    gallery = Gallery(ENROLLED[2:6], extractor=extract_template)
    assert not gallery.failures and gallery.search(PROBE)["entry"][0] == 2
    assert gallery.search(ENROLLED[4]).loc[0, ["entry", "stage"]].tolist() == [2, "fine"]


def test_screening_keeps_mate(monkeypatch):
    gallery = Gallery(ENROLLED)
    complete = gallery.search(PROBE)
    monkeypatch.setattr(stages, "FULL_MATCH_COUNT", 2)
    assert gallery.search(PROBE)[:1].equals(complete[:1])


@pytest.mark.parametrize("method", ["texture", "best"])
def test_search_estimates_relative_scale(method):
    image = cv2.resize(PROBE.image, None, fx=1.3, fy=1.3)
    guessed, stated = fpwb.Fingerprint(image, 500, dpi_source="assumed"), fpwb.Fingerprint(image, 500)
    gallery = Gallery(ENROLLED, method)
    assert gallery.search(guessed)["entry"][0] == 4
    assert gallery.distances(guessed)[4] < gallery.distances(stated)[4] / 3
    entries = Gallery([stated, guessed], method).distances(ENROLLED[4])
    assert entries[1] < entries[0] / 3


def test_search_finds_real_mates(real_data):
    prints = fpwb.open_dataset(real_data("nist4"))
    subset = prints[np.isin(prints.fingers, prints.fingers[:50])]
    assert evaluate_search(subset, method="paper").within(0.125).value >= 0.8
    assert evaluate_search(subset, method="texture").within(0.1).value >= 0.95


@pytest.mark.parametrize(
    # Computed by 0.2.0, except the mate's distance in the last three, which follows the current weights.
    "kind, expected",
    [
        ("paper", [5.080588, 1.807009, 5.110419, np.inf]),
        ("texture", [0.4885878, 0.04924226, 0.5160519, np.inf]),
        ("best", [0.8331808, 0.01223017, 0.8473396, np.inf]),
        ("function", [3.137582, 0.06302435, 2.736568]),
    ],
)
def test_version2_galleries_load_with_same_distances(kind, expected):
    functions = {"descriptor": mean_rows, "extractor": fpwb.Extractor(filters=keep_reliable)}
    gallery = Gallery.load(
        RELEASED / f"0.2.0/gallery-{kind}.npz", **(functions if kind == "function" else {})
    )
    assert gallery.entries["name"].tolist() == SAMPLE[:9:3].names
    np.testing.assert_allclose(gallery.distances(SAMPLE[4]), expected, rtol=0.02)


def test_add_reports_single_blank_print_as_failure():
    gallery = Gallery(ENROLLED[:2], "texture")
    with pytest.warns(UserWarning, match="blank"):
        gallery.add(BLANK)
    gallery.add(ENROLLED[2])
    assert [failure.index for failure in gallery.failures] == [2]
    assert gallery.entries["entry"].tolist() == [0, 1, 3]


@pytest.mark.parametrize("method", ["paper", "texture"])
@pytest.mark.parametrize("arguments", [{"extractor": fpwb.Extractor()}, {"matcher": fpwb.match}])
def test_minutiae_arguments_require_method_best(method, arguments):
    with pytest.raises(FpwbError, match="method='best'"):
        Gallery(method=method, **arguments)


def make_template(print_):
    return fpwb.Minutiae(fpwb.extract_minutiae(print_).table, name=print_.name, finger=print_.finger)


def test_gallery_of_templates_ranks_by_match_score(tmp_path):
    templates, probe = [make_template(print_) for print_ in ENROLLED[2:6]], make_template(PROBE)
    Gallery(templates[:3]).add(templates[3]).save(tmp_path / "gallery.npz")
    gallery = Gallery.load(tmp_path / "gallery.npz")
    scores = np.array([fpwb.match(probe, template) for template in templates])
    np.testing.assert_allclose(gallery.distances(probe), (0.3 * 10 ** (-scores / 20)) ** 0.25, rtol=1e-5)
    assert gallery.search(PROBE)["finger"][0] == PROBE.finger
    assert Gallery(ENROLLED[2:6]).search(probe)["finger"][0] == PROBE.finger
    with pytest.raises(FpwbError, match="no image"):
        Gallery(templates, "texture")


@pytest.mark.parametrize("angle", [0, 90, 180, 235])
def test_shortlist_of_one_finds_rotated_probe(angle):
    probe = fpwb.Fingerprint(rotate(PROBE.image, angle, order=1, cval=240))
    assert Gallery(ENROLLED, shortlist=1, cache=True).search(probe)["entry"][0] == 4


def test_index_estimates_relative_scale():
    probe = fpwb.Fingerprint(cv2.resize(PROBE.image, None, fx=1.3, fy=1.3), 500, dpi_source="assumed")
    distances = Gallery(ENROLLED, shortlist=0, cache=True).distances(probe)
    assert distances[4] < np.delete(distances, 4).min() / 100


def test_quick_pass_ends_search_only_at_decisive_match(monkeypatch):
    monkeypatch.setattr(ranking, "QUICK_SHORTLIST", 1)
    monkeypatch.setattr(ranking, "QUICK_FACTOR", 2)
    gallery = Gallery(ENROLLED, shortlist=4, cache=True)
    mated, non_mated = gallery.search(PROBE), gallery.search(SAMPLE[31])
    assert mated["entry"][0] == 4
    assert [(table["stage"] == "minutiae").sum() for table in (mated, non_mated)] == [1, 4]


@pytest.mark.parametrize("name, probe, mate", [("gallery-best.npz", 7, 2), ("0.2.0/gallery-best.npz", 4, 1)])
def test_released_galleries_get_index(name, probe, mate, tmp_path):
    Gallery.load(RELEASED / name).save(tmp_path / "gallery.db")
    gallery = Gallery.load(tmp_path / "gallery.db")
    gallery.method = replace(gallery.method, shortlist=0)
    candidates = gallery.search(SAMPLE[probe].with_image(SAMPLE[probe].image[::-1, ::-1]))
    assert candidates.loc[0, ["entry", "stage"]].tolist() == [mate, "index"]
    assert candidates["distance"][0] < candidates["distance"][1] / 100

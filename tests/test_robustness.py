"""Every public stage on random sizes, parameters and bad images. FPWB_SEEDS=500 runs more seeds."""

import os
from contextlib import nullcontext, suppress

import numpy as np
import pytest

import fpwb
from fpwb.classify.distances import METRICS, pairwise
from fpwb.classify.pattern import classify_print
from fpwb.minutiae.principal import CurveSettings, fit_principal_graph
from fpwb.prints.patterns import ExactSettings, exact_pattern
from fpwb.prints.synthesis import FingerSettings, ImpressionSettings, grow_finger, press
from fpwb.ridges.enhancement import EnhancementSettings, enhance_gabor
from fpwb.ridges.field import FieldSettings, ridge_field
from fpwb.ridges.reference import reference_point
from fpwb.ridges.singular import SingularSettings, singular_points

SAMPLE = fpwb.open_dataset("sample")
SEED_COUNT = int(os.environ.get("FPWB_SEEDS", 8))
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=range(SEED_COUNT))
def rng(request):
    return np.random.default_rng(request.param)


def draw_settings(kind, rng, **fixed):
    """Draw item parameter from its default, its bounds, or a uniform value between them."""
    values = {}
    for name, declared in kind().get_declarations().items():
        if declared.choices or isinstance(declared.default, bool):
            options = declared.choices or (True, False)
        else:
            between = type(declared.default)(rng.uniform(declared.low, declared.high))
            options = (declared.default, declared.default, declared.low, declared.high, between)
        values[name] = options[rng.integers(len(options))]
    return kind().replace(values | fixed)


def make_ridgeless_prints(rng):
    shape = rng.integers(32, 400, 2)
    ramp = np.broadcast_to(np.linspace(0, 255, shape[1]), shape)
    noise = rng.integers(0, 256, shape), rng.normal(200, 3, shape)
    return [fpwb.Fingerprint(item) for item in (np.full(shape, rng.choice([0, 128, 255])), ramp, *noise)]


def make_random_print(rng):
    """Draw a crop of a print at a random size and dpi or, less often, a synthetic non-print."""
    height, width = np.exp(rng.uniform(np.log(32), np.log(400), 2)).astype(int) + 1
    y, x = np.indices((height, width))
    image = SAMPLE[int(rng.integers(len(SAMPLE)))].image[240 - height // 2 :, 208 - width // 2 :]
    others = [x // 5 % 2, (x // 4 + y // 4) % 2, make_ridgeless_prints(rng)[rng.integers(4)].image]
    image = image[:height, :width] if rng.random() < 0.7 else others[rng.integers(3)]
    return fpwb.Fingerprint(image, dpi=rng.choice([500, 500, 400, 569 if min(image.shape) > 40 else 500]))


def run_stage(stage, print_):
    """Yield the stage's result for a complete print, then for `print_` unless it raises NoRidgesError."""
    yield stage(SAMPLE[0])
    with suppress(fpwb.NoRidgesError):
        yield stage(print_)


def test_ridge_stages_return_finite_values(rng):
    image = make_random_print(rng).standard
    field = ridge_field(image, draw_settings(FieldSettings, rng))
    assert all(
        np.isfinite(grid).all() for grid in (field.normalised, field.coherence, field.period, field.quality)
    )
    assert field.orientation.min() >= 0 and field.orientation.max() <= np.float32(np.pi)
    enhanced = enhance_gabor(field, draw_settings(EnhancementSettings, rng))
    assert enhanced.shape == image.shape and np.isfinite(enhanced).all()
    points = singular_points(field, draw_settings(SingularSettings, rng))
    assert np.isfinite(points.cores).all() and np.isfinite(points.deltas).all()
    if field.mask.any():
        assert np.isfinite(reference_point(field)).all()
    else:
        with pytest.raises(fpwb.NoRidgesError):
            reference_point(field)


def test_descriptor_has_expected_shape_and_range(rng):
    print_, descriptor = make_random_print(rng), draw_settings(fpwb.Descriptor, rng)
    for vector in run_stage(lambda item: fpwb.describe(item, descriptor), print_):
        assert vector.shape == (np.prod(descriptor.shape),) and vector.dtype == np.float32
        assert np.isfinite(vector).all() and vector.min() >= 0


def test_class_probabilities_sum_to_one(rng):
    for result in run_stage(classify_print, make_random_print(rng)):
        assert sum(result.chances.values()) == pytest.approx(1)


def test_opf_handles_few_and_duplicate_points(rng):
    points = rng.integers(0, 3, (rng.integers(2, 40), rng.integers(1, 20))) * 10.0 ** rng.integers(-3, 4)
    labels = np.r_[0, 1, rng.integers(0, 4, len(points) - 2)]
    for metric in METRICS:
        distances = pairwise(points, metric=metric)
        assert distances.min() >= 0 and np.allclose(distances, distances.T, rtol=1e-3)
        forest = fpwb.OPFClassifier(metric).fit(points, labels)
        assert set(forest.predict(points[::-1] * 2)) <= set(labels)
        assert np.allclose(forest.predict_proba(points).sum(axis=1), 1)


def test_principal_graph_is_finite_for_any_binary_image(rng):
    binary = rng.random(rng.integers(1, 70, 2)) < rng.choice([0, 0.05, 0.5, 0.9, 1])
    curves = fit_principal_graph(binary, draw_settings(CurveSettings, rng)).graph.curves
    assert np.isfinite(curves.points).all() and (binary.any() or not len(curves.points))


def test_extraction_is_deterministic_and_in_range(rng):
    print_, extractor = make_random_print(rng), draw_settings(fpwb.Extractor, rng)
    minutiae = fpwb.extract_minutiae(print_, extractor)
    assert np.array_equal(minutiae.table, fpwb.extract_minutiae(print_, extractor).table)
    # With the border filter off, a curve's end may overshoot the image a little.
    assert ((minutiae.points > -3) & (minutiae.points < np.array(print_.image.shape[::-1]) + 2)).all()
    assert ((minutiae.table[:, 2:] >= 0) & (minutiae.table[:, 2:] <= [360, 1, 1])).all()
    assert len(minutiae) + len(minutiae.rejected) == len(minutiae.candidates)


def make_random_minutiae(rng):
    """Draw random minutiae, some of them with equal coordinates."""
    count, dpi = rng.choice([0, 3, 5, 40, 300]), rng.choice([250, 500, 1000])
    side, grid = rng.choice([1, 6]) * dpi, rng.choice([1, 40])
    table = np.floor(rng.random((count, 5)) * [side / grid, side / grid, 360, 3, 2])
    return fpwb.Minutiae(table * [grid, grid, 1, 1, 1], dpi)


def test_matching_make_random_minutiaes_is_symmetric(rng):
    first, second = make_random_minutiae(rng), make_random_minutiae(rng)
    if min(len(first), len(second)) == 0:
        with pytest.raises(fpwb.NoRidgesError):
            fpwb.match(first, second)
        return
    with suppress(fpwb.NoRidgesError) if min(len(first), len(second)) < 5 else nullcontext():
        score = fpwb.match(first, second)
        assert 0 <= score < np.inf and score == pytest.approx(fpwb.match(second, first), abs=1e-4)


def test_generated_minutiae_lie_inside_image(rng):
    finger = grow_finger(draw_settings(FingerSettings, rng, passes=int(rng.integers(1, 8))))
    prints = [press(finger, draw_settings(ImpressionSettings, rng))]
    with suppress(fpwb.FpwbError):  # The minutia count may not fit in the image.
        prints.append(
            exact_pattern(draw_settings(ExactSettings, rng, size=int(rng.integers(64, 300))), rng.random())
        )
    for print_ in prints:
        points = print_.truth.minutiae[:, :2]
        assert ((points >= -0.5) & (points < print_.image.shape[::-1])).all()


def test_ridgeless_image_has_no_minutiae_class_or_score(rng):
    reference = fpwb.extract_minutiae(SAMPLE[0])
    for print_ in make_ridgeless_prints(rng):
        assert len(minutiae := fpwb.extract_minutiae(print_)) == 0
        for stage, arguments in [
            (fpwb.describe, [print_]),
            (classify_print, [print_]),
            (fpwb.match, [minutiae, reference]),
        ]:
            with pytest.raises(fpwb.NoRidgesError):
                stage(*arguments)


@pytest.mark.parametrize(
    "kind", [fpwb.Descriptor, fpwb.Extractor, FingerSettings, ImpressionSettings, ExactSettings]
)
def test_invalid_parameter_error_names_parameter(kind):
    for name, declared in kind().get_declarations().items():
        for value in (float("nan"), "many", None, declared.high + 2, declared.low - 2):
            with pytest.raises(fpwb.FpwbError, match=name.rpartition(".")[2]):
                kind().replace({name: value})

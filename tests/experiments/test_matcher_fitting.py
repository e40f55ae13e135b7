import numpy as np
import pytest

import fpwb
from fpwb.experiments import fit_matcher, verify
from fpwb.minutiae.matching import Matcher


def generate_templates(seed, finger_count=45):
    """Two noisy impressions of random minutiae per finger."""
    rng, templates = np.random.default_rng(seed), []
    for finger in range(finger_count):
        table = np.column_stack(
            [rng.uniform(20, 260, (30, 2)), rng.uniform(20, 340, 30), rng.integers(0, 2, 30)]
        )
        for _ in range(2):
            rows = rng.permutation(table)[:18] + rng.normal(0, 1, (18, 4)).clip(-3, 3) * (3, 3, 6, 0)
            templates.append(fpwb.Minutiae(np.column_stack([rows, np.full(18, 0.8)]), finger=str(finger)))
    return templates


@pytest.fixture(scope="module")
def fitted():
    """A fit that starts 15 dB too high, with one term disabled."""
    values = Matcher().values()
    offsets = {key: value + 15 for key, value in values.items() if key.endswith("constant")}
    return fit_matcher(generate_templates(0), matcher=Matcher().replace(offsets).disable_terms("same_kind"))


def test_fit_calibrates_scores_of_unseen_fingers(fitted):
    result = verify(generate_templates(1), matcher=fitted)
    assert 0.01 / 3 < np.mean(result.impostor >= 20) < 0.01 * 2
    assert result.eer.value < 0.05


def test_fit_keeps_disabled_term_and_rotation_weight(fitted):
    for weights in fitted.minutiae_model.rigid, fitted.minutiae_model.elastic:
        assert (weights.same_kind, weights.rotation) == (0, -14)
        assert weights.precision != Matcher().minutiae_model.rigid.precision


def test_fitted_matcher_saves_and_loads(fitted, tmp_path):
    fitted.save(tmp_path / "matcher.json")
    loaded, pair = Matcher.load(tmp_path / "matcher.json"), generate_templates(2, 1)
    assert loaded == fitted
    assert fpwb.match(*pair, loaded) == fpwb.match(*pair, fitted) != fpwb.match(*pair)


def test_fit_on_images_changes_only_ridge_model():
    matcher = fit_matcher(fpwb.open_dataset("sample")[:48])
    assert matcher.minutiae_model == Matcher().minutiae_model and matcher.ridge_model != Matcher().ridge_model


def test_fit_rejects_too_few_pairs_and_invalid_arguments():
    with pytest.raises(fpwb.FpwbError, match="1,000 non-mated pairs; got 5 and 40"):
        fit_matcher(generate_templates(0, 5))
    with pytest.raises(fpwb.FpwbError, match="matcher must be of type Matcher"):
        fit_matcher(generate_templates(0, 5), matcher=fpwb.match)
    with pytest.raises(fpwb.FpwbError, match="max_impostor_pairs"):
        fit_matcher(generate_templates(0, 5), max_impostor_pairs=10)

import numpy as np
import pytest

import fpwb
from fpwb.minutiae.matching import THRESHOLD, Matcher, pair_minutiae, prepare_template
from fpwb.minutiae.matching.enrollment import restore_minutiae, serialize_minutiae
from fpwb.minutiae.matching.evidence import measure_similarity
from fpwb.minutiae.matching.pairing import PAIRED, PEAK_SIMILARITY, PHASE_AGREEMENT, SIMILARITY
from fpwb.minutiae.matching.patches import (
    combine_similarities,
    compute_descriptors,
    compute_patch_similarity,
    look_up_descriptors,
    sample_patches,
    unpack_descriptors,
)
from fpwb.minutiae.matching.template import compute_poses


@pytest.fixture(scope="module")
def fragments(prints):
    """A fragment of each finger's second impression."""
    return [
        fpwb.extract_minutiae(fpwb.Fingerprint(print_.image[170:298, 144:272], 500))
        for print_ in prints[1::3]
    ]


def select_best(minutiae, count):
    return minutiae[np.argsort(-minutiae.quality)[:count]]


def test_patch_is_sampled_in_frame_of_minutia():
    ramp = np.indices((250, 250), np.uint8)[0]  # The gray level is y.
    east, south = sample_patches(ramp, np.array([[120, 100, 0], [120, 100, np.pi / 2]]))
    expected = np.tile(100 + 2 * (np.arange(64) - 31.5), (64, 1))
    assert south == pytest.approx(expected, abs=0.05) and east == pytest.approx(expected.T, abs=0.05)


def test_descriptors_are_invariant_to_rotation(print_, extraction):
    x, y, angle = compute_poses(extraction).T
    rotated_poses = np.column_stack([y, print_.image.shape[1] - 1 - x, angle - np.pi / 2])
    rotated = compute_descriptors(np.ascontiguousarray(np.rot90(print_.image)), rotated_poses)
    assert (
        np.abs(rotated - compute_descriptors(print_.image, compute_poses(extraction)).astype(int)).max() <= 4
    )


def test_similarity_counts_only_shared_cells():
    descriptors = np.zeros((4, 16, 16), np.int8)
    descriptors[0, :, 0] = descriptors[1, :3, 0] = descriptors[2, :, 1] = 127
    unpacked = unpack_descriptors(descriptors)
    expected = [0.75 * 16 / 17**0.5, 0.75 * 3 / 2, -0.25 * 16 / 17**0.5, 0]
    assert compute_patch_similarity(unpacked, unpacked)[0] == pytest.approx(expected)


def test_combined_similarity_ignores_common_offset():
    patches, cylinders = np.float32([[7, 3], [3, 7]]), np.float32([[1, 0], [0, 0]])
    combine_similarities(patches, cylinders)
    assert patches == pytest.approx(0.25 * np.array([[1.5, -2.5], [-2.5, 1.5]]) + 0.2 * cylinders)


def test_most_similar_patch_is_same_true_minutia():
    prints = fpwb.generate_dataset(finger_count=3, impression_count=2, seed=7)[:6]
    poses = [print_.truth.minutiae[:, :3] * (1, 1, -np.pi / 180) for print_ in prints]
    descriptors = [
        compute_descriptors(print_.image, rows) for print_, rows in zip(prints, poses, strict=True)
    ]
    keys = [(print_.finger, key) for print_ in prints[1::2] for key in print_.truth.minutia_ids]
    probe_keys = [(print_.finger, key) for print_ in prints[::2] for key in print_.truth.minutia_ids]
    similarity = compute_patch_similarity(*(unpack_descriptors(np.vstack(descriptors[k::2])) for k in (0, 1)))
    hits = [keys[row.argmax()] == key for key, row in zip(probe_keys, similarity, strict=True) if key in keys]
    assert len(hits) > 60 and np.mean(hits) > 0.9


def test_similarity_measures_cover_paired_minutiae_only():
    similarity, measures = (
        np.float32([[2, 9], [9, 9], [9, -1]]),
        np.zeros((1, PHASE_AGREEMENT + 1), np.float32),
    )
    measures[0, PAIRED] = 2
    measure_similarity(similarity, np.array([[0, -1, 1]]), measures)
    assert measures[0, [SIMILARITY, PEAK_SIMILARITY]] == pytest.approx([1 / 3, 2])


def test_stored_descriptors_are_found_by_position():
    poses, stored = np.array([[10.0, 10, 0], [50, 50, 1]]), np.arange(1, 3, dtype=np.int8).reshape(2, 1, 1)
    queries = np.array([[51.0, 50, 1], [90, 90, 0], [10, 10, 0]])
    assert look_up_descriptors(poses, stored, queries).ravel().tolist() == [2, 0, 1]


def test_conclusive_pair_computes_no_descriptors(prints):
    first, second = map(fpwb.extract_minutiae, prints[:2])
    assert fpwb.match(first, second) > 2 * THRESHOLD
    assert not any("descriptors" in vars(prepare_template(minutiae)) for minutiae in (first, second))


def test_patch_pass_identifies_fragments_with_two_minutiae(fragments, extractions):
    scores = np.array([[fpwb.match(select_best(a, 2), b) for b in extractions[::3]] for a in fragments])
    assert scores.argmax(axis=1).tolist() == list(range(6))
    assert scores[~np.eye(6, dtype=bool)].max() < THRESHOLD


def test_terms_of_patch_pass_sum_to_score(fragments, extractions):
    pair = select_best(fragments[0], 3), extractions[0]
    pairing = pair_minutiae(*pair)
    assert (
        pairing.terms["peak similarity"]
        > 0
        == pair_minutiae(*pair, Matcher(patches=False)).terms["similarity"]
    )
    assert pairing.score == fpwb.match(*pair[::-1]) == pytest.approx(sum(pairing.terms.values()), abs=0.05)


def test_serialized_subset_keeps_score_of_patch_pass(fragments, extractions):
    originals = fragments[0], extractions[0]
    fragment, reference = (restore_minutiae(serialize_minutiae(minutiae)) for minutiae in originals)
    pairing = pair_minutiae(select_best(fragment, 3), reference)
    assert pairing.terms["similarity"] != 0
    assert pairing.score == pytest.approx(fpwb.match(select_best(originals[0], 3), originals[1]), abs=0.05)


def test_template_without_descriptors_skips_patch_pass(fragments, extractions):
    arrays, probe = serialize_minutiae(extractions[0]), select_best(fragments[0], 3)
    reference = restore_minutiae(arrays | {"patches": arrays["patches"][:0]})
    assert fpwb.match(probe, reference) == fpwb.match(probe, extractions[0], Matcher(patches=False))

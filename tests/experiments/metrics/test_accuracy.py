from fpwb.experiments.metrics import compute_accuracy, compute_confusion_matrix, compute_paper_accuracy
from fpwb.experiments.paper1 import load_paper1_table


def test_table_2a_gives_the_published_accuracy():
    table = load_paper1_table("table2a")
    assert (round(100 * compute_paper_accuracy(table), 2), round(100 * compute_accuracy(table), 2)) == (
        89.64,
        88.48,
    )
    assert round(100 * compute_paper_accuracy(load_paper1_table("table2b")), 3) == 85.845
    assert load_paper1_table("table1").nlargest(1, "published").iloc[0].tolist() == [
        "euclidean",
        "steerable",
        8,
        89.64,
    ]


def test_constant_classifier_scores_half_and_unclassified_counts_as_error():
    assert compute_paper_accuracy(compute_confusion_matrix(list("WWWLLA"), list("WWWWWW"))) == 0.5
    table = compute_confusion_matrix(list("WWLL"), ["W", "none", "L", "L"])
    assert (compute_accuracy(table), compute_paper_accuracy(table)) == (0.75, 0.875)

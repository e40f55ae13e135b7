"""Validation and immutability of the Minutiae type."""

import pickle

import numpy as np
import pytest

from fpwb import FpwbError, Minutiae

TABLE = np.c_[np.random.default_rng(0).uniform(10, 300, (40, 3)), np.arange(40) % 2, np.ones(40)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TABLE[:, :4],), r"shape \(n, 5\); got \(40, 4\)"),
        ((TABLE.T,), r"got \(5, 40\)"),
        ((TABLE[:5].T,), "minutia 0: kind must be 0, 1 or 2"),
        ((TABLE.ravel(),), r"got \(200,\)"),
        (([[1, 2, 3, 0, 1], [1, 2]],), "rectangular"),
        (([[1, 2, 3, "ending", 1]],), "numeric"),
        (([[1, 2, 3, 0.5, 1]],), "kind must be 0, 1 or 2; got 0.5"),
        (([[1, 2, 3, 0, 80]],), "quality must be from 0 to 1; got 80"),
        (([[1, np.nan, 3, 0, 1]],), "y must be .*; got nan"),
        ((TABLE, 0), "dpi.*0"),
        ((TABLE, None), "dpi.*None"),
        ((TABLE, 500, (0, 300)), "shape must be"),
        ((TABLE, 500, (300, 300, 3)), "shape must have"),
    ],
)
def test_constructor_rejects_invalid_arguments(arguments, message):
    with pytest.raises(FpwbError, match=message):
        Minutiae(*arguments)


def test_empty_tables_and_single_rows_keep_five_columns():
    assert Minutiae([]).table.shape == Minutiae(TABLE)[:0].table.shape == (0, 5)
    np.testing.assert_allclose(Minutiae(TABLE)[3].table, TABLE[3:4], rtol=1e-6)


def test_table_is_read_only():
    original = Minutiae(TABLE)
    for minutiae in (original, original[:1], pickle.loads(pickle.dumps(original))):
        with pytest.raises(ValueError, match="read-only"):
            minutiae.points[0] = 7
        with pytest.raises(ValueError, match="WRITEABLE"):
            minutiae.table.setflags(write=True)

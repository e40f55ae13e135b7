"""Parallel thinning: delete boundary pixels in two alternating subiterations until none can be deleted."""

import numpy as np

from fpwb.common import kernel
from fpwb.minutiae.principal.graph import check_binary

U64 = np.uint64


@kernel
def _delete_pixels(words: np.ndarray, width: int, is_guo_hall: bool) -> None:
    """Thin a flat, zero-padded image in place, with 64 pixels per word and `width` words per row."""
    kept, subiteration, unchanged_passes = np.empty(len(words), U64), 0, 0
    while unchanged_passes < 2:
        for i in range(width + 1, len(words) - width - 1):
            above, below = U64(i - width), U64(i + width)  # Unsigned indices skip the wraparound check.
            n, center, s = words[above], words[U64(i)], words[below]
            ne, nw = n >> 1 | words[above + U64(1)] << 63, n << 1 | words[above - U64(1)] >> 63
            e, w = center >> 1 | words[U64(i + 1)] << 63, center << 1 | words[U64(i - 1)] >> 63
            se, sw = s >> 1 | words[below + U64(1)] << 63, s << 1 | words[below - U64(1)] >> 63
            if subiteration:  # It is the first one, rotated by 180 degrees.
                n, ne, e, se, s, sw, w, nw = s, sw, w, nw, n, ne, e, se
            if is_guo_hall:  # One connected component of neighbors, in at least 2 of their 4 pairs.
                one, two = _count_words(~n & (ne | e), ~e & (se | s), ~s & (sw | w), ~w & (nw | n))
                mask = one & ~two & ~((ne | n | ~se) & e)
                mask &= _count_words(n | ne, e | se, s | sw, w | nw)[1]
                mask &= _count_words(n | nw, e | ne, s | se, w | sw)[1]
            else:  # One run of neighbors, at least 2 long.
                one, two = _count_words(~n & ne, ~ne & e, ~e & se, ~se & s)
                other_one, other_two = _count_words(~s & sw, ~sw & w, ~w & nw, ~nw & n)
                mask = (one ^ other_one) & ~(two | other_two) & ~(e & s & (n | w))
                mask &= (n | e) & ne | (e | s) & se | (s | w) & sw | (w | n) & nw
            mask &= ~((n & e | ne) & (e & s | se) & (s & w | sw) & (w & n | nw))  # two adjacent gaps
            kept[U64(i)] = center & ~mask
        subiteration, unchanged_passes = 1 - subiteration, unchanged_passes + 1
        for i in range(width + 1, len(words) - width - 1):
            unchanged_passes *= words[U64(i)] == kept[U64(i)]
            words[U64(i)] = kept[U64(i)]


@kernel
def _count_words(a: U64, b: U64, c: U64, d: U64) -> tuple[U64, U64]:
    """Return the bits that are set in at least one of four words, and those set in at least two."""
    return a | b | c | d, (a | b) & (c | d) | a & b | c & d


def _thin_image(binary: np.ndarray, is_guo_hall: bool) -> np.ndarray:
    height, width = (binary := check_binary(binary)).shape
    rows = np.zeros((height + 4, 8 * (width // 64 + 1)), np.uint8)
    rows[2:-2, : (width + 7) // 8] = np.packbits(binary, axis=1, bitorder="little")
    _delete_pixels(rows.view(U64).ravel(), rows.shape[1] // 8, is_guo_hall)
    return np.unpackbits(rows[2:-2], axis=1, count=width, bitorder="little").view(bool)


def thin_zhang_suen(binary: np.ndarray) -> np.ndarray:
    """Thin by Zhang and Suen's algorithm, paper 2's baseline. It can erode diagonal ridges from their ends.

    Parameters
    ----------
    binary : (height, width) bool array
        True on the ridges.

    Returns
    -------
    (height, width) bool array
        The skeleton, one pixel wide.

    References
    ----------
    T. Y. Zhang and C. Y. Suen, "A fast parallel algorithm for thinning digital patterns", CACM, 1984.
    """
    return _thin_image(binary, is_guo_hall=False)


def thin_guo_hall(binary: np.ndarray) -> np.ndarray:
    """Thin by Guo and Hall's algorithm. It preserves diagonal ridges, so it initializes the principal graph.

    Parameters
    ----------
    binary : (height, width) bool array
        True on the ridges.

    Returns
    -------
    (height, width) bool array
        The skeleton, one pixel wide.

    References
    ----------
    Z. Guo and R. W. Hall, "Parallel thinning with two-subiteration algorithms", CACM, 1989.
    """
    return _thin_image(binary, is_guo_hall=True)

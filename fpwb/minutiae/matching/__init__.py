"""Comparing two prints: which minutiae pair up, and the score that they earn."""

from fpwb.minutiae.matching.cylinders import prepare_template
from fpwb.minutiae.matching.evidence import WEIGHTS
from fpwb.minutiae.matching.matcher import THRESHOLD, Matcher
from fpwb.minutiae.matching.scores import Pairing, match, match_many, pair_minutiae

__all__ = [
    "Matcher",
    "Pairing",
    "THRESHOLD",
    "WEIGHTS",
    "match",
    "match_many",
    "pair_minutiae",
    "prepare_template",
]

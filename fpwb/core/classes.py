"""The five Galton-Henry pattern classes, and parsers for class labels."""

import re
from collections.abc import Iterable

from fpwb.common import FpwbError

CLASS_NAMES = {"A": "arch", "L": "left loop", "R": "right loop", "T": "tented arch", "W": "whorl"}
PATTERNS = tuple(CLASS_NAMES)
MIRRORED_INDICES = [0, 2, 1, 3, 4]  # Index in PATTERNS of each class after a horizontal reflection.

_CLASS_REGEXES = {
    "A": r"a|(plain)?arch(es)?",
    "L": r"l|left(slant)?(loops?)?|loopleft",
    "R": r"r|right(slant)?(loops?)?|loopright",
    "T": r"t|tented(arch(es)?)?",
    "W": r"w|(plain|centralpocket(loop)?|doubleloop|accidental)?whorls?|(double|twin)loops?",
}


def parse_class_name(text: str) -> str | None:
    """Return the class code for a name such as "Left loop", "left_loops" or "l", or None."""
    token = re.sub(r"[\W_]", "", text.casefold())
    return next((code for code, regex in _CLASS_REGEXES.items() if re.fullmatch(regex, token)), None)


def parse_classes(labels: str | Iterable[str], context: str) -> tuple[str, ...]:
    """Parse "Tented arch", "T/L", NIST's "TL" or a sequence of these into class codes, the primary first.

    `context` starts the error message.
    """
    classes = []
    for label in [labels] if isinstance(labels, str) else labels:
        for token in filter(None, map(str.strip, re.split(r"[/,;+|]", str(label)))):
            codes = [parse_class_name(token)]
            if codes == [None] and re.fullmatch(r"\w ?\w", token):
                codes = [parse_class_name(token[0]), parse_class_name(token[-1])]
            if None in codes or len(set(codes)) < len(codes):
                choices = ", ".join(f"{code} ({name})" for code, name in CLASS_NAMES.items())
                raise FpwbError(f"{context} has the class {token!r}; expected one of {choices}.")
            classes += codes
    return tuple(dict.fromkeys(filter(None, classes)))


def parse_nist_classes(text: str) -> tuple[str, ...]:
    """Parse the .txt sidecar file of a NIST-4 print. Only its History line has the secondary class."""
    primary = re.search(r"^Class:[ \t]*([ALRTW])\b", text, re.MULTILINE)
    history = re.search(r"^History:[ \t]*\S+[ \t]+([ALRTW]+)\b", text, re.MULTILINE)
    return tuple(dict.fromkeys(primary[1] + (history[1] if history else ""))) if primary else ()

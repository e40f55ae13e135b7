"""Validate exercise answers, and print feedback on incorrect ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CORRECT, WRONG, UNANSWERED = "✓ Correct.", "✗ Not yet.", "Not answered yet: replace the ... above."


def check(
    answer: Any,
    expected: Any = None,
    hint: str = "",
    *,
    tolerance: float = 1e-4,
    at_least: float = -np.inf,
    at_most: float = np.inf,
    allow_percent: bool = False,
    mistakes: Mapping[str, Any] | None = None,
    inputs: Sequence[str] = (),
    strict: bool = False,
) -> None:
    """Print whether an answer equals `expected` or, if that is None, lies within the bounds.

    Parameters
    ----------
    answer : array_like, str or callable
        The student's answer. A callable is called first, so that its exception is reported as feedback.
        `...` and None count as unanswered.
    expected : array_like or str, optional
        The correct answer.
    hint : str
        Feedback for a wrong answer that matches none of `mistakes`.
    tolerance : float
        Absolute tolerance for numbers.
    at_least, at_most : float
        Bounds on a scalar answer, used if `expected` is None.
    allow_percent : bool
        Also accept a fraction that is written as a percentage.
    mistakes : mapping, optional
        Feedback text, mapped to the wrong answer that triggers it or to a predicate on the answer.
    inputs : sequence of str
        Description of the input of each test case, along the first axis of `expected`. The feedback then
        shows the first failing case: its input, the expected value and the student's value.
    strict : bool
        Also raise AssertionError unless the answer is correct. Use this for automated grading.
    """

    def report_failure(*messages: str) -> None:
        print(*messages)
        if strict:
            raise AssertionError(" ".join(messages))

    try:
        answer = answer() if callable(answer) else answer
    except Exception as error:
        return report_failure(WRONG, f"Your code raised {type(error).__name__}: {error}.", hint)
    if is_blank(answer):
        return report_failure(UNANSWERED)

    def describe_error(target: Any) -> str:
        if target is None:
            return _describe_bounds_error(answer, at_least, at_most)
        return _describe_difference(answer, target, tolerance, allow_percent, inputs)

    if not describe_error(expected):
        return print(CORRECT)
    for feedback, mistake in (mistakes or {}).items():
        if mistake(answer) if callable(mistake) else not describe_error(mistake):
            hint = feedback
            break
    report_failure(WRONG, describe_error(expected), hint)


def is_blank(answer: Any) -> bool:
    """Test whether an exercise is unanswered.

    Parameters
    ----------
    answer : object
        The student's answer, or a list or tuple of answers.

    Returns
    -------
    bool
        True if `answer`, or any element of it, is `...` or None.
    """
    if isinstance(answer, list | tuple):
        return any(map(is_blank, answer))
    return answer is ... or answer is None


def _describe_bounds_error(answer: Any, at_least: float, at_most: float) -> str:
    if np.ndim(answer) or np.asarray(answer).dtype.kind not in "iuf":
        return "The answer should be one number."
    if at_least <= answer <= at_most:
        return ""
    target = f"at most {at_most:.3g}" if answer > at_most else f"at least {at_least:.3g}"
    return f"Your result is {answer:.3g}, and the target is {target}."


def _describe_difference(
    answer: Any, expected: Any, tolerance: float, allow_percent: bool, inputs: Sequence[str]
) -> str:
    """Describe how `answer` differs from `expected`, or return "". Values are shown only with `inputs`."""
    expected = np.asarray(expected)
    is_numeric = expected.dtype.kind in "biuf"
    try:
        actual = np.asarray(answer, float if is_numeric else str)
    except TypeError, ValueError:
        return f"The answer should contain only {'numbers' if is_numeric else 'strings'}."
    if actual.shape != expected.shape:
        return f"Your answer has shape {actual.shape}, and should have {expected.shape}."
    if is_numeric:
        candidates = [actual, actual / 100] if allow_percent else [actual]
        is_equal = np.isclose(candidates, expected, rtol=1e-5, atol=tolerance, equal_nan=True).any(axis=0)
    else:
        is_equal = np.char.lower(np.char.strip(actual)) == np.char.lower(expected.astype(str))
    if is_equal.all():
        return ""
    if not actual.ndim:
        return f"You gave {actual:.4g}." if is_numeric else f"You gave {answer!r}."
    first_index = np.argwhere(~is_equal)[0].tolist()
    if inputs:
        items = actual[*first_index], expected[*first_index]
        value, target = (np.round(item, 4) if is_numeric else item for item in items)
        element = f", element {first_index[1:]} of" if actual.ndim > 1 else ","
        return f"For {inputs[first_index[0]]}{element} your result is {value}, and should be {target}."
    return f"{np.sum(~is_equal)} of your {is_equal.size} values differ, the first at {first_index}."

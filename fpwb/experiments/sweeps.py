"""Parameter sweeps and paired comparisons of two settings."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any

import pandas as pd

from fpwb.common import FpwbError, Parameters, track_progress
from fpwb.common.digests import serialize_setting
from fpwb.core import as_dataset
from fpwb.experiments.metrics.intervals import Estimate, as_columns, assess_significance
from fpwb.experiments.results import Result, record_provenance

type Measure = Callable[..., Any]


def sweep(
    measure: Measure, prints: Sequence[Any], settings: Any, grid: Mapping[str, Any], **options: Any
) -> pd.DataFrame:
    """Evaluate `measure` at every point of a parameter grid.

    Parameters
    ----------
    measure : callable
        ``measure(prints, settings, **options)``, such as `cross_validate` or `verify`. It returns a result, a
        number, an Estimate, or a dict of numbers and Estimates.
    prints : sequence of Fingerprint or of Minutiae
        First argument of `measure`.
    settings : object
        Second argument of `measure`, before the grid's changes.
    grid : mapping of str to list or dict
        Each key is a parameter of `settings` ("filters.border"), an argument of `measure` ("metric") or a
        parameter of an argument ("protocol.split"). Each value is a list of values, or a dict by label.
    **options
        Passed to every call of `measure`.

    Returns
    -------
    DataFrame
        The grid's columns, then measure, value, low and high. `attrs` holds the provenance record.

    Examples
    --------
    >>> import fpwb
    >>> def count_features(prints, descriptor):
    ...     return len(fpwb.describe(prints[0], descriptor))
    >>> table = sweep(count_features, fpwb.open_dataset("sample"), fpwb.Descriptor(), {"bands": [2, 4]})
    >>> float(table["value"][1] / table["value"][0])
    2.0
    """
    prints, defaults = as_dataset(prints), _get_default_parameters(measure) | options
    axes = {name: _label_values(name, values) for name, values in grid.items()}
    points = [dict(zip(axes, labels, strict=True)) for labels in product(*axes.values())]
    # Validate every point before evaluating any.
    calls = [_apply_point(measure, settings, defaults, axes, point) for point in points]
    rows = []
    for index, (point_settings, arguments) in track_progress(enumerate(calls), "Sweeping", len(calls)):
        estimates = _name_estimates(measure(prints, point_settings, **arguments), measure)
        rows += [{**points[index], "measure": name, **as_columns(value)} for name, value in estimates.items()]
    table = pd.DataFrame(rows)
    table.attrs = record_provenance(prints, measure=measure, settings=settings, grid=dict(grid), **defaults)
    return table


def compare(measure: Measure, prints: Sequence[Any], first: Any, second: Any, **options: Any) -> pd.DataFrame:
    """Evaluate `measure` with two settings on the same prints, and test the paired differences.

    Parameters
    ----------
    measure : callable
        As for `sweep`. A plain number has no interval; return an Estimate, as from `bootstrap_mean`, for one.
    prints : sequence of Fingerprint or of Minutiae
        First argument of `measure`.
    first, second : object or dict
        Second argument of `measure`, or a dict of its keyword arguments, such as {"metric": "manhattan"}.
    **options
        Passed to both calls of `measure`.

    Returns
    -------
    DataFrame
        Columns measure, first, second, difference (second - first), low, high and clear. `clear` is whether
        the difference is statistically significant, and NA if it has no interval. `attrs` holds the record.

    Examples
    --------
    >>> import fpwb
    >>> from fpwb.experiments import verify
    >>> table = compare(verify, fpwb.open_dataset("sample")[:6], fpwb.Extractor(), fpwb.Extractor.paper())
    >>> table.loc[[0], ["measure", "difference", "clear"]]
      measure  difference  clear
    0     EER         0.0  False
    """
    prints = as_dataset(prints)

    def evaluate_setting(setting: Any) -> dict[str, Any]:
        if isinstance(setting, dict):
            return _name_estimates(measure(prints, **(options | setting)), measure)
        return _name_estimates(measure(prints, setting, **options), measure)

    baseline, candidate, rows = evaluate_setting(first), evaluate_setting(second), []
    for name in filter(candidate.__contains__, baseline):
        lhs, rhs = baseline[name], candidate[name]
        difference = rhs - lhs if type(lhs) is type(rhs) is Estimate else float(rhs) - float(lhs)
        rows.append((name, float(lhs), float(rhs), *as_columns(difference).values()))
    table = pd.DataFrame(rows, columns=["measure", "first", "second", "difference", "low", "high"])
    table["clear"] = assess_significance(table["low"], table["high"])
    defaults = _get_default_parameters(measure) | options
    table.attrs = record_provenance(prints, measure=measure, first=first, second=second, **defaults)
    return table


def _label_values(name: str, values: Any) -> Mapping[Any, Any]:
    """Return the values of the grid axis `name` by their labels in the result table."""
    if name in ("measure", "value", "low", "high"):
        raise FpwbError(f"The grid key {name!r} conflicts with a column of the result; rename that argument.")
    if isinstance(values, Mapping) and values:
        return values
    items = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    axis_values = {_make_label(item): item for item in items}
    if not items or len(axis_values) < len(items):
        raise FpwbError(f"grid[{name!r}] must be a list of distinct values or a dict; got {values!r}.")
    return axis_values


def _make_label(value: Any) -> Any:
    """Return the table label of a grid value."""
    if isinstance(value, str | Real):
        return serialize_setting(value)
    return value.as_python() if isinstance(value, Parameters) else getattr(value, "__name__", repr(value))


def _get_default_parameters(measure: Measure) -> dict[str, Any]:
    """Return the defaults of `measure`, after its second argument, that are Parameters."""
    arguments = list(inspect.signature(measure).parameters.values())[2:]
    return {item.name: item.default for item in arguments if isinstance(item.default, Parameters)}


def _apply_point(
    measure: Measure, settings: Any, options: dict[str, Any], axes: Mapping[str, Any], point: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the settings and keyword arguments for one `point`, which has a label for each of the `axes`."""
    signature, arguments = inspect.signature(measure).parameters, dict(options)
    for name, label in point.items():
        value, (head, _, tail) = axes[name][label], name.partition(".")
        if isinstance(settings, Parameters) and head in vars(settings):
            settings = settings.replace({name: value})
        elif tail and isinstance(arguments.get(head), Parameters):
            arguments[head] = arguments[head].replace({tail: value})
        elif name in list(signature)[1:2]:
            settings = value
        elif name in signature or name in options:
            arguments[name] = value
        else:
            names = [key for key, argument in signature.items() if argument.kind != argument.VAR_KEYWORD][1:]
            names += settings.values() if isinstance(settings, Parameters) else ()
            raise FpwbError(f"The grid key {name!r} is unknown; use one of {', '.join(names)}.")
    return settings, arguments


def _name_estimates(output: Any, measure: Measure) -> dict[str, Any]:
    """Convert the `output` of `measure` to numbers or Estimates by name."""
    values = output.compute_measures() if isinstance(output, Result) else output
    values = values if isinstance(values, Mapping) else {getattr(measure, "__name__", "measure"): values}
    if not all(isinstance(value, Estimate | Real) for value in values.values()):
        raise FpwbError(f"measure must return a number, an Estimate or a dict of them; got {output!r:.60}.")
    return dict(values)

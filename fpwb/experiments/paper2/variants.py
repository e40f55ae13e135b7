"""Extractor settings for the ablations of paper 2's method."""

from fpwb.common import FpwbError
from fpwb.minutiae import Extractor


def skeleton_variants(extractor: Extractor = Extractor()) -> dict[str, Extractor]:
    """Vary the skeleton: thinning, the restructured graph without fitting, and principal curves.

    Parameters
    ----------
    extractor : Extractor
        Settings of all other stages.

    Returns
    -------
    dict of str to Extractor
        Variants for `evaluate_variants`.
    """
    return {
        "thinning": extractor.replace(skeleton="thinning"),
        "restructuring alone": extractor.replace({"skeleton": "principal curves", "curves.max_rounds": 0}),
        "principal curves": extractor.replace(skeleton="principal curves"),
    }


def filter_variants(extractor: Extractor = Extractor()) -> dict[str, Extractor]:
    """Vary the minutia filters: all of them, each one disabled, and none.

    Parameters
    ----------
    extractor : Extractor
        Settings with the filters to disable.

    Returns
    -------
    dict of str to Extractor
        Variants for `evaluate_variants`.
    """
    if callable(extractor.filters):
        raise FpwbError("extractor.filters must be a FilterSettings instance; got a function.")
    names = [name for name, value in extractor.filters.values().items() if value and name != "facing"]
    keys = {f"without {name.replace('_', ' ')}": [f"filters.{name}"] for name in names}
    keys = {"all filters": [], **keys, "no filters": [f"filters.{name}" for name in names]}
    return {label: extractor.replace(dict.fromkeys(paths, 0)) for label, paths in keys.items()}

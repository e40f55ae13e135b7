"""Settings of the ridge stages, and the dependencies between them."""

from dataclasses import dataclass
from typing import Any

from fpwb.common import Parameters
from fpwb.common.parameters import declare_stage
from fpwb.ridges import EnhancementSettings, FieldSettings, SingularSettings


@dataclass(frozen=True)
class RidgeSettings(Parameters):
    """Settings of the three stages of `RidgeFieldExplorer`. `field` and `enhancement` may be functions."""

    field: Any = declare_stage(FieldSettings())
    singular: SingularSettings = SingularSettings()
    enhancement: Any = declare_stage(EnhancementSettings())


def find_unused_settings(settings: Parameters) -> dict[str, str]:
    """Map each parameter of a RidgeSettings or Extractor that currently has no effect to the reason."""
    reasons = {"longest_feature": "Short ridges and enclosures are not shown here."}
    values = settings.values()
    if values.get("field.method") == "gradients":
        reasons["field.rounds"] = reasons["field.mask_threshold"] = "The gradient method ignores this."
    if values.get("enhancement.passes") == 0:
        names = (name for name in values if name.startswith("enhancement.") and name != "enhancement.passes")
        reasons |= dict.fromkeys(names, "Enhancement is disabled, because passes is 0.")
    if values.get("skeleton") != "principal curves":
        reasons["curves"] = "The skeleton method is not principal curves."
    if values.get("filters.broken_ridge") == 0:
        reasons["filters.facing"] = "The broken-ridge filter is disabled."
    return reasons

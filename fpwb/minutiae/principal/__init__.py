"""The principal graph of Kegl and Krzyzak: smooth curves through the middle of the ridges."""

from fpwb.minutiae.principal.fitting import (
    CurveSettings,
    Fit,
    PrincipalGraph,
    fit_graph,
    fit_principal_graph,
    restructure_graph,
)

__all__ = ["CurveSettings", "Fit", "PrincipalGraph", "fit_graph", "fit_principal_graph", "restructure_graph"]

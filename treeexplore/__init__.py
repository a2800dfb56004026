"""Exact partial dependence and trace plots for tree ensembles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treeexplore.errors import (
    EmptySliceError,
    InputError,
    LimitError,
    ModelError,
    NotAdditiveError,
    TreeExploreError,
    UnsupportedModelError,
)

if TYPE_CHECKING:
    from treeexplore.adapters import read_model
    from treeexplore.analyses.accumulator import Accumulator
    from treeexplore.analyses.ale import Ale
    from treeexplore.analyses.comparison import Comparison, ModelCurves, compare
    from treeexplore.analyses.explorer import Explorer
    from treeexplore.analyses.ice import WhatIf
    from treeexplore.analyses.observed import Observed
    from treeexplore.analyses.refits import bootstrap, dependence_band
    from treeexplore.analyses.results import Band, Dependence, Dice, Ice
    from treeexplore.app.report import save_report
    from treeexplore.model.forest import Forest
    from treeexplore.widgets.dashboard import Dashboard, explore
    from treeexplore.widgets.trace import TracePlot, trace_plot

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "Ale",
    "Band",
    "Comparison",
    "Dashboard",
    "Dependence",
    "Dice",
    "EmptySliceError",
    "Explorer",
    "Forest",
    "Ice",
    "InputError",
    "LimitError",
    "ModelCurves",
    "ModelError",
    "NotAdditiveError",
    "Observed",
    "TracePlot",
    "TreeExploreError",
    "UnsupportedModelError",
    "WhatIf",
    "bootstrap",
    "compare",
    "dependence_band",
    "explore",
    "read_model",
    "save_report",
    "trace_plot",
]

# Names load on first use, so that importing the package costs nothing and loads no widget code.
_HOMES = {
    "adapters": ("read_model",),
    "app.report": ("save_report",),
    "model.forest": ("Forest",),
    "analyses.accumulator": ("Accumulator",),
    "analyses.ale": ("Ale",),
    "analyses.comparison": ("Comparison", "ModelCurves", "compare"),
    "analyses.ice": ("WhatIf",),
    "analyses.observed": ("Observed",),
    "analyses.explorer": ("Explorer",),
    "analyses.refits": ("bootstrap", "dependence_band"),
    "analyses.results": ("Band", "Dependence", "Dice", "Ice"),
    "widgets.dashboard": ("Dashboard", "explore"),
    "widgets.trace": ("TracePlot", "trace_plot"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"treeexplore.{module}"), name)
    raise AttributeError(f"module 'treeexplore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Where a pickle of format 1 looks for its class."""

from treeexplore.analyses.accumulator import Accumulator

__all__ = ["Accumulator"]

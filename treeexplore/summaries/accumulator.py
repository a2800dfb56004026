"""The first thing that a pickle of format 1 imports."""

from treeexplore.analyses.accumulator import Accumulator
from treeexplore.stored.format_1 import provide_old_names

__all__ = ["Accumulator"]

provide_old_names()

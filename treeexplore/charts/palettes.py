"""Colours that people with colour-vision deficiency can tell apart, on light and dark pages."""

import colorsys
from typing import NamedTuple

# Okabe and Ito's palette without its black and its pale yellow, then some of Paul Tol's.
CATEGORICAL = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#999933", "#aa4499", "#6f63c9", "#888888",
)  # fmt: skip

# Seven stops of viridis, short of its ends, which would vanish on one theme or the other.
SEQUENTIAL = ("#5b3f9a", "#3b5ba5", "#2c7c98", "#21988c", "#35b779", "#7ccb4e", "#d0c420")

# Nine stops of all of viridis, for a surface that fills its own frame.
SURFACE = (
    "#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30",
    "#fde725",
)  # fmt: skip

# From below zero to above it, for a difference.
DIVERGING = ("#0b4f8a", "#5b9fd0", "#f1efec", "#e8975a", "#a33a05")


class Colour(NamedTuple):
    light: str  # on a light page
    dark: str


REFERENCE = Colour("#7d8590", "#949ca6")

# No grey, which is the reference's, and a single blue among the first ones, which is the accent.
_LINES = (
    Colour("#0072b2", "#56b4e9"),
    Colour("#e69f00", "#f0b030"),
    Colour("#009e73", "#2fc79b"),
    Colour("#cc79a7", "#e39ac3"),
    Colour("#d1410c", "#ff6b45"),
    Colour("#5a3fc0", "#9d8cff"),
    Colour("#8a9a1b", "#c3d64a"),
    Colour("#7a4a21", "#b98c66"),
    Colour("#3cc1d6", "#a8f4f0"),
    Colour("#a0157e", "#e24fd0"),
    Colour("#1d2b3a", "#f2f2f2"),
    Colour("#1c6b1c", "#3f9b3f"),
    Colour("#ff8f8f", "#c8505f"),
)


def line_colour(slot: int) -> Colour:
    """A different colour for every slot. Slot 0 is the accent."""
    if slot < len(_LINES):
        return _LINES[slot]
    hue, shade = slot * 0.381966 % 1, slot % 3 * 0.1  # the golden angle never repeats a hue
    light, dark = (colorsys.hls_to_rgb(hue, base + shade, 0.65) for base in (0.3, 0.52))
    return Colour(*("#" + bytes(round(255 * c) for c in rgb).hex() for rgb in (light, dark)))

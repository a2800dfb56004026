"""Colours that people with colour-vision deficiency can tell apart, on light and dark pages."""

# Okabe and Ito's palette without its black and its pale yellow, then some of Paul Tol's.
CATEGORICAL = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#999933", "#aa4499", "#6f63c9", "#888888",
)  # fmt: skip

# Seven stops of viridis, short of its ends, which would vanish on one theme or the other.
SEQUENTIAL = ("#5b3f9a", "#3b5ba5", "#2c7c98", "#21988c", "#35b779", "#7ccb4e", "#d0c420")

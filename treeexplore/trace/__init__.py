"""Urbanek's trace plot, as arrays. The widget and matplotlib both draw the same layout."""

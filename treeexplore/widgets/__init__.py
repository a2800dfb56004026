"""The ipywidgets, bqplot and anywidget front. Widgets hold no mathematics."""

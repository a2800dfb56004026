"""From a model and a table to results: what the API offers, with no drawing but ``plot()``."""

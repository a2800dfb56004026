"""From a model and rows to moments on a grid: evaluators, sources of rows, and merging."""

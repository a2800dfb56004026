"""Format 1 pickles look for ``Accumulator`` under this name."""

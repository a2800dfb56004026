"""What keeps a dashboard exact and quick: slices, caches and background work. No widgets."""

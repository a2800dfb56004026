"""Using treeexplore without a notebook: commands, data files, Voila and the saved report."""

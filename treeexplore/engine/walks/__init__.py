"""The ways to find which rows reach each state of a plan. ``chunk`` sets one up."""

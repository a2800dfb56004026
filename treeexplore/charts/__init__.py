"""A result as arrays, ticks, labels, colours and notes, which every painter reads."""

"""What a pickled ``Accumulator`` holds, apart from the classes that work with it."""

"""Finding small safe annotations, and writing them into a program."""

"""HEXQ: discovers a hierarchy in a black box and writes it as an ALisp program."""

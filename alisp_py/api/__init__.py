"""The Python interface, on which the command is built too."""

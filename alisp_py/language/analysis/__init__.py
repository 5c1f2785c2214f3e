"""What can be said of a program from its text alone, even if it is broken. None of the user's Python runs."""

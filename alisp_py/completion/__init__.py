"""`complete`: a program and its policy become a program with no choices, each replaced by a few rules."""

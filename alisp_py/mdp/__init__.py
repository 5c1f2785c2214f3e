"""Markov chains and decision processes on sparse matrices. It knows nothing of programs."""

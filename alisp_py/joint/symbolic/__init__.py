"""Symbolic execution, by which one menu serves every observation that passes the same tests.

A number that may be new at every step is kept as the expression that computes it. A test of it is a probe, on which
the remembered menus fork. Only those tests, and what the option taken needs, are computed at each step.
"""

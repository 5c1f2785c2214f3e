"""How the default method gathers experience.

contexts  What is worth trying: an action under some variables' values.
search    The way to the nearest state where something is.
directed  The rounds of fitting and trying, and the rule for stopping.
"""

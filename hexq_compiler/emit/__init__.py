"""From a hierarchy to what the user gets: a program, its policy, a report and a picture.

A program has one of three shapes: HEXQ's levels (`level_*`), subgoals (`subgoal_text`), or flat. `written` puts each
together.
"""

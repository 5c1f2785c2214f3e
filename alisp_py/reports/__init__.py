"""Saying what happened: the review after training, and a policy's values in a table, a trace or a picture."""

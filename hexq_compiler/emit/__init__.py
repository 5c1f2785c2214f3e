"""From a hierarchy to what the user gets: a program of `subgoals`, of `levels` or `flat`, a report and a picture."""

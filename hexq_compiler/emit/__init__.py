"""From a hierarchy to what the user gets: a program, its policy, a report and a picture."""

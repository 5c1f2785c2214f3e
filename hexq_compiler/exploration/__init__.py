"""The two ways to explore until a hierarchy is known: `directed`, the default, and that of the `paper`."""

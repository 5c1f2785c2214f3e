"""Many runs at once: comparisons, with their tables and pictures."""

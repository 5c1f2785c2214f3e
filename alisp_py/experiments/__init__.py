"""Many runs at once: comparisons, their pictures, and the results of the two papers."""

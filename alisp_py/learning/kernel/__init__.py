"""What numba compiles: one loop that acts and learns, on arrays that Python fills as it asks."""

"""The joint process as sparse matrices, and its optimal values."""

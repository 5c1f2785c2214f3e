"""The boundary with Gymnasium, and the bundled worlds."""

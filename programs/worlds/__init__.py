"""Files that name the parts of each bundled world."""

"""What an annotation could list, and the fewest such items that keep unequal values apart."""

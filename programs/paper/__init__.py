"""The programs and worlds of the two papers, as `alisp reproduce` uses them."""

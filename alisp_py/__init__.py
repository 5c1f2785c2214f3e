"""ALisp for Python: partial programs that learn the rest."""

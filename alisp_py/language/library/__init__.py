"""The everyday Lisp around the core: derived forms, primitives and the prelude."""

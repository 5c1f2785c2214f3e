"""`export`: a program and its policy as one Python file, made of generated code and of this package's own source."""

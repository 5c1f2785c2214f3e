"""What a program means: its compiler, its built-ins and the machine that runs it."""

"""From definitions to blocks of instructions, and from those to Python."""

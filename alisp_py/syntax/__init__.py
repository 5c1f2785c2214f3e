"""Text to data and back: the reader, the printer and the formatter."""

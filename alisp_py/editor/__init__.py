"""Support for editors: the language server, and highlighting."""

"""A program joined to an environment: states, menus of options, table keys and policies."""

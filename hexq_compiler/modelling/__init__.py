"""From steps in the world to a model of it: what was tried, which variables matter, and what each action does."""

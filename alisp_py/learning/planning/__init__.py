"""The model-based learner: it counts what each option led to, and plans on those counts."""

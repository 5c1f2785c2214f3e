"""Learning from experience, and following what was learnt."""

"""The learner that keeps what it has seen, and practises on that."""

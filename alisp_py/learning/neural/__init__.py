"""The neural learner: small networks in place of tables, trained from replay."""

"""What a model allows: exact values, proofs of safety and derived annotations."""

"""Whether annotations are safe: proofs, counterexamples, and the items that would mend them."""

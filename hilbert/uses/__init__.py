"""Floor 4: inference, simulation and proofs."""

"""The distributions that may stand in a law. `hilbert.distributions` has their public names."""

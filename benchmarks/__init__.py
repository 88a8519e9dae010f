"""Timings of hilbert beside its peers, in one run."""

"""Projections in Hilbert spaces."""

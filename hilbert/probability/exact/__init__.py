"""Expectations in closed form."""

from hilbert.probability.exact.expectation import Expectation

__all__ = ["Expectation"]

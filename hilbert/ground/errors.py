"""The refusals. Each message names the cause and the remedy."""


class HilbertError(Exception):
    """Base of every refusal."""


class BadInput(HilbertError, ValueError):
    """An argument is malformed, inconsistent or ambiguous."""


class NotEstimable(HilbertError, ValueError):
    """The solutions of the normal equations disagree on what was asked for."""


class NotSquareIntegrable(HilbertError, ValueError):
    """A random variable lacks the moment that the request needs."""


class NotConverged(HilbertError, ArithmeticError):
    """A numerical method could not reach its tolerance."""


class NoClosedForm(HilbertError, ArithmeticError):
    """No formula was found."""


class Undecided(HilbertError, ArithmeticError):
    """A yes-or-no question could be settled neither way."""


class TooLarge(HilbertError, MemoryError):
    """The request is past a stated limit."""

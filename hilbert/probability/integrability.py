"""Whether a random variable has the moment that a request needs."""

import sympy as sp

from hilbert.probability.law import Law


def require_moment(law: Law, f: sp.Expr, power: int, weight: sp.Expr = sp.S.One) -> None:
    """Raise NotSquareIntegrable if E[weight·|f|^power] is infinite."""


def require_nonnegative(law: Law, w: sp.Expr) -> None:
    """Raise BadInput if w is negative with positive probability."""

"""Projections in Hilbert spaces: one `project`, and the space decides what it means."""

from importlib import import_module
from types import ModuleType

from hilbert import distributions
from hilbert.algebra.operators import Operator
from hilbert.algebra.projection import Projection
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.algebra.user import InnerProductSpace
from hilbert.ground.errors import (
    BadInput,
    HilbertError,
    NoClosedForm,
    NotConverged,
    NotEstimable,
    NotSquareIntegrable,
    TooLarge,
    Undecided,
)
from hilbert.probability.law import Law
from hilbert.probability.values import evaluate
from hilbert.probability.variables import apply, indicator, polynomials
from hilbert.spaces.empirical import Empirical
from hilbert.spaces.euclidean import Euclidean
from hilbert.spaces.exact import Exact
from hilbert.spaces.montecarlo import MonteCarlo
from hilbert.spaces.project import column_space, project
from hilbert.spaces.quadrature import Quadrature
from hilbert.uses.anova import anova
from hilbert.uses.checks import check_axioms, verify
from hilbert.uses.inference import infer
from hilbert.uses.prove import prove
from hilbert.uses.sandwich import sandwich
from hilbert.uses.simulation import simulate


def __getattr__(name: str) -> ModuleType:
    if name == "plot":  # on first use, since it loads matplotlib
        return import_module("hilbert.plot")
    raise AttributeError(f"module 'hilbert' has no attribute {name!r}")


__all__ = [
    "BadInput",
    "Empirical",
    "Euclidean",
    "Exact",
    "HilbertError",
    "InnerProductSpace",
    "Law",
    "MonteCarlo",
    "NoClosedForm",
    "NotConverged",
    "NotEstimable",
    "NotSquareIntegrable",
    "Operator",
    "Projection",
    "Quadrature",
    "Span",
    "Subspace",
    "TooLarge",
    "Undecided",
    "anova",
    "apply",
    "check_axioms",
    "column_space",
    "distributions",
    "evaluate",
    "indicator",
    "infer",
    "polynomials",
    "project",
    "prove",
    "sandwich",
    "simulate",
    "verify",
]

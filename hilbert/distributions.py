"""The distributions that may stand in a `Law`. Parameters may be expressions of earlier coordinates."""

from hilbert.probability.families.counts import Bernoulli, Binomial, Poisson
from hilbert.probability.families.density import Density
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.halfline import Exponential, Gamma, LogNormal
from hilbert.probability.families.interval import Beta, Uniform
from hilbert.probability.families.line import Laplace, Normal, StudentT
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.families.unknown import Unknown

__all__ = [
    "Bernoulli",
    "Beta",
    "Binomial",
    "Density",
    "Exponential",
    "Finite",
    "Gamma",
    "Laplace",
    "LogNormal",
    "MultivariateNormal",
    "Normal",
    "Poisson",
    "StudentT",
    "Uniform",
    "Unknown",
]

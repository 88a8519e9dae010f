"""Expectations under a law by numerical integration.

`axes` rewrites the law in standardised variables, `normals` turns the normal ones so that few matter, and
`pieces` splits the integrands into products over independent groups of axes. Each group is integrated by
formula, or by `adaptive` on `panels` that end at the `kinks`.
"""

from hilbert.probability.quadrature.conditioning import conditional
from hilbert.probability.quadrature.integrals import Integrals, integrate_gram, integrate_means

__all__ = ["Integrals", "conditional", "integrate_gram", "integrate_means"]

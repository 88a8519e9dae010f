"""Expectations under a law by numerical integration.

`axes` rewrites the law in standardised variables, `normals` turns the normal ones so that few matter, and
`pieces` splits the integrands into products over independent groups of axes. Each group is integrated by
its `moments`, or by `adaptive` on `panels` that end at the `kinks`. `means` and `gram` put the groups
together.
"""

from hilbert.probability.quadrature.conditioning import conditional
from hilbert.probability.quadrature.gram import integrate_gram
from hilbert.probability.quadrature.means import integrate_means

__all__ = ["conditional", "integrate_gram", "integrate_means"]

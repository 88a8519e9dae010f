"""What the three spaces of a law share."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np
import sympy as sp

from hilbert.algebra.family import Family
from hilbert.algebra.space import Vectors
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import EPS
from hilbert.ground.blocks import single
from hilbert.ground.errors import BadInput, HilbertError, NotSquareIntegrable
from hilbert.ground.printing import latex, listing, text
from hilbert.ground.scalars import exact
from hilbert.probability.distribution import Distribution
from hilbert.probability.evaluation import compute
from hilbert.probability.exact.information import simplest
from hilbert.probability.exact.unknown import Expected
from hilbert.probability.expansion import Expansion, centre_of
from hilbert.probability.integrability import require_moment, require_nonnegative
from hilbert.probability.law import Law
from hilbert.probability.points import Points
from hilbert.probability.values import AtomBlock
from hilbert.probability.variables import variable
from hilbert.spaces.l2 import L2
from hilbert.spaces.measurable import Measurable
from hilbert.spaces.pointwise import PointwiseSolution
from hilbert.spaces.samples import atom_family


class Population(L2):
    """L2 of the law `law`, tilted by `weight`."""

    sampling_error = 0.0  # by how much, relatively, its inner products may differ from the law's

    def __init__(self, law: Law) -> None:
        if not isinstance(law, Law):
            raise BadInput(
                f"{type(self).__name__} needs a Law, such as Law({{X: Normal(0, 1)}}). "
                "For data, use Empirical."
            )
        self.law, self.weight, self.base = law, sp.S.One, self

    def _settings(self) -> tuple[Any, ...]:
        return ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Population) or type(other) is not type(self):
            return False
        return (self.law, self.weight, self._settings()) == (other.law, other.weight, other._settings())

    def __hash__(self) -> int:
        return hash(self.law)

    def _name(self, typeset: bool) -> str:
        kind, coordinates = type(self).__name__, listing(self.law.coordinates, typeset=typeset)
        if typeset:
            weight = "" if self.weight == 1 else rf",\ \text{{weighted by }} {latex(self.weight)}"
            return rf"L_2\left(P_{{{coordinates}}}\right){weight}\quad\text{{({kind})}}"
        return f"{kind}({coordinates})" + ("" if self.weight == 1 else f" weighted by {text(self.weight)}")

    def _is_monomial(self, f: Any) -> bool:
        """Whether f is a product of the law's own symbols. Most terms are, and need no further check."""
        if not isinstance(f, sp.Expr):
            return False
        bases = (g.base if g.is_Pow and g.exp.is_Integer and g.exp.p > 0 else g for g in sp.Mul.make_args(f))
        return all(x.is_Symbol and self.law.symbols.get(x.name) == x for x in bases)

    def variable(self, f: Any) -> sp.Expr:
        if self._is_monomial(f):
            return f
        f = self.law.symbols.get(f, f) if isinstance(f, str) else f
        if isinstance(f, str) or not self.is_exact:
            names = self.law.symbols
            if strangers := sorted({x.name for x in variable(f).free_symbols} - names.keys()):
                raise BadInput(
                    f"The law has no coordinate {strangers[0]!r}; it has {listing(self.law.coordinates)}. "
                    "A string is a name, never a formula, and only Exact keeps other symbols as constants."
                )
        self.law.variable(f)
        return variable(f)

    def own(self, fs: Sequence[sp.Expr], moment: int = 0) -> list[sp.Expr]:
        """The variables in the law's symbols, each known to have that moment."""
        monomials = set(filter(self._is_monomial, fs))
        own = [f if f in monomials else self.law.variable(f) for f in fs]
        if moment:
            symbols = set().union(*(f.free_symbols for f in monomials))
            light = self.weight == 1 and all(
                self.law.bounds(x).defined and not self.law.bounds(x).rate for x in symbols
            )
            for f in own:
                if not (light and f in monomials) and not (self.weight * f).has(Expected):
                    require_moment(self.law, f, moment, self.weight)
        return own

    @staticmethod
    def callers(results: Sequence[sp.Expr], inputs: Sequence[sp.Expr]) -> list[sp.Expr]:
        """The results in the symbols that the inputs use for the same names."""
        symbols = {x.name: x for f in inputs for x in f.free_symbols}
        return [
            f.xreplace({x: symbols[x.name] for x in f.free_symbols if symbols.get(x.name, x) != x})
            for f in results
        ]

    def weighted(self, w: Any) -> Self:
        (w,) = self.own([exact(self.variable(w))], 1)
        if not w.has(Expected):
            require_nonnegative(self.law, w)
        if self.means([w])[0] == 0:
            raise BadInput(f"The weight {text(w)} is zero almost surely. Use one with a positive mean.")
        other = copy.copy(self)
        other.weight = self.weight * w
        return other

    @property
    def relative_weight(self) -> sp.Expr:
        return self.weight if self.weight == 1 else self.weight / self.base.means([self.weight])[0]

    def assumed(self) -> tuple[Any, ...]:
        """What the last answer assumes of the parameters."""
        return ()

    def square_integrable(self, fs: Vectors) -> list[sp.Basic]:
        """What it takes of the parameters for these to be in the space."""
        return []

    def given(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        """E[f | given] under the law itself, in its symbols."""
        raise NotImplementedError

    def conditional(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        own, conditions = self.own([exact(f) for f in fs], 1), self.own([exact(g) for g in given])
        conditions = simplest(conditions, set(self.law.coordinates))
        if self.weight.free_symbols <= {g for g in conditions if g.is_Symbol}:
            return self.callers(self.given(own, conditions), [*fs, *given])
        mass, *sums = self.given([self.weight, *(self.weight * f for f in own)], conditions)
        ratios = PointwiseSolution(
            self.base, exact(sp.Matrix([mass])), exact(sp.Matrix([sums]))
        ).h  # mass may be 0
        return self.callers(list(map(self.tidy, ratios)), [*fs, *given])

    def conditional_covariances(
        self, pairs: Sequence[tuple[sp.Expr, sp.Expr]], given: Sequence[sp.Expr]
    ) -> list[sp.Expr]:
        fs = list(dict.fromkeys(f for pair in pairs for f in pair))
        self.own(fs, 2)
        means = dict(zip(fs, self.conditional(fs, given), strict=True))
        products = self.conditional([f * g for f, g in pairs], given)
        return [
            self.tidy(sp.expand_mul(product - means[f] * means[g]))
            for product, (f, g) in zip(products, pairs, strict=True)
        ]

    def functions(self, given: Sequence[sp.Expr], times: Sequence[sp.Expr] | None) -> Subspace:
        return Measurable(self, given, times)

    def whole(self) -> Subspace:
        return self.functions_of(self.law.coordinates)

    def infinite_difference(self, U: Subspace) -> Any:
        """Closed under multiplication by functions of a continuous variable, U is {0} or infinite."""
        leaves = [leaf.given if isinstance(leaf, Measurable) else [] for leaf in U.leaves()]
        common = (
            self.law.variable(g) for g in leaves[0] if g.is_Symbol and all(g in each for each in leaves)
        )
        rules = [self.law.step(x).rule for x in common if x in self.law.coordinates]
        if any(isinstance(rule, Distribution) and not rule.discrete for rule in rules):
            return 0 if U.projector.is_zero() else math.inf
        return super().infinite_difference(U)

    def probes(self, subspaces: Sequence[Subspace]) -> tuple[Vectors, bool]:
        """A few low powers of the coordinates. They can refute an identity, and never prove one."""
        leaves = [U for part in subspaces for U in part.leaves() if isinstance(U, Measurable)]
        generators = [*(g for U in leaves for g in U.given), *self.law.coordinates[:6]]
        first = list(dict.fromkeys(generators))
        powers = [
            sp.S.One,
            *first,
            *(f * g for i, f in enumerate(first) for g in first[i:]),
            *(f**3 for f in first),
        ]
        factors = dict.fromkeys(b for U in leaves for b in U.times)
        return list(dict.fromkeys([*powers, *(b * f for b in factors for f in powers[: 1 + len(first)])]))[
            :40
        ], False

    def require_scores(self, terms: Vectors, residuals: Vectors) -> None:
        for term in terms:
            for u in residuals:
                try:
                    self.base.own([self.weight * term * u], 2)
                except NotSquareIntegrable as error:
                    raise NotSquareIntegrable(
                        f"The sandwich needs the term {text(term)} times the residual to have a finite "
                        f"variance. {error}"
                    ) from None

    # In floats

    def centre(self, name: str) -> Fraction:
        if (key := ("centre", name)) not in self.law.memo:
            self.law.memo[key] = centre_of(self.law.probe([name])[name])
        centre: Fraction = self.law.memo[key][0]
        return centre

    def expand(self, fs: Sequence[sp.Expr], moment: int = 2) -> Expansion:
        """The variables in atoms that all have the moment; whole, if only the sums have it."""
        own = self.own(fs, moment)
        expansion = Expansion(own, self.centre)
        sums = (
            column
            for f, column in zip(own, expansion.columns, strict=True)
            if not self._is_monomial(f) and f.has(sp.Add)
        )
        atoms, bases = [expansion.atoms[i] for i in set().union(*sums)], shifted(expansion)
        try:
            self.own([sp.Mul(*(bases[g] ** atom.count(g) for g in set(atom))) for atom in atoms], moment)
        except HilbertError:
            return Expansion(own, self.centre, whole=True)
        return expansion

    def draws_noise(self, expansion: Expansion) -> dict[str, float]:
        """The rounding of drawn coordinates, relative to their spread."""
        names = [g.name for g in expansion.generators if g.is_Symbol]
        profiles = {name: self.law.memo["centre", name] for name in names}
        return {
            name: 16 * EPS * (math.fabs(c) / spread if c else 1.0) for name, (c, spread) in profiles.items()
        }

    def block(self, expansion: Expansion, arrays: Any, shape: tuple[int, ...]) -> AtomBlock:
        weights = None if self.weight == 1 else np.broadcast_to(compute(self.weight, arrays), shape)
        return AtomBlock(expansion, Points(arrays, shape), weights, slice(None))

    def replicate(self, fs: Sequence[sp.Expr], shape: tuple[int, int], rng: Any) -> tuple[Expansion, Family]:
        self.law.require_numeric()
        expansion = Expansion(self.own(fs), self.centre)
        names = {x.name for f in (*fs, self.weight) for x in f.free_symbols}
        block = self.block(expansion, self.law.draw(shape, rng, sorted(names)), shape)
        return expansion, atom_family(expansion, single(block), self.draws_noise(expansion))


def shifted(expansion: Expansion) -> list[sp.Expr]:
    """The generators less their centres."""
    pairs = zip(expansion.generators, expansion.centres, strict=True)
    return [g - sp.Rational(c) if c else g for g, c in pairs]

"""The mean over one coordinate of a function that is not a polynomial in it.

The support is cut where the function has kinks. On each piece, each term goes to the family's formulas,
then to the table of integrals, and what is left to the last resort.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp
from sympy.core.relational import Relational

from hilbert.ground import terms as T
from hilbert.ground.symbolic import tidy
from hilbert.probability.distribution import Univariate
from hilbert.probability.exact.facts import Facts, Margin, coefficients
from hilbert.probability.exact.kernels import Interval, Shape, monomial_integral
from hilbert.probability.exact.kinks import (
    Diverges,
    NoFormula,
    alternatives,
    branch,
    first_kink,
    where_positive,
)
from hilbert.probability.exact.rewriting import by_factorials, gathered, is_tame, real_part
from hilbert.probability.exact.series import monomial_sum
from hilbert.probability.families.density import LineDensity
from hilbert.probability.families.halfline import LogNormal
from hilbert.probability.families.line import Normal

MAX_SUM = 5000
_WAVES = sp.sin, sp.cos, sp.sinh, sp.cosh


@dataclass(frozen=True)
class Line:
    """A coordinate x and its family; with none, length or counting. Sums run over low ≤ x < high."""

    x: sp.Symbol
    family: Univariate | None
    discrete: bool
    require: Callable[[Margin, Facts], None]
    last_resort: Callable[[sp.Expr, Interval, bool], sp.Expr] | None

    def mean(self, f: sp.Expr, facts: Facts) -> sp.Expr:
        assert self.family is not None
        low, high = self.family.support
        if isinstance(self.family, LineDensity):
            return replace(self, family=None).over(
                facts.refine(f * self.family.density(self.x)), low, high, facts
            )
        return self.over(facts.refine(f), low, high + int(self.discrete), facts)

    def over(self, f: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr:
        """The part of the mean of f that lies between low and high, which are in order."""
        x, on = self.x, Interval(self.x, low, high, facts, self.require)
        if f == 0 or low == high:
            return sp.S.Zero
        if self.discrete and (high - low).is_Integer and high - low <= 64 and f.free_symbols == {x}:
            return self._written_out(f, low, high)
        # A Piecewise may hold x in its values alone.
        cases = (g.args[0].cond for g in sp.ordered(f.atoms(sp.Piecewise)) if g.has(x))
        outer = (test for condition in cases for test in sp.ordered(condition.atoms(Relational)))
        if (kink := first_kink(f, [x])) is None and (kink := next(outer, None)) is None:
            return self._smooth(f, on)
        test, yes, no = alternatives(f, kink, [x])
        s = test.lhs - test.rhs
        line = coefficients(s, x) or []

        def instead(condition: sp.Basic) -> Callable[[Facts], sp.Expr]:
            return lambda facts: self._by_cases(condition, yes, no, low, high, facts)

        if len(line) == 1:
            return instead(test.func(line[0], 0))(facts)
        if len(line) != 2:
            if self.discrete:
                return self._nonlinear_sum(f, test, s, instead, on)
            if isinstance(test, sp.Eq | sp.Ne):
                return self.over(no if isinstance(test, sp.Eq) else yes, low, high, facts)
            (margin,) = Margin.of(test)
            known = on.inside.decide(margin)
            return instead(where_positive(margin.value, x, low, high) if known is None else sp.S(known))(
                facts
            )

        def cut(slope: int) -> Callable[[Facts], sp.Expr]:
            root = tidy(-line[0] / line[1])
            below, at, above = (yes if test.func(side, 0) else no for side in (-slope, 0, slope))
            if not self.discrete:
                return lambda facts: self._cut([below, above], [root], low, high, facts)
            first, last = (facts.refine(end) for end in (sp.ceiling(root), sp.floor(root) + 1))
            if at is below or at is above:
                return lambda facts: self._cut(
                    [below, above], [last if at is below else first], low, high, facts
                )
            return lambda facts: self._cut([below, at, above], [first, last], low, high, facts)

        return branch(
            facts,
            Margin(line[1], True),
            cut(1),
            lambda facts: branch(facts, Margin(-line[1], True), cut(-1), instead(test.func(line[0], 0))),
        )

    def _by_cases(
        self, condition: sp.Basic, yes: sp.Expr, no: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts
    ) -> sp.Expr:
        """The mean of `yes` where the condition holds and `no` elsewhere. Tests free of x come first."""
        if condition in (sp.true, sp.false):
            return self.over(yes if condition else no, low, high, facts)
        tests = sorted(condition.atoms(Relational), key=sp.count_ops)
        if (test := next((t for t in tests if not t.has(self.x)), None)) is None:
            return self.over(sp.Piecewise((yes, facts.refine(condition)), (no, True)), low, high, facts)

        def case(truth: sp.Basic) -> Callable[[Facts], sp.Expr]:
            return lambda facts: self._by_cases(condition.xreplace({test: truth}), yes, no, low, high, facts)

        if margins := Margin.of(test):
            return branch(facts, margins[0], case(sp.true), case(sp.false))
        if (known := facts.refine(test)) in (sp.true, sp.false):
            return case(known)(facts)
        return sp.Piecewise((case(sp.true)(facts), test), (case(sp.false)(facts), True))

    def _cut(
        self, fs: list[sp.Expr], cuts: list[sp.Expr], low: sp.Expr, high: sp.Expr, facts: Facts
    ) -> sp.Expr:
        """The mean of fs[0] below the first cut, of fs[1] from there to the next, and so on."""
        if not cuts:
            return self.over(fs[0], low, high, facts)
        cut = cuts[0]
        if self.discrete and (cut - low).is_Integer and cut - low > MAX_SUM and not facts.holds(cut - high):
            raise NoFormula(f" with at most {MAX_SUM} terms")

        def inside(facts: Facts) -> sp.Expr:
            return self.over(fs[0], low, cut, facts) + self._cut(fs[1:], cuts[1:], cut, high, facts)

        def above_low(facts: Facts) -> sp.Expr:
            if facts.holds(high - cut):
                return inside(facts)
            return branch(facts, Margin(cut - high, False), lambda k: self.over(fs[0], low, high, k), inside)

        if facts.holds(cut - low) and not facts.holds(low - cut):
            return above_low(facts)
        return branch(
            facts, Margin(low - cut, False), lambda k: self._cut(fs[1:], cuts[1:], low, high, k), above_low
        )

    def _nonlinear_sum(
        self,
        f: sp.Expr,
        test: sp.Basic,
        s: sp.Expr,
        instead: Callable[[sp.Basic], Callable[[Facts], sp.Expr]],
        on: Interval,
    ) -> sp.Expr:
        """Past its last root a polynomial keeps its sign: the terms up to there are written out."""
        c = coefficients(s, self.x)
        if (on.high - on.low).is_Integer:
            return self._written_out(f, on.low, on.high)
        if not (c and all(a.is_number for a in c) and on.low.is_Integer and on.high is sp.oo):
            raise NoFormula
        end = max(
            on.low,
            sp.ceiling(
                2 * max(abs(a / c[-1]) ** sp.Rational(1, len(c) - 1 - i) for i, a in enumerate(c[:-1])) + 1
            ),
        )
        _, yes, no = alternatives(f, first_kink(f, [self.x]), [self.x])
        return self._written_out(f, on.low, end) + self.over(
            yes if test.func(c[-1], 0) else no, end, on.high, on.facts
        )

    def _density(self) -> sp.Expr:
        density = self.family.density(self.x) if self.family else sp.S.One
        if density is None:
            raise NoFormula
        return density

    def _written_out(self, f: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        if high - low > MAX_SUM:
            raise NoFormula
        term = f * self._density()
        return sp.Add(*(term.xreplace({self.x: low + k}) for k in range(high - low)))

    def _smooth(self, f: sp.Expr, on: Interval) -> sp.Expr:
        x, f = self.x, on.inside.refine(f) if not self.discrete else f
        if first_kink(f, [x]) is not None:  # a root of a square
            return self.over(f, on.low, on.high, on.facts)
        f = f.xreplace({g: on.inside.logarithm(g) for g in f.atoms(sp.log) if g.has(x) and not self.discrete})
        waves = {g: g.rewrite(sp.exp) for g in f.atoms(*_WAVES) if len(coefficients(g.args[0], x) or ()) == 2}
        if waves:
            with suppress(NoFormula):
                return real_part(replace(self, last_resort=None)._terms(f.xreplace(waves), on), on.facts)
        return self._terms(f, on)

    def _terms(self, f: sp.Expr, on: Interval) -> sp.Expr:
        total, left, infinite = [], {}, []
        for m, c in gathered(T.terms(f), self.x).items():
            try:
                total.append(T.rational(c) * self._term(m, on))
            except NoFormula as error:
                left[m] = c
                infinite += [m] * isinstance(error, Diverges)
        if len(left) > 1 and len(fewer := T.lowest(left)) < len(left):
            return sp.Add(*total) + self._terms(T.expression(fewer), on)
        # Infinite parts may cancel, but not if they are different powers of x.
        if infinite and (len(left) == 1 or all(g == self.x for g in T.generators(left))):
            raise Diverges
        return sp.Add(*total) + (self._rest(T.expression(left), on) if left else 0)

    def _term(self, m: T.Monomial, on: Interval) -> sp.Expr:
        x, family = self.x, self.family
        if family is None:
            return (monomial_sum if self.discrete else monomial_integral)(m, on)
        f = T.expression({m: 1})
        try:
            return self._by_family(family, Shape.of(m, x), on)
        except Diverges:
            raise
        except NoFormula:
            if self.discrete and (on.high - on.low).is_Integer and not f.has(sp.binomial, sp.factorial):
                return self._written_out(f, on.low, on.high)
        if isinstance(family, LogNormal):
            z = sp.Dummy("z", real=True)
            low = -sp.oo if on.low == 0 else sp.log(on.low)
            normal = Line(z, Normal(*family.parameters), False, self.require, None)
            return normal.over(f.xreplace({x: sp.exp(z)}), low, sp.log(on.high), on.facts)
        weighted = (f * self._density()).replace(sp.binomial, by_factorials)
        return replace(self, family=None, last_resort=None).over(weighted, on.low, on.high, on.facts)

    def _by_family(self, family: Univariate, shape: Shape, on: Interval) -> sp.Expr:
        """xʲ·exp(tx) by the moment generating function, and xʲ on an interval by partial moments."""
        j, q = shape.degree(self.x), coefficients(shape.exponent, self.x)
        if shape.powers or not q or len(q) > 2:
            raise NoFormula
        bottom, top = family.support
        ends = on.low == bottom, on.high == top + int(self.discrete)
        if len(q) == 2 and not (self.discrete or all(ends)):
            raise NoFormula
        if len(q) == 2 and not all(ends):
            if not (ends[1] and on.low.is_Integer):
                raise NoFormula
            f = self.x**j * sp.exp(shape.exponent)
            whole = self._by_family(family, shape._replace(powers={self.x: sp.S(j)}), on._replace(low=bottom))
            return whole - shape.constant * self._written_out(f, bottom, on.low)
        if len(q) == 2:
            self._need(family.mgf_exists(q[1].xreplace({sp.I: sp.S.Zero})), on)
            t = sp.Dummy("t")
            value = None if isinstance(family, Normal) else family.mgf(t)
            value = value if value is None else value.diff(t, j).xreplace({t: q[1]})
        else:
            if not (on.low.is_infinite or on.high.is_infinite) and family.moment_exists(j) is not sp.true:
                raise NoFormula
            self._need(family.moment_exists(j), on)
            upper = family.moment(j) if ends[1] else family.partial_moment(j, on.high - int(self.discrete))
            lower = sp.S.Zero if ends[0] else family.partial_moment(j, on.low - int(self.discrete))
            value = None if upper is None or lower is None else upper - lower
        if value is None or value.has(sp.nan, sp.zoo):
            raise NoFormula
        return shape.constant * sp.exp(q[0]) * on.facts.refine(value)

    def _need(self, claim: sp.Basic, on: Interval) -> None:
        if claim is sp.false:
            raise Diverges if on.low.is_infinite == on.high.is_infinite or not self.discrete else NoFormula
        if claim is not sp.true and not Margin.of(claim):
            raise NoFormula
        for margin in Margin.of(claim):
            self.require(margin, on.facts)

    def _rest(self, f: sp.Expr, on: Interval) -> sp.Expr:
        x, density = self.x, self._density()
        if self.family and self.discrete and (on.high - on.low).is_Integer:
            return self._written_out(f, on.low, on.high)
        if self.last_resort is None:
            raise NoFormula
        centre = (on.low + on.high) / 2
        if on.low.is_infinite and on.high.is_infinite:
            centre = self.family.standard()[0] if self.family else sp.S.Zero
        mirror = {x: 2 * centre - x}
        if (
            not self.discrete
            and centre.is_finite is not False
            and not T.terms(density - density.xreplace(mirror))
        ):
            # By symmetry only the even part counts, as in E[expit(Z)] = 1/2. The mean must exist for that.
            even = T.lowest(T.terms((f + f.xreplace(mirror)) / 2))
            if is_tame(f, x) and all(g == x or not g.has(x) for g in T.generators(even)):
                return replace(self, last_resort=None)._terms(T.expression(even), on)
        return self.last_resort(f * density, on, self.discrete)

"""Checks that can fail: the laws of projection on a fit, and the axioms on an inner product."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hilbert.algebra.solution import tidied
from hilbert.algebra.space import Space, Vectors
from hilbert.algebra.user import adapt
from hilbert.ground.errors import BadInput, Undecided
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import is_zero
from hilbert.ground.table import Displayed, Line, Table


class Check(NamedTuple):
    """`holds` is None if it could not be decided."""

    law: str
    statement: str
    holds: bool | None


@dataclass(frozen=True, repr=False)
class Checks(Displayed):
    title: Line
    checks: tuple[Check, ...]
    tolerance: float  # relative; zero if exact

    @property
    def ok(self) -> bool:
        """Whether every law was seen to hold."""
        return all(check.holds for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def _table(self) -> Table:
        verdicts = {True: "holds", False: "FAILS", None: "undecided"}
        rows = [[check.law, check.statement, verdicts[check.holds]] for check in self.checks]
        note = (
            f"Checked to a relative tolerance of {self.tolerance:.0e}."
            if self.tolerance
            else "Checked exactly."
        )
        return Table(self.title, ["law", "statement", ""], rows, [note])


def _run(title: Line, laws: Iterable[tuple[str, str, Callable[[], bool]]], tolerance: float) -> Checks:
    def verdict(check: Callable[[], bool]) -> bool | None:
        try:
            return bool(check())
        except Undecided:
            return None
        except BadInput:  # the inner product was found to be no such thing
            return False

    return Checks(
        title, tuple(Check(law, statement, verdict(check)) for law, statement, check in laws), tolerance
    )


def _agree(a: Any, b: Any, size: Any, tolerance: float) -> bool:
    if isinstance(a - b, float):
        return bool(abs(a - b) <= tolerance * float(size))
    return is_zero(exact(a - b))


def _at_least(a: Any, b: Any, size: Any, tolerance: float) -> bool:
    if _agree(a, b, size, tolerance):
        return True
    difference = a - b
    if isinstance(difference, float) or difference.is_number:
        return bool(difference > 0)
    if (sign := sp.factor(_real(difference)).is_nonnegative) is None:
        raise Undecided("The sign depends on the parameters.")
    return bool(sign)


def _real(f: sp.Expr) -> sp.Expr:
    return f.xreplace({x: sp.Dummy(real=True) for x in f.free_symbols if x.is_real is None})


def verify(fit: Any) -> Checks:
    """The laws of projection, checked on this fit's target, fitted value and residual.

    >>> from hilbert import project
    >>> verify(project([1, 2, 4], [[1, 0], [1, 1], [1, 2]])).ok
    True
    """
    if not all(hasattr(fit, name) for name in ("subspace", "target", "fitted", "residual")):
        raise BadInput(f"verify needs the result of project, not a {type(fit).__name__}.")
    U, space = fit.subspace, fit.subspace.space
    v, p, u = (space.unstack(x)[0] for x in (fit.target, fit.fitted, fit.residual))

    def Pi(vectors: Vectors) -> Vectors:
        images: Vectors = U.fit(vectors).images
        return images

    def same(a: Vectors, b: Vectors) -> bool:
        return small(space.subtract(a, b))

    def small(vectors: Vectors) -> bool:
        if tolerance == space.tolerance:
            return bool(space.vanish(vectors, v))
        return all(space.norm(a) <= tolerance * space.norm(b) for a, b in zip(vectors, v, strict=True))

    def products(*pairs: tuple[Vectors, Vectors]) -> Any:
        """For each target, the inner products of the pairs, then its own square."""
        return zip(*(map(space.inner, a, b) for a, b in (*pairs, (v, v))), strict=True)

    # Monte Carlo conditions under the law itself, whose inner products its points only approach.
    tolerance = max(space.tolerance, 0.0 if U.finite else getattr(space, "sampling_error", 0.0))
    other = space.add(v, p, 2)
    laws = [
        ("decomposition", "v = Πv + u", lambda: same(space.add(p, u), v)),
        ("membership", "Πv ∈ U", lambda: same(Pi(p), p)),
    ]
    if (W := getattr(fit, "instruments", None)) is not None:
        laws.append(("orthogonal residual", "Π[u | W] ⊥ U", lambda: small(Pi(W.fit(u).images))))
    else:
        laws += [
            ("orthogonal residual", "u ⊥ U", lambda: small(Pi(u))),
            (
                "Pythagoras",
                "‖v‖² = ‖Πv‖² + ‖u‖²",
                lambda: all(_agree(a + b, s, s, tolerance) for a, b, s in products((p, p), (u, u))),
            ),
            (
                "nearest point",
                "‖v − (Πv + m)‖² = ‖u‖² + ‖m‖², m ∈ U",
                lambda: all(
                    _agree(a, b + 4 * c, 9 * s, tolerance)
                    for a, b, c, s in products((space.add(v, p, -3),) * 2, (u, u), (p, p))
                ),
            ),
            ("idempotent", "Π(Πv) = Πv", lambda: same(Pi(Pi(v)), p)),
            ("linear", "Π(v + 2w) = Πv + 2Πw", lambda: same(Pi(other), space.add(p, Pi(p), 2))),
            (
                "self-adjoint",
                "⟨Πv, w⟩ = ⟨v, Πw⟩",
                lambda: all(
                    _agree(a, b, 3 * s, tolerance) for a, b, s in products((p, other), (v, Pi(other)))
                ),
            ),
        ]
    is_exact = isinstance(space.gram(v[:1])[0, 0], sp.Basic) and isinstance(space.gram(p[:1])[0, 0], sp.Basic)
    return _run(Line("The laws of projection on ", U), laws, 0.0 if is_exact else tolerance)


def check_axioms(space: Any, vectors: Any) -> Checks:
    """Whether `space.inner` is a semidefinite inner product, on these vectors and their combinations.

    >>> class Lopsided:
    ...     def inner(self, u, v):
    ...         return u[0] * v[1]
    >>> check_axioms(Lopsided(), [np.array([1.0, 2.0]), np.array([0.0, 1.0])]).ok
    False
    """
    H: Space = adapt(space)
    given = H.vectors(vectors)
    if not (k := len(given)):
        raise BadInput("check_axioms needs at least one vector to try.")
    vs = [given[j : j + 1] for j in range(k)]
    pairs, tolerance = list(itertools.product(range(k), repeat=2)), H.tolerance

    def inner(u: Vectors, v: Vectors) -> Any:
        return H.inner(u[0], v[0])

    G = np.array([inner(vs[i], vs[j]) for i, j in pairs], dtype=object).reshape(k, k)
    is_exact = not any(isinstance(x, float) for x in G.flat)
    lengths = np.zeros(k) if is_exact else np.sqrt(np.abs(G.diagonal().astype(float)))
    size = np.outer(lengths, lengths) + (0 if is_exact else np.abs(G.astype(float)))

    def additive(i: int, j: int) -> bool:
        l = (i + j + 1) % k
        total = inner(H.add(vs[i], vs[j]), vs[l])
        return _agree(total, G[i, l] + G[j, l], size[i, l] + size[j, l], tolerance)

    def homogeneous(i: int, j: int) -> bool:
        return _agree(inner(H.add(vs[i], vs[i], -3), vs[j]), -2 * G[i, j], 4 * size[i, j], tolerance)

    def semidefinite() -> bool:
        if not is_exact:
            scale = np.where(lengths > 0, lengths, 1)
            S = G.astype(float) / np.outer(scale, scale)
            return bool(np.linalg.eigvalsh(S + S.T).min() >= -k * tolerance)
        # Symmetric elimination: each pivot is nonnegative, and a zero one has a zero row.
        S = tidied(G + G.T)
        while S.size:
            pivot, row = S[0, 0], S[0, 1:]
            if not _at_least(pivot, 0, 0, 0) or (is_zero(pivot) and not all(map(is_zero, row))):
                return False
            S = tidied(S[1:, 1:] - (0 if is_zero(pivot) else np.outer(row, row) / pivot))
        return True

    def each(check: Callable[[int, int], bool]) -> Callable[[], bool]:
        return lambda: all(itertools.starmap(check, pairs))

    laws = [
        ("symmetric", "⟨u, v⟩ = ⟨v, u⟩", each(lambda i, j: _agree(G[i, j], G[j, i], size[i, j], tolerance))),
        ("additive", "⟨u + v, w⟩ = ⟨u, w⟩ + ⟨v, w⟩", each(additive)),
        ("homogeneous", "⟨cu, v⟩ = c⟨u, v⟩", each(homogeneous)),
        ("nonnegative", "⟨v, v⟩ ≥ 0 on the span", semidefinite),
        (
            "Cauchy–Schwarz",
            "⟨u, v⟩² ≤ ⟨u, u⟩⟨v, v⟩",
            each(lambda i, j: _at_least(G[i, i] * G[j, j], G[i, j] ** 2, size[i, j] ** 2, tolerance)),
        ),
    ]
    if hasattr(space, "gram"):
        M = H.gram(given)
        laws.append(
            (
                "gram",
                "gram agrees with inner",
                each(lambda i, j: _agree(M[i, j], G[i, j], size[i, j], tolerance)),
            )
        )
    return _run(Line("The axioms of an inner product for ", H), laws, 0.0 if is_exact else tolerance)

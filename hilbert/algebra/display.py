"""How a projection is shown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.printing import decimal, is_long, latex, significant, text
from hilbert.ground.table import Line, Named, Table

if TYPE_CHECKING:
    from hilbert.algebra.projection import LinearProjection, Projection, Solutions

_significant = np.vectorize(significant, otypes=[float])


def fitted(fit: Projection) -> Table:
    """Each target beside its projection."""
    names = fit.space.labels(fit.targets, "v")
    rows = [[names[j], _preview(fit.images[j])] for j in range(len(names))]
    return Table(fit._title(), ["target", "fitted"], rows, _notes(fit))


def coefficients(fit: LinearProjection) -> Table:
    """Each term beside its coefficient, to the digits that are known."""
    solution, (k, p) = fit.solution, fit.solution.alpha.shape
    alpha, header = solution.alpha, ["coef"] if p == 1 else fit.space.labels(fit.targets, "v")
    if not solution.is_exact:
        error = solution.error + fit.unconverged
        alpha = _significant(alpha, error)
        if p == 1:
            alpha, header = np.hstack([alpha, error]), ["coef", "error"]
    elif p == 1 and all(x.is_number for x in alpha.flat) and not all(map(_is_plain, alpha.flat)):
        alpha, header = np.array([[x, float(decimal(x))] for x in alpha.flat], dtype=object), ["coef", "≈"]
    missing = ["not estimable", ""] if p == 1 else ["not estimable"] * p
    rows = [
        [label, *(values if known else missing[: len(header)])]
        for label, values, known in zip(fit.labels, alpha, solution.determined, strict=True)
    ]
    notes: list[str | Line] = [] if fit.unique else [f"Rank {fit.rank} of {k}: {fit._dependent()}."]
    equations = _equations(fit)
    if equations and not fit.unique:
        notes.append("Of the many solutions, α above is the shortest.")
    digits = {"error": 1} if p == 1 else {}
    return Table(fit._title(), ["term", *header], rows, notes + _notes(fit), equations, digits)


def solutions(all_: Solutions) -> Table:
    """The shortest solution beside the directions that can be added to it."""
    blocks = [
        np.array(x).reshape(len(np.array(x)), -1 if np.size(x) else 0) for x in (all_.particular, all_.null)
    ]
    blocks = [x if x.dtype == object else _without_rounding(x, np.abs(x).max(0, initial=0)) for x in blocks]
    header = ["particular"] * blocks[0].shape[1] + [f"null[:, {j}]" for j in range(blocks[1].shape[1])]
    rows = [[term, *row] for term, row in zip(all_.terms, np.hstack(blocks), strict=True)]
    title = "All solutions: particular + null @ t" if blocks[1].size else "The only solution"
    return Table(title, ["term", *header], rows)


def _notes(fit: Projection) -> list[str | Line]:
    provided = [Line("Provided ", list(fit.conditions), ".")] if fit.conditions else []
    return [Line("In ", fit.space, "."), *provided, *fit.space.notes()]


def _is_plain(x: sp.Expr) -> bool:
    """Whether its size can be seen at a glance."""
    return bool(x.is_Rational and x.q < 100)


def _without_rounding(x: Array, scale: Any) -> Array:
    return np.where(np.abs(x) <= 1e-14 * scale, 0.0, x)


def _preview(v: Any) -> Any:
    """A vector as the cell of a table."""
    if isinstance(v, sp.MatrixBase) and v.cols == 1:
        return Line("(", list(v), ")")
    if isinstance(v, np.ndarray) and v.ndim == 1 and v.dtype.kind == "f":
        ends = v if len(v) <= 9 else np.append(v[:8], v[-1])
        return Line("(", list(_without_rounding(ends, np.abs(ends).max(initial=0))), ")")
    if isinstance(v, sp.Basic):
        return v if is_long(v) else v.xreplace({x: sp.Float(x, 6) for x in v.atoms(sp.Float)})
    shown = " ".join(str(v).split())
    return shown if len(shown) <= 80 else shown[:79] + "…"


def _equations(fit: LinearProjection) -> _Equations | None:
    """Mα = ν, if it is small and its inner products are those of the terms themselves."""
    solution, (k, p) = fit.solution, fit.solution.alpha.shape
    if not (0 < k <= 5 and 0 < p <= 3) or fit.absorbed is not None or hasattr(fit, "instruments"):
        return None
    M, alpha, nu = solution.gram, solution.alpha if fit.unique else solution.shortest, solution.cross
    if solution.is_exact:
        matrices = [solution.present(x) for x in (M, alpha, nu)]
        return None if is_long(sp.Tuple(*matrices), 200) else _Equations(matrices)
    if not (np.isfinite(M).all() and np.isfinite(nu).all()):
        return None
    lengths = np.sqrt(M.diagonal())[:, None]
    alpha = _significant(alpha, solution.error) if fit.unique else _without_rounding(alpha, abs(alpha).max(0))
    M, nu = _without_rounding(M, lengths * lengths.T), _without_rounding(nu, lengths * solution.distance)
    return _Equations([sp.Matrix(x).applyfunc(_four_digits) for x in (M, alpha, nu)])


def _four_digits(x: sp.Float) -> sp.Expr:
    short = float(f"{float(x):.4g}")
    return sp.Integer(short) if short.is_integer() and abs(short) < 1e4 else sp.Float(short, 4)


class _Equations(Named):
    def __init__(self, matrices: list[sp.Matrix]) -> None:
        self.matrices = matrices

    def _name(self, typeset: bool) -> str:
        if typeset:
            pairs = zip(self.matrices, ("M", r"\alpha", r"\nu"), strict=True)
            return "{} {} = {}".format(*(rf"\underbrace{{{latex(x)}}}_{{{name}}}" for x, name in pairs))
        M, alpha, nu = map(_bracketed, self.matrices, "Mαν")
        middle = (len(M) - 2) // 2
        lines = [f"  {M[i]} {alpha[i]} {'=' if i == middle else ' '} {nu[i]}".rstrip() for i in range(len(M))]
        return "\n".join(lines) if len(lines[0]) <= 100 else ""


def _bracketed(matrix: sp.Matrix, name: str) -> list[str]:
    """The lines of a matrix in a terminal, and its name beneath."""
    cells = [[text(x) for x in row] for row in matrix.tolist()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [f"[{'  '.join(map(str.rjust, row, widths))}]" for row in cells]
    return [*lines, name.center(len(lines[0]))]

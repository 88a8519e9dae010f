"""Expressions as text and as LaTeX. A user's name is always shown as text."""

import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

_ESCAPES = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": r"\lt ",
    ">": r"\gt ",
    " ": r"\ ",
    "\n": r"\ ",
}
# A letter or Greek letter with a plain subscript, which is typeset as mathematics.
_MATHEMATICAL = re.compile(r"([A-Za-z]+?)(\d*|_[A-Za-z0-9]+)")
_GREEK = frozenset(
    [
        "alpha",
        "beta",
        "gamma",
        "delta",
        "epsilon",
        "zeta",
        "eta",
        "theta",
        "iota",
        "kappa",
        "lambda",
        "mu",
        "nu",
        "xi",
        "pi",
        "rho",
        "sigma",
        "tau",
        "phi",
        "chi",
        "psi",
        "omega",
        "Gamma",
        "Delta",
        "Theta",
        "Lambda",
        "Xi",
        "Pi",
        "Sigma",
        "Phi",
        "Psi",
        "Omega",
    ]
)


def _condition(expr: sp.Piecewise) -> Any:
    """The condition of an indicator; None for any other Piecewise."""
    values = [piece.expr for piece in expr.args]
    return expr.args[0].cond if values == [1, 0] and expr.args[1].cond == sp.true else None


class _Text(StrPrinter):
    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        condition = _condition(expr)
        return self._print_Function(expr) if condition is None else f"1{{{self._print(condition)}}}"  # type: ignore[no-any-return]

    def _print_Equality(self, expr: sp.Eq) -> str:
        return f"{self._print(expr.lhs)} = {self._print(expr.rhs)}"

    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return str(expr.name)


class _Latex(LatexPrinter):
    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        condition = _condition(expr)
        if condition is None:
            return str(super()._print_Piecewise(expr))
        return rf"\mathbf{{1}}\{{{self._print(condition)}\}}"

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        return latex_name(expr.name)

    def _hprint_Function(self, func: str) -> str:
        return str(super()._hprint_Function(func)) if func.isalnum() else latex_name(func)


def latex_name(name: str, upright: bool = False) -> str:
    """A name in LaTeX: `beta_1` as mathematics, anything else as escaped upright text."""
    match = _MATHEMATICAL.fullmatch(name)
    if match and not upright and (len(match[1]) == 1 or match[1] in _GREEK):
        letter = match[1] if len(match[1]) == 1 else "\\" + match[1]
        return letter + (f"_{{{match[2].lstrip('_')}}}" if match[2] else "")
    return r"\mathrm{" + "".join(_ESCAPES.get(character, character) for character in name) + "}"


def text(expr: Any) -> str:
    return expr if isinstance(expr, str) else str(_Text({"full_prec": False}).doprint(expr))


def latex(expr: Any) -> str:
    return latex_name(expr) if isinstance(expr, str) else str(_Latex().doprint(expr))


def listing(items: Any, most: int = 8, typeset: bool = False) -> str:
    """`a, b, c`, abbreviated when long."""
    items, show = list(items), latex if typeset else text
    if len(items) <= most:
        return ", ".join(map(show, items))
    return ", ".join([*map(show, items[: most - 2]), r"\ldots" if typeset else "…", show(items[-1])])

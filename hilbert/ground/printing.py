"""Expressions as text and as LaTeX. A user's name is always shown as text."""

import itertools
import math
import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: "{" + character + "}" for character in "<>+=*:;,.|"},  # or they are spaced as operators
    **{character: rf"\text{{{character}}}" for character in "-'\"`"},
    **dict.fromkeys(" \n\r\t", r"\ "),
    "\\": r"\backslash ",
    "^": r"{}^{\wedge}",
    "~": r"{\sim}",
}
_SPELLED = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|chi|psi|omega"
    "|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega"
)
_GREEK = dict(zip(_SPELLED.split("|"), "αβγδεζηθικλμνξπρστφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))
# One letter, Latin or Greek, with at most a number or a letter for a subscript: this alone is mathematics.
_MATHEMATICAL = re.compile(rf"({_SPELLED}|[A-Za-z])([0-9]*|_[0-9]+|_[A-Za-z])")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# The signs in a name are not arithmetic: private characters stand in for them while the others are replaced.
_HIDDEN, _SHOWN = str.maketrans("*-", "\ue000\ue001"), str.maketrans("*\ue000\ue001", "·*-")
_MOST_NODES = 150  # of an expression that is shown whole
_MOST_BITS = 200  # of a numerator or a denominator


def _condition(expr: sp.Piecewise) -> Any:
    """The condition of an indicator; None for any other Piecewise."""
    values = [piece.expr for piece in expr.args]
    return expr.args[0].cond if values == [1, 0] and expr.args[1].cond == sp.true else None


class _Ordered(Printer):
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        """b − a, not −a + b."""
        terms: list[sp.Expr] = super()._as_ordered_terms(expr, order)
        return (
            terms[::-1] if [term.as_coeff_Mul()[0].is_negative for term in terms] == [True, False] else terms
        )


class _Text(_Ordered, StrPrinter):
    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        condition = _condition(expr)
        return self._print_Function(expr) if condition is None else f"1{{{self._print(condition)}}}"

    def _print_Equality(self, expr: sp.Eq) -> str:
        return f"{self._print(expr.lhs)} = {self._print(expr.rhs)}"

    def _print_Unequality(self, expr: sp.Ne) -> str:
        return f"{self._print(expr.lhs)} ≠ {self._print(expr.rhs)}"

    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return str(expr.name)


class _Blackboard(_Text):
    def _print_Symbol(self, expr: sp.Symbol) -> str:
        match = _MATHEMATICAL.fullmatch(expr.name)
        return _GREEK.get(match[1], match[1]) + match[2] if match else str(expr.name).translate(_HIDDEN)

    def _print_Abs(self, expr: sp.Abs) -> str:
        return f"|{self._print(expr.args[0])}|"

    def _print_Float(self, expr: sp.Float) -> str:
        return f"{float(expr):.6g}"

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "e"

    def _print_Pi(self, expr: sp.Expr) -> str:
        return "π"


class _Latex(_Ordered, LatexPrinter):
    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        condition = _condition(expr)
        if condition is None:
            return str(super()._print_Piecewise(expr))
        return rf"\mathbf{{1}}\{{{self._print(condition)}\}}"

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        return latex_name(expr.name)

    def _print_Mul(self, expr: sp.Expr) -> str:
        # Side by side, two words would read as one.
        words = any(map(is_word, expr.atoms(sp.Symbol)))
        key, before = "mul_symbol_latex", self._settings["mul_symbol_latex"]
        self._settings[key] = r" \cdot " if words else " "
        try:
            return str(super()._print_Mul(expr))
        finally:
            self._settings[key] = before

    def _hprint_Function(self, func: str) -> str:
        return str(super()._hprint_Function(func)) if func.isalnum() else latex_name(func)


def is_word(x: Any) -> bool:
    """Whether x is a symbol whose name is not mathematics."""
    return isinstance(x, sp.Symbol) and not _MATHEMATICAL.fullmatch(x.name)


def latex_name(name: str, upright: bool = False) -> str:
    """A name in LaTeX: `beta_1` as mathematics, anything else as escaped upright text."""
    match = _MATHEMATICAL.fullmatch(name)
    if match and not upright:
        letter = match[1] if len(match[1]) == 1 else "\\" + match[1]
        return letter + (f"_{{{match[2].lstrip('_')}}}" if match[2] else "")
    return r"\mathrm{" + "".join(_ESCAPES.get(character, character) for character in name) + "}"


def text(expr: Any) -> str:
    return expr if isinstance(expr, str) else str(_Text({"full_prec": False}).doprint(expr))


def latex(expr: Any) -> str:
    return latex_name(expr) if isinstance(expr, str) else str(_Latex().doprint(expr))


def blackboard(x: Any) -> str:
    """Plain text with raised powers, X² for X**2, for where nothing is typeset. A list is a listing."""
    if isinstance(x, str):
        return x
    if isinstance(x, list):
        return ", ".join("…" if item is ... else blackboard(item) for item in shortened(x, 4))
    if isinstance(x, sp.Basic | sp.MatrixBase):
        shown = brief(x) if is_long(x) else _Blackboard().doprint(x)
    else:
        shown = repr(x)
    shown = re.sub(r"\*\*([0-9]+)(?![.0-9])", lambda power: power[1].translate(_RAISED), shown)
    for code, sign in {"**": "^", ").perp": ")⊥", "sqrt(": "√(", " - ": " − "}.items():
        shown = shown.replace(code, sign)
    return shown.translate(_SHOWN)


def is_long(expr: Any, most: int = _MOST_NODES) -> bool:
    """Whether an expression is too long to read, found without walking all of it."""
    nodes = list(itertools.islice(sp.preorder_traversal(expr), most + 1))
    sizes = (max(abs(x.p), x.q).bit_length() for x in nodes if isinstance(x, sp.Rational))
    return len(nodes) > most or max(sizes, default=0) > _MOST_BITS


def brief(expr: Any, typeset: bool = False) -> str:
    """`text` or `latex`, with a long number rounded and a long formula cut short."""
    show, dots = (latex, r"\ldots") if typeset else (text, "…")
    expr = sp.ImmutableMatrix(expr) if isinstance(expr, sp.MatrixBase) else expr
    if not isinstance(expr, sp.Basic) or not is_long(expr):
        return show(expr)
    if expr.is_Relational:
        sign = {"!=": (" ≠ ", r" \neq "), "==": (" = ",) * 2}.get(expr.rel_op, (f" {expr.rel_op} ",) * 2)
        return sign[typeset].join(brief(side, typeset) for side in expr.args)
    if getattr(expr, "is_number", False) and not is_long(rounded := decimal(expr)):
        return (r"\approx " if typeset else "≈") + show(rounded)
    if expr.is_Add and (first := [term for term in expr.args[:4] if not is_long(term, 30)]):
        count = f"({len(expr.args):,} terms)"
        return f"{show(sp.Add(*first))} + {dots} " + (rf"\ \text{{{count}}}" if typeset else count)
    return r"\text{(a long formula)}" if typeset else "(a long formula)"


def decimal(x: sp.Expr) -> sp.Expr:
    """Six digits of an exact number, whose terms may cancel in many more than sympy looks at by default."""
    return x.evalf(6, maxn=5000)


def listing(items: Any, most: int = 8, typeset: bool = False) -> str:
    """`a, b, c`, abbreviated when long."""
    return ", ".join(
        (r"\ldots" if typeset else "…") if x is ... else brief(x, typeset) for x in shortened(items, most)
    )


def shortened(items: Any, most: int) -> list[Any]:
    """The items, with `...` in place of all but the first few and the last if there are too many."""
    items = list(items)
    return items if len(items) <= most else [*items[: most - 2], ..., items[-1]]


def significant(x: float, error: float) -> float:
    """x without the digits that its error makes meaningless: zero, if it is no larger than the error."""
    if not (math.isfinite(x) and 0 < error < math.inf):
        return float(x)
    return 0.0 if abs(x) <= error else round(float(x), -math.floor(math.log10(error)))

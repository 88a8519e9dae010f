"""The one way results are shown: a titled table, as text or as HTML with typeset cells."""

import html
import math
import numbers
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from hilbert.ground.errors import HilbertError
from hilbert.ground.printing import blackboard, brief, is_word, shortened
from hilbert.ground.timelimit import OutOfTime, within

_MOST_ROWS = 30
_MOST_COLUMNS = 9
_WIDEST = 60  # a longer cell does not widen its column
_PATIENCE = 3.0  # seconds
_STYLE = (
    # Many viewers run no MathJax on HTML. Until one has put elements in a formula, its plain text shows.
    ".hilbert-math:not(:has(span *))>span{display:none}"
    ".hilbert-math:not(:has(span *))::before{content:attr(data-text);white-space:pre-wrap}"
    "p.hilbert-math::before{font-family:monospace}"
    # MathJax 2, in nbconvert's exports, would measure a cell before filling it and break lines to that width.
    "td .hilbert-math .mjx-test>*{float:none!important}"
)


class Named:
    """An object that shows itself as one line of text or of mathematics."""

    def _name(self, typeset: bool) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._name(False)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self._name(True)}$"


class Line:
    """Words and mathematics in turn: strings, expressions, `Named` objects, and lists of them."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def __repr__(self) -> str:
        return _text(self)


@dataclass(frozen=True)
class Table:
    """Cells are numbers, `Line`s, or the parts of one. The first column holds the rows' names."""

    title: str | Line
    header: Sequence[Any] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str | Line] = ()
    formula: Any = None  # above the table: anything with `_repr_latex_`
    digits: Mapping[str, int] = field(default_factory=dict)  # by header, where six are too many

    def _cells(self, write: Callable[[Any], str]) -> tuple[list[list[str]], list[bool]]:
        """The header, if any, and the rows that are shown; and which columns go to the left."""
        kept = list(self.rows)
        if len(kept) > _MOST_ROWS:
            kept[_MOST_ROWS - 10 : -5] = [[...] * len(kept[0])]
        rows, header = [shortened(row, _MOST_COLUMNS) for row in kept], shortened(self.header, _MOST_COLUMNS)
        left = [j == 0 or not any(map(_is_number, cells)) for j, cells in enumerate(zip(*rows, strict=True))]
        for j, name in enumerate(header):
            for row in rows if name in self.digits else ():
                row[j] = _figure(row[j], self.digits[name]) if isinstance(row[j], float) else row[j]
        return [list(map(write, row)) for row in [header, *rows] if rows and row], left

    def __repr__(self) -> str:
        cells, left = self._cells(_text)
        widths = [min(max(map(_width, column)), _WIDEST) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(_padded, row, widths, left)).rstrip() for row in cells]
        formula = "" if self.formula is None else repr(self.formula)
        return "\n".join(filter(None, [_text(self.title), formula, *lines, *map(_text, self.notes)]))

    def _repr_html_(self) -> str:
        cells, left = self._cells(_html)

        def row(tag: str, cells: list[str]) -> str:
            sides = ("left" if is_left else "right" for is_left in left)
            pairs = zip(cells, sides, strict=True)
            return "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for cell, side in pairs)

        parts = [f"<p><strong>{_html(self.title)}</strong></p>"]
        if self.formula is not None:
            source = self.formula._repr_latex_()[1:-1].removeprefix(r"\displaystyle ")
            parts.append(_math("p", source, repr(self.formula)))
        if cells:
            head = f"<thead><tr>{row('th', cells.pop(0))}</tr></thead>" if self.header else ""
            body = "".join(f"<tr>{row('td', each)}</tr>" for each in cells)
            parts.append(
                f'<table style="margin-left:0;table-layout:auto">{head}<tbody>{body}</tbody></table>'
            )
        parts += [f"<div><small>{_html(note)}</small></div>" for note in self.notes]
        return f"<div><style>{_STYLE}</style>{''.join(parts)}</div>"


class Displayed:
    """A result that shows itself through its `_table`. Showing it never refuses."""

    @property
    def _may_never_end(self) -> bool:
        """Whether the table may start symbolic work, which is cut short. Passes over data are not."""
        return True

    def _title(self) -> str | Line:
        return type(self).__name__

    def _table(self) -> Table:
        raise NotImplementedError

    def _shown(self, write: Callable[[Table], str]) -> str:
        try:
            return write(within(_PATIENCE, self._table) if self._may_never_end else self._table())
        except HilbertError as error:
            note = f"{type(error).__name__}: {error}"
        except OutOfTime:
            note = "The table would take long to compute. Ask for the members that you need."
        return write(Table(self._title(), notes=[note]))

    def __repr__(self) -> str:
        return self._shown(repr)

    def _repr_html_(self) -> str:
        return self._shown(Table._repr_html_)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, numbers.Number) or (isinstance(cell, sp.Expr) and bool(cell.is_number))


def _figure(x: float, digits: int = 6) -> str:
    if math.isnan(x):
        return "NaN"
    # 1234.5 to three digits is 1234, not 1.23e+03.
    whole = len(f"{abs(x):.0f}")
    return f"{x + 0.0:.{max(digits, whole) if whole <= 9 else digits}g}"


def _width(cell: str) -> int:
    """In a terminal."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in cell)


def _padded(cell: str, width: int, left: bool) -> str:
    space = " " * (width - _width(cell))
    return cell + space if left else space + cell


def _joined(cell: Line | list[Any], write: Callable[[Any], str]) -> str:
    return (
        "".join(map(write, cell.parts))
        if isinstance(cell, Line)
        else ", ".join(map(write, shortened(cell, 8)))
    )


def _text(cell: Any) -> str:
    if isinstance(cell, Line | list):
        return _joined(cell, _text)
    if isinstance(cell, float):
        return _figure(cell)
    shown = brief(cell) if isinstance(cell, sp.Basic | sp.MatrixBase) else "…" if cell is ... else str(cell)
    return "".join(" " if unicodedata.category(c) == "Cc" else c for c in shown)


def _math(tag: str, source: str, plain: str) -> str:
    plain = html.escape(plain).replace("$", "&#36;").replace("\\", "&#92;")
    typeset = rf"<span>\(\displaystyle {html.escape(source)}\)</span>"
    return f'<{tag} class="hilbert-math" data-text="{plain}">{typeset}</{tag}>'


def _html(cell: Any) -> str:
    if isinstance(cell, Line | list):
        return _joined(cell, _html)
    if isinstance(cell, sp.Basic | sp.MatrixBase | Named) and not is_word(cell):
        formula = cell._name(True) if isinstance(cell, Named) else brief(cell, typeset=True)
        return _math("span", formula, blackboard(cell))
    # MathJax finds no delimiter across elements, so a name with $ or \( stays text.
    escaped = html.escape(_text(cell))
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")

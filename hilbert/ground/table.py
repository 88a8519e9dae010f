"""The one way results are shown: a titled table, as text or as HTML with typeset cells."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from hilbert.ground.printing import latex, text

_MOST_ROWS = 30


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or sympy expressions. The first column holds the rows' names."""

    title: str
    header: Sequence[Any] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    formula: str = ""  # LaTeX, for a notebook only

    def _shown(self) -> list[Sequence[Any]]:
        rows = list(self.rows)
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS - 10 : -5] = [["…"] * len(rows[0])]
        return rows

    def __repr__(self) -> str:
        cells = [[_text(cell) for cell in row] for row in [self.header, *self._shown()] if len(row)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in cells
        ]
        return "\n".join([self.title, *lines, *self.notes])

    def _repr_html_(self) -> str:
        header = "".join(f"<th>{_html(cell)}</th>" for cell in self.header)
        body = "".join(
            f'<tr><th style="text-align:left">{_html(row[0])}</th>'
            + "".join(f"<td>{_html(cell)}</td>" for cell in row[1:])
            + "</tr>"
            for row in self._shown()
        )
        table = f'<table style="margin-left:0"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>'
        notes = "".join(f"<div><small>{_html(note)}</small></div>" for note in self.notes)
        formula = rf"<div>\(\displaystyle {html.escape(self.formula)}\)</div>" if self.formula else ""
        return f"<div><div><strong>{_html(self.title)}</strong></div>{formula}{table}{notes}</div>"


class Displayed:
    """A result that shows itself through its `_table`."""

    def _table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()


class Named:
    """An object that shows itself as one line of text or of mathematics."""

    def _name(self, typeset: bool) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._name(False)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self._name(True)}$"


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return "NaN" if math.isnan(cell) else f"{cell:.6g}"
    return text(cell) if isinstance(cell, sp.Basic | sp.MatrixBase) else str(cell)


def _html(cell: Any) -> str:
    if isinstance(cell, sp.Basic | sp.MatrixBase):
        return rf"\(\displaystyle {html.escape(latex(cell))}\)"
    # MathJax finds no delimiter across elements, so a name with $ or \( stays text.
    escaped = html.escape(_text(cell))
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")

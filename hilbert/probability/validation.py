"""Checks that a law is one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from hilbert.ground.errors import BadInput
from hilbert.probability.distribution import Distribution
from hilbert.probability.evaluation import compute
from hilbert.probability.steps import Step, blaming

if TYPE_CHECKING:
    from hilbert.probability.law import Law


def validate(law: Law, written: list[Step]) -> tuple[sp.Basic, ...]:
    found = list(law.stated)
    for step in law.steps:
        if isinstance(step.rule, Distribution):
            with blaming(step.symbols):
                for r in step.rule.ranges():
                    if r.margin.is_number:
                        if not r.condition:
                            raise BadInput(r.wording)
                    elif not law.is_numeric(step.names):
                        found.append(r.condition)
                    elif np.any(compute(r.margin, law.probe(r.margin.free_symbols)) < 0):
                        raise BadInput(r.wording)
    return tuple(c for c in dict.fromkeys(found) if c is not sp.true)


def require_consistent(law: Law, symbol: sp.Symbol) -> None:
    """Refuse a symbol whose assumptions the law contradicts."""

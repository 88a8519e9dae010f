"""Random variables that are tables: one number for each level of some columns, of any type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.probability.variables import Applied


class Lookup(Applied):
    """A function given by a table."""

    def values(self, points: Mapping[str, Any], value: Callable[[sp.Basic], Any]) -> Any:
        raise NotImplementedError

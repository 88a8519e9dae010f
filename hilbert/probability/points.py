"""Points at which random variables are evaluated: rows of data, or draws from a law."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.ground.columns import Columns


class Points(Mapping[str, Array]):
    """Each coordinate's values, as floats of one `shape`."""

    def __init__(self, arrays: Mapping[str, Array], shape: tuple[int, ...]) -> None:
        self.arrays, self.shape = arrays, shape

    def raw(self, name: str) -> Array:
        """The values in their own dtype."""
        return self.arrays[name]

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self.raw(name), dtype=float)

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


class DataPoints(Points):
    """Some rows of data. `arrays` has the columns that are used as numbers; the others have only levels."""

    def __init__(
        self, columns: Columns, arrays: Mapping[str, Array], at: Any, shape: tuple[int, ...]
    ) -> None:
        super().__init__(arrays, shape)
        self.columns, self.at = columns, at

    def raw(self, name: str) -> Array:
        values: Array = self.arrays[name][self.at]
        return values

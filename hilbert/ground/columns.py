"""Named columns from any container. A column is read when it is first used."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Mapping
from typing import Any

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.ground.column import COPY_LIMIT, Column, Held, common_index, index_of, library
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import listing


def keys_of(data: Any) -> list[Any] | None:
    """The column names of a frame, table, structured array or mapping; None for anything else."""
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    if isinstance(data, Mapping):
        return list(data)
    if library(data) == "pyarrow":
        return getattr(data, "column_names", None)
    if type(data).__name__ == "LazyFrame":
        raise BadInput("A lazy frame holds no rows yet. Call .collect() on it.")
    return list(data.columns) if library(data) and hasattr(data, "columns") else None


class Columns:
    """`n` rows of data: all the `length` rows given, or those chosen with `keep`."""

    def __init__(self, data: Any) -> None:
        keys = keys_of(data)
        if not keys:
            raise BadInput(
                "Data must have named columns: a pandas, polars or Dask frame, a pyarrow table, a structured "
                f"array or a dict of columns. This {type(data).__name__} has none."
            )
        self.names = [str(key) for key in keys]
        self._keys = dict(zip(self.names, keys, strict=True))
        self._read: dict[str, Column] = {}
        self.rows: Array | None = None
        self.index = index_of(data)
        if isinstance(data, Mapping):
            first = data[keys[0]]
            if isinstance(first, str) or not hasattr(first, "__len__") or getattr(first, "ndim", 1) == 0:
                raise BadInput(f"Column {self.names[0]!r} is not a column. Give one value for each row.")
            self.length, self.index = len(first), index_of(first)
        else:
            self.length = len(data)
        self.n = self.length
        self.borrowed = self.length > COPY_LIMIT // 10
        self._data = self._snapshot(data)
        # Bare arrays can be written to at any time, so their fingerprints are taken now.
        bare = self._keys.items() if self.borrowed and isinstance(data, dict | np.ndarray) else ()
        self._watched = {
            name: Held(data[key].T, borrow=True)
            for name, key in bare
            if type(data[key]) in (np.ndarray, np.memmap) and data[key].ndim and data[key].dtype != object
        }

    def _snapshot(self, data: Any) -> Any:
        """A container that later assignments to the caller's do not reach."""
        if library(data) == "pandas":
            return data.copy(deep=not self.borrowed)
        if library(data) == "polars":
            return data.clone()
        if isinstance(data, dict):
            indexes = (index_of(column) for column in data.values())
            self.index = next((index for index in indexes if index is not None), None)
            return {key: column if self.borrowed else copy.copy(column) for key, column in data.items()}
        return data.copy() if isinstance(data, np.ndarray) and not self.borrowed else data

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            self._read[name] = self.aligned(self.source(name), name)
        return self._read[name]

    def source(self, name: str) -> Any:
        if name not in self._keys:
            close = difflib.get_close_matches(name, self.names, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(self.names, 12)}."
            raise BadInput(f"The data have no column {name!r}. {hint} A string is a name, never a formula.")
        if len(self._keys) < len(self.names) and self.names.count(name) > 1:
            raise BadInput(f"Several columns are named {name!r}. Rename all but one.")
        if name in self._watched:
            self._watched[name].get()
        return self._data[self._keys[name]]

    def aligned(self, data: Any, name: str) -> Column:
        """A column, of these data or from outside, on the rows that are kept."""
        column = Column(data, name, self.borrowed)
        if column.n != self.length:
            raise BadInput(f"{name!r} has {column.n} rows and the data have {self.length}. Make them match.")
        common_index(self.index, column.index, f"the data and {name!r}")
        return column.keep(self.rows)

    def numbers(self, name: str) -> Array:
        """A column of finite numbers."""
        values = self[name].numbers()
        self[name].require_finite()
        return values

    def keep(self, wanted: Array) -> Columns:
        """The same data on the rows where `wanted` is true."""
        if wanted.all():
            return self
        kept = copy.copy(self)
        kept.rows = np.flatnonzero(wanted) if self.rows is None else self.rows[wanted]
        kept.n, kept._read = len(kept.rows), {}
        return kept

    def position(self, row: int) -> int:
        """A kept row's number in the caller's data."""
        return row if self.rows is None else int(self.rows[row])

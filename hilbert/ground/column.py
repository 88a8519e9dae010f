"""One column of data, from any library, read as numbers or as levels."""

from __future__ import annotations

import numbers
from decimal import Decimal
from typing import Any

import numpy as np

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property

COPY_LIMIT = 200_000  # inputs with more entries are held by reference


def library(data: Any) -> str:
    """Which library's container this is, found without importing any of them."""
    for cls in type(data).__mro__:
        if (root := cls.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow", "dask", "numpy"):
            return root
    return ""


def index_of(data: Any) -> Any:
    return data.index if library(data) == "pandas" and hasattr(data, "index") else None


def common_index(first: Any, second: Any, names: str) -> Any:
    """The pandas index that two inputs share, where they have one."""
    if first is None or second is None or first.equals(second):
        return second if first is None else first
    raise BadInput(
        f"The indexes of {names} differ, so their rows may not correspond. "
        "Align them with .reindex or .loc, or pass .to_numpy() to match rows by position."
    )


def precision(dtype: np.dtype[Any]) -> float:
    """The relative size below which a combination of columns of this type is only their rounding."""
    return 2 * float(np.finfo(dtype).eps) if dtype.kind == "f" and dtype.itemsize < 8 else 16 * EPS


class Held:
    """An array kept for later passes: a copy, or if `borrow` a reference with a fingerprint."""

    is_distributed = False

    def __init__(self, values: Array, borrow: bool = False, owned: bool = False) -> None:
        self.borrowed = borrow
        self._values = values if borrow or owned else values.copy(order="K")
        self._fingerprint = self._sample() if borrow else b""
        self.shape, self.dtype = values.shape, values.dtype

    def _sample(self) -> bytes:
        return self._values[..., :: self._values.shape[-1] // 101 + 1].tobytes()

    def get(self) -> Array:
        if self.borrowed and self._sample() != self._fingerprint:
            raise changed()
        return self._values

    def part(self, index: Any) -> Held:
        return Held(self.get()[index], self.borrowed, owned=True)


def changed() -> BadInput:
    return BadInput(
        "The data were changed after they were passed in; large inputs are held by reference. "
        "Build the space and the fit again, or pass a copy."
    )


class Column:
    """`values` are numbers, unless `kind` says what else they are; with `categories` they are codes."""

    def __init__(self, data: Any, name: str, borrow: bool | None = None) -> None:
        self.name, self.index = name, index_of(data)
        if library(data) in ("pandas", "polars") and getattr(data, "shape", ())[1:]:
            data = data[data.columns[0]] if data.shape[1] == 1 else data.to_numpy()
        values, self._missing, self.categories = _READERS.get(library(data), _from_numpy)(data)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise BadInput(f"Column {name!r} has shape {values.shape}. Give one value for each row.")
        if values.dtype == object:
            values, self._missing = _from_objects(values, self._missing)
        elif values.dtype.kind in "mM":
            self._missing = _either(self._missing, np.isnat(values))
        kinds = {"M": "dates", "m": "durations", "c": "complex values"}
        self.kind = "" if values.dtype.kind in "biuf" else kinds.get(values.dtype.kind, "text or objects")
        if self.categories is not None:
            self.kind = "text, dates or categories"
        large = values.size > COPY_LIMIT if borrow is None else borrow
        self.held = Held(values, large and values.dtype != object)
        self.n = len(values)
        self.rows: Array | None = None

    def keep(self, rows: Array | None) -> Column:
        """Restrict the column to these rows. Messages still count rows as the caller does."""
        if rows is not None:
            self.rows, self.held = rows, Held(self.held.get()[rows], owned=True)
            self._missing = None if self._missing is None else self._missing.ravel()[rows]
        return self

    def gaps(self) -> Array:
        values = self.held.get()
        found: Array = np.isnan(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)
        return found if self._missing is None else found | self._missing.ravel()

    def numbers(self) -> Array:
        """The values in their own dtype. NaN and inf are left to `require_finite`, which costs a pass."""
        if self.kind:
            raise BadInput(
                f"Column {self.name!r} holds {self.kind}, not numbers. Convert it to numbers, or use its "
                f"levels through H.indicators({self.name!r}) or H.functions_of({self.name!r})."
            )
        if self._missing is not None and self._missing.any():
            self.require_finite()
        return self.held.get()

    def require_finite(self) -> None:
        if self._first_bad is not None:
            row = self._first_bad if self.rows is None else int(self.rows[self._first_bad])
            label = "" if self.index is None or self.index[row] == row else f" (index {self.index[row]!s})"
            if not self.gaps()[self._first_bad]:
                raise BadInput(f"Column {self.name!r} is infinite in row {row}{label}. Remove or replace it.")
            raise BadInput(
                f"Column {self.name!r} has a missing value (NaN or null) in row {row}{label}. Fill it, or "
                f"drop such rows, as Empirical(data, drop_missing=[{self.name!r}]) does."
            )

    @cached_property
    def _first_bad(self) -> int | None:
        values = self.held.get()
        bad = _either(self._missing, ~np.isfinite(values) if values.dtype.kind == "f" else None)
        return int(bad.argmax()) if bad is not None and bad.any() else None

    @cached_property
    def levels(self) -> tuple[Array, list[Any]]:
        """Each row's level as a number from 0, and the levels that occur, in order."""
        self.require_finite()
        codes, levels = factorize(self.held.get())
        return codes, [self.categories[i] for i in levels] if self.categories is not None else levels


def factorize(values: Array) -> tuple[Array, list[Any]]:
    """Number the distinct values in ascending order; by counting or hashing wherever possible."""
    if values.dtype.kind in "biuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if high - low < 4 * len(values) + 1024 and max(-low, high) < 2**53:
            codes = values.astype(np.intp, copy=False)
            if values.dtype.kind != "f" or (codes == values).all():
                codes = codes - int(low)
                present = np.bincount(codes) > 0
                levels = (np.flatnonzero(present) + int(low)).astype(values.dtype).tolist()
                return codes if present.all() else (np.cumsum(present) - 1)[codes], levels
    if values.dtype.kind in "biufmM":
        unique, codes = np.unique(values, return_inverse=True)
        return codes, list(unique) if values.dtype.kind in "mM" else unique.tolist()
    items = values.tolist()
    try:
        levels = list(dict.fromkeys(items))
    except TypeError as error:
        raise BadInput(f"These values cannot serve as levels: {error}. Convert them to text.") from error
    levels.sort(key=lambda level: (0, level, "") if isinstance(level, numbers.Real) else (1, 0, str(level)))
    position = {level: i for i, level in enumerate(levels)}
    return np.fromiter(map(position.__getitem__, items), np.intp, len(items)), levels


_Read = tuple[Array, Array | None, list[Any] | None]


def _either(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a.ravel() if b is None else a.ravel() | b


def _from_numpy(data: Any) -> _Read:
    if isinstance(data, np.ma.MaskedArray):
        return np.asarray(data), np.ma.getmaskarray(data).copy(), None
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise BadInput("The rows have different lengths. Give one value for each row.") from error
    if values.dtype.kind in "UST" and not isinstance(data, np.ndarray):
        values = np.asarray(data, dtype=object)  # or a NaN among text would become the text "nan"
    return values, None, None


def _from_pandas(data: Any) -> _Read:
    dtype = data.dtype
    if isinstance(dtype, np.dtype):
        return data.to_numpy(), None, None
    array = getattr(data, "array", data)
    missing = np.asarray(array.isna())
    if dtype.name == "category":
        return np.asarray(array.codes), missing, list(dtype.categories)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), missing, None
    if dtype.kind in "biuf" or "decimal" in dtype.name:
        return np.asarray(array), missing, None
    codes, categories = array.factorize(use_na_sentinel=True)
    return _in_order(codes, missing, np.asarray(categories, dtype=object))


def _in_order(codes: Array, missing: Array | None, categories: Array) -> _Read:
    """Codes from a library's own hashing, which is the fastest, renumbered in the order of the levels."""
    ranks, levels = factorize(categories)
    return np.append(ranks, 0)[codes], missing, levels


def _from_polars(data: Any) -> _Read:
    missing = data.is_null().to_numpy() if data.null_count() else None
    if missing is not None and (data.dtype.is_integer() or str(data.dtype) == "Boolean"):
        data = data.fill_null(strategy="zero")
    if str(data.dtype).startswith(("String", "Categorical")):
        import polars

        data = data.cast(str)
        data = data.cast(polars.Enum(data.unique().drop_nulls().sort()))
    if str(data.dtype).startswith("Enum"):
        return data.to_physical().fill_null(0).to_numpy(), missing, list(data.dtype.categories)
    return data.to_numpy(), missing, None


def _from_arrow(data: Any) -> _Read:
    is_coded = hasattr(data.type, "index_type")
    data = data.cast(data.type.value_type) if is_coded else data  # a null may be among the levels
    missing = data.is_null().to_numpy(zero_copy_only=False) if data.null_count else None
    if is_coded or "string" in str(data.type):
        coded = data.dictionary_encode()
        coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
        levels = coded.dictionary.to_numpy(zero_copy_only=False)
        return _in_order(coded.indices.fill_null(-1).to_numpy(), missing, levels)
    if missing is not None and str(data.type).startswith(("int", "uint")):
        data = data.fill_null(0)
    return data.to_numpy(zero_copy_only=False), missing, None


def _from_objects(values: Array, missing: Array | None) -> tuple[Array, Array | None]:
    """Python objects as floats if all are numbers, and their gaps."""
    items = values.tolist()
    types = set(map(type, items))
    if types == {str}:
        return values, missing
    absent = {t for t in types if t.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant")}
    gaps = np.array([type(item) in absent or (item != item) is True for item in items], dtype=bool)
    real = all(
        issubclass(t, numbers.Real | Decimal | np.bool_) or hasattr(t, "_mpf_") for t in types - absent
    )
    if real:
        whole = all(issubclass(t, int) for t in types - absent)
        values = np.where(gaps, 0, values)
        values = values.astype(np.int64 if whole and max(map(abs, values), default=0) < 2**63 else float)
    return values, _either(missing, gaps)


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}

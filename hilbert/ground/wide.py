"""Arrays held to about 35 digits, each entry as a sum of three floats.

Sums and entrywise products recover their rounding errors (Knuth, Dekker). Matrix products cut each
factor into slices so short that BLAS multiplies them without rounding (Ozaki's scheme).
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from hilbert.ground.arrays import Array, power_of_two

PRECISION = 2.0**-112  # of a matrix product, relative to the lengths of the row and the column
_CHUNK = 2048  # the longest sum for which slices of 21 bits multiply exactly


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b, rounded, and its rounding error."""
    s = a + b
    t = s - a
    return s, (a - (s - t)) + (b - t)


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """a·b, rounded, and its rounding error."""
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    p = a * b
    return p, ((a1 * b1 - p) + a1 * b2 + a2 * b1) + a2 * b2


def _halves(a: Any) -> tuple[Any, Any]:
    c = a * (2.0**27 + 1)
    high = c - (c - a)
    return high, a - high


class Wide:
    """An array as the unrounded sum of one to three float arrays, the `words`, largest first."""

    __slots__ = ("words",)
    __array_ufunc__ = None  # so that `array @ wide` comes here

    def __init__(self, *words: Array) -> None:
        self.words = words

    @staticmethod
    def of(a: Any) -> Wide:
        return a if isinstance(a, Wide) else Wide(np.asarray(a, dtype=float))

    @staticmethod
    def exact(entries: Any) -> Wide:
        """From an array of integers, fractions, sympy rationals or mpmath numbers."""
        entries = np.asarray(entries, dtype=object)
        words = np.zeros((3, entries.size))
        for i, entry in enumerate(entries.flat):
            if entry:
                words[:, i] = _words(entry)
        return Wide(*words.reshape(3, *entries.shape))

    def fractions(self) -> Array:
        words: Any = np.frompyfunc(Fraction, 1, 1)(np.array(self.words))
        return np.asarray(words.sum(axis=0))

    @property
    def rounded(self) -> Array:
        return self.words[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.words[0].shape

    @property
    def mT(self) -> Wide:
        return self.map(lambda word: word.mT)

    def map(self, f: Callable[[Array], Array]) -> Wide:
        """Apply to each word a linear map that does not round: indexing, scaling by powers of two."""
        return Wide(*map(f, self.words))

    def __getitem__(self, index: Any) -> Wide:
        return self.map(lambda word: word[index])

    def __neg__(self) -> Wide:
        return self.map(np.negative)

    def __add__(self, other: Any) -> Wide:
        a, b = self._three(), Wide.of(other)._three()
        return _total([a[0], b[0]], [a[1], b[1]], a[2] + b[2])

    __radd__ = __add__

    def __sub__(self, other: Any) -> Wide:
        return self + -Wide.of(other)

    def __rsub__(self, other: Any) -> Wide:
        return Wide.of(other) - self

    def __mul__(self, other: Any) -> Wide:
        a, b = self._three(), Wide.of(other)._three()
        (p, e), (q, f), (r, g) = two_product(a[0], b[0]), two_product(a[0], b[1]), two_product(a[1], b[0])
        return _total([p], [e, q, r], f + g + a[0] * b[2] + a[1] * b[1] + a[2] * b[0])

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Wide:
        divisor = Wide.of(other)
        quotient = Wide(self.rounded / divisor.rounded)
        for _ in range(2):
            quotient += Wide((self - quotient * divisor).rounded / divisor.rounded)
        return quotient

    def __matmul__(self, other: Any) -> Wide:
        """Accurate relative to the largest entries of each row and column: scale the inner index well."""
        right = Wide.of(other).mT
        return _chunked(lambda at: _product(self[..., at], right[..., at]), self.shape[-1])

    def __rmatmul__(self, other: Any) -> Wide:
        return Wide.of(other) @ self

    def _three(self) -> tuple[Any, ...]:
        return (*self.words, 0.0, 0.0)[:3]


def rounded(a: Array | Wide) -> Array:
    return a.rounded if isinstance(a, Wide) else a


def times(a: Wide, b: Wide) -> Wide:
    """The entrywise product to 32 digits, at a quarter of the cost of `*`: enough for a vector's values."""
    x, y = a._three(), b._three()
    p, e = two_product(x[0], y[0])
    return Wide(p, e + (x[0] * y[1] + x[1] * y[0]))


def gram(values: Array | Wide, weights: Array | None = None) -> Wide:
    """Σ weights·vᵢ·vⱼ over the last axis, for the rows vᵢ of `values` and weights ≥ 0."""
    v = Wide.of(values)
    if weights is not None:
        root = np.sqrt(weights)
        square, error = two_product(root, root)
        correction = ((weights - square) - error) / np.where(root > 0, 2 * root, 1)
        v = times(v, Wide(root, correction)[..., None, :])
    return _chunked(lambda at: _square(v[..., at]), v.shape[-1])


def _words(x: Any) -> list[float]:
    if hasattr(x, "_mpf_"):
        sign, mantissa, exponent, _ = x._mpf_
        x = (-1) ** sign * int(mantissa) * Fraction(2) ** exponent
    p, q = int(x.numerator), int(x.denominator)
    words = [0.0, 0.0, 0.0]
    for i in range(3):
        words[i] = p / q
        a, b = words[i].as_integer_ratio()
        p, q = p * b - a * q, q * b
        if not p:
            break
    return words


def _total(large: list[Any], middle: list[Any], small: Any) -> Wide:
    """The sum of terms in three orders of magnitude; only the smallest order is rounded."""
    high, mid = large[0], 0.0
    for term in large[1:]:
        high, error = two_sum(high, term)
        middle = [*middle, error]
    for i, term in enumerate(middle):
        mid, error = two_sum(mid, term) if i else (term, 0.0)
        small = small + error
    high, mid = two_sum(high, mid)
    mid, small = two_sum(mid, small)
    return Wide(*two_sum(high, mid), small)


def _chunked(product: Callable[[slice], Wide], n: int) -> Wide:
    rest = (product(slice(start, start + _CHUNK)) for start in range(_CHUNK, n, _CHUNK))
    return sum(rest, product(slice(_CHUNK)))


def _slices(a: Wide) -> tuple[Array, ...]:
    """Each row as s1 + s2 + s3 + r3, where the sᵢ are short. Also r2 = s3 + r3."""
    head, *tail = a.words
    bits = (53 - max(head.shape[-1] - 1, 1).bit_length()) // 2
    # One allocation, written in place: fresh memory would cost more than the arithmetic.
    s1, s2, s3, r2, r3 = np.empty((5, *head.shape))
    top = np.abs(head, out=s1).max(axis=-1, keepdims=True, initial=0.0)
    # Adding and subtracting `shift` rounds a row to multiples of one power of two.
    shift = power_of_two(top) * (3 * 2.0 ** (52 - bits))

    def cut(rest: Array, level: int, out: Array) -> Array:
        step = shift * 2.0 ** (-bits * level)
        return np.subtract(np.add(rest, step, out=out), step, out=out)

    np.subtract(head, cut(head, 0, s1), out=r2)
    r2 -= cut(r2, 1, s2)
    np.subtract(r2, cut(r2 + tail[0] if tail else r2, 2, s3), out=r3)
    for word in tail:
        r2 += word
        r3 += word
    return s1, s2, s3, r2, r3


def _product(a: Wide, b: Wide) -> Wide:
    """a·bᵀ. Only the last group of products, some 2⁻⁶³ of the whole, is rounded."""
    (a1, a2, a3, ar2, ar3), (b1, b2, b3, br2, br3) = _slices(a), (s.mT for s in _slices(b))
    rest = a1 @ br3 + ar3 @ b1 + a2 @ br2 + ar2 @ (b2 + br2)
    # A slice past the first has a bit to spare, so sums of two such products are exact too.
    return _total([a1 @ b1, a1 @ b2 + a2 @ b1, a1 @ b3 + a3 @ b1, a2 @ b2], [rest], 0.0)


def _square(a: Wide) -> Wide:
    """a·aᵀ, as `_product` but with half the work."""
    s1, s2, s3, r2, r3 = _slices(a)
    head = cross(s1, s1)
    if not (s2.any() or r2.any()):  # indicators and small integers
        return Wide(head)
    p, q, rest = cross(s1, s2), cross(s1, s3), cross(s1, r3) + cross(s2, r2) + cross(r2, r2) / 2
    return _total([head, p + p.mT, q + q.mT, cross(s2, s2)], [rest + rest.mT], 0.0)


def cross(a: Array, b: Array) -> Array:
    """a·bᵀ. Unlike `@`, `dot` lets other threads run when the result is small."""
    product: Array = np.dot(a, b.T) if a.ndim == b.ndim == 2 else a @ b.mT
    return product

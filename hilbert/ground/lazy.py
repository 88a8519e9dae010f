"""A property that is computed on first use.

Python 3.11's own holds one lock for all instances while it computes, which would serialise the threads.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:

    def cached_property(compute: Callable[[Any], T]) -> T:
        """To a type checker, it is an attribute."""

else:

    class cached_property:
        def __init__(self, compute: Any) -> None:
            self.compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.compute.__name__] = self.compute(instance)
            return value

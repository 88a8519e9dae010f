"""`scipy.special`, loaded on first use, because importing it takes as long as importing sympy."""

from typing import Any

import scipy


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # tools that inspect modules must not trigger the import
        raise AttributeError(name)
    return getattr(scipy.special, name)

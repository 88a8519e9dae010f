"""Pictures for a lecture. Each draws on `ax`, or on a new figure, and returns the axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "hilbert.plot needs matplotlib, which comes with the `plot` extra. "
        'Run pip install ".[plot]" in the repository, or pip install matplotlib.'
    ) from error

from hilbert.uses.pictures.curves import curves
from hilbert.uses.pictures.geometry import geometry
from hilbert.uses.pictures.sampling import convergence, sampling

__all__ = ["convergence", "curves", "geometry", "sampling"]

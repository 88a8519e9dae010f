"""The time to start Python and import."""

import subprocess
import sys

from benchmarks.harness import compare


def importing(module):
    return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True).returncode


def rows():
    yield compare("import", importing("hilbert"), {"statsmodels.api": importing("statsmodels.api")}, must=2)

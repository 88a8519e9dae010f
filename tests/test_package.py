"""The package as a whole: its main job, what it imports, and the order of its floors."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hilbert
from hilbert.__main__ import main

ROOT = Path(hilbert.__file__).parent
MAY_IMPORT = {
    "ground": {"ground"},
    "algebra": {"ground", "algebra"},
    "probability": {"ground", "probability"},
    "spaces": {"ground", "algebra", "probability", "spaces"},
    "uses": {"ground", "algebra", "probability", "spaces", "uses"},
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("floor", MAY_IMPORT)
def test_imports_run_one_way(floor):
    names = {name for path in (ROOT / floor).rglob("*.py") for name in imported(path)}
    floors = {name.split(".")[1] for name in names if name.startswith("hilbert.")}
    assert floor in floors
    assert floors <= MAY_IMPORT[floor]


def test_importing_loads_nothing_heavy():
    code = "import sys, hilbert, hilbert.distributions; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "sympy" in loaded
    assert not {"scipy.stats", "scipy.special", "pandas", "matplotlib", "dask"} & set(loaded)


def test_the_main_job(capsys):
    main(["--n", "2000", "--seed", "3"])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    rows = {line[0]: line[1:] for line in lines if line}
    law = hilbert.Law({"X": hilbert.distributions.Uniform(0, 1), "Y": hilbert.distributions.Normal(0, 1)})
    x, noise = law.sample(2000, seed=3).values()
    slope = np.polyfit(x, x**2 + x * noise, 1)[0]
    assert rows["intercept"][0] == "-1/6"
    assert [float(value) for value in rows["slope"]] == pytest.approx([1, 1, 1, slope], abs=1e-3)
    assert float(rows["2000"][1]) == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), (["--n", "1"], 2), (["--seed", "-1"], 2)])
def test_its_options(arguments, status, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == status
    assert "--seed" in "".join(capsys.readouterr())

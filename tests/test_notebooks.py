"""The course runs, and what is stored of it is fit to read."""

import re
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def complaints(notebook):
    return [o for o in outputs(notebook) if o.output_type == "error" or o.get("name") == "stderr"]


def pictures(notebook):
    return [o for o in outputs(notebook) if "image/png" in o.get("data", {})]


def test_the_course_is_all_there():
    assert [path.name[0] for path in NOTEBOOKS] == list("12345678")


@each_notebook
def test_it_runs_without_a_warning(path, tmp_path, monkeypatch):
    """The solutions assert their own claims."""
    monkeypatch.setenv("TQDM_DISABLE", "1")  # a slow machine would show progress on stderr
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = len(pictures(notebook))
    # With no installed kernel to find, Jupyter starts this interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    assert manager.kernel_spec.argv[0] == sys.executable
    NotebookClient(notebook, manager, timeout=120).execute(cleanup_kc=True)
    assert not complaints(notebook)
    assert len(pictures(notebook)) == stored


@each_notebook
def test_it_is_stored_as_run_from_top_to_bottom(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert pictures(notebook)
    assert not complaints(notebook)
    assert not re.search(r"site-packages|ipykernel_\d|iopub| at 0x", path.read_text(encoding="utf-8"))
    assert path.stat().st_size < 300_000

import json
import subprocess
import sys

import pytest

from tests.test_package import ROOT

nbformat = pytest.importorskip("nbformat")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_each_is_stored_after_one_run_from_top_to_bottom(path):
    cells = json.loads(path.read_bytes())["cells"]
    counts = [cell["execution_count"] for cell in cells if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))


def test_the_script_stores_what_ran_and_fails_on_an_error(tmp_path):
    programs = {
        tmp_path / "good.ipynb": "import sys, warnings; warnings.warn('x'); print(sys.prefix[-4:])",
        tmp_path / "bad.ipynb": "1 / 0",
    }
    for path, code in programs.items():
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), path)
    command = [sys.executable, ROOT / "scripts/notebooks.py", "--store", *programs]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "bad.ipynb FAILED" in result.stderr) == (1, True)
    good, bad = (nbformat.read(path, 4).cells[0] for path in programs)
    assert [output.text for output in good.outputs] == [f"{sys.prefix[-4:]}\n"]
    assert (good.metadata, bad.outputs) == ({}, [])

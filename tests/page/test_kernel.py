"""The example notebook in a real kernel, and then some more cells in the same kernel."""

from pathlib import Path

import nbformat
import pytest
from lxml import html
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

EXAMPLE = Path(__file__).parents[2] / "examples" / "tippe-top.ipynb"
BEFORE = """
import sys, matplotlib
settings = dict(dict.items(matplotlib.rcParams))
"""
FIGURE = "results.plot()"
AFTER = {
    "settings": """
assert dict(dict.items(matplotlib.rcParams)) == settings
assert "matplotlib.pyplot" not in sys.modules
""",
    "pyplot": f"import matplotlib.pyplot as plt\n{FIGURE}",
    "inline": f"%matplotlib inline\n{FIGURE}",
    "warning": 'sweep.run(config, {"rpm": 2600, "friction": 0.3, "dt": 0.02}, out="coarse");',
    # The kernel's interrupt is this signal. It is sent once a part of the sweep is stored.
    "interrupted": """
import signal
from sweep.store import Writer
add = Writer.add
def add_and_interrupt(*arguments):
    add(*arguments)
    Writer.add = add
    signal.raise_signal(signal.SIGINT)
Writer.add = add_and_interrupt
spins = {"rpm": [2000, 20000]}  # each needs its own time step, and so is stored on its own
sweep.run(config, spins, out="stopped", overwrite=True)
""",
    "unfinished": 'kept = len(sweep.Results("stopped").runs())\nsweep.Results("stopped")',
    "resumed": """
resumed = sweep.run(config, spins, out="stopped").runs()
assert 0 < kept < len(resumed) and resumed.equals(sweep.run(config, spins, out="whole").runs())
print(len(resumed) - kept)
""",
}


class Recorder(NotebookClient):
    """Also keeps each state that an updated output went through."""

    def process_message(self, msg, cell, cell_index):
        if msg["content"].get("transient", {}).get("display_id"):
            cell.metadata.setdefault("states", []).append(msg["content"]["data"]["text/plain"])
        return super().process_message(msg, cell, cell_index)


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    """Each executed cell by its id."""
    notebook, folder = nbformat.read(EXAMPLE, as_version=4), tmp_path_factory.mktemp("notebook")
    notebook.cells.insert(0, new_code_cell(BEFORE))
    for name, source in AFTER.items():
        tags = ["raises-exception"] if name == "interrupted" else []
        notebook.cells.append(new_code_cell(source, id=name, metadata={"tags": tags}))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # none of the user's profiles or kernels
            patch.setenv(name, str(folder / ".jupyter"))
        Recorder(notebook, startup_timeout=600).execute(cwd=folder)
    return {cell.id: cell for cell in notebook.cells} | {"folder": folder}


def shown(cell):
    """The outputs that take any room."""
    return [it for it in cell.outputs if "data" not in it or any(it.data.values())]


def test_the_example_is_stored_without_outputs():
    notebook = nbformat.read(EXAMPLE, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


# One test, since each worker that took a part of it would have to run the notebook again.
def test_the_example_goes_from_a_body_to_a_page_and_survives_an_interrupt(cells):
    assert cells["setup"].outputs == []  # nothing is installed
    assert cells["device"].outputs[0].text.startswith("sweep computes on ")
    for name in ("top", "map"):
        [output] = shown(cells[name])
        assert len(html.fromstring(output.data["text/html"]).findall(".//img")) == 1
    assert "found" in shown(cells["threshold"])[0].data["text/plain"]
    assert "My tippe top" in (cells["folder"] / "example.html").read_text("utf-8")

    for name in ("plot", "pyplot", "inline"):
        [output] = shown(cells[name])
        assert set(output.data) == {"text/plain", "image/png"}

    for name, stage in (("map", "68 runs"), ("threshold", "runs"), ("page", "again")):
        *working, last = cells[name].metadata["states"]
        assert any(stage in each for each in working) and last == ""

    [warning] = shown(cells["warning"])
    assert "UserWarning" in warning.text and "sweep.run(config" in warning.text

    [error] = shown(cells["interrupted"])
    assert error.ename == "KeyboardInterrupt"
    assert "repeat the call without overwrite=True" in "".join(error.traceback)
    assert "unfinished" in shown(cells["unfinished"])[0].data["text/html"].lower()
    missing = int(shown(cells["resumed"])[0].text)
    assert f"{missing} runs" in cells["resumed"].metadata["states"]

import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from sweep.cli import app
from sweep.errors import InputError


def plot(results, *arguments):
    return CliRunner().invoke(app, ["plot", str(results.path), *arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_default_file_is_named_and_needs_neither_jax_nor_pyplot(grid, tmp_path):
    script = (
        "import sys; from sweep.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert not {'jax', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "plot", grid.path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.startswith("Saved sweep.png: phase diagram by rpm and friction with thresholds")
    assert "tilt=10" in said
    with Image.open(tmp_path / "sweep.png") as image:
        assert image.size == (1440, 1040)


def test_several_runs_and_columns(grid, tmp_path):
    said = plot(grid, "--run", "3", "--run", "7", "--y", "jellett,slip", "--y", "z").stdout
    assert said.startswith("Saved sweep-runs-3-7.png: jellett, slip and z of runs 3 and 7")
    assert (tmp_path / "sweep-runs-3-7.png").exists()


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_the_extension_picks_the_format(grid, tmp_path, name, start):
    plot(grid, "--thresholds", "--save", name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--save figure.jpg", "end the name in .png, .svg or .pdf"),
        ("--save nowhere/figure.png", "there is no folder nowhere"),
        ("--run 9999", "has no run 9999"),
        ("--run 3 tilt=5", "--run names one run"),
        ("--run 3 --y jelett", "did you mean jellett"),
        ("--run 3 --y slip,", "choose from x, y, z"),
        (" ".join(f"--run {n}" for n in range(7)), "from 1 to 6 runs, not 7"),
        ("--run 3 --color max_tilt", "give no NAME=VALUE, --x, --color"),
        ("--y slip", "pick runs with --run"),
        ("--color outcome", "not a numeric column"),
        ("--color max_tlt", "did you mean max_tilt"),
        ("--color rise_time", "null in every run"),
        ("--color max_tilt run_id=3", "only one is selected"),
        ("--color max_tilt --thresholds", "not a numeric column of the thresholds"),
        ("--x drop", "not an axis"),
        ("tilt=7", "There are 5 and 10"),
        ("outcome=diverged", "holds no run with outcome=diverged"),
        ("--thresholds tilt=5", "They were found for 10"),
        ("--thresholds rpm=1200", "lie along rpm"),
        ("--thresholds status=never", "No threshold"),
        ("--thresholds --x friction --y tilt", "tilt is not an axis"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(grid, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        plot(grid, *arguments.split())
    assert not list(tmp_path.iterdir())

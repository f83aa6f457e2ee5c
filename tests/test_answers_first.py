"""A report begins with an answer that suits the body, and fits a screen."""

import re

import numpy as np
import pandas as pd
import pytest

from sweep.cli import app
from sweep.config import bundled_designs
from sweep.report.text import HEIGHT, WIDTH

SPINNER = """
material: brass
shapes:
  - sphere: {radius: 0.002, z: 0.002}
  - cylinder: {radius: 0.015, bottom: 0.003, length: 0.004}
"""
DIE = "material: acrylic\nshapes:\n  - box: {width: 0.016, depth: 0.016, length: 0.016}\n"


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """The first paragraph of what a command prints, and the whole."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        app(command.split(), standalone_mode=False)
        text = capsys.readouterr().out
        if "--explain" not in command:
            assert len(text.splitlines()) <= HEIGHT
            assert max(map(len, text.splitlines())) <= WIDTH
        return " ".join(text.split("\n\n")[0].split()), text

    return run


def stored(name):
    return pd.read_parquet(f"results/{name}/runs.parquet")


def test_a_spinner_gets_its_spin_time_and_no_word_of_flips(report, tmp_path):
    (tmp_path / "mine.yaml").write_text(SPINNER)
    answer, text = report("run mine.yaml rpm=400,500,600 duration=60 sample_rate=0")
    runs = stored("mine")
    assert answer == (
        f"mine stayed up for {runs.fall_time.median():.3g} s, the median of 3 runs. "
        f"The longest was {runs.fall_time.max():.3g} s, at rpm=600."
    )
    assert not re.search("flip|tippe|inverted", text + report("show results/mine --explain")[1])
    answer, text = report("run mine.yaml rpm=600 duration=1 sample_rate=0")
    assert answer == "The run of mine at 600 rpm was still moving after 1 s."
    assert "Held fixed: rpm=600 " in text and "give a longer duration" in text
    assert "tippe" not in report("body mine.yaml")[1]


def test_launches_that_never_stood_are_not_taken_for_long_spins(report, tmp_path):
    (tmp_path / "mine.yaml").write_text(SPINNER)
    answer, _ = report("run mine.yaml rpm=400 tilt=1,2,3,80 duration=60 sample_rate=0")
    times = stored("mine").fall_time.dropna()
    assert answer.startswith(
        f"mine at 400 rpm stayed up for {times.median():.3g} s, the median of the 3 runs that fell"
    )
    assert answer.endswith("The other never stood, or came to rest standing.")


def test_throws_that_time_ran_out_on_are_in_the_first_sentence(report, tmp_path):
    (tmp_path / "die.yaml").write_text(DIE)
    answer, text = report("run die.yaml orientation=1:48:1 drop=0.05 duration=0.7 sample_rate=0")
    runs = stored("die")
    assert answer.endswith(f", but {runs.face.isna().sum()} runs ended on none.")
    assert f"{(~runs.stopped).sum()} runs had yet to stop: try duration=1.4." in text


def test_a_die_gets_its_faces_and_no_word_of_tops(report, tmp_path):
    (tmp_path / "die.yaml").write_text(DIE)
    answer, text = report("run die.yaml orientation=1:48:1 drop=0.05 duration=2 sample_rate=0")
    shares = stored("die").face.value_counts(normalize=True, dropna=False).sort_index()
    assert answer.startswith(f"In 48 runs, die came to rest on {shares.index.notna().sum()} diff")
    assert [f"{it:.1%}" for it in shares] in [line.split() for line in text.splitlines()]
    assert not re.search("upright|fallen|inverted|flip", text)


def test_a_tippe_top_that_is_spun_too_slowly_is_said_not_to_flip(report):
    answer, text = report(
        "run tippe rpm=300,400,500 tilt=5 friction=0.5 restitution=0.5 duration=1"
    )
    assert answer == "None of the 3 runs of tippe at 300 to 500 rpm flipped within 1 s."
    assert "sweep threshold" in text


def test_the_lowest_spin_of_a_grid_is_not_taken_for_a_threshold(report):
    answer, _ = report("run tippe rpm=2400,2600 tilt=5 friction=0.5 restitution=0.5 duration=2")
    assert answer.endswith("The lowest rpm among them is 2400, and none lower was run.")


@pytest.mark.parametrize("seed", range(4))
def test_any_grid_and_any_selection_fit_a_screen(report, seed):
    counts = np.random.default_rng(seed).choice([1, 2, 7, 30], 3)
    ends = {"rpm": (600, 3000), "friction": (0.1, 0.9), "tilt": (1, 30)}
    axes = (
        f"{name}={','.join(f'{it:.3g}' for it in np.linspace(*ends[name], count))}"
        for name, count in zip(ends, counts, strict=True)
    )
    answer, _ = report(f"run tippe {' '.join(axes)} restitution=0.5 duration=1.5 sample_rate=0")
    outcome = stored("tippe").outcome[0]
    for more in ("tilt=1", f"outcome={outcome}", "--color max_tilt"):
        report(f"show results/tippe {more}")
    assert report("show results/tippe --explain")[0] == answer


@pytest.mark.parametrize("name", ["tippe", "dreidel", "rattleback", "vase", "stick"])
def test_a_body_fits_a_screen(report, name):
    assert name in bundled_designs()
    assert report(f"body {name}")[0].startswith(f"{name} weighs ")

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sweep.config import load_design_sweep
from sweep.errors import InputError
from sweep.replay.camera import Camera
from sweep.replay.canvas import Size
from sweep.replay.output import Viewing, save_animation, show_animation
from sweep.replay.sources import choose_runs, live_animation, stored_animation
from sweep.report.observer import Observer
from sweep.store import Results
from validation.drive import invoke, run_command, sweep_command

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def text_at(animation, time):
    return str(animation.frame(time, Size(100, 24), Camera()))


def play(*overrides, at_least=0):
    return live_animation([load_design_sweep("tippe", overrides)], Observer(), at_least)


@pytest.mark.parametrize(
    ("arguments", "ids", "remark"),
    [
        ([], [1], "run 1"),
        (["0"], [0], ""),
        (["1", "0"], [1, 0], ""),
        (["rpm=1000"], [0], "nearest is run 0 (rpm=900)"),
    ],
)
def test_runs_are_chosen_by_id_by_value_or_for_their_flip(folder, arguments, ids, remark):
    chosen, how = choose_runs(Results(folder), arguments)
    assert chosen == ids
    assert remark in how


@pytest.mark.parametrize("arguments", [["0", "rpm=900"], ["0", "1", "1"]])
def test_an_id_does_not_mix_with_values_or_two_others(folder, arguments):
    with pytest.raises(InputError, match="one run id"):
        choose_runs(Results(folder), arguments)


def test_two_stored_runs_are_labelled_by_what_tells_them_apart(folder):
    results = Results(folder)
    text = text_at(stored_animation(results, [0, 1], Observer()), 1.5)
    assert "run 0  rpm=900" in text
    assert "run 1  rpm=2200" in text
    assert text.count("flip") == 1
    assert f"flip {results.run(1)['flip_time']:.2f} s" in text
    assert f"{results.trajectory(1).set_index('t')['tilt_deg'][1.5]:.1f} deg" in text


def test_a_run_without_a_trajectory_looks_as_it_would_with_one(folder, summary_folder):
    kept, again = (
        stored_animation(Results(each), [1], Observer()) for each in (folder, summary_folder)
    )
    assert text_at(again, 1.234) == text_at(kept, 1.234)


def test_a_run_that_comes_out_differently_gets_a_warning(summary_folder):
    class Altered(Results):
        def run(self, run_id):
            run = super().run(run_id)
            run["flip_time"] = 1.75
            return run

    with pytest.warns(UserWarning, match=r"flip_time 0\.\d+ \(stored: 1\.75\)"):
        animation = stored_animation(Altered(summary_folder), [1], Observer())
    assert animation.event_times[0] < 1


def test_a_diverged_run_is_shown_as_far_as_it_goes(folder):
    class Diverged(Results):
        def trajectory(self, run_id):
            samples = super().trajectory(run_id)
            samples.loc[samples["t"] > 0.5, "z"] = np.nan
            return samples

    with pytest.warns(UserWarning, match="only up to 0.5 s"):
        assert "t  0.500 s" in text_at(stored_animation(Diverged(folder), [1], Observer()), 2)


def test_play_shows_the_run_that_a_sweep_stores_and_keeps_going(folder):
    live, kept = play("drop=0.005"), stored_animation(Results(folder), [1], Observer())
    assert live.event_times == kept.event_times
    assert text_at(live, 1.234).splitlines()[:19] == text_at(kept, 1.234).splitlines()[:19]
    assert live.end(time=25) == 40


def test_play_ends_a_second_after_the_top_rests_unless_told_otherwise():
    dropped = ("rpm=0", "tilt=0", "drop=0.2", "restitution=0")
    assert play(*dropped).end() == pytest.approx(np.sqrt(2 * 0.2 / 9.81) + 1, abs=0.03)
    assert play(*dropped, at_least=7).end() == 7
    with pytest.raises(InputError, match="a play ends at 3600 s"):
        play(*dropped, at_least=4000)
    assert play(*dropped, "duration=30", at_least=None).end() == 30


def test_play_takes_two_values_but_not_three():
    assert [clip.labels[1] for clip in play("tilt=5,10").clips] == ["tilt=5", "tilt=10"]
    with pytest.raises(InputError, match="at most two"):
        play("tilt=5,10,20")


@pytest.mark.parametrize(
    "option",
    [
        {"speed": 0},
        {"speed": float("nan")},
        {"at": -1},
        {"at": float("inf")},
        {"at": 1.5},
        {"width": 5},
        {"height": 10**6},
        {"save": Path("flip.mp4")},
        {"save": Path("nowhere", "flip.gif")},
    ],
)
def test_a_bad_option_is_named(animation, option):
    with pytest.raises(InputError, match=f"^--{next(iter(option))}"):
        show_animation(animation, Viewing(**option))


def test_a_gif_too_large_for_memory_is_refused(animation, tmp_path):
    with pytest.raises(InputError, match="35,001 frames"):
        save_animation(animation, Viewing(speed=0.001), tmp_path / "a.gif", Observer())


def test_a_pipe_gets_ten_plain_frames_a_second_without_jax(folder):
    imports = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "FORCE_COLOR": "1"}
    done = run_command("replay", folder, "--width=60", "--height=20", cwd=folder, env=imports)
    lines = done.stdout.splitlines()
    assert len(lines) == 21 * 21 - 1
    assert all(line.isascii() and line.isprintable() and len(line) <= 60 for line in lines)
    assert "t  2.000 s" in lines[-4]
    assert "pyarrow" in done.stderr
    assert " jax" not in done.stderr


def test_a_closed_pipe_is_no_error(folder):
    command = sweep_command("replay", folder, 1, "--speed=0.01")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_save_writes_a_gif_at_the_chosen_speed_and_size(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--save=flip.GIF", "--speed=5", "--width=40", "--height=16", "--style=classic"]
    assert "11 frames" in invoke("replay", folder, *options).stdout
    with Image.open(tmp_path / "flip.GIF") as gif:
        assert (gif.n_frames, gif.size) == (11, (40 * 8 + 16, 16 * 16 + 16))

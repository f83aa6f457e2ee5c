"""Whole clips, simulated from a motion in closed form."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from sweep import fit, track
from sweep.cli import app
from sweep.errors import InputError, SweepError
from validation.clips.cases import MADE_UP, built
from validation.clips.render import Shot, film

SMALL = {"size": (200, 160), "radius": 48, "focal": 600, "samples": 1, "seed": 3}


def filmed(path, name, tilts, seconds, **shot):
    """A body that precesses 22 times a second, while its tilt goes evenly between `tilts`."""
    body, t = built(name), np.linspace(0, seconds, 300)
    angles = np.c_[2 * np.pi * 22 * t, np.radians(np.linspace(*tilts, len(t)))]
    motion = pd.DataFrame(Rotation.from_euler("ZY", angles).as_quat(), columns=[*"xyzw"])
    motion = motion.add_prefix("q").assign(t=t, x=0.01 * t, y=0, z=body.heights(angles[:, 1]))
    return film(path, body.section, motion, Shot(**SMALL | shot))


@pytest.fixture(scope="module")
def egg(tmp_path_factory):
    """An egg that rises on its sharp end, in slow motion, on a phone that is held upright."""
    clip = tmp_path_factory.mktemp("clips") / "egg.mov"
    shot = {"saved_fps": 30, "turns": -1, "dropped": 0.03, "hand": (0.12, 0.18)}
    return clip, filmed(clip, "hen-egg", (110, 130), 0.3, **shot)


def test_an_egg_is_read_the_right_way_up_and_a_hand_is_left_out(egg, tmp_path):
    clip, truth = egg
    with pytest.warns(UserWarning, match="slowed 8 times"):
        found = track(clip, MADE_UP["hen-egg"], fps=240, save=tmp_path / "tilt.csv")
    table = pd.read_csv(tmp_path / "tilt.csv")
    pd.testing.assert_frame_equal(table, found.table)
    rows = pd.merge_asof(table, truth, on="t", direction="nearest", tolerance=1e-5)
    errors = rows["tilt_deg_x"] - rows["tilt_deg_y"]
    assert rows["in_view"].all() and errors.notna().all()
    assert len(rows) > 0.85 * truth["in_view"].sum()
    assert (errors**2).mean() ** 0.5 < 2
    assert (abs(errors) < 3 * rows["tilt_deg_error"]).all()
    assert found.elevation == pytest.approx(Shot.elevation, abs=4)
    assert Image.open(tmp_path / "tilt.png").size == found.contact_sheet.size
    assert found.lines()[0].startswith("The tilt goes from")
    assert f"Tracked {len(rows)} of {len(truth)} frames" in " ".join(found.lines())


def test_another_body_is_refused_and_nothing_is_saved(egg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"Can't track tippe.*--body"):
        app(["track", str(egg[0]), "--body", "tippe", "--fps", "240"], standalone_mode=False)
    assert not list(tmp_path.iterdir())


def test_a_top_that_is_too_small_is_refused(tmp_path):
    filmed(tmp_path / "far.mp4", "tippe", (30, 40), 0.15, radius=7)
    with pytest.raises(InputError, match=r"pixels across.*Move the camera closer"):
        track(tmp_path / "far.mp4", "tippe")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"out": "mine.txt"}, "is a file"),
        ({"out": "mine.txt/fit"}, "Can't write"),
        ({"out": "."}, "holds other things"),
        ({"start": 5}, "leave nothing of egg.mov"),
    ],
)
def test_a_fit_refuses_a_bad_option_before_it_tracks(egg, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sweep.studies.fit.study.track_clip", lambda *_: pytest.fail("tracked"))
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(SweepError, match=words):
        fit({"body": "egg", "parameters": {"rpm": [600, 2000]}}, egg[0], fps=240, **options)
    assert [each.name for each in tmp_path.iterdir()] == ["mine.txt"]


def test_slow_motion_needs_its_rate(egg):
    with pytest.raises(InputError, match=r"plays at 30 frames a second.*--fps 240"):
        track(egg[0], "egg")


def test_a_body_that_is_not_round_is_refused(egg):
    with pytest.raises(InputError, match="solid of revolution"):
        track(egg[0], "rattleback", fps=240)


@pytest.mark.parametrize("name", ["tilt.csv", "tilt.png"])
def test_a_file_of_the_users_is_not_replaced(egg, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="is there already"):
        track(egg[0], "egg", fps=240, save=tmp_path / "tilt.csv")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_without_the_extra_the_rest_imports_and_the_message_says_what_to_install():
    program = (
        "import sys; sys.modules.update(av=None, cv2=None); import sweep.api, sweep.cli;"
        "sweep.track('top.mp4', 'egg')"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'tippe-sweep[video]'" in done.stderr.splitlines()[-1]

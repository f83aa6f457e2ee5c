import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.text import Text

from sweep.replay.animation import Animation
from sweep.replay.camera import Camera
from sweep.replay.canvas import Size
from sweep.replay.output import save_asciicast, save_gif

SIZE = Size(80, 24)


def test_the_panel_reads_out_the_stored_row(animation, stored):
    text = str(animation.frame(0.6, SIZE, Camera()))
    rpm, tilt = re.search(r"t +0\.600 s +(\d+) rpm +tilt +([\d.]+) deg", text).groups()
    assert float(rpm) == pytest.approx(stored["wz"][30] * 30 / np.pi, abs=0.5)
    assert float(tilt) == pytest.approx(stored["tilt_deg"][30], abs=0.05)
    assert "run 7  rpm=2200" in text
    assert text.isascii()


def test_at_the_flip_the_cursor_stands_over_its_mark(animation):
    *_, upper, lower, ruler = animation.frame(0.9, SIZE, Camera()).lines()
    assert upper.index("|") == lower.index("|") == ruler.index("^")
    assert "flip 0.90 s" in ruler
    assert upper[5:20].isspace()  # the tilt starts low and ends high
    assert lower[-10:].isspace()


def test_two_runs_side_by_side_look_as_each_does_alone(animation):
    other = replace(animation.clips[0], labels=["run 8"], events={})
    both = Animation([*animation.clips, other]).frame(0.5, Size(122, 24), Camera()).glyphs
    assert (both[:, :60] == animation.frame(0.5, Size(60, 24), Camera()).glyphs).all()
    assert (both[:, 62:] == Animation([other]).frame(0.5, Size(60, 24), Camera()).glyphs).all()


def test_wide_letters_in_a_name_keep_the_frame_square(animation):
    named = Animation([replace(animation.clips[0], labels=["独楽 cafe\u0301 [red]"])])
    lines = named.frame(0, SIZE, Camera()).lines()
    assert {cell_len(line) for line in lines} == {SIZE.width}
    assert any(line.startswith("独楽 café [red]") for line in lines)


@pytest.mark.parametrize("colors", [ColorSystem.STANDARD, ColorSystem.EIGHT_BIT])
def test_colour_adds_nothing_but_colour(animation, colors):
    frame = animation.frame(0.5, SIZE, Camera(), exposure=0.04)
    assert [Text.from_ansi(line).plain for line in frame.lines(colors)] == frame.lines()
    assert ("38;5;" in "".join(frame.lines(colors))) == (colors == ColorSystem.EIGHT_BIT)


def test_an_asciicast_holds_every_frame_on_time(animation, tmp_path):
    frames = list(animation.frames(0.2, SIZE, Camera()))
    save_asciicast(tmp_path / "a.cast", frames, SIZE, colored=False)
    header, *events = map(json.loads, (tmp_path / "a.cast").read_text().splitlines())
    assert header == {"version": 2, "width": 80, "height": 24}
    assert [time for time, _, _ in events] == pytest.approx(np.arange(8) / 25)
    assert events[-1][1:] == [
        "o",
        "\x1b[H" + "\r\n".join(animation.frame(1.4, SIZE, Camera()).lines()),
    ]


def test_a_gif_has_ink_in_just_the_cells_that_hold_a_character(animation, tmp_path):
    frames = list(animation.frames(0.35, SIZE, Camera()))
    save_gif(tmp_path / "a.gif", frames, SIZE, colored=True)
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (5, 40)
        for index, frame in enumerate(frames):
            gif.seek(index)
            cells = np.array(gif.convert("L"))[8:-8, 8:-8].reshape(24, 16, 80, 8).max(axis=(1, 3))
            assert ((cells > 30) == (frame.glyphs != " ")).all()

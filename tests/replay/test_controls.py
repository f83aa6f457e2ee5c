import pytest

from sweep.replay.camera import Camera
from sweep.replay.canvas import Size
from sweep.replay.controls import FASTEST, SLOWEST, Controls


def after(animation, *keys, **state):
    controls = Controls(animation, Camera(), **state)
    for key in keys:
        controls.press(key)
    return controls


@pytest.mark.parametrize(
    ("keys", "time"),
    [
        (["right"], 0.5),
        (["right", "left", "left"], 0),
        (["right"] * 9, 1.4),
        (["-", "-", "right"], 0.125),
        (["+", "right"], 1),
        (["-", "1", "right"], 0.5),
        ([".", ".", ","], 1 / 30),
        (["end"], 1.4),
        (["end", "home"], 0),
        (["end", " "], 0),
        (["f"], 0.4),
        ([" ", "f"], 0.9),
        ([" ", "end", "F"], 0.9),
    ],
)
def test_keys_move_through_the_run(animation, keys, time):
    assert after(animation, *keys).time == pytest.approx(time)


def test_time_follows_the_clock_at_the_chosen_speed_until_paused(animation):
    controls = after(animation, speed=0.5)
    for elapsed in (0.03, 0.2, 0.07):
        controls.tick(elapsed)
    controls.press(" ")
    controls.tick(1)
    assert controls.time == pytest.approx(0.15)
    assert "paused  x1/2" in str(controls.frame(Size(80, 24)))


def test_speed_and_elevation_have_limits(animation):
    assert after(animation, *"-" * 40).speed == SLOWEST
    assert after(animation, *"+" * 40).speed == FASTEST
    assert after(animation, *["up"] * 20, "d").camera == Camera(azimuth=15, elevation=90)
    assert after(animation, *["down"] * 20, "a").camera == Camera(azimuth=-15, elevation=0)


@pytest.mark.parametrize(("keys", "done"), [([], True), (["d"], False)])
def test_only_an_animation_that_was_left_alone_ends_by_itself(animation, keys, done):
    controls = after(animation, *keys)
    for _ in range(50):
        controls.tick(0.1)
    assert controls.done == done


def test_escape_closes_the_help_before_it_quits(animation):
    assert "orbit the camera" in str(after(animation, "?").frame(Size(80, 24)))
    assert not after(animation, "?", "escape").done
    assert after(animation, "?", "escape", "escape").done


@pytest.mark.parametrize("size", [Size(1, 1), Size(7, 3), Size(21, 16), Size(300, 5), Size(20, 90)])
def test_a_terminal_of_any_size_gets_a_frame_of_that_size(animation, size):
    assert after(animation, "?", time=0.6).frame(size).size == size

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from sweep.replay.camera import Camera
from sweep.replay.playback import Playback
from sweep.replay.solid import exposure_times


def rotations(samples):
    return Rotation.from_quat(np.column_stack([samples[f"q{part}"] for part in "xyzw"]))


def degrees_between(one, other):
    return np.degrees((one * other.inv()).magnitude())


def test_the_motion_passes_through_every_stored_sample(playback, stored):
    shown = playback.at(stored["t"])
    for name, column in stored.items():
        np.testing.assert_allclose(shown[name], column, rtol=1e-9, atol=1e-12, err_msg=name)


def test_slow_motion_follows_the_unbroken_run_where_interpolation_does_not(
    playback, stored, every_step
):
    shown, truth = playback.at(every_step["t"]), rotations(every_step)
    assert degrees_between(rotations(shown), truth).max() < 1
    assert max(abs(shown[axis] - every_step[axis]).max() for axis in "xyz") < 1e-4
    interpolated = Slerp(stored["t"], rotations(stored))(every_step["t"])
    assert degrees_between(interpolated, truth).max() > 90


@pytest.mark.parametrize("rows", [[0, 7, 14, 17], [0, 1, 2], [0, 300, 600], [0]])
def test_any_spacing_of_samples_gives_a_motion_without_jumps(drawing, every_step, rows):
    playback = Playback(drawing, [{name: column[rows] for name, column in every_step.items()}])
    times = np.arange(0, playback.end + 0.001, 0.0002)
    turned = rotations(playback.at(times))
    fastest = np.degrees(2200 * np.pi / 30 * 0.0002)
    assert degrees_between(turned[1:], turned[:-1]).max() < 1.1 * fastest
    assert degrees_between(turned[-1], rotations(every_step)[rows[-1]]) < 1e-6


def test_a_quaternion_stored_with_the_other_sign_is_the_same_motion(drawing, playback, stored):
    signs = np.where(np.arange(len(stored["t"])) % 3, 1, -1)
    mirrored = stored | {name: stored[name] * signs for name in ("qw", "qx", "qy", "qz")}
    times = np.linspace(0, 1.4, 3001)
    shown = rotations(Playback(drawing, [mirrored]).at(times))
    assert degrees_between(shown, rotations(playback.at(times))).max() < 1e-6


def test_chunks_are_taken_only_as_needed_and_do_not_change_the_motion(drawing, every_step):
    samples = {name: column[::2] for name, column in every_step.items()}
    chunks = (
        {name: column[first : first + 50] for name, column in samples.items()}
        for first in range(0, 701, 50)
    )
    streamed = Playback(drawing, chunks)
    streamed.at(np.array([0.1]))
    assert streamed.end < 0.7
    times = np.linspace(0, 1.4, 1001)
    np.testing.assert_array_equal(
        streamed.at(times)["qw"], Playback(drawing, [samples]).at(times)["qw"]
    )


def test_fast_precession_is_strobed_and_slow_motion_is_left_alone(playback):
    solid = playback.drawing.scene
    clock = np.arange(0.2, 0.8, 1 / 30)
    caught = np.array(
        [exposure_times(solid, playback, time, 1 / 30, Camera())[0] for time in clock]
    )
    assert ((caught <= clock) & (caught > clock - 2 / 30)).all()
    x, y, _ = solid.poses(playback.at(caught)).rotation[:, :, 2].T
    assert np.ptp(np.degrees(np.arctan2(y, x)) % 360) < 5
    assert [exposure_times(solid, playback, time, 1 / 300, Camera())[0] for time in clock] == list(
        clock
    )

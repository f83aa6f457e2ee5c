"""The stages of the tracker, each against a closed form."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from sweep.errors import InputError
from sweep.report.observer import Observer
from sweep.studies.track import lock
from sweep.studies.track.clip import Clip, Untrackable, crop, open_clip
from sweep.studies.track.contours import Contours, Profile
from sweep.studies.track.level import level, steadied
from sweep.studies.track.locate import HALF, Crops
from sweep.studies.track.matching import whitening
from sweep.studies.track.pose import Poses
from sweep.studies.track.refine import align
from validation.clips.cases import built

TIMES = np.arange(480) / 240
ALL = np.ones(len(TIMES), bool)


def blank_clip(path, ticks, each_second):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", each_second)
        stream.codec_context.width = stream.codec_context.height = 16
        file.metadata["title"] = "my top"
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"), "rgb24")
            frame.pts, frame.time_base = int(tick), Fraction(1, each_second)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def precession(tilt, turns, frames=None):
    same = np.ones_like(TIMES[:frames])
    azimuth = np.linspace(0, 2 * np.pi * turns, len(same))
    return Poses(0j * same, 50 * same, np.radians(tilt) * same, azimuth, np.radians(12), 0.05)


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    clip = blank_clip(tmp_path / "a.mp4", range(30), 240)
    saved = clip.read_bytes()
    assert b"my top" in saved
    clip.write_bytes(saved.replace(b"my top", b"my t\xf6p"))
    assert len(open_clip(clip, None).times) == 30


def test_uneven_timestamps_are_kept(tmp_path):
    ticks = np.delete(np.rint(np.arange(61) * 2.5), [7, 30, 31])  # 240 a second, on a clock of 600
    clip = open_clip(blank_clip(tmp_path / "a.mov", ticks, 600), 240)
    assert clip.times == pytest.approx(ticks / 600)
    assert clip.fps == pytest.approx(240, rel=0.01)


@pytest.mark.parametrize(
    ("frames", "rate", "fps", "message"),
    [
        (30, 60, None, "how phones save slow motion"),
        (30, 240, 30, "wasn't filmed at 30"),
        (30, 240, 0, "--fps is the rate of filming"),
        (5, 240, None, "has 5 frames"),
    ],
)
def test_a_doubtful_clock_is_refused(tmp_path, frames, rate, fps, message):
    with pytest.raises(InputError, match=message):
        open_clip(blank_clip(tmp_path / "a.mp4", range(frames), rate), fps)


def test_a_speed_ramp_in_the_timestamps_is_refused(tmp_path):
    ticks = np.r_[0:30, 30:300:8]
    with pytest.raises(InputError, match="30 frames a second in one part and 240 in another"):
        open_clip(blank_clip(tmp_path / "a.mov", ticks, 240), 240)


@pytest.mark.parametrize(
    ("turns", "rise", "fast", "at"), [(3, 0, slice(20), r"0\.\d"), (0, 45, slice(-15, None), "15")]
)
def test_a_speed_ramp_in_the_motion_is_refused(tmp_path, turns, rise, fast, at):
    def filmed(steps):
        t = steps.cumsum() / 240
        return replace(
            precession(15, 0), tilt=np.radians(15 + rise * t), azimuth=2 * np.pi * turns * t
        )

    clip, steps = Clip(tmp_path, TIMES, 240, 30), np.ones(len(TIMES))
    lock.require_even_speed(filmed(steps), ALL, clip)
    steps[fast] = 8
    with pytest.raises(Untrackable, match=f"change speed {at}.*normal speed"):
        lock.require_even_speed(filmed(steps), ALL, clip)


def test_on_a_grainy_table_hue_counts_for_more_than_brightness():
    grain = np.random.default_rng(0).normal(128, 25, (1, 60, 60, 1)).repeat(3, axis=3)
    hue, brightness = np.linalg.norm(whitening(grain) @ [[1, 1], [0, 1], [-1, 1]], axis=0)
    assert hue > 5 * brightness


@pytest.mark.parametrize("contents", [b"", b"t,tilt_deg\n0,5\n"])
def test_a_file_that_is_no_video_is_refused(tmp_path, contents):
    (tmp_path / "a.mp4").write_bytes(contents)
    with pytest.raises(InputError, match="can't be read as a video"):
        open_clip(tmp_path / "a.mp4", None)


@pytest.mark.parametrize("zoom", [0.3, 0.9, 1.7])
def test_a_crop_is_centred_and_scaled(zoom):
    y, x = np.mgrid[:250, :250].astype("u1")
    square = crop(np.dstack([x, y, x]), 120.4 + 130.7j, zoom, 20).astype(float)
    assert square[..., :2].mean(axis=(0, 1)) == pytest.approx([120.4, 130.7], abs=0.15)
    assert square[20, -1, 0] - square[20, 0, 0] == pytest.approx(40 / zoom, abs=1)


def test_the_outline_of_a_spheroid_is_an_ellipse():
    profile, angles = Profile(built("egg")), np.radians([0, 31, 90, 140])
    edges, width = Contours.of(profile, 0).seen(angles, 0 * angles, 0), 0.0215 / 0.0285
    length = np.hypot(np.sin(angles), width * np.cos(angles))[:, None]
    radii = np.hypot(edges.at.real / length, edges.at.imag / width)[edges.weight > 0]
    assert radii == pytest.approx(1, abs=0.003)
    assert (edges.outer.sum(axis=1) > 60).all()
    assert profile.symmetric and not Profile(built("hen-egg")).symmetric


def test_a_plain_ball_says_nothing_of_the_tilt_of_a_tippe_top():
    """Its stem points away from the camera, so the error has to be large."""
    body, poses = built("tippe"), precession(102, 0, frames=40)
    poses = replace(poses, azimuth=poses.azimuth - np.pi / 2)
    radius = 50 * 0.015 / (body.reach - poses.perspective * body.center_of_mass)
    ball = np.clip(radius + 0.5 - np.hypot(*np.mgrid[-HALF : HALF + 1, -HALF : HALF + 1]), 0, 1)
    crops = Crops(
        [np.dstack([200 * ball] * 3).astype("u1")] * 40, poses.centre, np.eye(3, dtype="f4")
    )
    fit = align(crops, Contours.of(Profile(body)), poses, TIMES[:40], ALL[:40], (1,), Observer())
    assert fit.agreement().min() > 0.7
    assert np.degrees(fit.tilt_deviations()).min() > 4


@pytest.mark.parametrize(("tilt", "turns"), [(15, 1.3), (80, 50), (165, -4)])
def test_precession_shows_which_way_is_up(tilt, turns):
    true = precession(tilt, turns)
    found, errors = level(true.seen_from(np.radians(21), 0), TIMES, ALL)
    assert (found.elevation, found.roll) == pytest.approx((true.elevation, true.roll), abs=0.003)
    assert found.tilt == pytest.approx(true.tilt, abs=0.003)
    assert np.degrees(errors).max() < 1
    assert lock.precessing(true, ALL, 240).all()


def test_a_stretch_that_is_mirrored_in_depth_is_turned_back():
    true = precession(20, 3)
    axes = true.axes()
    axes[2, 100:300] *= -1
    assert np.degrees(abs(true.with_axes(axes).tilt - true.tilt)).max() > 20
    assert steadied(true.with_axes(axes), TIMES, ALL).tilt == pytest.approx(true.tilt, abs=0.01)


def test_an_axis_leans_through_the_upright():
    start = precession(2, 0)
    moved = start.leaned(np.radians(-5), np.radians(4))
    assert np.degrees(moved.tilt) == pytest.approx(5, abs=0.02)
    assert moved.azimuth == pytest.approx(np.arctan2(4, -3), abs=0.002)


@pytest.mark.parametrize(("tilt", "turns"), [(40, 0), (15, 0.5), (1, 20)])
def test_an_axis_that_does_not_go_round_is_refused(tilt, turns):
    with pytest.raises(Untrackable, match="once round the vertical"):
        lock.precessing(precession(tilt, turns), ALL, 240)

"""The geometry of pictures, against closed forms and an independent ray march."""

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sweep.config import bundled_designs, load_design_sweep
from sweep.models.scene import Poses, SolidScene
from sweep.replay.camera import LIGHT, Camera
from sweep.replay.canvas import RAMP, TEXT, Canvas, Size
from sweep.replay.solid import aim, paint_solid
from sweep.replay.surface import surface_of

SIZES = [Size(80, 19), Size(200, 53)]
SIDE = Camera(elevation=0)


def solid_of(*corners):
    return SolidScene((np.array(corners, float),), poses=None)


ANGLES = np.linspace(0, np.pi, 200)
BALL = solid_of(*zip(np.sin(ANGLES), -np.cos(ANGLES), strict=True))
CAN = solid_of((0, -1), (1, -1), (1, 1), (0, 1))
CUP = solid_of((0, -1), (1, -1), (1, 1), (0.999, 1), (0.999, -0.999), (0, -0.999))


def posed(solid, tilt=0, heading=0, spins=(0,), lift=0, x=0):
    """The solid on the floor, or `lift` above it, at each of `spins` about its own axis."""
    rotation = Rotation.from_euler("ZY", [heading, tilt], degrees=True)
    rotation *= Rotation.from_rotvec(np.outer(spins, [0, 0, 1]), degrees=True)
    if solid.triangles:
        height = lift - rotation[0].apply(solid.triangles.vertices)[:, 2].min()
    else:
        r, z = np.vstack(solid.section).T
        height = (r * np.sin(np.radians(tilt)) - z * np.cos(np.radians(tilt))).max() + lift
    position = np.tile([x, 0, height], (len(spins), 1))
    return Poses(position, rotation.as_matrix(), np.zeros(len(spins)))


def picture(solid, poses, size, camera=SIDE, frame_number=0):
    canvas = Canvas.blank(size)
    paint_solid(canvas, solid, poses, camera, frame_number)
    return canvas


def body_cells(canvas):
    """The solid's inks are all warm, and those of the floor and the trail are not."""
    return (canvas.inks >= 130) & (canvas.inks < 232)


def floor_row(canvas):
    return np.flatnonzero((canvas.glyphs[:, 0] != " ") & (canvas.inks[:, 0] == TEXT))[0]


@pytest.mark.parametrize("size", [Size(24, 9), *SIZES, Size(400, 150)])
def test_a_ball_is_round_with_cells_twice_as_tall_as_wide(size):
    cells = body_cells(picture(BALL, posed(BALL, 37, 100), size, Camera()))
    rows, columns = np.nonzero(cells)
    radius = (np.ptp(columns) + 1) / 2
    row, column = np.indices(cells.shape)
    distance = np.hypot(2 * (row - rows.mean()), column - columns.mean())
    assert radius > 0.75 * size.height
    assert cells[distance < radius - 1].all()
    assert not cells[distance > radius + 1.5].any()


def test_depths_match_a_march_through_the_section(drawing):
    random = np.random.default_rng(1)
    pixel = drawing.body.reach / 40
    surface = surface_of(drawing.scene, pixel)
    matter = shapely.Polygon(drawing.body.section[0] / pixel)
    depths = np.arange(41, -41, -0.02)
    for axes in Rotation.random(8, rng=random).as_matrix():
        pixels = random.uniform(-35, 35, (60, 2))
        origins = pixels @ axes[:2]
        x, y, z = np.moveaxis(origins[:, None] + depths[:, None] * axes[2], 2, 0)
        inside = shapely.contains_xy(matter, np.hypot(x, y), z)
        marched = np.where(inside.any(axis=1), depths[inside.argmax(axis=1)], -np.inf)
        agree = np.isclose(surface.cast(*pixels.T, axes).depth, marched, rtol=0, atol=0.6)
        assert agree.mean() > 0.95  # a grazing ray may go either way


@pytest.mark.parametrize("tilt", [0, 15, 45, 75, 90, 135, 180])
@pytest.mark.parametrize("solid", [CAN, CUP, solid_of((0, -1), (1, 0), (0, 1))])
def test_no_holes_in_thin_walls_or_in_faces_seen_edge_on(solid, tilt):
    for size in (Size(31, 11), Size(120, 40)):
        cells = body_cells(picture(solid, posed(solid, tilt, heading=-90), size))
        assert ndimage.label(cells)[1] == 1
        assert (ndimage.binary_fill_holes(cells) == cells).all()


@pytest.mark.parametrize("tilt", [0, 20, 50, 90])
def test_a_needle_thinner_than_a_cell_is_unbroken(tilt):
    needle = solid_of((0, -1), (0.001, -1), (0.001, 1), (0, 1))
    cells = body_cells(picture(needle, posed(needle, tilt), SIZES[0]))
    assert ndimage.label(cells, np.ones((3, 3)))[1] == 1
    assert cells.sum() >= 15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(bundled_designs()))
def test_every_bundled_body_is_in_sight_from_anywhere(name):
    sweep = load_design_sweep(name)
    solid = sweep.model.drawing(sweep.runs(sweep.points.rows()), dt=0.001).scene
    random = np.random.default_rng(list(name.encode()))
    for _ in range(5):
        size = Size(int(random.integers(20, 130)), int(random.integers(8, 40)))
        poses = posed(solid, *random.uniform(0, 180, 2), lift=random.choice([0, 3]))
        camera = Camera(random.uniform(0, 360), random.uniform(5, 90))
        assert body_cells(picture(solid, poses, size, camera)).any()


def test_a_hollow_is_seen_into_and_a_ring_is_seen_through():
    straight_down = (np.zeros(1), np.zeros(1), np.eye(3))
    assert surface_of(CUP, 0.1).cast(*straight_down).depth == pytest.approx(-10, abs=0.11)
    ring = solid_of((0.5, 0), (1, 0), (1, 0.2), (0.5, 0.2))
    assert surface_of(ring, 0.1).cast(*straight_down).depth == -np.inf


@pytest.mark.parametrize("azimuth", [0, 130])
def test_the_brightest_spot_of_a_ball_faces_the_light(azimuth):
    poses = posed(BALL, spins=[azimuth + 210])  # with the stripe at the back
    canvas = picture(BALL, poses, SIZES[1], Camera(azimuth))
    rows, columns = np.nonzero(body_cells(canvas))
    bright_rows, bright_columns = np.nonzero(canvas.glyphs == RAMP[-1])
    offset = [bright_columns.mean() - columns.mean(), 2 * (rows.mean() - bright_rows.mean())]
    assert np.divide(offset, np.ptp(columns) / 2) == pytest.approx(LIGHT[:2], abs=0.08)


@pytest.mark.parametrize("size", SIZES)
def test_the_flipping_top_fits_and_touches_the_floor(playback, size):
    solid = playback.drawing.scene
    for time in np.arange(0.3, 1.4, 0.07):
        canvas = picture(solid, solid.poses(playback.at(np.array([time]))), size)
        rows = np.flatnonzero(body_cells(canvas).any(axis=1))
        assert rows[0] > 0
        assert abs(rows[-1] + 0.5 - floor_row(canvas)) <= 1.5


@pytest.mark.parametrize("size", SIZES)
def test_the_stem_is_up_at_the_start_and_down_after_the_flip(playback, size):
    def widths(time):
        poses = playback.drawing.scene.poses(playback.at(np.array([time])))
        counts = body_cells(picture(playback.drawing.scene, poses, size, Camera())).sum(axis=1)
        return counts[counts > 0] / counts.max()

    start, standing = widths(0), widths(1.4)
    stem = len(start) // 8 + 1
    assert start[:stem].max() < 0.35 < 0.45 < start[-stem:].max()  # 8 mm of 30 mm is 0.27
    assert standing[-stem:].max() < 0.35 < 0.45 < standing[:stem].max()


def test_a_hop_opens_a_gap_and_a_leap_is_followed():
    def bottom(lift):
        canvas = picture(BALL, posed(BALL, lift=lift), SIZES[1])
        return np.flatnonzero(body_cells(canvas).any(axis=1))[-1], canvas

    resting, on_floor = bottom(0)
    hopping, in_air = bottom(0.1)
    assert floor_row(in_air) == floor_row(on_floor)
    pixel = aim(SIDE, BALL, np.zeros(3), np.eye(3), SIZES[1]).pixel
    assert resting - hopping == pytest.approx(0.1 / pixel / 2, abs=1)
    assert body_cells(bottom(50)[1]).sum() == pytest.approx(body_cells(on_floor).sum(), rel=0.02)


def test_travel_moves_the_floor_under_a_centred_top():
    pixel = aim(SIDE, BALL, np.zeros(3), np.eye(3), SIZES[0]).pixel
    here, there = (picture(BALL, posed(BALL, x=x), SIZES[0]) for x in (0, 5 * pixel))
    assert (body_cells(here) == body_cells(there)).all()
    assert (here.glyphs[floor_row(here), 5:25] == there.glyphs[floor_row(here), :20]).all()
    tiled = [str(picture(BALL, posed(BALL, x=x), SIZES[0], Camera())) for x in (0, 5 * pixel)]
    assert tiled[0] != tiled[1]


@pytest.mark.parametrize("turn", [360, 179.9, 100])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_fast_stripe_is_seen_to_turn_the_right_way(direction, turn):
    poses = posed(BALL, spins=np.linspace(0, -turn * direction, 20))
    plain = picture(BALL, posed(BALL, spins=[210]), SIZES[0]).glyphs
    frames = [picture(BALL, poses, SIZES[0], frame_number=n).glyphs for n in (1, 2, 3)]
    stripes = [np.nonzero(frame != plain)[1].mean() for frame in frames]
    assert (np.diff(stripes) * direction > 3).all()


def test_without_colour_the_stripe_is_no_shade_and_a_hollow_is_empty():
    canvas = picture(CUP, posed(CUP), SIZES[0], Camera())
    cells = set(canvas.glyphs[body_cells(canvas)])
    assert cells - {*RAMP, "'", '"'} == {"X", " "}


def test_a_precessing_stem_leaves_a_trail_on_the_far_side(drawing):
    turn = [posed(drawing.scene, 90, heading) for heading in np.linspace(180, -180, 20)]
    precessing = Poses(*(np.concatenate(column) for column in zip(*turn, strict=True)))
    sharp, blurred = (picture(drawing.scene, poses, SIZES[0]) for poses in (turn[0], precessing))
    assert (body_cells(sharp) == body_cells(blurred)).all()
    left = np.nonzero(body_cells(sharp))[1].min()
    trail = np.nonzero((blurred.glyphs != sharp.glyphs) & ~body_cells(blurred))[1]
    assert trail.max() == pytest.approx(79 - left, abs=1)
    assert ndimage.label(blurred.inks == 245, np.ones((3, 3)))[1] == 1  # one unbroken line


def test_the_classic_style_has_near_and_far_points_over_a_dashed_line(drawing):
    style = Camera(style="classic")
    toward, away = (picture(BALL, posed(BALL, 90, side), SIZES[0], style) for side in (-90, 90))
    assert set(toward.glyphs.flat) == set(away.glyphs.flat) == set("@:-= ")
    near, far = (
        picture(drawing.scene, posed(drawing.scene, 90, heading), SIZES[1], style).glyphs
        for heading in (-30, 30)
    )
    stem = np.nonzero(far == ":")[1].max() - 5
    assert "@" in near[:, stem:]
    assert "@" not in far[:, stem:]

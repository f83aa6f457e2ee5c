from itertools import pairwise

import numpy as np
import pytest
import shapely

from sweep.bodies.body import loops_of
from sweep.errors import FieldError
from tests.bodies import reference
from tests.bodies.reference import TILTS, build, bundled, contact_points, depths, down, support


def random_shapes(seed):
    """One to five shapes. Odd seeds use round numbers, so that edges coincide and touch."""
    rng = np.random.default_rng(seed)

    def draw(low=0.25, high=1.0):
        value = rng.uniform(low, high)
        return round(value * 4) / 4 if seed % 2 else value

    shapes = []
    for index in range(rng.integers(1, 6)):
        at, radius, length = draw(-1, 1), draw(), draw(0.25, 2)
        kinds = {
            "sphere": {"radius": radius, "z": at},
            "cylinder": {"radius": radius, "bottom": at, "length": length},
            "cone": {
                "bottom_radius": draw(0),
                "top_radius": radius,
                "bottom": at,
                "length": length,
            },
            "torus": {"radius": radius + draw(0, 0.5), "tube_radius": radius, "z": at},
            "spheroid": {"radius": radius, "length": length, "z": at},
            "egg": {"radius": radius, "below": draw(), "above": draw(), "z": at},
            "profile": {"points": [[draw(), z] for z in (0, 0.25, 0.5, 1)], "z": at},
        }
        kind = str(rng.choice(list(kinds)))
        density = int(rng.choice([0, 1, 3])) if index else 2
        shapes.append({kind: kinds[kind] | {"density": density}})
    return shapes


@pytest.mark.parametrize("seed", range(60))
def test_random_shapes_agree_with_fine_polygons(seed):
    shapes = random_shapes(seed)
    regions = reference.regions(shapes)
    if not regions:
        with pytest.raises(FieldError, match="nothing is left"):
            build(shapes=shapes)
        return
    body = build(shapes=shapes)

    mass, first, second, axial = (
        sum(density * reference.moment(loops_of(region), *powers) for region, density in regions)
        for powers in ((0, 0), (0, 1), (0, 2), (2, 0))
    )
    assert body.mass == pytest.approx(mass, rel=1e-5)
    assert body.center_of_mass == pytest.approx(first / mass, abs=1e-5)
    assert body.inertia_axial == pytest.approx(axial, rel=1e-5)
    assert body.inertia_x == pytest.approx(axial / 2 + second - first**2 / mass, rel=1e-5)

    matter = shapely.union_all([region for region, _ in regions])
    assert reference.moment(body.section, 0) == pytest.approx(
        reference.moment(loops_of(matter), 0), rel=5e-3
    )
    points = shapely.get_coordinates(matter.convex_hull)
    # Where a cut is tangent to the surface, the polygons' knife edge falls short of the real one.
    tolerance = 2e-3 if seed % 2 else 1e-5
    assert depths(body).max(axis=0) == pytest.approx(support(points), abs=tolerance)

    # Whatever a support puts on or next to the floor is a real point, and no point counts twice.
    near_floor = depths(body) > depths(body).max(axis=0) - 1e-6
    touching = contact_points(body)[near_floor]
    assert (
        shapely.distance(shapely.points(np.c_[abs(touching[:, 0]), touching[:, 1]]), matter).max()
        < 3e-3
    )
    if len(body.supports) == 2:
        assert (
            np.linalg.norm(np.subtract(*contact_points(body)), axis=1)[near_floor.all(axis=0)].min(
                initial=1
            )
            > 1e-6
        )

    # Both ends of every straight stretch of the hull are given at its tilt.
    hull = shapely.get_coordinates(
        shapely.MultiPoint(np.vstack([points, points * [-1, 1]])).convex_hull.simplify(1e-9)
    )[::-1]
    for start, end in pairwise(hull):
        step = end - start
        if np.hypot(*step) > 0.05 and step[1] >= 0:
            given = contact_points(body, np.array([np.arctan2(step[1], step[0])]))[:, 0]
            for real in (start, end):
                assert np.linalg.norm(given - real, axis=1).min() < 1e-2


def test_the_toy_is_one_arc_a_contact():
    body = bundled("tippe.yaml").build({})
    (ball,), (tip,) = body.supports
    assert ball == pytest.approx((0, 0, -body.center_of_mass, 0.015, 0.015), abs=1e-15)
    assert tip == pytest.approx((0, 0, 0.016 - body.center_of_mass, 0.004, 0.004), abs=1e-15)


@pytest.mark.parametrize("file", ["tippe", "peg-top", "tippe-weighted"])
def test_the_section_has_no_seams_where_shapes_meet(file):
    assert len(bundled(f"{file}.yaml").build({}).section) == 1


def test_smooth_bodies_have_one_contact_of_their_own_curves():
    assert build(shapes=[{"sphere": {"radius": 2}}], mass=1).supports == (
        (pytest.approx((0, 0, 0, 2, 2), abs=1e-14),),
    )
    egg = build(shapes=[{"egg": {"radius": 2, "below": 2.5, "above": 3}}], mass=1)
    ((blunt, pointed),) = egg.supports
    assert blunt[3:] + pointed[3:] == (2, 2.5, 2, 3)
    assert pointed.from_tilt == pytest.approx(np.pi / 2)


def test_a_cylinder_stands_on_both_rims_and_lies_on_both_ends():
    body = build(shapes=[{"cylinder": {"radius": 1, "length": 3}}], mass=1)
    standing, lying, inverted = (
        np.swapaxes(contact_points(body, TILTS[::180]), 0, 1).round(12).tolist()
    )
    assert sorted(standing) == [[-1, 0], [1, 0]]
    assert sorted(lying) == [[1, 0], [1, 3]]
    assert sorted(inverted) == [[-1, 3], [1, 3]]


def test_a_torus_is_its_near_and_its_far_circle():
    body = build(shapes=[{"torus": {"radius": 3, "tube_radius": 1}}], mass=1)
    assert np.array(body.supports) == pytest.approx(
        np.array([[[0, -3, 0, 1, 1]], [[0, 3, 0, 1, 1]]])
    )


def test_a_cut_ball_pivots_on_its_rim_to_rounding():
    cut = {"cylinder": {"radius": 2, "bottom": 0.6, "length": 1, "density": 0}}
    body = build(shapes=[{"sphere": {"radius": 1}}, cut], mass=1)
    expected = np.where(-np.cos(TILTS) < 0.6, 1, down() @ [0.8, 0.6])
    assert depths(body).max(axis=0) == pytest.approx(expected, abs=1e-14)


def sampled(radius, count=80):
    angle = np.linspace(0, np.pi, count)
    return np.column_stack([radius(angle) * np.sin(angle), -radius(angle) * np.cos(angle)]).round(9)


def profile(points):
    return build(shapes=[{"profile": {"points": np.asarray(points).tolist()}}], mass=1)


@pytest.mark.parametrize("points", [slice(None), slice(1, -1)], ids=["poles", "polar facets"])
def test_a_sampled_ellipse_becomes_that_ellipse(points):
    body = profile((sampled(np.ones_like) * [2, 3])[points])
    assert body.supports == ((pytest.approx((0, 0, 0, 2, 3), abs=1e-6),),)


@pytest.mark.parametrize("count", [30, 80, 1000])
def test_a_sampled_curve_becomes_a_few_tangent_arcs(count):
    def radius(angle):
        return 1 + 0.1 * np.cos(2 * angle) + 0.03 * np.cos(3 * angle)

    body = profile(sampled(radius, count))
    (arcs,) = body.supports
    assert len(arcs) <= 8
    assert arcs[0].radial == arcs[-1].radial == 0
    assert depths(body)[0] == pytest.approx(support(sampled(radius, 4000)), abs=1e-3)
    joints = np.array([arc.from_tilt for arc in arcs[1:]])
    assert contact_points(body, joints - 1e-9) == pytest.approx(
        contact_points(body, joints), abs=1e-6
    )


def test_a_sampled_profile_keeps_its_corners_and_flat_faces():
    bowl = sampled(np.ones_like, 81)[10:41]
    body = profile([*bowl, [0.1, 0], [0.1, 1]])
    assert depths(body).max(axis=0) == pytest.approx(support([*bowl, [0.1, 1]]), abs=3e-4)
    standing = np.sort(contact_points(body)[:, 0, 0])
    assert standing == pytest.approx([-bowl[0, 0], bowl[0, 0]])
    assert sum(map(len, body.supports)) <= 6


def test_a_few_points_stay_corners():
    points = [[0, 0], [1, 0.5], [1.5, 1], [1.7, 2], [0.2, 3]]
    assert depths(profile(points)).max(axis=0) == pytest.approx(support(points), abs=1e-14)

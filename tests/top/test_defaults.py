"""With no loss named, a top is a real one on a real table."""

import numpy as np
import pytest

from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.studies.run.study import RunStudy
from sweep.studies.study import Context
from tests.bodies.reference import build
from validation.drive import simulate
from validation.published import RPM
from validation.real_tops import everyday, machined, settling_times
from validation.throws import CUBE, throw

G, RADIUS = 9.81, 0.02
BALL = {"material": "steel", "shapes": [{"sphere": {"radius": RADIUS}}]}
WEIGHT = 7850 * 4 / 3 * np.pi * RADIUS**3 * G
STEEL_ON_WOOD, STEEL_ON_GLASS = 1.49e9, 5.6e10
ROLLING = {"rpm": 0, "tilt": 0, "rpm_y": 0.2 / RADIUS * RPM, "release": "rolling"}


def hertz(weight, radius, modulus):
    return np.cbrt(3 * weight * radius / (4 * np.array(modulus)))


def test_the_patch_is_hertzs_for_the_tip_and_the_floor_or_for_a_stated_modulus():
    cases = [{"floor": "wood"}, {"floor": "glass"}, {"contact_modulus": STEEL_ON_GLASS}]
    runs, _ = simulate(BALL, 1, rpm=100, tilt=0, cases=cases)
    patches = hertz(WEIGHT, RADIUS, [STEEL_ON_WOOD, STEEL_ON_GLASS, STEEL_ON_GLASS])
    slowing = 3 * np.pi / 16 * 0.5 * G * patches / (0.4 * RADIUS**2)
    assert 100 - runs.final_rpm.to_numpy() == pytest.approx(slowing * RPM, rel=0.01)


def test_rolling_loses_a_quarter_of_the_patch_times_the_load_unless_a_loss_is_stated():
    cases = [{}, {"contour_friction": 0.001}, {"rolling_friction": 1e-5}]
    _, paths = simulate(BALL, 1, 1, cases=cases, **ROLLING)
    lengths = np.array([hertz(WEIGHT, RADIUS, STEEL_ON_WOOD) / 4, 0.001 * RADIUS, 1e-5])
    lost = [path.vx[0] - path.vx[1] for path in paths]
    assert lost == pytest.approx(5 / 7 * G * lengths / RADIUS, rel=0.02)


def test_a_fixed_patch_has_no_rolling_loss():
    cases = [{"patch_radius": 0.0005}, {"patch_radius": "auto"}]
    _, (fixed, auto) = simulate(BALL, 1, 1, cases=cases, air_density=0, **ROLLING)
    assert fixed.vx[1] == pytest.approx(0.2, rel=1e-5) and auto.vx[1] < 0.19


def test_a_point_dents_wood_and_on_glass_has_the_patch_of_a_small_ball():
    design = machined("steel", 0)
    runs, _ = simulate(design, 2, rpm=1500, tilt=0, air_density=0, floor=["wood", "glass"])
    body = build(**design)
    weight = body.mass * G
    patches = {
        "wood": np.sqrt(weight / (np.pi * 35e6)),  # the mean pressure is wood's hardness
        "glass": hertz(weight, 0.25e-3, STEEL_ON_GLASS),
    }
    torques = 3 * np.pi / 16 * 0.5 * weight * runs.floor.map(patches).to_numpy(float)
    lost = 1500 - runs.final_rpm.to_numpy()
    assert lost == pytest.approx(2 * torques / body.inertia_axial * RPM, rel=0.02)


@pytest.mark.parametrize("name", ["egg", "coin", "Euler's disk on glass", "peg top"])
def test_everyday_things_take_the_time_that_they_are_known_to(name):
    seconds, least, most = everyday(name)
    assert least < seconds < most


def test_only_an_ideal_top_balances_at_a_tilt_of_0():
    cases = [{}, {"patch_radius": 0.0005, "air_density": 0}]
    runs, _ = simulate("tippe", 3, rpm=2500, tilt=0, cases=cases)
    assert runs.outcome.tolist() == ["flipped", "upright"]


def test_the_report_follows_a_top_that_outlasts_the_default_duration(tmp_path):
    def findings(**settings):
        config = {"body": "peg-top", "sample_rate": 0, "parameters": {"rpm": [800, 2000]}}
        study = RunStudy(config | settings)
        found = study.findings(study.run(Context(out=tmp_path, overwrite=True)))
        assert found.lines()
        return found

    short = findings()
    fall = next(it for it in short.durations if it.column.name == "fall_time")
    assert fall.runs == 2 and fall.longest == 10 and fall.longest_censored
    assert short.followed.typical["floor"] == "wood"
    whole = findings(duration=short.followed.needed)
    assert whole.followed is None and whole.durations == short.followed.durations


def test_a_sleeping_top_topples_once_it_is_too_slow_to_stand():
    design = machined("brass", 0.002)
    runs, [path] = simulate(design, 200, 1, rpm=1000, tilt=1, rolling_friction=2e-5)
    body = build(**design)
    # A ball tip that rolls: the pivot is at the floor, and the weight turns it about the ball.
    height, tip, mass = body.center_of_mass, 0.002, body.mass
    across = body.inertia_transverse + mass * height**2
    least = np.sqrt(4 * across * mass * G * (height - tip)) / (
        body.inertia_axial + mass * height * tip
    )
    assert path.tilt_deg.min() < 0.1 and runs.fell[0] and runs.stopped[0]
    assert 0.5 * least < path.wz[int(runs.fall_time[0]) - 1] < 1.1 * least


@pytest.mark.parametrize("rolling_friction", ["auto", 1e-4])
def test_a_coins_stop_time_converges(rolling_friction):
    coarse, fine, finest = settling_times(
        [1e-3, 2.5e-4, 6.25e-5], rolling_friction=rolling_friction
    )
    assert coarse == pytest.approx(finest, rel=0.04) and fine == pytest.approx(finest, rel=0.01)


def test_a_pin_comes_to_rest_on_its_foot_and_on_its_side():
    pin = {"material": "wood", "shapes": [{"cylinder": {"radius": 0.005, "length": 0.06}}]}
    runs, _ = simulate(pin, 60, rpm=[0, 100], tilt=[1, 4, 30])
    assert runs.stopped.all() and runs.final_tilt.round().tolist() == [0, 0, 90] * 2


def test_dice_come_to_rest_on_the_side_of_a_bowl():
    runs = throw(CUBE, 128, duration=3, floor_radius=0.15)
    assert runs.stop_time.max(skipna=False) < 2


def test_a_body_lighter_than_its_air_is_refused():
    config = {"body": {"density": "1 kg/m^3", "shapes": BALL["shapes"]}}
    with pytest.raises(InputError, match="air_density=0"):
        load_sweep(config)
    load_sweep(config, ["air_density=0"])


@pytest.mark.parametrize(
    ("material", "overrides", "said"),
    [
        ({"density": 7800}, [], True),
        ({"density": 7800}, ["patch_radius=0.5mm"], False),
        ({"density": 7800}, ["contact_modulus=1e9"], False),
        ({"material": "steel"}, [], False),
    ],
)
def test_a_guessed_material_is_named_where_it_matters(material, overrides, said):
    config = load_sweep({"body": material | {"shapes": BALL["shapes"]}}, overrides)
    assumptions = config.model.assumptions(config.runs(config.points.rows()))
    assert ["steel" in each for each in assumptions] == [True] * said


def test_a_floor_that_has_no_effect_is_pointed_out():
    assert not load_sweep({"body": BALL}, ["floor=glass"]).warnings
    assert load_sweep({"body": BALL}, ["floor=glass", "patch_radius=0.5mm"]).warnings

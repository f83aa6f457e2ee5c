"""A number with a unit is the same as that number in sweep's own, wherever it stands."""

import pytest

import sweep
from sweep.config import load_design_sweep, load_sweep, parse_selection
from sweep.inputs.plausible import EVERYDAY_UNITS, with_unit
from sweep.inputs.units import factor, number
from sweep.models import load_model


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("patch_radius=0.1mm", "patch_radius=0.0001"),
        ("rpm=35 Hz,20Hz", "rpm=1200,2100"),
        ("rpm=220rad/s", "rpm=2100.8452488130"),
        ("drop=0:3mm:1mm", "drop=0,0.001,0.002,0.003"),
        ("tilt=5°", "tilt=5"),
        ("restitution=30%", "restitution=0.3"),
        ("contact_modulus=56GPa", "contact_modulus=5.6e10"),
        ("body.mass=7.5g", "body.mass=0.0075"),
        ("body.stem.length=1in", "body.stem.length=0.0254"),
        ("body.inertia.axial=6 g cm^2", "body.inertia.axial=6e-7"),
        ("duration=2min", "duration=120"),
        ("sample_rate=120fps", "sample_rate=120"),
        ("dt=500µs", "dt=0.0005"),
    ],
)
def test_in_an_argument(typed, plain):
    one, other = (load_sweep("tippe", [each]) for each in (typed, plain))
    assert (one.points, one.settings) == (other.points, other.settings)


def test_in_a_body():
    def body(length, mass, density, inertia, spin):
        shapes = [{"profile": {"points": [[0, 0], [length, length]], "density": density}}]
        keys = {"mass": mass, "inertia": {"axial": inertia}, "center_of_mass": {"z": "12 mm"}}
        return {"description": "3 mm top", "shapes": shapes, "launch": {"rpm": spin}, **keys}

    one = load_design_sweep(body("15 mm", "7.5 g", "1.24 g/cc", "5 g cm²", "35 Hz"))
    other = load_design_sweep(body(0.015, 0.0075, 1240, 5e-7, 2100))
    assert one.designs["body"].identity == other.designs["body"].identity
    assert one.points == other.points
    assert one.designs["body"].definition["description"] == "3 mm top"


def test_in_an_arena_and_a_system():
    arena = {"shape": "ring", "radius": "50 cm", "gap": "0.25 turn", "rpm": "1 Hz"}
    [design] = load_sweep({"model": "ball", "arena": arena}).designs.values()
    assert [design.numbers()[key] for key in ("radius", "gap", "rpm")] == [0.5, 90, 60]
    cloud = {"count": 2, "radius": "2 km", "mass": "3 t", "velocity": ["36 km/h", 0, 0]}
    config = {"model": "particles", "system": {"groups": [{"cloud": cloud}]}}
    [design] = load_sweep(config, ["softening=1m"]).designs.values()
    keys = ("radius", "mass", "velocity.x")
    assert [design.numbers()[f"cloud.{key}"] for key in keys] == [2000, 3000, 10]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("drop=5kg", "'kg' is not a unit that converts to m"),
        ("rpm=35 1/s", "may count turns or radians; write Hz or rad/s"),
        ("rpm=35/s", "may count turns or radians"),
        ("contact_modulus=5MPA", "not a unit that converts to Pa"),
        ("friction=1/3", "expected a number"),
        ("gravity=1g", "not a unit that converts to m/s"),
        ("drop=1,2,3mm", "'1' has none, so it would be in m. Give each its unit"),
        ("body.mass=7,5g", "write decimals with a point"),
        ("drop=0,5mm", "looks like one number"),
        ("tilt=4rad", "out of range"),
        ("tilt=5grad", "'grad' may mean degrees or gons.*; use deg, rad"),
        ("tilt=5Grad", "'Grad' may mean degrees or gons"),
        ("rpm=900 Grad/s", "may mean degrees or gons.*; use rpm, rps, dps, Hz"),
        ("body.stem.length=80px", "'px' has no size.*; use m, mm, cm"),
        ("drop=5Mm", "may mean milli or mega"),
        ("duration=480 frames", "without a frame rate"),
        ("rpm=240fps", "'fps' is not a unit that converts to rpm"),
        ("friction=3 dozen", "use % or no unit"),
        *((f"drop=5 {it}", "not a unit that converts to m") for it in ("mil", "pt", "Nm", "mm 3")),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(typed, cause):
    with pytest.raises(sweep.InputError, match=cause):
        load_sweep("tippe", [typed])


@pytest.mark.parametrize(
    ("typed", "unit", "value"),
    [
        ("2200/min", "rpm", 2200),
        ("0.1/s", "1/s", 0.1),
        ("36 /h", "1/s", 0.01),
        ("6Kg", "kg", 6),
        ("6G", "kg", 0.006),
        ("5MM", "m", 0.005),
        ("5MS", "s", 0.005),
        ("2 kgm^2", "kg m^2", 2),
        ("2 kg.m2", "kg m^2", 2),
        ("2gcm2", "kg m^2", 2e-7),
        ("2 gmm²", "kg m^2", 2e-9),
        ("2 gm2", "kg m^2", 2e-3),
        ("2 gcm-3", "kg/m^3", 2000),
        ("2 Kg/M3", "kg/m^3", 2),
        ("2 Nm2", "N m^2", 2),
        ("2 ms-1", "m/s", 2),
        ("2 ms-1", "1/s", 2000),
        ("2 MPa", "Pa", 2e6),
        ("1AU", "m", 149_597_870_700),
        ("2 Msun", "kg", 3.97682e30),
        ("2 Mearth", "kg", 1.19444e25),
        ("1 kpc", "m", 3.0856775814672e19),
        ("2 arcsec", "deg", 2 / 3600),
        ("1 MN", "N", 1e6),
        ("1 mN", "N", 1e-3),
        ("1 Myr", "s", 3.15576e13),
        *(
            (f"35 {it}", "rpm", 2100)
            for it in ("rev/sec", "RPS", "revs per second", "U/s", "hertz")
        ),
        *((f"35 {it}", "rpm", 35) for it in ("U/min", "tr/min", "r.p.m.", "RPM", "min⁻¹", "UpM")),
        *((f"90 {it}", "rpm", 15) for it in ("dps", "°/s", "deg/sec", "Degrees / Second")),
        *(
            (f"2 {it}", "kg/m^3", 2000)
            for it in ("gr/cm3", "g/cc", "gm/cc", "g/ml", "kg/L", "t/m³")
        ),
        ("3 rads-1", "rad/s", 3),
        ("2 inches", "m", 0.0508),
        ('2"', "m", 0.0508),
        ("2 lbs", "kg", 0.90718474),
        ("16 oz in^2", "kg m^2", 0.45359237 * 0.0254**2),
        ("32 ft/s/s", "m/s^2", 9.7536),
        ("70000 N/mm²", "Pa", 7e10),
        ("2 ms/mm", "s/m", 2),
        ("2 N m^2/kg^2", "m^3/kg/s^2", 2),
        ("2 cm^3/(g s^2)", "m^3/kg/s^2", 0.002),
    ],
)
def test_ordinary_spellings(typed, unit, value):
    assert number(typed, unit) == pytest.approx(value, rel=1e-12, abs=0)


@pytest.mark.parametrize("model", ["top", "classic", "ball", "particles"])
def test_each_unit_that_a_message_offers_is_taken(model):
    spec = load_model(model).spec
    for unit in {it.unit for it in (*spec.parameters, *spec.summary)} | EVERYDAY_UNITS.keys():
        assert number(with_unit(2, unit), unit) == 2
        with pytest.raises(ValueError, match="; use ") as refused:
            factor("furlong", unit)
        offered = str(refused.value).partition("; use ")[2].removesuffix(" or no unit")
        for each in offered.replace(" or ", ", ").split(", "):
            assert number(f"2 {each}", unit) == pytest.approx(2 * factor(each, unit), rel=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "parameters: {drop: 1mm:5mm:1}",
        "parameters: {drop: 1:5mm:1mm}",
        "parameters: {drop: {from: 1, to: 5 mm, step: 1 mm}}",
        "parameters: {rpm: [20 Hz, 30, 40]}",
        "parameters: {rpm: [10, {from: 20 Hz, to: 40 Hz, count: 3}]}",
        "sobol: {count: 4, ranges: {rpm: {from: 20, to: 40 Hz}}}",
    ],
)
def test_bare_numbers_do_not_mix_with_another_unit(refusal, text):
    assert "has none, so it would be in" in refusal(text)


def test_nor_do_they_in_a_design_or_a_selection():
    with pytest.raises(sweep.InputError, match="has none"):
        load_design_sweep({"shapes": [{"profile": {"points": [[0, 0], [15, 8], [0, "9 mm"]]}}]})
    with pytest.raises(sweep.InputError, match="has none"):
        parse_selection(["rpm=20Hz:40Hz:5"], {"rpm": float}, lambda name: "rpm")


def test_they_mix_with_the_own_unit_and_a_count(load):
    sweep = load("parameters: {tilt: [2, 5°], drop: {from: 0, to: 2 mm, count: 3}}")
    assert (sweep.points.grid["tilt"], sweep.points.grid["drop"]) == ((2, 5), (0, 0.001, 0.002))


@pytest.mark.parametrize(("ticks", "seconds"), [("10 ms", 0.01), ("0.1 s", 0.1), ("1/50 s", 0.02)])
def test_a_header_may_count_ticks(ticks, seconds):
    assert factor(ticks, "s") == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("shape", "advice"),
    [
        ({"sphere": {"diameter": "34 mm"}}, "give radius, which is half of it"),
        ({"cone": {"top_diameter": "4 mm", "length": "9 mm"}}, "give top_radius, which is half"),
        ({"cylinder": {"radius": "4 mm", "height": "9 mm"}}, "give length"),
    ],
)
def test_a_size_under_another_name(shape, advice):
    with pytest.raises(sweep.InputError, match=advice):
        load_sweep({"body": {"density": 900, "shapes": [shape]}})

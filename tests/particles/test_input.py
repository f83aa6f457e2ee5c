"""Systems and particle files as people write them, and as they get them wrong."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import sweep as api
from sweep.config import bundled_configs, load_sweep
from sweep.errors import InputError
from sweep.models.particles.scales import cases
from sweep.models.particles.system import SystemDesign
from sweep.store.tables import snapshot_bytes, snapshot_times
from tests.particles.systems import config, one

BALL = {"count": 50, "particle_radius": 1}


def particles(described, overrides=()):
    sweep = load_sweep(described, overrides)
    return cases(sweep.runs(sweep.points.rows()))[0].particles


@pytest.mark.parametrize(
    ("described", "fault"),
    [
        (config([one(mass=1), one(mass=1)]), "start at one place, where their attraction"),
        (
            config([{"ball": BALL}, {"ball": BALL | {"at": [2, 0, 0]}}]),
            "of a diameter at the launch",
        ),
        (config([{"ball": BALL}], walls={"box": [5, 5, 5]}), "in or beyond a wall"),
        (config([{"ball": BALL}], settings={"dt": 1}, stiffness=1e6), "too long for the stiffness"),
        (config([{"ball": BALL | {"count": 1e9}}]), "20,000,000 or less"),
        (config([{"ball": BALL | {"count": 2.5}}]), "whole number"),
        (config([{"ball": {"count": 5}}]), "give a particle_radius"),
        (config([{"ball": BALL | {"mass": 1, "density": 1}}]), "both set the mass"),
        (config([one(mass=1), one(mass=0)]), "start at one place, where their attraction"),
        (config([{"strand": {"count": 3, "to": [1, 0, 0], "mass": 0}}]), "a strand needs a mass"),
        (config([{"ball": BALL | {"mass": 0, "density": 1}}]), "both set the mass"),
        (config([{"ball": BALL | {"speed": 1}}]), "to aim it"),
        (config([{"ball": BALL | {"speed": 1, "toward": "planet"}}]), "no other group is named"),
        (config([{"ball": BALL | {"at": [1, 2]}}]), "three numbers"),
        (config([{"ball": BALL | {"particle_radius": 1e-200}}]), "under the limit"),
        (config([{"ball": BALL}], **{"system.ball.speed": 1}), "to aim it"),
        (config([{"bal": BALL}]), "did you mean ball?"),
        (config([{"cloud": BALL | {"box": [4, 4, 4]}}]), "only 8 of its 50 spheres fit"),
        (config([{"file": "nowhere.csv"}]), "nowhere.csv: it can't be read"),
        (config([{"ball": BALL}], **{"system.bal.rpm": 1}), "did you mean system.ball.rpm?"),
        ({"body": "tippe", "snapshot_rate": 1}, "has no snapshots"),
    ],
)
def test_bad_input_is_refused_with_its_cause(described, fault):
    with pytest.raises(InputError, match=re.escape(fault)):
        load_sweep(described)


def test_too_many_for_the_memory_or_the_disk_are_refused_at_once(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="Lower snapshot_rate"):
        api.run("galaxy", {"snapshot_rate": 1e5, "softening": "0.01:0.1:0.0001"}, out=tmp_path)
    monkeypatch.setattr("sweep.models.particles.model.memory", lambda: 4e9)
    with pytest.raises(InputError, match=r"4\.0 GB can be used here"):
        load_sweep("galaxy", ["system.stars.count=1e7"])


def test_snapshots_are_thinned_to_fit_the_disk():
    sweep = load_sweep("galaxy")
    assert len(snapshot_times(sweep, 1, 10**12)) == 101
    times = snapshot_times(sweep, 1, 60 * snapshot_bytes(sweep, 1))
    assert len(times) == 26 and times[-1] == sweep.settings.duration


def test_many_points_with_no_softening_get_a_warning():
    assert "softening=" in load_sweep("galaxy", ["softening=0"]).warnings[0]


def test_the_bundled_configs_get_none():
    for name in ("galaxy", "pile", "projectile", "shedding", "moon", "strand", "strands"):
        assert load_sweep(bundled_configs()[name]).warnings == ()


def test_every_number_of_a_group_is_an_axis():
    changes = ["system.moon.at.y=-70", "system.moon.mass=5e9", "system.moon.count=20"]
    found = particles("moon", [*changes, "system.planet.count=30"])
    moon = found.group == 1
    assert found.position[:, moon].mean(1) == pytest.approx([380, -70, 0], abs=1e-9)
    assert (moon.sum(), found.mass[moon].sum()) == (20, pytest.approx(5e9))


@pytest.mark.parametrize(("written", "swept"), [("mass", "density"), ("density", "mass")])
def test_sweeping_mass_or_density_unsets_the_other(written, swept):
    system = {"groups": [one(particle_radius=1, **{written: 5})], "walls": {"box": [4, 4, 4]}}
    design = SystemDesign("a", system)
    built = design.build({f"ball.{swept}": 7, "walls.box.y": 6})
    assert (getattr(built.named["ball"], written), getattr(built.named["ball"], swept)) == (None, 7)
    assert built.walls.box == (4, 6, 4)
    with pytest.raises(InputError, match="both set the mass"):
        design.build({"ball.mass": 7, "ball.density": 7})
    with pytest.raises(InputError, match="no parameter"):
        design.build({"walls.mass": 7})


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.integers(2, 200),
    st.sampled_from([{"radius": 12}, {"box": [14, 14, 14]}, {"box": [60, 2, 30]}, None]),
    st.integers(0, 99),
)
def test_generated_spheres_are_apart_and_inside(count, shape, seed):
    keys = {"count": count, "particle_radius": 1, "seed": seed}
    position = particles(config([{"cloud": keys | shape} if shape else {"ball": keys}])).position
    assert position.shape == (3, count) and pdist(position.T).min() > 2 - 1e-9
    if shape and "box" in shape:
        assert (abs(position.T) <= np.divide(shape["box"], 2) - 1 + 1e-9).all()
    elif shape:
        assert np.linalg.norm(position, axis=0).max() <= 11


CLEAN = "x,y,z,mass\n0,0,0.5,2\n1.25,-3,0,1e3\n"


def from_text(folder, text, **keys):
    path = folder / "start.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return particles(config([{"file": {"path": str(path), **keys}}]))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,\r\n\r\n",
        CLEAN.replace(",", "\t"),
        "# my start\n\n" + CLEAN + "# the end",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", ").upper(),
        "  x     y   z    mass\n  0     0   0.5  2\n  1.25  -3  0    1e3\n",
        "# x y z mass\n0 0 0.5 2\n1.25 -3 0 1e3\n",
        "# x y z mass\n# positions x y z in m\n0 0 0.5 2\n1.25 -3 0 1e3\n",
        "# positions x y z in m\n" + CLEAN + "# 5,5,5,5\n#the end",
        "x,y,z,mass # SI\n0,0,0.5,2 # the sun, 1\n1.25,-3,0,1e3 #earth\n",
        "x\ty\tz\tmass\t# SI\n0\t0\t0.5\t2\t# sun\n1.25\t-3\t0\t1e3\n",
        '#,x,y,z,mass,name\n"#1",0,0,0.5,2,"a # b"\n2,1.25,-3,0,1e3,grain #2\n',
        "name,x,y,z,mass\ngrain #1,0,0,0.5,2\ngrain #2,1.25,-3,0,1e3\n",
        "x [m] y [m] z [m] vx [km s-1] mass [kg]\n0 0 0.5 0 2\n1.25 -3 0 0 1e3\n",
        "\tx\ty\tz\tmass\n0\t0\t0\t0.5\t2\n1\t1.25\t-3\t0\t1e3\n",
        "My start, take 2\n\n" + CLEAN,
        "x,y,z,mass\nmm,mm,mm,g\n0,0,500,2000\n1250,-3000,0,1e6\n",
        "x,y,z,m\nm,m,m,kg\n" + CLEAN.partition("\n")[2],
        'name,x,y,z,mass\n"grain\n1",0,0,0.5,2\nb,1.25,-3,0,1e3\n',
        "x y z mass\n0 0 0.5 2 \n1.25 -3 0 1e3\n",
        'x y z "vx (km/s)" mass\n0 0 0.5 0 2\n1.25 -3 0 0 1e3\n',
        "x,y,z,mass,Remarks\n-,-,-,-,-\n0,0,0.5,2,the sun\n1.25,-3,0,1e3,\n",
        "x (mm),y (cm),z,mass (t)\n0,0,0.5,0.002\n1250,-300,0,1\n",
        '"","x (m)","y (m)","z (m)","m [kg]"\n"1",0,0,0.5,2\n"2",1.25,−3,0,1000',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    found = from_text(tmp_path, text)
    assert found.position.T.tolist() == [[0, 0, 0.5], [1.25, -3, 0]]
    assert found.mass.tolist() == [2, 1000]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "no table"),
        ("x,y,z,mass\n", "0 rows"),
        (CLEAN.partition("\n")[2], "first line must name x, y and z"),
        (CLEAN.replace("mass", "weight"), "a column 'weight'"),
        (CLEAN.replace("x,", "x (kg),"), "'kg' is not a unit that converts to m"),
        (CLEAN + "#N/A,0,0,1\n", "line 4, '#N/A,0,0,1', starts with # but looks like a row"),
        (CLEAN + "#N/A,#N/A,#N/A,#N/A\n", "looks like a row"),
        ("id x y z mass\n#1 0 0 0 1\n2 1 0 0 1\n", "looks like a row"),
        (CLEAN + "NaN,NaN,NaN,NaN\n", "line 4 has 'NaN' for x"),
        (CLEAN + ",#N/A,,\n", "line 4 has an empty value for x"),
        (CLEAN.replace("-3", ""), "line 3 has an empty value for y"),
        (CLEAN.replace("1e3", "-1"), "line 3 has '-1' for mass"),
        ("x;y;z;mass\n0;0;0;2\n1;-3;0;1,000\n", "mark thousands"),
        ("x;y;z;mass\n0;0;0;1.500\n2,5;0;0;12.000\n", "mark thousands"),
        (CLEAN + "1,2,3,4,5\n", "more values than there are headers"),
        ("# x y z\n1 0 0 1\n2 1 2 3\n", "A # before the headers starts a comment"),
        ("x,y,z,m\n9,9,9,9\n" + CLEAN, "line 3 has 'x' under"),
        ("-2,0,0,1\n-1,0,0,1\n" + CLEAN, "first line must name x, y and z"),
        ("x,y,z,name\n0,5,1,2,sun\n", "more values than there are headers"),
        ("name,x,y,z\na,0,0,0\nb,1,2,3\nTotal,1,2,3\n", "line 4 looks like a row of totals"),
        ("x (m),y (m),z (m)\n#1,1,1\n0,0,0\n", "looks like a row"),
        ("x,y,z,t\n0,0,0,0\n0,0,0,1\n", "several times"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("x,y,z\n0,0,0\n", "no mass or radius"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, fault):
    with pytest.raises(InputError, match=re.escape(fault)):
        from_text(tmp_path, text)


@pytest.mark.parametrize(("suffix", "save"), [("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_a_spreadsheet_and_parquet(tmp_path, suffix, save):
    getattr(pd.read_csv(io.StringIO(CLEAN)), save)(path := tmp_path / f"start.{suffix}")
    found = particles(config([{"file": str(path)}]))
    assert found.position.T.tolist() == [[0, 0, 0.5], [1.25, -3, 0]]


def test_a_files_group_sets_its_size_and_place(tmp_path):
    found = from_text(
        tmp_path, "x,y,z\n0,0,0\n3,0,0\n", particle_radius=1, density="3 kg/m^3", at=[0, 5, 0]
    )
    assert found.mass == pytest.approx([4 * np.pi] * 2) and found.position[1].tolist() == [5, 5]

"""The commands, which know nothing of particles, on a small rubble pile."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import sweep as api
from sweep.cli import app
from sweep.errors import InputError
from validation.drive import findings_in

IMPACT = """\
model: particles
system:
  groups:
    - ball: {name: clump, count: 12, particle_radius: 10}
    - ball: {name: shot, count: 1, particle_radius: 12, at: [-60, 0, 0], speed: 1, toward: clump}
duration: 1500
sample_rate: 0.02
parameters:
  system.shot.speed: [0.03, 0.5]
"""
MASS = 4 / 3 * np.pi * 2000 * (12 * 10**3 + 12**3)


def sweep(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impact")
    (folder / "impact.yaml").write_text(IMPACT)
    return api.run(folder / "impact.yaml", out=folder / "out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "impact.yaml").write_text(IMPACT)


def test_a_fast_shot_disrupts_the_pile_and_a_slow_one_does_not(stored):
    runs = stored.runs().sort_values("system.shot.speed")
    assert runs["disrupted"].tolist() == [False, True]
    assert runs["largest_remnant"].iloc[1] < 0.5 < runs["escaped_mass"].iloc[1]
    assert runs["disruption_time"].iloc[1] > 20 / 0.5
    assert {it.name: n for it, n in findings_in(stored.path)[0].outcomes.items()}["disrupted"] == 1
    assert stored.check().trusted


def test_the_report_plays_the_cloud(stored, opened, tmp_path):
    page = opened(stored.report(tmp_path / "impact.html", run=1))
    first = page.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    page.get_by_label("Time", exact=True).press("End")
    assert page.locator(".readout").inner_text().startswith("1500.0 s, kinetic energy")
    assert page.locator("canvas").evaluate("canvas => canvas.toDataURL()") != first
    assert "not checked" in page.locator("#check").inner_text()


def test_the_snapshots_add_up_to_the_trajectory(stored):
    everything = pd.read_parquet(stored.path / "particles")
    assert list(everything)[:9] == ["run_id", "t", "particle", "x", "y", "z", "vx", "vy", "vz"]
    assert len(everything) == 2 * 31 * 13
    for run_id, own in everything.groupby("run_id"):
        kinetic = (own["mass"] * (own[["vx", "vy", "vz"]] ** 2).sum(axis=1) / 2).groupby(own["t"])
        expected = stored.trajectory(run_id)["kinetic_energy"].to_numpy()
        assert kinetic.sum().to_numpy() == pytest.approx(expected)
    assert stored.snapshot(1, at=260)["t"].unique() == [250]


def test_the_threshold_of_escape_for_two_spheres(tmp_path):
    """A bounce that returns half of the speed parts them if that is over the speed of escape."""
    pair = IMPACT.replace("count: 12", "count: 1").replace("radius: 12", "radius: 9")
    (tmp_path / "pair.yaml").write_text(pair.replace("-60", "-20").replace("1500", "3000"))
    total = 4 / 3 * np.pi * 2000 * (10**3 + 9**3)
    escape = 2 * 6.674e-11 * total
    speeds = {"system.shot.speed": [0.005, 0.03]}
    table = api.threshold("pair.yaml", speeds, event="shed", tolerance=0.01)
    # It sheds once the gap opens to a fifth of the radii's sum.
    rebound = escape / 19 - escape / (1.2 * 19)
    expected = np.sqrt(rebound / 0.5**2 - (escape / 19 - escape / 20))
    assert table["threshold"].item() == pytest.approx(expected, rel=0.04)
    assert table["along"].item() == "system.shot.speed" and table["converged"].item()
    [found] = findings_in("results/pair")
    assert (found.notes.event, found.single["threshold"]) == ("shed", table["threshold"].item())


def test_a_density_field_holds_the_mass(stored):
    for options, dimensions in (("", 2), ("--volume", 3)):
        said = sweep(f"export {stored.path} 1 --at 0 --cells 64 --save field.npy {options}")
        words = said.split()
        low, high = (float(words[words.index("from") + k].rstrip(",")) for k in (1, 3))
        field = np.load("field.npy")
        assert field.shape == (64,) * dimensions
        assert field.sum() * ((high - low) / 64) ** dimensions == pytest.approx(MASS, rel=1e-4)


@pytest.mark.parametrize("name", ["a.png", "a.pgm", "a.gif"])
def test_pictures_show_the_shot_on_the_left(stored, name):
    sweep(f"export {stored.path} 1 --at 0 --cells 100 --save {name}")
    with Image.open(name) as image:
        pixels = np.array(image.convert("L"))
        assert getattr(image, "n_frames", 1) == (31 if name == "a.gif" else 1)
    lit = np.flatnonzero(pixels[50] > 100)
    assert pixels.shape == (100, 100) and lit.min() < 50 < lit.max() and pixels[0].max() < 10


@pytest.mark.parametrize("name", ["state.csv", "state.txt", "state.raw"])
def test_a_snapshot_as_text_starts_another_run(stored, name):
    sweep(f"export {stored.path} 1 --at 500 --save {name}")
    again = api.run({"model": "particles", "system": name, "duration": 1})
    before, after = stored.snapshot(1, at=500), again.snapshot(0, at=0)
    columns = ["x", "y", "z", "vx", "vy", "vz", "mass", "radius"]
    assert after[columns].to_numpy() == pytest.approx(
        before[columns].to_numpy(), rel=1e-5, abs=1e-5
    )


def test_a_radiance_scene_has_a_sphere_for_each_particle(stored, tmp_path):
    sweep(f"export {stored.path} 0 --save scene.rad")
    spheres = [it.split() for it in (tmp_path / "scene.rad").read_text().splitlines()]
    radii = [float(words[-1]) for words in spheres if words[1] == "sphere"]
    assert np.divide(radii, radii[0]) == pytest.approx([1] * 12 + [1.2])


def test_the_replay_shades_spheres_and_lasts_ten_seconds(stored):
    frame = sweep(f"replay {stored.path} 0 --at 0")
    picture = "".join(frame.splitlines()[:-5])
    assert len(set(picture)) > 8 and "half-mass radius" in frame
    assert "26 frames" in sweep(f"replay {stored.path} 0 1 --speed 10 --save two.gif")


def test_the_figure_of_a_run_has_density_images(stored):
    assert sum(len(axes.images) for axes in stored.plot(run=1).axes) == 4
    assert stored.plot().axes


def test_a_run_without_snapshots_is_simulated_again_to_the_same_state(stored):
    bare = api.run("impact.yaml", {"sample_rate": 0, "system.shot.speed": 0.5})
    assert not (bare.path / "particles").exists()
    [run_id] = stored.runs({"system.shot.speed": 0.5})["run_id"]
    pd.testing.assert_frame_equal(bare.snapshot(0), stored.snapshot(run_id), check_exact=True)


def test_damaged_snapshots_are_computed_again_and_overwrite_removes_them():
    results = api.run("impact.yaml", {"duration": 100})
    before, path = results.snapshot(0), min((results.path / "particles").iterdir())
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.warns(UserWarning, match="damaged or missing"):
        assert api.run("impact.yaml", {"duration": 100}).snapshot(0).equals(before)
    api.run("impact.yaml", {"duration": 100, "snapshot_rate": 0}, overwrite=True)
    assert not list((results.path / "particles").iterdir())


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("--at 2000 --save a.png", "goes from 0 to 1500 s"),
        ("--volume --save a.png", "--volume saves a .npy"),
        ("--volume --cells 4000 --save a.npy", "from 2 to 512 cells"),
        ("--save a.jpg", "end the name in"),
    ],
)
def test_a_bad_export_is_refused(stored, options, fault):
    with pytest.raises(InputError, match=fault):
        sweep(f"export {stored.path} {options}")

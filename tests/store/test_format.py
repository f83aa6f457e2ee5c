"""What other programs find in a results folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import sweep
from sweep.cli import app
from sweep.errors import InputError
from sweep.store import Results
from sweep.store.manifest import FORMAT
from sweep.store.results import runs_by_case
from validation.drive import IDEAL


def test_the_tables_open_as_they_stand(run, folder):
    run(duration=0.25, sample_rate=30, rpm=[2000, 9000], spin_axis=["body", "vertical"])
    runs = pd.read_parquet(folder / "runs.parquet")
    samples = pd.read_parquet(folder / "trajectories")
    assert list(runs.run_id) == list(range(8))
    assert set(runs.friction) == {0.3}
    assert runs.flipped.dtype == bool
    assert pq.read_table(folder / "runs.parquet")["flip_time"].null_count == 8
    assert (runs.dt * runs.rpm * np.pi / 30 < 0.35).all()
    assert (
        " ".join(samples.columns) == "run_id t x y z qw qx qy qz vx vy vz wx wy wz tilt_deg energy"
    )
    assert list(samples.run_id) == list(np.repeat(range(8), 9))
    assert list(samples.t) == [*np.arange(8) / 30, 0.25] * 8
    first, last = (samples[samples.t == t] for t in (0, 0.25))
    assert list(first.tilt_deg) == pytest.approx(list(runs.tilt), abs=1e-4)
    assert list(last.tilt_deg) == pytest.approx(list(runs.final_tilt), abs=1e-3)
    assert list(np.hypot(first.wx, first.wz)) == pytest.approx(
        list(runs.rpm * np.pi / 30), rel=1e-5
    )


def test_units_are_in_the_field_metadata(run, folder):
    run()
    assert pq.read_schema(folder / "runs.parquet").field("flip_time").metadata[b"unit"] == b"s"
    shard = next((folder / "trajectories").iterdir())
    assert pq.read_schema(shard).field("energy").metadata[b"unit"] == b"J"


def test_a_moved_folder_stands_alone(run, folder, tmp_path):
    run()
    text = (folder / "manifest.json").read_text()
    manifest = json.loads(text)
    assert manifest["format"] == 4
    assert "jax" in manifest["versions"]
    assert manifest["timing"]["device"]
    assert ".yaml" not in text
    moved = Results(shutil.move(folder, tmp_path / "elsewhere"))
    assert moved.sweep.designs["tippe"].build({}).center_of_mass == pytest.approx(
        -2.273e-3, rel=1e-3
    )
    assert len(moved.trajectory(3)) == 11


@pytest.fixture(params=range(1, FORMAT + 1))
def old_folder(request, tmp_path):
    """A folder as it was written in each format. These are never to be made again, or edited."""
    return shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), tmp_path / "old")


def test_each_format_opens_whole(old_folder):
    results, stored = sweep.Results(old_folder), pd.read_parquet(old_folder / "runs.parquet")
    runs = results.runs({"in_grid": [True, False]})
    pd.testing.assert_frame_equal(runs[stored.columns], stored)
    assert list(results.runs().run_id) == [0, 1, 4, 5]
    samples = pd.concat(map(results.trajectory, stored.run_id), ignore_index=True)
    assert samples.equals(pd.read_parquet(old_folder / "trajectories"))
    thresholds = pd.read_parquet(old_folder / "thresholds.parquet")
    assert list(results.thresholds().threshold) == list(thresholds.threshold)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["show"], "rpm and above"),
        (["replay", "1", "--at", "1.23"], "flip 0.98 s"),
        (["replay", "3", "--at", "0.55"], "run 3"),
    ],
)
def test_each_format_shows_and_replays(old_folder, capsys, arguments, expected):
    app([arguments[0], str(old_folder), *arguments[1:]], standalone_mode=False)
    assert expected in " ".join(capsys.readouterr().out.split())  # a long path wraps the line


def config_of(folder):
    """A config that states no losses, as one from before they were on by default."""
    body = json.loads((folder / "manifest.json").read_text())["designs"]["tippe"]
    parameters = {"drop": 0.005, "rpm": [1000, 2000, 2400]}
    config = {"body": body, "duration": 1.5, "sample_rate": 10, "parameters": parameters}
    named = folder.parent / "tippe.yaml"
    named.write_text(json.dumps(config))
    return named


def test_each_format_keeps_the_losses_that_it_had_and_can_be_extended_with_them(old_folder):
    before = sweep.Results(old_folder).runs({"in_grid": [True, False]})
    losses = {"air_density": 0, "patch_radius": 0.0005, "contour_friction": 0, "floor": "wood"}
    assert before[list(losses)][:8].drop_duplicates().to_dict("records") == [losses]
    assert Results(old_folder).sweep.points.values("floor") == ("wood",)
    runs = sweep.run(config_of(old_folder), IDEAL, out=old_folder).runs()
    assert dict(zip(runs.rpm, runs.run_id, strict=True)) == {1000: 0, 2400: 1, 2000: len(before)}
    after = pd.read_parquet(old_folder / "runs.parquet")[: len(before)]
    pd.testing.assert_frame_equal(after[list(losses)], before[list(losses)])


@pytest.mark.parametrize("old_folder", [1, 2], indirect=True)
def test_new_defaults_are_never_added_to_a_folder_that_was_made_without_them(old_folder):
    config = config_of(old_folder)
    for _ in range(2):  # also once this version has written to it
        with pytest.raises(InputError, match=r"patch_radius=0\.0005 air_density=0\."):
            sweep.run(config, out=old_folder)
        with pytest.raises(InputError, match=r"took patch_radius=0\.0005\."):
            sweep.threshold(config, {"air_density": 0}, out=old_folder)
        sweep.run(config, IDEAL | {"rpm": 1000}, out=old_folder)


@pytest.mark.parametrize("old_folder", [4], indirect=True)
def test_stored_cases_keep_their_numbers_and_labels(old_folder):
    runs = runs_by_case(Results(old_folder))
    assert list(runs.case) == [0, 1, 2, 3, 4]
    assert list(runs.trial) == list("abcde")
    assert list(runs.run_id) == [0, 4, 1, 5, 0]
    assert list(runs.rpm) == [1000, 1000, 2400, 2400, 1000]


@pytest.mark.parametrize("old_folder", [3], indirect=True)
def test_a_stored_auto_run_is_found_again(old_folder):
    runs = sweep.run(config_of(old_folder), {"rpm": 2400}, out=old_folder).runs()
    assert list(runs.run_id) == [8]
    assert runs.patch_radius.isna().all()

"""Which run is which case, and parameters that only some runs have."""

import io
import re
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text

import sweep
from sweep.cli import app
from sweep.errors import InputError
from sweep.store import Results
from sweep.store.results import pick_run, runs_by_case
from sweep.studies.run.findings import run_findings

CONFIG = {"body": "tippe", "duration": 0.2}
TABLE = pd.DataFrame({"trial": list("abcd"), "rpm": [9000, 1000, 9000, 2000], "tilt": [2, 5, 2, 9]})

pytestmark = pytest.mark.usefixtures("run")  # for its folder


def command(*words):
    app([*map(str, words)], standalone_mode=False)


def test_each_run_has_the_number_and_the_label_of_its_row():
    config = CONFIG | {"labels": "trial", "parameters": {"friction": [0.2, 0.4]}}
    first = sweep.run(config, {"cases": TABLE, "labels": "trial"})
    reordered = pd.concat([TABLE[::-1], TABLE[:1].assign(trial="e", rpm=1500)])
    second = sweep.run(config | {"cases": reordered})
    for results, table, distinct in ((first, TABLE, 3), (second, reordered, 4)):
        runs = results.runs()
        assert len(runs) == 2 * distinct
        assert (runs[list(table)].to_numpy() == table.iloc[runs.case].to_numpy()).all()
    every = runs_by_case(Results(second.path))
    assert list(every.trial) == list("ddccbbaaee")
    assert list(every.friction) == [0.2, 0.4] * 5
    assert list(every.run_id[2:4]) == list(every.run_id[6:8])
    assert every.run_id.max() == 7
    assert list(second.runs({"trial": "e"}).rpm) == [1500, 1500]
    assert run_findings(Results(second.path), {}).repeats == 1
    stored = sweep.run(CONFIG, {"cases": TABLE[["rpm"]][:1]}).runs({"in_grid": [True, False]})
    assert stored.case.notna().tolist() == stored.in_grid.tolist() == [False] * 8 + [True]


def test_a_repeated_case_is_picked_and_exported_by_its_own_labels(capsys):
    results = sweep.run(
        CONFIG | {"cases": TABLE.assign(n=[10, 20, 30, 50]), "labels": ["trial", "n"]}
    )
    stored, ids = Results(results.path), results.cases().run_id
    assert results.runs({"trial": "c"})[["case", "rpm"]].to_numpy().tolist() == [[2, 9000]]
    assert len(results.runs({"trial": ["a", "c"]})) == 1
    assert [pick_run(stored, [it])[0] for it in ("case=2", "trial=c", "n=30")] == [ids[0]] * 3
    with pytest.raises(InputError, match="has n=40"):
        pick_run(stored, ["n=40"])
    command("show", results.path, "--format", "csv")
    exported = pd.read_csv(io.StringIO(capsys.readouterr().out)).sort_values("case")
    assert exported[list(TABLE)].to_numpy().tolist() == TABLE.to_numpy().tolist()


def test_the_other_axes_of_a_bundled_config_are_pointed_out(run):
    assert run(cases=TABLE, labels="trial") == 4  # the arguments replace both of its columns
    assert not run.warnings
    with pytest.warns(UserWarning, match="8 points of the config's grid.*give friction=VALUE.$"):
        sweep.run("tippe", {"cases": TABLE[["rpm", "tilt"]], "restitution": 0, "duration": 0.2})


def test_a_folder_gains_and_keeps_a_starting_state():
    sweep.run(CONFIG)
    assert "start.vx" not in pd.read_parquet("results/sweep/runs.parquet")
    table = pd.DataFrame({"vx": [0.1, None], "orientation": [3, None]})
    assert list(sweep.run(CONFIG, {"cases": table}).runs().run_id) == [0, 1]
    results = sweep.run(CONFIG)
    assert list(results.runs().run_id) == [0]
    assert list(pd.read_parquet("results/sweep/summaries")["start.vx"].fillna(9)) == [9, 0.1]
    assert list(results.runs({"in_grid": [True, False], "start.vx": "auto"}).run_id) == [0]
    assert results.trajectory(1).vx[0] == pytest.approx(0.1)


def test_an_optional_parameter_that_is_left_out_has_its_default():
    sweep.run(CONFIG)
    runs = sweep.run(CONFIG, {"cases": pd.DataFrame({"viscous_friction": [0.2, None]})}).runs()
    assert runs[["case", "viscous_friction"]].to_numpy().tolist() == [[1, 0], [0, 0.2]]
    assert list(sweep.run(CONFIG).runs().run_id) == [0]


def test_an_export_is_a_table_of_the_same_cases(capsys):
    Path("c.yaml").write_text("body: tippe\nduration: 0.2\n")
    table = TABLE.assign(vx=[0.1, None, 0.1, 1 / 3], floor="glass").drop(columns="trial")
    sweep.run("c.yaml", {"cases": table})
    command("show", "results/c", "--format", "csv")
    Path("runs.csv").write_text(capsys.readouterr().out)
    command("run", "c.yaml", "cases=runs.csv")
    assert "Found 3 runs already stored, and computed 0" in capsys.readouterr().out
    with pytest.raises(InputError, match="input"):
        command("export", "results/c", "--save", "runs.csv", "--overwrite")


def test_states_are_reported_by_their_case_without_their_file():
    path = sweep.run(CONFIG, {"rpm": 2000}, out="first").trajectory(0)
    path.to_parquet("path.parquet")
    results = sweep.run(CONFIG, {"cases": "path.parquet", "labels": "t"})
    Path("path.parquet").unlink()
    found = run_findings(Results(results.path), {})
    assert (found.map, found.lowest) == (None, None)
    assert list(found.example.parameters) == ["case", "t"]
    assert list(found.listed)[:4] == ["run_id", "case", "t", "outcome"]
    [run_id] = results.runs({"t": 0.1}).run_id
    texts = " ".join(each.get_text() for each in results.plot(run=run_id).findobj(Text))
    assert "case=5" in texts
    assert not re.search(r"rpm=|tilt=|start\.", texts)  # the first two have no effect
    assert results.trajectory(run_id).wz[0] == pytest.approx(path.wz[5], rel=1e-5)


def test_runs_over_a_seed_are_counted_as_shares():
    results = sweep.run(CONFIG, {"orientation": range(40), "friction": [0.1, 0.6]})
    found, runs = run_findings(Results(results.path), {}), results.runs()
    assert found.map is None
    assert run_findings(Results(results.path), {}, x="friction").map.pooled == ["orientation"]
    [tally] = found.tallies
    expected = pd.crosstab(runs.friction, runs.outcome)
    assert tally.counts.to_numpy().tolist() == expected.to_numpy().tolist()
    bars = results.plot({"friction": 0.6}).axes[0].patches
    assert [40 * it.get_height() for it in bars] == pytest.approx(
        [*filter(None, expected.loc[0.6])]
    )
    lines = results.plot().axes[0].containers
    assert [40 * it[0].get_ydata()[0] for it in lines] == pytest.approx(list(expected.loc[0.1]))


def test_dice_are_counted_and_drawn_by_face_alone():
    grid = {"orientation": range(12), "friction": [0.3, 0.6], "restitution": [0, 0.1]}
    results = sweep.run({"body": "dreidel", "duration": 1.5, "sample_rate": 0}, grid | {"rpm": 0})
    found, runs = run_findings(Results(results.path), {}), results.runs({"restitution": 0.1})
    assert ([it.column.name for it in found.tallies], found.map) == (["face"], None)
    heads = results.plot(x="friction").axes[0].containers[0][0].get_ydata()
    assert list(heads) == pytest.approx(list(runs.face.eq(1).groupby(runs.friction).mean()))


@pytest.mark.parametrize(
    ("overrides", "along", "words"),
    [({"orientation": [1, 9]}, "orientation", "seed"), ({"start.wz": 100}, "rpm", "no effect")],
)
def test_no_threshold_lies_along_a_seed_or_a_replaced_parameter(overrides, along, words):
    with pytest.raises(InputError, match=words):
        sweep.threshold(CONFIG, overrides, along=along)

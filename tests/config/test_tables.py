"""`cases: FILE`, and what is checked of every case."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweep.config import limits, load_sweep
from sweep.errors import InputError
from sweep.plan import Points

FILE = "cases: t.csv\n"
STATE = "x,y,z,qw,qx,qy,qz,vx,vy,vz,wx,wy,wz"
UPRIGHT = "0,0,{z},1,0,0,0,0,0,0,0,0,{wz}"
CLEAN = {"rpm": (900, 1200), "drop": (0.005, 0.015)}


def write(*lines, name="t.csv"):
    Path(name).write_text("\n".join(lines) + "\n")


def states(*heights):
    return [UPRIGHT.format(z=z, wz=100 + n) for n, z in enumerate(heights)]


@pytest.mark.parametrize(
    "lines",
    [
        ["rpm,drop", "900,0.005", "1200,0.015"],
        ["RPM;Drop [mm]", "900;5,0", "1200;15,0"],
        ["rpm (Hz)\tdrop_mm", "15\t5", "20\t1.5 cm"],
        ["rpm,drop", "rpm,mm", "900,5", "1200,15"],
        ["rpm,drop", "15Hz,5 mm", "1200,0.015"],
        ["My launches", "", "rpm,drop,", "900,0.005,", ",,", "# again", "1200,0.015,"],
        [",rpm,drop,phase", "7,900,0.005,", "3,1200,0.015,NaN"],
        ["rpm;drop;Remarks", "900;0,005;wobbled", "1\u202f200;0,015;"],
        ["rpm,drop,phase", "-,-,-", "900,0.005,n/a", "1200,0.015,"],
        ["rpm phase drop notes", "900  0,005 ", "1200 NA 0,015 ok"],
        ["rpm (rev/sec),drop_inches", f"15,{5 / 25.4}", f"20,{15 / 25.4}"],
        ["# rpm drop", "9e2 5e-3", "1.2e3 1.5e-2"],
        ["run_id,case,rpm,drop,dt,outcome,flip_time", "4,0,900,0.005,1,#,", "5,1,1200,0.015,1,x,2"],
    ],
)
def test_a_table_gives_the_same_cases_however_it_is_written(load, lines):
    write(*lines)
    assert load(FILE).points.cases == CLEAN


def test_parquet_and_data_frames_give_them_too(load):
    table = pd.DataFrame(CLEAN, index=[8, 2]).astype("float32")
    table.to_parquet("t.parquet")
    assert load("cases: t.parquet").points.cases == CLEAN
    for cases in (table, table.astype(str), table.set_index("rpm"), Path("t.parquet")):
        assert load_sweep({"body": "ball.yaml", "cases": cases}).points.cases == CLEAN
        assert load_sweep("c.yaml", {"cases": cases}).points.cases == CLEAN


def test_a_spreadsheet_is_read_as_it_shows_its_cells(load, refusal):
    table = pd.DataFrame({"rpm": [900, "1\xa0200"], "drop": ["0,005", "0,015"], "trial": [1, "1b"]})
    table.to_excel("t.xlsx", index=False)
    points = load("cases: t.xlsx", "labels=trial").points
    assert (points.cases, points.labels) == (CLEAN, {"trial": ("1", "1b")})
    table.assign(drop=[0.005, "#DIV/0!"]).to_excel("t.xlsx", index=False)
    assert "not '#DIV/0!'" in refusal("cases: t.xlsx", "labels=trial")


@pytest.mark.parametrize("seed", range(4))
def test_a_table_is_the_list_of_its_filled_cells(seed):
    random = np.random.default_rng(seed)
    choices = {
        "rpm": [900, "20 Hz", -0.0],
        "patch_radius": ["auto", "0.3mm", 1e-4],
        "spin_axis": ["body", "vertical"],
        "body": ["tippe", "egg"],
        "body.density": [900, "1.1 g/cm^3"],
        "orientation": [1, 2],
    }
    rows = [
        {
            name: it[random.integers(len(it))]
            for name, it in choices.items()
            if random.random() < 0.7
        }
        | {"friction": 0.3}
        for _ in range(12)
    ]
    rows = [*rows, *rows[:2]]
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    config = {"body": "ball.yaml", "parameters": {"rpm": 1500, "gravity": [5, 9]}}
    listed = load_sweep(config | {"cases": rows}).points
    assert load_sweep(config | {"cases": "t.csv"}).points == listed
    assert load_sweep(config | {"cases": pd.DataFrame(rows)}).points == listed
    assert Points.from_json(listed.to_json()) == listed


@pytest.mark.parametrize(
    ("lines", "cases"),
    [
        (["rpm", "900", "1200"], {"rpm": (900, 1200)}),
        (["drop", "5 mm", "15 mm"], {"drop": (0.005, 0.015)}),
        (["drop (mm)", "5", "15"], {"drop": (0.005, 0.015)}),
        (["floor", "Wood", "glass"], {"floor": ("wood", "glass")}),
        (["rpm", "2.125", "900.5"], {"rpm": (2.125, 900.5)}),
        (
            ["patch_radius,floor", "auto,wood", "0.001,wood"],
            {"patch_radius": ("auto", 0.001), "floor": ("wood", "wood")},
        ),
    ],
)
def test_narrow_tables_and_rows_of_words(load, lines, cases):
    write(*lines)
    assert load(FILE).points.cases == cases


def test_a_value_past_its_range_by_rounding_alone_is_taken(load):
    write("restitution", "0.5", "1.0000000000000002")
    assert load(FILE).points.cases == {"restitution": (0.5, 1)}


def test_a_row_of_a_trajectory_is_a_state(load):
    write(f"run_id,t,{STATE},tilt_deg,energy", f"3,0.5,{states(0.01)[0]},0,1e-3")
    cases = load(FILE).points.cases
    assert list(cases) == [f"start.{name}" for name in STATE.split(",")]
    assert (cases["start.z"], cases["start.wz"]) == ((0.01,), (100,))


def test_paths_start_from_the_file_that_holds_them():
    Path("lab/tables").mkdir(parents=True)
    Path("lab/tables/own.yaml").write_text(Path("ball.yaml").read_text())
    Path("lab/tippe.yaml").write_text(Path("ball.yaml").read_text())
    write("body", "own.yaml", "tippe", "egg", name="lab/tables/t.csv")
    write("body: tippe.yaml", "cases: tables/t.csv", name="lab/c.yaml")
    sweep = load_sweep("lab/c.yaml")
    assert sweep.points.cases == {"body": ("own", "tippe", "egg")}
    assert {Path("lab/tables/t.csv"), Path("lab/tippe.yaml")} < set(sweep.files)


def test_labels_stay_as_they_were_written(load):
    write("n,code,t,rpm", "4,007,0.5,900", "5,,,900", "6,=x,2,1200")
    points = load(FILE + "labels: [n, code, t]").points
    assert points.labels == {"n": (4, 5, 6), "code": ("007", None, "=x"), "t": (0.5, None, 2)}
    assert (points.count, points.written) == (2, (0, 0, 1))


def test_labels_that_differ_stay_different(load):
    write("rpm,trial", "1,1.1", "2,1.10")
    assert load(FILE + "labels: trial").points.labels == {"trial": ("1.1", "1.10")}
    table = pd.DataFrame({"rpm": [1, 2], "clock": [2**60, 2**60 + 1]})
    points = load_sweep({"body": "tippe", "cases": table, "labels": "clock"}).points
    assert points.labels == {"clock": (str(2**60), str(2**60 + 1))}


def test_the_labels_of_a_config_apply_to_another_table_that_has_them():
    config = {"body": "tippe", "cases": "unread.csv", "labels": ["trial", "day"]}
    table = pd.DataFrame({"rpm": [1, 2], "trial": ["a", "b"]})
    assert load_sweep(config, {"cases": table}).points.labels == {"trial": ("a", "b")}
    assert not load_sweep(config, {"cases": [{"rpm": 1}]}).points.labels


def test_another_model_leaves_out_a_nested_start():
    config = {"body": "tippe-drawn", "parameters": {"start": {"vx": 0.1}}}
    [warning] = load_sweep(config, {"model": "classic"}).warnings
    assert "no start.vx" in warning


def test_a_table_as_an_argument_replaces_what_the_config_says_of_its_names(load):
    write("rpm,drop,push", "900,0.005,1", "1200,0.015,2")
    config = """\
        parameters: {rpm: [1, 2], friction: [0.1, 0.2]}
        cases: [{tilt: 1}, {tilt: 2}]
        sobol: {count: 4, ranges: {drop: {from: 0, to: 0.1}}}
        """
    sweep = load(config, "cases=t.csv", "push=0")
    assert (sweep.points.cases, sweep.points.axes) == (CLEAN, {"friction": (0.1, 0.2)})


def test_an_argument_leaves_out_the_axes_that_it_takes_the_effect_from(load, refusal):
    write(STATE, *states(0.01, 0.02))
    grid = "parameters: {rpm: '1:9000:1', tilt: '0:90:0.01'}\n"  # past the limit on runs
    assert load(grid, "cases=t.csv").points.count == 2
    assert list(load("parameters: {tilt: [1, 2]}", "orientation=1,2").points.axes) == [
        "orientation"
    ]
    assert "20,000,000" in refusal(grid, "start.x=0")
    message = refusal("parameters: {tilt: [1, 2]}\n" + FILE)
    assert message.startswith("c.yaml:2: tilt has no effect, since start.qw is given")
    assert "no effect" in refusal(FILE, "rpm=1,2")
    assert "rpm has no effect" in load(FILE, "rpm=1").warnings[0]


def test_a_name_is_replaced_only_if_every_case_replaces_it(load):
    write("orientation,rpm", "1,900", ",1000", "2,1100")
    assert load("parameters: {tilt: [1, 2]}\n" + FILE).points.count == 6


@pytest.mark.parametrize(
    ("lines", "start", "words"),
    [
        (["rpm,frction", "1,1"], "t.csv: ", "did you mean friction?"),
        (["rpm,density", "1,1"], "t.csv: ", "did you mean body.density?"),
        (["toss,rpm", "1,1"], "t.csv: ", "give labels=toss"),
        (["rpm,friction_2", "1,1"], "t.csv: ", "not a parameter"),
        (["rpm,tilt_deg", "1,1"], "t.csv: ", "Rename it tilt"),
        (["rpm,dt", "1,1"], "t.csv: ", "give dt=VALUE"),
        (["rpm,,tilt", "1,1,1"], "t.csv: ", "column 2 has no header"),
        (["x,start.x", "1,1"], "t.csv: ", "are both start.x"),
        (["rpm,drop (kg)", "1,1"], "t.csv: ", "not a unit that converts to m"),
        (["900,5", "1200,5"], "t.csv: ", "no headers"),
        (["rpm,tilt"], "t.csv: ", "no rows"),
        (["rpm,tilt", "1,2", "1,2,3"], "t.csv: ", "line 3 has more values"),
        (["rpm,tilt,push", "1,2,3", "1,2"], "t.csv: ", "line 3 has fewer cells"),
        (["rpm;tilt", "900;2", "1,200;2"], "t.csv: ", "'1,200' on line 3"),
        (["rpm,tilt", "", "1,2", "1,200"], "t.csv:4, column 'tilt': ", "from 0 to 180"),
        (["rpm,tilt (rad)", "1,2", "1,4"], "t.csv:3, column 'tilt (rad)': ", "from 0 to 180"),
        (["rpm,tilt", "1,2", "1,#DIV/0!"], "t.csv:3, column 'tilt': ", "expected a number"),
        (["rpm,tilt", "1,2", "inf,2"], "t.csv:3, column 'rpm': ", "finite"),
        (["rpm,tilt", "1,2", "1e999,2"], "t.csv:3, column 'rpm': ", "finite"),
        (["rpm,tilt", "1,2", "1,2 mm"], "t.csv:3, column 'tilt': ", "converts to deg"),
        (["rpm,tilt", "1,2", "1,auto"], "t.csv:3, column 'tilt': ", "expected a number"),
        (["rpm,tilt", "900,2", "2.200,2"], "t.csv:3, column 'rpm': ", "Write 2200"),
        (["rpm,drop", "1,0.1", "1,5", "1,1"], "t.csv:3, column 'drop': ", "`drop (mm)`"),
        (["rpm,floor", "1,wood", "1,glas"], "t.csv:3, column 'floor': ", "did you mean glass?"),
        (["rpm,body", "1,egg", "1,eg"], "t.csv:3, column 'body': ", "did you mean egg?"),
        (["rpm,orientation", "1,1", "1,1.5"], "t.csv:3, column 'orientation': ", "whole"),
        (["body.ball.radius", "0.01", "-0.01"], "t.csv:3, column 'body.ball.radius': ", "-0.01"),
        (["floor_radius", "0", "1", "0.011", "0.5"], "t.csv:4: ", "too little room"),
        (["qw,qx,qy,qz", "1,0,0,0", "1,0,0,"], "t.csv:3: ", "Give start.qz too"),
        (["rpm,tilt", "900,1", "1e9,1"], "t.csv:3: ", "steps a run"),
    ],
)
def test_faults_name_their_place(refusal, lines, start, words):
    write(*lines)
    message = refusal(FILE + "duration: 5000\nsample_rate: 0")
    assert message.startswith(start)
    assert words in message


def test_a_state_in_the_floor_is_found_though_no_column_has_its_extreme_there(refusal):
    # Upright, the tippe top's centre of mass is 13 mm high, and on its stem over 20 mm.
    turns = [(1, 0, 0.014), (0, 1, 0.05), (1, 0, 0.02), (0, 1, 0.016), (1, 0, 0.03)]
    table = pd.DataFrame(turns, columns=["qw", "qx", "z"]).assign(qy=0, qz=0)
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    rows = "".join(f"\n- {{start: {row}}}" for row in table.to_dict("records"))
    places = {"t.csv": "t.csv:5", "t.parquet": "t.parquet, row 3 (from 0)", rows: "c.yaml:6"}
    for cases, place in places.items():
        message = refusal(f"cases: {cases}", "friction=0.1,0.2", head="body: tippe\n")
        assert message.startswith(f"{place}: this state puts tippe")
    with pytest.raises(InputError, match=r"^cases.iloc\[3\]: this state"):
        load_sweep({"body": "tippe", "cases": table})


def test_the_step_is_checked_against_the_most_demanding_case(load):
    write("wx,wy,wz", "3000,0,0", "0,3000,0", "0,0,3000", "2999,2999,2999", "1,1,1")
    steps = (sweep := load(FILE, "duration=1")).steps(sweep.runs(sweep.points.rows()))
    assert steps[3] < steps[0]
    assert f"steps of {steps[3]:g} s" in load(FILE, "duration=1", f"dt={steps[0]}").warnings[0]


def test_a_table_past_the_limit_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "AXIS_VALUES", 5)
    write("rpm,tilt", *(f"{n},5" for n in range(6)))
    assert "limit of 5 rows" in refusal(FILE)


@pytest.mark.parametrize(
    ("text", "argument", "words"),
    [
        ("", "orientation=1.5", "whole number"),
        ("", "orientation=1:2:0.5", "whole numbers"),
        ("", "start.w=3", "start.wx, start.wy, start.wz"),
        ("", "vz=3", "did you mean start.vz?"),
        ("", "start=3", "start.x: 0"),
        ("", "labels=toss", "cases is none"),
        ("", "cases=u.csv", "there is no table 'u.csv'"),
        ("", "start.z=1mm", "start.z=1mm: this state puts ball 9 mm inside"),
        ("start: {x: 0}", "rpm=1", "Indent it"),
        ("parameters: {start: {x: 0}, start.x: 1}", "rpm=1", "given twice"),
        ("uncertainty: {orientation: 1}", "rpm=1", "a seed"),
    ],
)
def test_mistakes_in_a_start(refusal, text, argument, words):
    assert words in refusal(text, argument)


def test_a_part_of_the_state_can_be_uncertain(load):
    assert load("", "start.vx=0", "uncertainty.start.vx=1cm/s").uncertainty["start.vx"].size == 0.01


def test_a_sampled_seed_is_whole(load):
    sample = "sobol: {count: 64, ranges: {orientation: {from: 1, to: 4}}}"
    assert sorted(load(sample).points.cases["orientation"]) == [1, 2, 3, 4]


@pytest.mark.parametrize("fence", ["", "```\n"])
def test_a_table_of_words_alone(tmp_path, fence):
    (path := tmp_path / "c.csv").write_text(
        f"{fence}body,spin_axis\ntippe,body\negg,vertical\n{fence}"
    )
    cases = load_sweep({"body": "tippe", "cases": str(path)}).points.cases
    assert cases == {"body": ("tippe", "egg"), "spin_axis": ("body", "vertical")}

"""Whatever is typed ends in a sound sweep or in a printable InputError."""

import json
import math
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sweep.config import limits, load_design_sweep, load_sweep
from sweep.config.yaml_file import read_yaml
from sweep.errors import InputError
from sweep.inputs.yaml_text import yaml_text

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)

CONFIG = """\
body: ball.yaml
dt: auto
parameters:
  rpm: {from: 600, to: 900, step: 100}
  body.ball.radius: 0.01
cases:
  - {tilt: 5, spin_axis: body}
  - {tilt: 9}
sobol: {count: 2, ranges: {friction: {from: 0.1, to: 1, log: true}}}
"""
NAMES = ["rpm", "tilt", "spin_axis", "gravity", "body", "body.ball.radius", "body.mass"]
NAMES += ["duration", "dt", "sample_rate", "model", "precision", "cases"]
WORDS = [*NAMES, "from", "to", "step", "count", "log", "seed", "ranges", "auto", "ball.yaml"]
MARKS = [*"\n\t ,:-[]{}#&*!|>'\"%?.e019\0", "<<: ", "---\n", "\\U", "1e308", "1e-320"]

names = st.sampled_from(NAMES)
fragments = st.lists(st.sampled_from(MARKS + WORDS) | st.text(max_size=2), max_size=4).map("".join)
scalars = st.none() | st.booleans() | st.integers(-3, 200) | st.floats() | fragments
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=5,
)


def assert_sound(load, *arguments):
    try:
        sweep = load(*arguments)
    except InputError as error:
        assert str(error).isprintable()
        return
    points = sweep.points
    assert 1 <= points.count <= limits.RUNS
    assert len(set(points.names)) == len(points.names)
    assert all(len(set(axis)) == len(axis) for axis in points.grid.values())
    json.dumps(points.to_json(), allow_nan=False)
    assert 0 < sweep.settings.duration < math.inf
    for each in sweep.model.spec.usual_parameters:
        for value in (points.grid | points.cases)[each.name]:
            if isinstance(value, str):
                assert value in (*each.choices, each.default)
            else:
                assert each.low <= value <= each.high


@quick
@given(st.integers(0, len(CONFIG)), st.integers(0, 6), fragments)
def test_an_edited_config(start, deleted, typed):
    Path("c.yaml").write_bytes((CONFIG[:start] + typed + CONFIG[start + deleted :]).encode())
    assert_sound(load_sweep, "c.yaml")


@quick
@given(st.binary(max_size=20) | fragments.map(str.encode))
def test_any_bytes(content):
    Path("c.yaml").write_bytes(content)
    assert_sound(load_sweep, "c.yaml")


@quick
@given(names, values, st.sampled_from(["top", "parameters", "cases", "sobol"]))
def test_any_value_anywhere(name, value, place):
    entry = {name: value}
    sections = {"parameters": entry, "cases": [entry], "sobol": {"count": 2, "ranges": entry}}
    config = entry if place == "top" else {place: sections[place]}
    assert_sound(load_sweep, {"body": "ball.yaml"} | config)


@quick
@given(names, fragments | st.floats().map(str))
def test_any_override(name, text):
    assert_sound(load_sweep, {"body": "ball.yaml"}, [f"{name}={text}"])


@quick
@given(st.text("#.@ \n\r\t/é", max_size=20))
def test_any_drawing(text):
    assert_sound(load_design_sweep, "-", (), text)


@quick
@given(st.lists(st.text(":?#-,[{'\" .e013yno~é", max_size=5) | st.floats(-1e9, 1e9), max_size=4))
def test_what_sweep_writes_reads_back_the_same(values):
    written = {"flow": {"inner": values}, "lines": values}
    Path("written.yaml").write_text(yaml_text(written, in_lines=["lines"]), encoding="utf-8")
    assert read_yaml(Path("written.yaml")).value == written

"""Configs as people save and mistype them."""

from pathlib import Path

import pytest

from sweep.config import limits, load_sweep
from sweep.errors import InputError

CLEAN = """\
body: ball.yaml
duration: 2

parameters:
  rpm: {from: 600, to: 900, step: 100}
  tilt: [2, 5]
  drop: 0.001
"""
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "tabs after colons": CLEAN.replace(": ", ":\t"),
    "tab before a comment": CLEAN.replace("duration: 2", "duration: 2\t# seconds"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "no final newline": CLEAN.rstrip(),
    "non-ASCII comment": "# Größe, 逆立ちゴマ\n" + CLEAN,
    "exponent": CLEAN.replace("0.001", "1e-3"),
    "no leading zero": CLEAN.replace("0.001", ".001"),
    "quoted numbers": CLEAN.replace("0.001", '"0.001"').replace("600", "'600'"),
    "descending range": CLEAN.replace("from: 600, to: 900", "from: 900, to: 600"),
    "range as on the command line": CLEAN.replace("{from: 600, to: 900, step: 100}", "600:900:100"),
    "block list": CLEAN.replace(" [2, 5]", "\n    - 2\n    - 5"),
    "document markers": f"---\n{CLEAN}---\n",
    "alias": CLEAN.replace("duration: 2", "duration: &two 2").replace("[2,", "[*two,"),
    "an anchor given anew": CLEAN.replace("600", "&a 600").replace("[2, 5]", "[&a 2, 5, *a]"),
    "YAML 1.2": f"%YAML 1.2\n---\n{CLEAN}".replace(
        "{from: 600, to: 900, step: 100}", "[600:900:100]"
    ),
    "merge": CLEAN.replace("drop: 0.001", "<<: {drop: 0.001, tilt: 90}"),
}


def assert_clean(sweep):
    assert sweep.settings.duration == 2
    assert sweep.points.axes == {"rpm": (600, 700, 800, 900), "tilt": (2, 5)}
    assert sweep.points.grid["drop"] == (0.001,)


@pytest.mark.parametrize("form", SAVED)
def test_as_saved(load, form):
    assert_clean(load(SAVED[form], head=""))


@pytest.mark.parametrize("suffix", [".yml", ".YAML", ".Yml"])
def test_extensions_and_non_ascii_paths(suffix):
    home = Path("Kreisel für Zoë")
    home.mkdir()
    Path("ball.yaml").rename(home / f"こま{suffix}")
    config = home / f"é{suffix}"
    config.write_text(CLEAN.replace("ball.yaml", f"こま{suffix}"), encoding="utf-8")
    sweep = load_sweep(config)
    assert_clean(sweep)
    assert (sweep.name, list(sweep.designs)) == ("é", ["こま"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("frction: 0.3", "did you mean friction?"),
        ("rpm: 5", "given twice, here and on line 3"),
        ("duration: 5", "Move it to the top level"),
        ("body: tippe", "Move it to the top level"),
        ("friction: 0,3", "decimal comma"),
        ("friction: [0,1, 0,2]", "'0,1' looks like one number"),
        ("drop: [0,005]", "'0,005' looks like one number"),
        ("push: [1,500, 2,000]", "thousands separator"),
        ("friction: {from: 0,1, to: 0,8, count: 2}", "'0,1' looks like one number"),
        ("tilt: 2, 5, 10", "[2, 5, 10]"),
        ("drop: 5 kg", "unit"),
        ("tilt: 5°C", "unit"),
        ("drop: .nan", "finite"),
        ("drop: NaN", "finite"),
        ("drop: .inf", "finite"),
        ("drop: 1e999", "finite"),
        ("drop: true", "number"),
        ("drop:", "number"),
        ("friction: -0.1", "at least 0"),
        ("restitution: 1.5", "from 0 to 1"),
        ("restitution: {from: 0, to: 2, count: 3}", "from 0 to 1"),
        ("tilt: []", "empty list"),
        ("tilt: [[1, 2]]", "number"),
        ("tilt: {from: 1, to: 2, step: 0}", "step of 0"),
        ("tilt: {from: 1, to: 2, step: -1}", "make it positive"),
        ("tilt: {from: 1, to: 2}", "either `step` or `count`"),
        ("tilt: {from: 1, to: 2, step: 1, count: 2}", "either `step` or `count`"),
        ("tilt: {from: 1, step: 2}", "`to` is missing"),
        ("tilt: {from: 1, to: 2, stpe: 1}", "did you mean step?"),
        ("tilt: {from: 1, to: 2, count: 2.5}", "whole number"),
        ("tilt: {from: 1, to: 2, count: 1}", "at least 2"),
        ("tilt: {from: 0, to: 2, count: 3, log: true}", "reach or cross 0"),
        ("tilt: {from: 1, to: 2, step: 1, log: true}", "give `count`"),
        ("tilt: {from: 1, to: 2, count: 3, log: maybe}", "true or false"),
        ("tilt: {from:1, to:2, count:3}", "Write 'from: 1'"),
        ("tilt: {from: 0, to: 1, step: 1e-300}", "about 10^300 values"),
        ("tilt:5", "Write 'tilt: 5'"),
        ("tilt = 5", "Write 'tilt: 5'"),
        ("tilt: [1, 2", "not closed"),
        ("tilt: '5", "not closed"),
        ("tilt: *nowhere", "undefined alias"),
        ("tilt: !!python/name:os.getcwd", "number"),
        ("tilt: !degrees 5", "tag"),
        ("tilt: \x1b[31m", "U+001B"),
        ("spin_axis: bdy", "did you mean body?"),
        ("body.bal.radius: 0.1", "did you mean body.ball.radius?"),
    ],
)
def test_a_fault_among_the_parameters(refusal, line, words):
    message = refusal(f"parameters:\n  rpm: 900\n  {line}\n  gravity: 1\n")
    assert message.startswith("c.yaml:4: ")
    assert words in message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("duraton: 5", "did you mean duration?"),
        ("rpm: 900", "Indent it under `parameters:`"),
        ("body.mass: 1", "Indent it under `parameters:`"),
        ("shapes: []\nduration: 3", "key of a body"),
        ("duration: 0", "more than 0"),
        ("duration: 6 m", "unit"),
        ("duration: [1, 2]", "one value"),
        ("sample_rate: -1", "0 or more"),
        ("dt: atuo", "or as auto"),
        ("dt: -1", "more than 0"),
        ("precision: double", "'float32' or 'float64'"),
        ("parameters: [1]", "Write it like `rpm: "),
        ("sample_rate: 1e6", "1,000,000 samples"),
        ("dt: 1e-9", "250,000,000 steps"),
    ],
)
def test_a_fault_at_the_top_level(refusal, line, words):
    message = refusal(f"{line}\n")
    assert message.startswith("c.yaml:2: ")
    assert words in message


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("parameters:\n\trpm: 5\n", "c.yaml:3: this line is indented with a tab"),
        ("```\n", "c.yaml:2: this is a Markdown fence"),
        ("parameters:\n  tilt:\n    - 5\n    - 500\n", "c.yaml:5: tilt: 500 is out of range"),
        ("parameters:\n  rpm: 5\n    tilt: 5\n", "c.yaml:4: this is not valid YAML"),
        ("---\nduration: 5\n", "c.yaml:3: a second YAML document"),
    ],
)
def test_a_fault_of_layout(refusal, text, start):
    assert refusal(text).startswith(start)


def test_a_config_without_a_body(refusal):
    assert "names no body" in refusal("duration: 1", head="")
    assert "not an empty value" in refusal("# nothing\n", head="")


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_other_encodings(encoding, line):
    Path("c.yaml").write_text("body: tippe\n# 5°\n", encoding=encoding)
    with pytest.raises(InputError, match=rf"^c\.yaml:{line}: this is not UTF-8"):
        load_sweep("c.yaml")


def test_escapes_in_a_file_are_spelt_out(refusal):
    assert r"'\x1b[2J'" in refusal(r'"\e[2J": 1')


def test_a_trillion_runs_are_refused_before_any_range_is_built(refusal, monkeypatch):
    monkeypatch.delattr("sweep.config.axes.Range.__iter__")
    axis = "{from: 0, to: 1, count: 1000000}"
    message = refusal(f"parameters: {{rpm: {axis}, tilt: {axis}}}")
    assert "1,000,000,000,000 runs (1,000,000 rpm × 1,000,000 tilt)" in message


def test_the_largest_grid_loads(load):
    sweep = load("", "rpm=1:2000:1", "tilt=1:100:1", "friction=0.01:1:0.01")
    assert sweep.points.count == limits.RUNS


def test_too_many_automatic_steps(refusal):
    assert "steps a run" in refusal("duration: 1e7\nsample_rate: 0")


def test_too_large_a_file(refusal):
    assert "larger than 2 MB" in refusal("#" * limits.FILE_BYTES)


@pytest.mark.parametrize(
    "value",
    [
        "[" * 30 + "]" * 30,
        "[\n" * 5000,
        "[" * 5000,
        f"[&a {'[' * 15}{']' * 15}, {'[' * 15}*a{']' * 15}]",
    ],
)
def test_too_deep(refusal, value):
    assert "nested more than 20 deep" in refusal(f"cases: {value}")


def test_an_explosion_of_aliases(refusal):
    levels = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(12)]
    assert "aliases stand for more than" in refusal("\n".join(["k0: &k0 1", *levels]))
    assert "undefined alias" in refusal("cases: &self [*self]")


def test_a_colon_before_a_bracket(refusal):
    assert "colon here needs a space" in refusal("parameters: {rpm:[900, 1200]}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mass: 6 g\nshape: [sphere: {radius: 15 mm}]", "did you mean shapes?"),
        ("body: tippe\nmesh: top.stl", "'mesh' is not a key of a config"),
    ],
)
def test_a_fault_in_a_file_that_may_be_a_body_or_a_config(tmp_path, text, words):
    (path := tmp_path / "top.yaml").write_text(text)
    with pytest.raises(InputError) as error:
        load_sweep(path)
    assert words in str(error.value)


def test_a_drawing_that_is_valid_yaml_stands_in_for_a_config(tmp_path):
    (path := tmp_path / "mine.txt").write_text("// Mine: a top\n#\n######\n####\n##\n#\n")
    assert list(load_sweep(path).designs) == ["mine"]

"""Runs the examples of each page in order, in an empty folder.

A `yaml` or `text` block whose first line is `# NAME.yaml` or `// NAME.txt` is saved under that
name. A `python` block is executed; if a `text` block follows it at once, that is what it prints.
In a `console` block each line after `$ ` is a command, and the other lines are its output.

Output is compared loosely, since processors round differently. Each line shown must appear, in
order, with its numbers close. `...` stands for anything, and lines about speed are passed over.
"""

import contextlib
import io
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sweep.cli import app
from sweep.errors import InputError, SweepError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$(?:\s*^```text\n(?!// )(.*?)^```$)?", re.M | re.S)
FILE_NAME = re.compile(r"(?:#|//) ([\w-]+\.(?:yaml|txt))\n")
LINK = re.compile(r"\]\((?!https?:)([^)]+)\)")
NUMBER = re.compile(r"([-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?%?)")
ABOUT_THE_MACHINE = re.compile(r"CPU|GPU|seconds a second|\bin [\d.]+ s\b|\bfree\b|^Read ")
CLOSE = 0.05  # of a number


@pytest.mark.usefixtures("trials")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, body, printed in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := FILE_NAME.match(body):
            Path(named[1]).write_text(body, encoding="utf-8")
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(body, page.name, "exec"), namespace)
            assert_shown(printed, output.getvalue())
        elif language == "console":
            for example in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.M)[1:]:
                command, _, shown = example.partition("\n")
                status, printed = run(command)
                assert status == 0 or shown.strip(), f"{command}\n{printed}"
                assert ("error: " in printed) == ("error: " in shown), f"{command}\n{printed}"
                assert_shown(shown, printed)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in LINK.findall(page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, link


def run(command):
    """The exit status and both streams. `sweep` runs in this process, so JAX starts only once."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    program, *arguments = words
    if program != "sweep" or set(arguments) & {"|", "<", ">", ">>", "&&", ";"}:
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            status = app(arguments, prog_name="sweep", standalone_mode=False) or 0
        except SystemExit as ending:
            status = ending.code
        except SweepError as error:
            status = 2 if isinstance(error, InputError) else 1
            print(f"error: {error}")
    return status, output.getvalue()


def assert_shown(shown, printed):
    lines = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "...") and not ABOUT_THE_MACHINE.search(line):
            assert any(alike(line, each) for each in lines), f"{line}\nis not in\n{printed}"


def alike(shown, printed):
    """The same words with close numbers or, for a row of a picture, nearly the same marks."""
    shown, printed = (" ".join(line.split()) for line in (shown, printed))
    parts = NUMBER.split(shown)
    words = (re.escape(part).replace(r"\.\.\.", ".*") for part in parts[::2])
    if found := re.fullmatch(NUMBER.pattern.join(words), printed):
        return all(map(close, parts[1::2], found.groups()))
    marks = [mark for mark in zip(shown, printed, strict=False) if mark != (" ", " ")]
    drawn = len(shown) == len(printed) > 20 and not re.search("[a-z]{2}", shown)
    return drawn and "|" in shown and sum(a != b for a, b in marks) <= len(marks) / 8


def close(shown, printed):
    """Within a few percent, or one in the last digit. Rounding errors such as 2e-9 are alike."""
    a, b = (float(text.replace(",", "").rstrip("%")) for text in (shown, printed))
    last_digit = 10.0 ** -len(shown.partition(".")[2])
    slack = 3 if shown.endswith("%") else 1e-5 if "e-" in shown else last_digit
    return math.isclose(a, b, rel_tol=CLOSE, abs_tol=slack * 1.01)


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("flips at 1,450 rpm", "flips  at 1,462 rpm", True),
        ("flips at 1450 rpm", "flips at 1600 rpm", False),
        ("flips at 1450 rpm", "falls at 1450 rpm", False),
        ("Saved ... in 2 parts", "Saved a.png in 2 parts", True),
        ("0.1 | - - - - - # # # # # #", "0.1 | - - - - - - # # # # #", True),
        ("0.1 | - - - - - # # # # # #", "0.1 | - - - - - - - - - # #", False),
    ],
)
def test_the_comparison_allows_rounding_but_not_drift(shown, printed, expected):
    assert alike(shown, printed) == expected

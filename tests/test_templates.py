"""The conventions of the report templates, which `report/findings.py` describes."""

import ast
from pathlib import Path

import pytest

from sweep.report import findings

SOURCE = Path(findings.__file__).parents[1]


@pytest.fixture
def rendered(tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "files", lambda package: tmp_path)

    def render(body, **data):
        name = f"{tmp_path.name}.jinja"
        (tmp_path / name).write_text(f"{{% macro report() %}}\n{body}\n{{% endmacro %}}")
        return findings.render(name, "report", **data)

    return render


def test_a_paragraph_joins_its_lines_and_wraps(rendered):
    body = """
        {% filter paragraph %}
          It flips from {{ rpm | number }} rpm
          {% if late %}
            , but late
          {% endif %}
          . The friction is
          .5, by {{ name | value }}.
        {% endfilter %}
    """
    assert rendered(body, rpm=1800, late=True, name="a  b\n", width=32) == [
        "It flips from 1,800 rpm, but",
        "late. The friction is .5, by a",
        "b\\n.",
    ]


def test_empty_sections_vanish_but_a_drawing_keeps_its_empty_lines(rendered):
    body = "\n\nfirst\n\n{{ '' }}\n\n{{ drawing | verbatim }}\n\n"
    assert rendered(body, drawing=[" #", "", "", "#"]) == ["first", "", " #", "", "", "#"]


def test_a_name_cannot_break_out_of_its_cell(rendered):
    body = """
        {% filter table(left=[0]) %}
          {{ row(name, 1) }}
          {{ row("b", 22.5) }}
        {% endfilter %}
    """
    assert rendered(body, name="a\t|\n") == ["  a\\t|\\n     1", "  b       22.5"]


def test_a_template_that_changes_is_compiled_again(rendered):
    for word in ("one", "two", "one"):
        findings._environment.cache_clear()  # as in a new process, which has only the disk's cache
        assert rendered(word) == [word]


def test_no_text_is_built_by_multiplying():
    """`"s" * plural` reads as arithmetic. A rule such as `"-" * width` is what `*` is for."""

    def is_words(node):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return isinstance(node, ast.JoinedStr) or (is_text and any(map(str.isalpha, node.value)))

    found = [
        f"{file.name}:{node.lineno}"
        for file in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        if any(map(is_words, getattr(node.left, "elts", [node.left])))
    ]
    assert found == []

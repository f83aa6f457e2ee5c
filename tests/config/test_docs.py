import re
from pathlib import Path

from sweep.config import limits
from sweep.models.top.model import MODEL

PAGE = (Path(__file__).parents[2] / "docs/reference/config.md").read_text(encoding="utf-8")


def test_the_table_gives_every_parameter_with_its_default():
    for each in MODEL.spec.parameters:
        default = f"`{each.default}`" if isinstance(each.default, str) else f"{each.default:g}"
        name = re.escape(f"`{each.name}`")
        assert re.search(rf"(?m)^\| [^|]*{name}[^|]* \| {re.escape(default)} \|", PAGE), each.name


def test_the_limits_are_stated():
    stated = [limits.NESTING, limits.ALIASED_VALUES, limits.AXIS_VALUES]
    stated += [limits.RUNS, limits.STEPS, limits.SAMPLES]
    for limit in stated:
        assert f"| {limit:,} |" in PAGE
    assert f"| {limits.FILE_BYTES / 1e6:g} MB |" in PAGE
    assert f"| {limits.TABLE_BYTES / 1e6:g} MB |" in PAGE

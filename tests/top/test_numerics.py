import re
from pathlib import Path

from sweep.models.top import numerics

PAGE = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")


def test_the_docs_give_every_numerical_constant_with_its_value():
    listed = dict(re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \|", PAGE, re.M))
    constants = {name: value for name, value in vars(numerics).items() if name.isupper()}
    assert listed.keys() == constants.keys()
    for name, value in constants.items():
        if name != "AUTO_STEPS":
            values = value if isinstance(value, tuple) else [value]
            assert listed[name] == ", ".join(f"{each:.4g}" for each in values), name

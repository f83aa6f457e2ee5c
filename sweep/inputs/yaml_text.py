"""The dialect of sweep's YAML files, and how it writes them. `config/yaml_file.py` reads them."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import yaml

# The types of unquoted values, as in YAML 1.2. To YAML 1.1, 6:30 is 390 and 1e3 is text.
SCALAR = re.compile(
    r"(?P<null>|~|null|Null|NULL)|(?P<bool>true|True|TRUE|false|False|FALSE)"
    r"|(?P<int>[-+]?[0-9][0-9_]*)"
    r"|(?P<float>[-+]?(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
WIDTH = 100


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)  # a list is indented under its key

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "'" if SCALAR.fullmatch(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def yaml_text(mapping: Mapping[str, Any], in_lines: Collection[str] = ()) -> str:
    """The innermost lists and mappings take one line each, but for the values of `in_lines`."""

    def entry(key: str, value: Any) -> str:
        items = value.values() if isinstance(value, dict) else value
        is_nested = isinstance(value, dict | list) and (
            key not in in_lines or any(isinstance(each, dict | list) for each in items)
        )
        options = {"sort_keys": False, "allow_unicode": True, "width": WIDTH}
        flow = None if is_nested else False
        return yaml.dump({key: value}, Dumper=_Dumper, default_flow_style=flow, **options)

    return "".join(entry(key, value) for key, value in mapping.items())

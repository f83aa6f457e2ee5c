"""How a slicer's project prints its model: the filament, the walls and the infill.

PrusaSlicer, Bambu Studio and OrcaSlicer keep every setting as a value, which an object or a part
may override. Cura keeps a stack of profiles, in which a setting may be a formula. A file that
can't be followed raises a SettingsError.
"""

import ast
import configparser
import io
import json
import math
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from sweep.bodies.materials import MATERIALS
from sweep.bodies.mesh.notes import Note
from sweep.bodies.mesh.threemf import Package
from sweep.bodies.schema import MESH_DENSITY, Print
from sweep.errors import shown
from sweep.inputs.units import MM

Settings = Mapping[str, Any]
Files = Mapping[str, bytes]

THINNEST = 0.01  # mm. A wall or a skin of no lines is taken for this
SAME_DENSITY = 0.03  # filaments that differ by less, as two colours do, count as one

_MALFORMED = (
    configparser.Error,
    ElementTree.ParseError,
    ArithmeticError,
    LookupError,
    AttributeError,
    TypeError,
    ValueError,
)
_FILAMENTS = {"pla": "pla", "pet": "petg", "abs": "abs", "asa": "abs", "pa": "nylon"}
_FILAMENTS |= {"nylon": "nylon", "tpu": "rubber", "flex": "rubber"}
# PrusaSlicer's name for each setting, and that of Bambu Studio and OrcaSlicer.
_BAMBU_NAMES = {
    "perimeters": "wall_loops",
    "fill_density": "sparse_infill_density",
    "extrusion_width": "line_width",
    "perimeter_extrusion_width": "inner_wall_line_width",
    "external_perimeter_extrusion_width": "outer_wall_line_width",
    "top_solid_layers": "top_shell_layers",
    "bottom_solid_layers": "bottom_shell_layers",
    "top_solid_min_thickness": "top_shell_thickness",
    "bottom_solid_min_thickness": "bottom_shell_thickness",
}
# For a project that leaves a setting out, as one that a script wrote may.
_DEFAULTS = {"perimeters": 2, "fill_density": 15, "layer_height": 0.2, "nozzle_diameter": 0.4}
_DEFAULTS |= {"top_solid_layers": 4, "bottom_solid_layers": 4}
_CURA_DEFAULTS = {
    "layer_height": 0.2,
    "machine_nozzle_size": 0.4,
    "line_width": "=machine_nozzle_size",
    "wall_line_width": "=line_width",
    "wall_line_width_0": "=wall_line_width",
    "wall_line_width_x": "=wall_line_width",
    "wall_thickness": 0.8,
    "wall_line_count": "=1 + round((wall_thickness - wall_line_width_0) / wall_line_width_x)",
    "top_bottom_thickness": 0.8,
    "top_thickness": "=top_bottom_thickness",
    "bottom_thickness": "=top_bottom_thickness",
    "top_layers": "=math.ceil(round(top_thickness / layer_height, 4))",
    "bottom_layers": "=math.ceil(round(bottom_thickness / layer_height, 4))",
    "infill_sparse_density": 20,
}
_OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.USub: operator.neg, ast.Not: operator.not_},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge, ast.And: all, ast.Or: any},
    **{"min": min, "max": max, "round": round, "int": int, "abs": abs},
    **{"math.ceil": math.ceil, "math.floor": math.floor},
}


class SettingsError(Exception):
    """Its message continues a sentence about the file."""


def project_note(package: Package) -> Note | None:
    """How all of a project's parts are printed, or None if the 3MF holds no such settings."""
    files, parts = package.files, [each.settings for each in package.solids]
    try:
        notes = [*_prusa_or_bambu_notes(files, parts)] or [*_cura_notes(files, parts)]
    except _MALFORMED as error:
        raise SettingsError("has slicer settings that can't be read") from error
    for each in notes:
        is_alike = math.isclose(each.density, notes[0].density, rel_tol=SAME_DENSITY)
        if each.printing != notes[0].printing or not is_alike:
            raise SettingsError(
                "prints its parts or layers with different walls, infill or filaments"
            )
    return notes[0] if notes else None


def _note(filament: str, g_cm3: float, infill: float, wall: float, *skins: float) -> Note:
    """From a slicer's own units. `skins` are the thicknesses of the top and of the bottom."""
    names = (name for start, name in _FILAMENTS.items() if filament.lower().startswith(start))
    material = next(names, None)
    density = round(1000 * g_cm3, 3) or (MATERIALS[material].density if material else MESH_DENSITY)
    if infill >= 100:
        return Note(material, density)
    wall, top, bottom = (round(max(each, THINNEST), 4) / MM for each in (wall, *skins))
    return Note(material, density, Print(wall=wall, infill=infill / 100, top=top, bottom=bottom))


def _members(files: Files, *endings: str) -> dict[str, bytes]:
    return {name: data for name, data in files.items() if name.lower().endswith(endings)}


def _text(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()


def _prusa_or_bambu_notes(files: Files, parts: Sequence[Settings]) -> Iterator[Note]:
    for data in _members(files, "prusaslicer3_project.json").values():
        if json.loads(data).get("config_containers"):
            raise SettingsError("is a project of PrusaSlicer 3, whose settings aren't read")
    project: dict[str, Any] = {}
    for data in _members(files, "_pe.config", "/slic3r.config").values():
        project = dict(re.findall(r"(?m)^; (\w+) = (.*)", _text(data)))
    for data in _members(files, "project_settings.config").values():
        project = dict(json.loads(data))
    if project.get("printer_technology") == "SLA":
        yield Note("resin", MATERIALS["resin"].density)
        return
    for layers, own in product([{}, *_layer_ranges(files)], parts):
        settings = {**project, **own, **layers}
        if settings.keys() & {"fill_density", "sparse_infill_density"}:
            yield _sliced(settings)


def _layer_ranges(files: Files) -> Iterator[Settings]:
    """The settings of each range of layers that has its own."""
    for data in _members(files, "layer_config_ranges.xml").values():
        for each in ElementTree.fromstring(data).iterfind(".//{*}range"):
            pairs = ((it.attrib["opt_key"], it.text) for it in each.iterfind("{*}option"))
            # Extruder 0 is the object's.
            yield dict(it for it in pairs if it[0] != "layer_height" and it != ("extruder", "0"))


def _sliced(settings: Settings) -> Note:
    is_bambu = "sparse_infill_density" in settings
    extruder = max(int(settings.get("extruder", 1)) - 1, 0)

    def text(key: str) -> str:
        """A setting or, if there is one for each extruder, this part's."""
        given = settings.get(_BAMBU_NAMES.get(key, key) if is_bambu else key, _DEFAULTS.get(key, 0))
        listed = given if isinstance(given, list) else re.split("[,;]", str(given))
        return str(listed[extruder if extruder < len(listed) else 0]).strip('" ')

    def number(key: str, whole: float = 100) -> float:
        try:
            return float(text(key).removesuffix("%")) * (whole / 100 if "%" in text(key) else 1)
        except ValueError:
            raise SettingsError(f"has {shown(text(key))} for its setting {key}") from None

    height, nozzle = number("layer_height"), number("nozzle_diameter")
    whole = nozzle if is_bambu else height  # of which a width may be a percentage
    usual = number("extrusion_width", whole) or 1.125 * nozzle
    widths = [number(f"{it}perimeter_extrusion_width", whole) or usual for it in ("external_", "")]
    # These slicers give a line rounded sides, so it holds less than its width times its height.
    outer, inner = (width - height * (1 - math.pi / 4) for width in widths)
    wall = outer + (lines - 1) * inner if (lines := number("perimeters")) else 0
    skins = (
        layers and max(layers * height, number(f"{end}_solid_min_thickness"))
        for end in ("top", "bottom")
        for layers in [number(f"{end}_solid_layers")]
    )
    filament = text("filament_type"), number("filament_density")
    return _note(*filament, number("fill_density"), wall, *skins)


def _cura_notes(archived: Files, parts: Sequence[Settings]) -> Iterator[Note]:
    files = {
        unquote_plus(name.removeprefix("Cura/")): data
        for name, data in _members(archived, ".cfg", ".def.json", ".fdm_material").items()
    }
    stacks = {name: _ini(data) for name, data in files.items() if name.endswith(".global.cfg")}
    if not stacks:
        return
    shared = _stack(files, next(iter(stacks.values())))
    extruders = [_ini(data) for name, data in files.items() if name.endswith(".extruder.cfg")]
    by_position = {each.get("metadata", "position", fallback="0"): each for each in extruders}
    for own in parts:
        extruder = by_position.get(own.get("extruder_nr", "0"), _ini(b""))
        settings = ChainMap[str, Any]({**own}, *_stack(files, extruder), *shared, _CURA_DEFAULTS)
        lines, outer, inner, height, top, bottom, infill = (
            float(_cura_value(key, settings))
            for key in (
                *("wall_line_count", "wall_line_width_0", "wall_line_width_x", "layer_height"),
                *("top_layers", "bottom_layers", "infill_sparse_density"),
            )
        )
        wall = outer + (lines - 1) * inner if lines else 0
        yield _note(*_cura_filament(files, extruder), infill, wall, top * height, bottom * height)


def _ini(data: bytes) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_dict({"containers": {}, "values": {}})
    parser.read_string(_text(data))
    return parser


def _stack(files: Files, stack: configparser.ConfigParser) -> list[dict[str, Any]]:
    """The settings of each of a stack's profiles and of its printer, the strongest first."""

    def defined(settings: Settings) -> Iterator[tuple[str, Any]]:
        for key, each in settings.items():
            if "value" in each:
                yield key, f"={each['value']}"
            elif "default_value" in each:
                yield key, each["default_value"]
            yield from defined(each.get("children", {}))

    found = []
    for _, name in sorted(stack["containers"].items()):
        found.append(dict(_ini(files.get(f"{unquote_plus(name)}.inst.cfg", b""))["values"]))
        definition = json.loads(files.get(f"{unquote_plus(name)}.def.json", "{}"))
        found += [dict(defined(definition.get(key, {}))) for key in ("overrides", "settings")]
    return found


def _cura_filament(files: Files, stack: Any) -> tuple[str, float]:
    """The kind and the density of an extruder's material, whose id starts with its file's name."""
    ids = [unquote_plus(each) for each in stack["containers"].values()]
    bases = [it.removesuffix(".xml.fdm_material") for it in files if it.endswith(".fdm_material")]
    if not (used := [base for base in bases if any(each.startswith(base) for each in ids)]):
        return "", 0
    material = ElementTree.fromstring(files[f"{max(used, key=len)}.xml.fdm_material"])
    return material.findtext(".//{*}material", ""), float(material.findtext(".//{*}density") or 0)


def _cura_value(key: str, settings: Settings, depth: int = 0) -> Any:
    """A setting's value. A formula is Python, of which only arithmetic is followed."""

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=int() | float() | str() as constant):
                return constant
            case ast.Name(id=name):
                return _cura_value(name, settings, depth + 1)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return value(body if value(test) else orelse)
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATIONS[type(op)](float(value(left)), float(value(right)))
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return _OPERATIONS[type(comparison)](value(left), value(right))
            case ast.UnaryOp(op=sign, operand=operand):
                return _OPERATIONS[type(sign)](value(operand))
            case ast.BoolOp(op=logic, values=values):
                return _OPERATIONS[type(logic)](map(value, values))
            case ast.Call(func=ast.Name(id="resolveOrValue" | "extruderValue"), args=[*_, setting]):
                return _cura_value(value(setting), settings, depth + 1)
            case ast.Call(func=function, args=arguments):
                return _OPERATIONS[ast.unparse(function)](*map(value, arguments))
        raise KeyError(node)

    given = settings[key]
    if not isinstance(given, str):
        return given
    if not given.startswith("="):
        is_number = re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", given)
        return float(given) if is_number else {"True": True, "False": False}.get(given, given)
    try:
        if depth < 20:
            return value(ast.parse(given[1:].strip(), mode="eval").body)
    except (KeyError, SyntaxError, RecursionError):
        pass
    raise SettingsError(f"has a formula for its setting {key} that can't be followed")

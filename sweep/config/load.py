"""Loading a config or a single design, with its overrides, as a validated `Sweep`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sweep.bodies.files import MESH_SUFFIXES
from sweep.bodies.schema import BodyFile
from sweep.config import checks, typed
from sweep.config.arguments import Arguments, python_entry, read_arguments, split_list
from sweep.config.bundled import (
    YAML_SUFFIXES,
    bundled_configs,
    bundled_designs,
    bundled_root,
    find_file,
    is_file,
    unused_copy,
)
from sweep.config.cases import CASES, LABELS
from sweep.config.designs import Designs
from sweep.config.entry import Entry, flattened, is_group, refuse_unknown, sentence
from sweep.config.points import PointsReader, refuse_many
from sweep.config.settings import (
    SETTINGS,
    UNCERTAINTY,
    read_settings,
    read_spec,
    read_uncertainty,
    uncertainty_entries,
)
from sweep.config.yaml_file import read_yaml
from sweep.errors import InputError, SweepError, printable, shown, suggestion
from sweep.inputs.fields import typed_path
from sweep.models import MODELS, load_model
from sweep.models.spec import Spec
from sweep.plan import Sweep

SECTIONS = ("parameters", "sobol", UNCERTAINTY)  # these can't be overridden as a whole
TABLE_KEYS = (CASES, LABELS)
_DRAWING_SUFFIX = ".txt"


def load_sweep(
    config: str | Path | Mapping[str, Any], overrides: Arguments = (), *, as_bounds: bool = False
) -> Sweep:
    """The sweep of a config, which is a path, a bundled name or a dict.

    A body's file or name stands for a config that has only that body, at its suggested launch.
    With `as_bounds`, the axes are the bounds of a search, and may include designs that can't exist.
    """
    if isinstance(config, Mapping):
        return _load_config("sweep", python_entry(config, "config"), overrides, as_bounds)
    bundled = bundled_configs()
    path = find_file(str(config), Path(), bundled_designs() | bundled, "config")
    if (root := _read_if_yaml(path)) is None or _is_body(root):
        return load_design_sweep(str(config), overrides, as_bounds=as_bounds, root=root)
    sweep = _load_config(path.stem, root, overrides, as_bounds)
    warnings = unused_copy(path) if path == bundled.get(str(config)) else []
    return replace(sweep, files=(path, *sweep.files), warnings=(*warnings, *sweep.warnings))


def _read_if_yaml(path: Path) -> Entry | None:
    """None if the file is a mesh or a drawing."""
    if (suffix := path.suffix.lower()) in MESH_SUFFIXES:
        return None
    try:
        root = read_yaml(path)
    except InputError:
        if suffix == _DRAWING_SUFFIX:
            return None
        raise
    # A drawing may be valid YAML, such as a comment with a colon above rows of #.
    return None if suffix == _DRAWING_SUFFIX and not _has_key(root, _config_keys()) else root


def _is_body(root: Entry) -> bool:
    return _has_key(root, BodyFile.model_fields) and not _has_key(root, _config_keys())


def _has_key(root: Entry, keys: Iterable[str]) -> bool:
    return isinstance(root.value, dict) and any(key in root.value for key in keys)


def _config_keys(spec: Spec | None = None) -> tuple[str, ...]:
    return (*SETTINGS, (spec or read_spec()).subject, *SECTIONS, *TABLE_KEYS)


def load_design_sweep(
    design: str | Mapping[str, Any],
    overrides: Arguments = (),
    stdin_text: str | None = None,
    as_bounds: bool = False,
    root: Entry | None = None,
) -> Sweep:
    """The sweep of one design at its suggested launch.

    The design `-` is in `stdin_text`. `root` is the design's YAML, if that has been read already.
    """
    changes = _read_overrides(overrides)
    spec = read_spec(changes.get("model"))
    if spec.subject in changes:
        raise changes[spec.subject].error(f"the {spec.subject} is already given. Remove this.")
    designs = Designs(spec, spec.subject)
    if isinstance(design, Mapping):
        name = designs.add(python_entry(design, spec.subject))
    elif design == "-":
        name = designs.add_stdin(stdin_text or "")
    else:
        name = _add_design_from(designs, designs.find(design, Path()), root)
    written, designs.handed = designs.entries[name], name
    launch = _launch(designs.by_name[name].definition.get("launch"), written, spec)
    # A fit would take a suggestion for a launch that was measured.
    return _assemble(name, written, {}, {} if as_bounds else launch, changes, designs, as_bounds)


def copy_bundled(name: str, folder: Path) -> list[Path]:
    """Copy a config and the files that it names, or else a design, keeping their relative paths."""
    configs, designs = bundled_configs(), bundled_designs()
    if name not in configs | designs:
        advice = suggestion(name, configs | designs)
        raise InputError(sentence(f"nothing bundled is named {shown(name)}; {advice}"))
    sweep = load_sweep(configs[name]) if name in configs else load_design_sweep(str(designs[name]))
    copies = {folder / path.relative_to(bundled_root()): path.read_bytes() for path in sweep.files}
    try:
        for target, content in copies.items():
            if target.exists() and target.read_bytes() != content:
                raise InputError(
                    f"{printable(str(target))} already exists and differs from the bundled file, "
                    "so nothing was copied. Rename it, or use another folder."
                )
        for target, content in copies.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
    except OSError as error:
        raise SweepError(f"{printable(str(target))} can't be written. {error.strerror}.") from error
    return list(copies)


def _add_design_from(designs: Designs, path: Path, root: Entry | None) -> str:
    """Add the design in a file or, if that is a config, the first design that it names."""
    subject = designs.spec.subject
    is_yaml = path.suffix.lower() in YAML_SUFFIXES and path.is_file()
    root = (root or read_yaml(path)) if is_yaml else None
    if not (root and _has_key(root, (subject, "model"))):
        return designs.add_file(path, root)
    if subject not in root.value:
        raise root.error(f"this is a config with no {subject}. Use it with `sweep run`.")
    designs.inline_name = path.stem
    designs.files.append(path)
    designs.warnings.append(f"{root.place} is a config, and only its {subject} is taken from it.")
    return designs.add(root.child(subject).items()[0])


def _load_config(name: str, root: Entry, overrides: Arguments, as_bounds: bool) -> Sweep:
    changes = _read_overrides(overrides)
    top = root.fields("a config", "duration: 10")
    spec = read_spec(changes.get("model") or top.get("model"))
    _check_top_level(top, spec)
    parameters = {}
    if "parameters" in top and top["parameters"].value is not None:
        parameters = top["parameters"].fields("parameters", "rpm: [900, 1200]")
    original = read_spec(top.get("model"))  # it differs from `spec` if the model is overridden
    parameters, changes = flattened(flattened(parameters, original), spec), flattened(changes, spec)
    if spec.subject in parameters:
        raise parameters[spec.subject].error(
            f"{spec.subject} is not a parameter. Move it to the top level, where it can be a list, "
            f"or sweep one of its numbers as `{spec.subject}.<key>`."
        )
    dropped = [key for key in parameters if original.parameter(key) and not spec.parameter(key)]
    parameters = {key: entry for key, entry in parameters.items() if key not in dropped}
    if spec.subject in top:
        parameters[spec.subject] = top[spec.subject]
    sweep = _assemble(name, root, top, parameters, changes, Designs(spec, name), as_bounds)
    warnings = [f"Model {spec.name} has no {key}, so it is left out." for key in dropped]
    return replace(sweep, warnings=(*warnings, *sweep.warnings))


def _assemble(
    name: str,
    root: Entry,
    top: Mapping[str, Entry],
    parameters: Mapping[str, Entry],
    changes: Mapping[str, Entry],
    designs: Designs,
    as_bounds: bool = False,
) -> Sweep:
    """Build a sweep from a config's `top` level and `parameters`, with `changes`, and check it."""
    spec = designs.spec
    written = {**top, **changes}
    settings = read_settings(written, spec)
    uncertain = {key: it for key, it in changes.items() if key.startswith(f"{UNCERTAINTY}.")}
    overrides = {k: v for k, v in changes.items() if k not in (*SETTINGS, *TABLE_KEYS, *uncertain)}
    reader = PointsReader(spec, designs, overrides, from_arguments=set(changes))
    points = reader.read(root, parameters, written)
    uncertain = uncertainty_entries(top.get(UNCERTAINTY), uncertain)
    deviations = read_uncertainty(uncertain, spec, reader.parameter)
    files = tuple(dict.fromkeys(designs.files))
    sweep = Sweep(name, settings, designs.by_name, points, files, uncertainty=deviations)
    sweep = replace(sweep, overridden=tuple(changes), unstated=reader.unstated)
    corners = checks.corners(points)
    units = typed.UnitCheck(sweep, corners, reader.typed)
    units.check_designs(designs.entries)
    if as_bounds and len(sweep.subject_keys(points.varying)) > 1:
        corners = checks.possible_rows(sweep, corners, reader)
    else:
        checks.check_subjects(sweep, corners, reader)
    units.check_parameters(sweep.runs(corners), uncertain)
    survey = checks.survey(sweep, reader, root, as_bounds)
    sweep, warnings = checks.without_idle_axes(sweep, survey.replaced, reader)
    refuse_many(root, sweep.points)
    corners = pd.concat([corners, *survey.demanding])
    warnings += checks.time_warnings(sweep, reader.origins)
    warnings += designs.warnings + _design_warnings(sweep, designs, corners)
    warnings += checks.check_launch(sweep, corners, reader, root, warnings)
    step_origin = written["dt"] if settings.dt else written.get("duration", root)
    warnings += checks.check_steps(sweep, corners, reader, step_origin)
    return replace(sweep, warnings=tuple(dict.fromkeys(warnings)))


def _read_overrides(overrides: Arguments) -> dict[str, Entry]:
    entries = read_arguments(overrides)
    for name in SECTIONS:
        if name in entries:
            cure = f", or give such as {name}.friction=0.05" if name == UNCERTAINTY else ""
            raise entries[name].error(
                f"{name} can't be overridden as a whole. Edit the config{cure}."
            )
    for name, entry in entries.items():
        is_path = isinstance(entry.value, str) and is_file(typed_path(entry.value))
        if not (is_path or name == CASES):
            entries[name] = split_list(entry)  # a file's name may hold a comma
    return entries


def _check_top_level(top: Mapping[str, Entry], spec: Spec) -> None:
    if spec.design_files and (design_key := top.get(spec.design_files.IDENTIFYING_KEY)):
        raise design_key.error(
            f"this is a key of a {spec.subject}, not of a config. "
            f"Indent it under `{spec.subject}:`, or give the {spec.subject} a file of its own."
        )
    for key, entry in top.items():
        if spec.parameter(key) or key.startswith(f"{spec.subject}.") or is_group(key, spec):
            raise entry.error(f"{shown(key)} is a parameter. Indent it under `parameters:`.")
    refuse_unknown(top, _config_keys(spec), "a key of a config")


def _launch(launch: Any, written: Entry, spec: Spec) -> dict[str, Entry]:
    """This model's parameters in a design's `launch`. Those of other models are left out."""
    entry = Entry(launch or {}, written.source, (*written.path, "launch"))
    fields = entry.fields("launch", "launch: {rpm: 2000}")
    known = [each.name for model in MODELS for each in load_model(model).spec.parameters]
    for key in (key for key in fields if key not in known):
        cure = (
            f"give it in the command, as {key}=VALUE" if key in SETTINGS else suggestion(key, known)
        )
        raise fields[key].error(f"the launch's {shown(key)} is not a parameter; {cure}")
    return {key: each for key, each in fields.items() if spec.parameter(key)}


def _design_warnings(sweep: Sweep, designs: Designs, corners: pd.DataFrame) -> list[str]:
    variants = sweep.variants(corners)
    swept = [name.partition(".")[2] for name in sweep.subject_keys(sweep.points.names)[1:]]
    warnings = []
    for name, design in sweep.designs.items():
        written, keys = designs.entries[name], [key for key in swept if key in design.numbers()]
        try:
            own = [changes for it, changes in variants if it == name]
            design.check_swept(keys, own)
            found = design.warnings(keys, own)
        except InputError as error:
            raise written.located(error) from error
        warnings += [f"{written.place}: {each}" for each in found]
    return warnings

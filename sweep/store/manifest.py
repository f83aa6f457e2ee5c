"""manifest.json: the settings, designs and grids of a folder's runs, in place of their config."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from sweep.errors import InputError
from sweep.models import MODELS, load_model
from sweep.models.spec import Design, Spec, Value
from sweep.plan import Points, Settings, Sweep, Timing
from sweep.plan.rounding import is_same
from sweep.report.files import file_digest
from sweep.report.text import assignments
from sweep.store.folder import Folder

FORMAT = 4
FORMAT_1_TABLES = {"thresholds": "threshold"}  # format 1 lists no tables, but may have this one
TOOL = "tippe-sweep"
MAX_EARLIER_CASES = 1000  # an earlier grid with more is forgotten, to keep the manifest small


@dataclass(frozen=True)
class Manifest:
    name: str
    settings: Settings
    designs: dict[str, Design]
    columns: tuple[str, ...] = ()  # every parameter that has been asked for, `body.mass` included
    grids: tuple[Points, ...] = ()  # those given to `run`, the latest last
    timing: Timing | None = None
    tables: dict[str, str] = field(default_factory=dict)  # by name, the command that makes each
    # The parameters' defaults when the folder was made. One that is missing had its legacy value.
    defaults: dict[str, Value] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()  # the SHA-256 of each file that its sweeps were read from
    versions: dict[str, str] = field(default_factory=dict, compare=False)  # that last wrote it
    # The id survives a move and more runs, and changes when the folder starts afresh.
    id: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, sweep: Sweep) -> "Manifest":
        defaults = {it.name: it.default_value for it in sweep.model.spec.usual_parameters}
        return cls(sweep.name, sweep.settings, {}, defaults=defaults).including(sweep)

    @property
    def spec(self) -> Spec:
        return load_model(self.settings.model).spec

    @property
    def sweep(self) -> Sweep:
        """The sweep last asked for. It has no points if only thresholds have been sought."""
        no_points = Points(dict.fromkeys(self.columns, ()))
        points = self.grids[-1] if self.grids else no_points
        return Sweep(self.name, self.settings, self.designs, points)

    def including(self, sweep: Sweep) -> "Manifest":
        """This manifest with a sweep's name, designs and parameters, but not yet its grid."""
        columns = tuple(dict.fromkeys([*self.columns, *sweep.points.names]))
        designs = {**self.designs, **sweep.designs}
        digests = (file_digest(each) for each in sweep.files if each.is_file())
        inputs = tuple(sorted({*self.inputs, *digests}))
        return replace(self, name=sweep.name, designs=designs, columns=columns, inputs=inputs)

    def with_grid(self, grid: Points) -> "Manifest":
        earlier = (it for it in self.grids if it.case_count <= MAX_EARLIER_CASES and it != grid)
        return replace(self, grids=(*earlier, grid))

    def differences(self, sweep: Sweep) -> list[str]:
        """Why the stored runs can't be compared with those of `sweep`."""
        old, new = asdict(self.settings), asdict(sweep.settings)
        changed = [key for key in old if not is_same(old[key], new[key])]
        found = [f"{it} changed from {_setting(old[it])} to {_setting(new[it])}" for it in changed]
        subject = sweep.model.spec.subject
        shared = [name for name in sweep.designs if name in self.designs]
        if not shared:
            found.append(
                f"the {subject} is {', '.join(sweep.designs)}, not {', '.join(self.designs)}"
            )
        for name in shared:
            before, after = self.designs[name].identity, sweep.designs[name].identity
            keys = [
                key for key in {**before, **after} if not is_same(before.get(key), after.get(key))
            ]
            if keys:
                found.append(f"the {subject} {name} changed ({', '.join(keys)})")
        return found + self._new_defaults(sweep) or self._new_columns(sweep)

    def _new_defaults(self, sweep: Sweep) -> list[str]:
        """A config that is run again must not add other physics than the folder has, unasked."""
        old = {}
        for each in self.spec.parameters if sweep.settings.model == self.settings.model else ():
            was = self.defaults.get(each.name, each.legacy_value)
            if was not in (each.default_value, sweep.unstated.get(each.name, was)):
                old[each.name] = was
        stated = assignments(self.spec.non_default(old))
        return [f"the defaults have changed, and the stored runs took {stated}"] if old else []

    def _new_columns(self, sweep: Sweep) -> list[str]:
        """Parquet readers take a folder's columns from its first file, and would miss new ones."""
        trajectory = sweep.model.spec.trajectory
        stored = trajectory(list(self.designs.values()))
        added = [it.name for it in trajectory(list(sweep.designs.values())) if it not in stored]
        return [f"the trajectories gain columns, such as {added[0]}"] if added else []


def _setting(value: float | str | None) -> str:
    return "auto" if value is None else str(value).removesuffix(".0")


@cache
def package_versions() -> dict[str, str]:
    return {name: version(name) for name in (TOOL, "jax", "jaxlib", "numpy", "pyarrow")}


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    stored = {
        "tool": TOOL,
        "format": FORMAT,
        "id": manifest.id,
        "name": manifest.name,
        "settings": asdict(manifest.settings),
        "designs": {name: design.definition for name, design in manifest.designs.items()},
        "columns": manifest.columns,
        "grids": [grid.to_json() for grid in manifest.grids],
        "timing": manifest.timing and asdict(manifest.timing),
        "tables": manifest.tables,
        "defaults": manifest.defaults,
        "inputs": manifest.inputs,
        "versions": package_versions(),
    }
    with folder.atomic_write(folder.manifest) as staged:
        staged.write_text(json.dumps(stored, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_manifest(folder: Folder) -> Manifest:
    try:
        stored = _load(folder)
        _require_readable(folder, stored)
        settings = Settings(**stored["settings"])
        spec = load_model(settings.model).spec
        return Manifest(
            name=stored["name"],
            settings=settings,
            designs={name: spec.design(name, each) for name, each in stored["designs"].items()},
            columns=tuple(stored["columns"]),
            grids=tuple(_completed(Points.from_json(each), spec) for each in stored["grids"]),
            timing=stored["timing"] and Timing(**stored["timing"]),
            tables=dict(stored.get("tables", FORMAT_1_TABLES)),
            defaults=dict(stored.get("defaults", {})),
            inputs=tuple(stored.get("inputs", ())),
            versions=dict(stored.get("versions", {})),
            id=_id(stored),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder.manifest} is damaged ({error!r}). Restore it, or use another folder."
        ) from error


def _completed(points: Points, spec: Spec) -> Points:
    """A stored grid, with the values that its runs had of the parameters added since."""
    added = (it for it in spec.usual_parameters if it.name not in points.names)
    return replace(points, grid=points.grid | {it.name: (it.legacy_value,) for it in added})


def read_id(path: Path) -> str | None:
    """The id of the results folder at `path`, or None if it has no readable manifest."""
    try:
        return _id(_load(Folder(path)))
    except (OSError, ValueError, AttributeError):
        return None


def _load(folder: Folder) -> Any:
    return json.loads(folder.manifest.read_text(encoding="utf-8-sig"))


def _id(stored: dict[str, Any]) -> str:
    """The manifest's id. An old manifest has none, so its digest serves until it is stored."""
    return stored.get("id") or hashlib.sha256(json.dumps(stored).encode()).hexdigest()[:32]


def _require_readable(folder: Folder, stored: Any) -> None:
    if not isinstance(stored, dict) or stored.get("tool") != TOOL:
        raise InputError(f"{folder.manifest} was not written by sweep. Use another folder.")
    if stored["format"] > FORMAT:
        raise InputError(
            f"{folder.path} is in format {stored['format']}, from a newer sweep. This one reads "
            f"up to format {FORMAT}: upgrade {TOOL}."
        )
    if stored["settings"]["model"] not in MODELS:
        raise InputError(
            f"{folder.path} holds runs of the model {stored['settings']['model']}, which this "
            f"sweep lacks: upgrade {TOOL}."
        )

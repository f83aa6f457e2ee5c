"""A body's design: its validated file, from which a *variant* is built for each swept value.

Variants are cached and, when many are needed, built in a pool of processes, since building is
mostly Python. The pool is loky's, which needs no `if __name__ == "__main__"` in a user's script.
"""

import json
import shlex
import signal
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import current_process
from typing import Any

from sweep.bodies import units, validation
from sweep.bodies.body import Body
from sweep.bodies.builder import build_body
from sweep.bodies.schema import BodyFile, Inertia
from sweep.environment import cores
from sweep.errors import FieldError, InputError, KeyPath, shown, suggestion
from sweep.inputs.fields import validated
from sweep.inputs.plausible import ANY, Plausible, bare_paths, with_unit

POOL_START = 2.0  # seconds of building in all, from which a pool is worth starting
TIMED = 0.05  # seconds of building that are timed, to estimate the rest
MAX_WORKERS = 32

_MEASURED = ("mass", "center_of_mass", "inertia")
_OFF_AXIS = ("center_of_mass.x", "center_of_mass.y")  # an imbalance, which no round shape gives
_WHOLE_BODY = ("scale", "density", "row_height")

Changes = Mapping[str, float]  # by keys such as stem.length
Edits = frozenset[tuple[KeyPath, float]]  # the same, by their key paths in the definition


class BodyDesign:
    """The `Design` of a body. A mapping that can't be built raises a FieldError."""

    def __init__(self, name: str, mapping: Mapping[str, Any]) -> None:
        self.name = name
        self.file: BodyFile = validated(BodyFile, mapping)
        self._typed_drawing: tuple[str, ...] = tuple(mapping.get("drawing") or ())
        self._paths = _number_paths(self.file)
        self._bare = set(bare_paths({**mapping, "mesh": None}))
        try:
            self._body = build_body(name, self.file)
        except InputError as error:
            if fault := units.unit_fault(name, self.file, self._bare):  # the likely cause
                raise FieldError(f"{fault}. As it is, {error}", fault.path) from None
            raise
        self._json = json.dumps(self.definition)

    @property
    def definition(self) -> dict[str, Any]:
        return self.file.model_dump(mode="json", exclude_none=True)

    @property
    def identity(self) -> dict[str, Any]:
        """Of the materials, only the tip's counts, and only if its density doesn't suggest it."""
        ignored = ("description", "launch", "material")
        keys = {k: v for k, v in self.definition.items() if k not in ignored and v != {}}
        for entry in keys.get("shapes", ()):
            next(iter(entry.values())).pop("material", None)
        if (tip := self._body.tip_material.material) != self._body.guessed_tip:
            keys["material"] = tip.name
        return keys

    @property
    def measured(self) -> list[str]:
        """The mass properties that the file gives, which are not computed from the geometry."""
        return [key for key in _MEASURED if getattr(self.file, key) is not None]

    def numbers(self) -> dict[str, float | None]:
        definition = {"scale": 1} | _edited(self._json, frozenset())
        written = {key: _parent(definition, at).get(at[-1]) for key, at in self._paths.items()}
        return {
            key: None if isinstance(it, str | None) else float(it) for key, it in written.items()
        }

    @staticmethod
    def unit(key: str) -> str:
        """The unit of one of `numbers`, or of a field of `Size`."""
        return "m^3" if key == "volume" else units.unit_of(tuple(key.split(".")))

    def build(self, changes: Changes) -> Body:
        outcome = self._variant(changes).build() if changes else self._body
        if isinstance(outcome, InputError):
            raise outcome.with_traceback(None)
        return outcome

    def build_ahead(self, every: Iterable[Changes]) -> None:
        """Build many variants on all cores, so that `build` finds them done."""
        known = (changes for changes in every if changes and changes.keys() <= self._paths.keys())
        _build_ahead([it for it in dict.fromkeys(map(self._variant, known)) if not it.outcome])

    def changed(self, changes: Changes) -> "BodyDesign":
        """A new design, whose file has these values."""
        definition = _edited(self._json, self._edits(changes))
        if isinstance(center := definition.get("center_of_mass"), dict) and [*center] == ["z"]:
            definition["center_of_mass"] = center["z"]
        if mesh := self.file.mesh:
            definition["mesh"] |= {"source": mesh.source, "is_saved": mesh.is_saved}
        return BodyDesign(self.name, definition)

    def check_units(self, variants: Sequence[Changes] = ({},)) -> None:
        if fault := units.unit_fault(self.name, self.file, self._bare):
            for changes in filter(None, variants):
                with suppress(InputError):
                    if not units.unit_fault(self.name, self._file_with(changes), self._bare):
                        return
            raise fault

    def plausible(self, key: str, changes: Changes) -> Plausible:
        """A length is compared with the body as written, and a mass or a density with a variant."""
        if self.unit(key) not in ("kg", "kg/m^3"):
            changes = {k: v for k, v in changes.items() if k == "scale" != key}
        try:
            file = self._file_with(changes)
        except InputError:  # which building reports
            return ANY
        return units.plausible_change(self.name, file, self._paths[key], self.numbers()[key] or 0)

    def check_swept(self, swept: Sequence[str], variants: Sequence[Changes]) -> None:
        """Refuse to compare shapes whose mass properties can't follow, unless the sweep says so."""
        fixed, dimensions = self._left_fixed(swept), _dimensions(swept)
        varying = [key for key in dimensions if len({it.get(key) for it in variants}) > 1]
        # A fixed mass alone only scales an inertia that does follow the shape.
        if fixed and varying and ([*fixed] != ["mass"] or {*varying} & {*_WHOLE_BODY}):
            held = (f"body.{key}={with_unit(it, self.unit(key))}" for key, it in fixed.items())
            cause = self._stays_measured(dimensions)
            raise FieldError(f"{cause} or, to hold them fixed, give {shlex.join(held)}")

    def warnings(self, swept: Sequence[str], variants: Sequence[Changes] = ({},)) -> list[str]:
        dimensions = _dimensions(swept)
        found = [self._stays_measured(dimensions)] if dimensions and self._left_fixed(swept) else []
        if self.file.drawing:
            return found + validation.drawing_warnings(self.name, self._typed_drawing, self.file)
        found += validation.cut_warnings(self.name, map(self._file_with, variants or [{}]))
        return found + validation.shape_warnings(self.file, self._body)

    def _left_fixed(self, swept: Sequence[str]) -> dict[str, float]:
        """The measured values that a dimension would change, less those that the sweep restates."""
        restated = {"center_of_mass.z" if key == "center_of_mass" else key for key in swept}
        exempt = *restated, *_OFF_AXIS, "center_of_mass"
        return {
            key: value
            for key, value in self.numbers().items()
            if key.partition(".")[0] in _MEASURED and value is not None and key not in exempt
        }

    def _stays_measured(self, dimensions: Sequence[str]) -> str:
        return (
            f"changing {', '.join(f'body.{key}' for key in dimensions)} leaves the measured "
            f"{', '.join(self.measured)} of {self.name} unchanged; remove from the body file "
            "what should be computed"
        )

    def _file_with(self, changes: Changes) -> BodyFile:
        if not changes:
            return self.file
        file: BodyFile = validated(BodyFile, _edited(self._json, self._edits(changes)))
        return file.model_copy(update={"mesh": self.file.mesh})  # with its source and warnings

    def _variant(self, changes: Changes) -> "_Variant":
        return _shared_variant(self.name, self._json, self._edits(changes))

    def _edits(self, changes: Changes) -> Edits:
        for key in changes:
            if key not in self._paths:
                cure = suggestion(key, self._paths)
                raise FieldError(f"{self.name} has no parameter {shown(key)}; {cure}")
        if {"center_of_mass", "center_of_mass.z"} <= changes.keys():
            raise FieldError("center_of_mass and center_of_mass.z are one number; give one of them")
        return frozenset((self._paths[key], value) for key, value in changes.items())


def mass_properties(body: Body) -> dict[str, float]:
    """A body's mass properties, by the keys that would set them."""
    moments = {"x": body.inertia_x, "y": body.inertia_y, "axial": body.inertia_axial}
    moments |= {"transverse": body.inertia_transverse}
    moments |= {"xy": body.inertia[0, 1], "xz": body.inertia[0, 2], "yz": body.inertia[1, 2]}
    return {
        "mass": body.mass,
        "center_of_mass": body.center_of_mass,
        **{f"center_of_mass.{axis}": it for axis, it in zip("xyz", body.center, strict=True)},
        **{f"inertia.{key}": each for key, each in moments.items()},
    }


def _dimensions(swept: Sequence[str]) -> list[str]:
    """The swept keys that mass properties are computed from."""
    return [key for key in swept if key.partition(".")[0] not in _MEASURED]


def _number_paths(file: BodyFile) -> dict[str, KeyPath]:
    """Where each number that can be swept sits in the definition."""
    keys = ["row_height"] if file.drawing else ["scale", "print.wall", "print.infill"]
    paths: dict[str, KeyPath] = {key: tuple(key.split(".")) for key in ("mass", "density", *keys)}
    paths["center_of_mass"] = ("center_of_mass", "z")
    paths |= {f"center_of_mass.{key}": ("center_of_mass", key) for key in "xyz"}
    given = file.inertia or Inertia()
    moments = ["axial"] if given.x else ["axial", "transverse"]
    if not given.transverse:
        moments += ["x", "y"]
    paths |= {f"inertia.{key}": ("inertia", key) for key in (*moments, "xy", "xz", "yz")}
    for index, entry in enumerate(file.shapes or ()):
        for key in type(entry.shape).model_fields:
            if entry.shape.name and key not in ("name", "material", "points"):
                paths[f"{entry.shape.name}.{key}"] = ("shapes", index, entry.kind, key)
    return paths


def _parent(definition: Any, path: KeyPath) -> dict[Any, Any]:
    """The mapping that holds the last key of a path. It is created if it is missing."""
    for part in path[:-1]:
        definition = definition[part] if isinstance(part, int) else definition.setdefault(part, {})
    return definition


def _edited(text: str, edits: Edits) -> dict[str, Any]:
    """The definition in this JSON, with the edits made and `center_of_mass` as a mapping."""
    definition = json.loads(text)
    if isinstance(z := definition.get("center_of_mass"), float):
        definition["center_of_mass"] = {"z": z}
    for path, value in edits:
        _parent(definition, path)[path[-1]] = value
    return definition


@dataclass(eq=False)
class _Variant:
    """A design with some numbers changed and, once it is built, its Body or its error."""

    name: str
    definition: str  # as JSON
    edits: Edits
    outcome: Body | InputError | None = None

    def build(self) -> Body | InputError:
        if self.outcome is None:
            try:
                file = validated(BodyFile, _edited(self.definition, self.edits))
                self.outcome = build_body(self.name, file)
            except InputError as error:
                self.outcome = error
        return self.outcome


# Cached by content, since a results folder makes another BodyDesign of the same body.
_shared_variant = lru_cache(maxsize=4096)(_Variant)
_seconds_of_building = 0.0


def _build_ahead(variants: list[_Variant]) -> None:
    """Time a few variants, and send the rest to other processes if that would be faster."""
    global _seconds_of_building
    began, count = time.monotonic(), 0
    while variants and (count < 2 or time.monotonic() - began < TIMED):
        variants.pop().build()
        count += 1
    expected = (time.monotonic() - began) * len(variants) / max(count, 1)
    _seconds_of_building += expected
    if expected <= TIMED or _seconds_of_building <= POOL_START or current_process().daemon:
        return
    import loky

    if (workers := min(cores(), MAX_WORKERS)) > 1:
        ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        pool = loky.get_reusable_executor(workers, timeout=60, **ignore_ctrl_c)
        chunk = min(16, 1 + len(variants) // (4 * workers))
        outcomes = pool.map(_build_with_hull, variants, chunksize=chunk)
        for variant, outcome in zip(variants, outcomes, strict=True):
            variant.outcome = outcome


def _build_with_hull(variant: _Variant) -> Body | InputError:
    if isinstance(outcome := variant.build(), Body):
        _ = outcome.hull  # it would otherwise be fitted on first use, in the main process
    return outcome

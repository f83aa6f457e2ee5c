"""What there is to say about one body, without simulating it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign
from sweep.config import bundled_designs, load_design_sweep
from sweep.config.arguments import Arguments, read_arguments
from sweep.errors import InputError
from sweep.models.model import Model
from sweep.report.observer import Observer
from sweep.report.text import command, listing, value
from sweep.studies.body.findings import BodyFindings
from sweep.studies.study import Context, Study

ONE_FLOOR = ("rpm=600,6000", "tilt=5", "friction=0.3", "restitution=0.5")


@dataclass(frozen=True)
class BodyStudy(Study[BodyFindings]):
    body: str | Mapping[str, Any]
    overrides: Arguments = ()
    stdin_text: str | None = None  # the drawing, if the body is `-`

    def run(self, context: Context) -> BodyFindings:
        return make_portrait(self.body, self.overrides, self.stdin_text, context.observer)

    def findings(self, result: BodyFindings) -> BodyFindings:
        return result


def make_portrait(
    body: str | Mapping[str, Any], overrides: Arguments, stdin_text: str | None, observer: Observer
) -> BodyFindings:
    for name, entry in read_arguments(overrides).items():
        if not name.startswith("body."):
            raise entry.error(
                "only the body's own numbers can change here, such as body.mass=0.01. "
                "To launch it, use `sweep play`."
            )
    sweep = load_design_sweep(body, overrides, stdin_text)
    if several := [name for name in sweep.points.varying if name.startswith("body.")]:
        raise InputError(
            f"`sweep body` shows one body. Give {listing(several)} a single value, "
            "or compare several with `sweep run`."
        )
    for warning in sweep.warnings:
        observer.warn(warning)
    [(name, changes)] = sweep.variants(sweep.points.rows()[:1])
    written = sweep.designs[name]
    assert isinstance(written, BodyDesign)
    return body_findings(written.changed(changes), sweep.model, sweep.files, body, changes)


def body_findings(
    design: BodyDesign,
    model: Model,
    files: Sequence[Path] = (),
    source: object = None,
    changes: Mapping[str, float] | None = None,
) -> BodyFindings:
    """`source` and `changes` are as they would be typed."""
    built = design.build({})
    expectations = model.describe(built)
    deferred = any("simulation" in sentence for sentence in expectations)
    return BodyFindings(
        design=design,
        files=files,
        expectations=expectations,
        numbers=[
            f"body.{key}" for key, at in design.numbers().items() if _worth_listing(key, at, built)
        ],
        simulation=_search(source, built.name, changes or {}) if deferred else "",
    )


def _worth_listing(key: str, written: float | None, body: Body) -> bool:
    """Every body can be put out of balance in a dozen ways, which docs/bodies.md lists."""
    holder, _, name = key.rpartition(".")
    if holder == "inertia" and name in ("x", "y", "transverse"):
        return (name == "transverse") == math.isclose(
            body.inertia_x, body.inertia_y
        ) or written is not None
    if holder == "print":
        return written is not None
    if holder == "center_of_mass":
        return name != "z" and written is not None
    return written is not None or name not in ("x", "y", "copies", "turn", "xy", "xz", "yz")


def _search(body: object, name: str, changes: Mapping[str, float]) -> str:
    """The command that answers what theory leaves to a simulation."""
    source = body if isinstance(body, str) and body != "-" else "FILE"
    overrides = [f"body.{key}={value(each)}" for key, each in changes.items()]
    settings = [f"body={source}", *overrides, *ONE_FLOOR]
    return command("threshold", "tippe", *settings, "--out", f"results/{name}")


def bundled_descriptions() -> dict[str, str]:
    """Each bundled body's description, by its name."""
    return {
        name: load_design_sweep(str(path)).designs[name].definition.get("description", "")
        for name, path in bundled_designs().items()
    }

"""The study behind `sweep body`: it builds one body, and asks the model what theory expects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign
from sweep.config import bundled_designs, load_design_sweep
from sweep.config.arguments import Arguments, read_arguments
from sweep.errors import InputError
from sweep.inputs.plausible import with_unit
from sweep.models.model import Model
from sweep.report.text import listing
from sweep.studies.body.findings import BodyFindings
from sweep.studies.body.save import save_body
from sweep.studies.study import Context, Study

SEARCH_RANGE = "rpm=600,6000"  # of the threshold search that the report suggests


@dataclass(frozen=True)
class BodyStudy(Study[BodyFindings]):
    body: str | Mapping[str, Any]
    overrides: Arguments = ()
    stdin_text: str | None = None  # the drawing, if the body is `-`
    save: Path | None = None
    overwrite: bool = False

    def run(self, context: Context) -> BodyFindings:
        for name, entry in read_arguments(self.overrides).items():
            if not name.startswith("body."):
                raise entry.error(
                    "only the body's own numbers can change here, such as body.mass=0.01. "
                    "To launch it, use `sweep play`."
                )
        sweep = load_design_sweep(self.body, self.overrides, self.stdin_text)
        if several := [name for name in sweep.points.varying if name.startswith("body.")]:
            raise InputError(
                f"`sweep body` shows one body. Give {listing(several)} a single value, "
                "or compare several with `sweep run`."
            )
        for warning in sweep.warnings:
            context.observer.warn(warning)
        [(name, changes)] = sweep.variants(sweep.points.rows()[:1])
        written = sweep.designs[name]
        assert isinstance(written, BodyDesign)
        design = written.changed(changes)
        findings = body_findings(design, sweep.model, sweep.files, self.body, changes)
        if not self.save:
            return findings
        saved = save_body(design, self.save, context.observer, sweep.files, self.overwrite)
        return replace(findings, saved=saved)

    def findings(self, result: BodyFindings) -> BodyFindings:
        return result


def body_findings(
    design: BodyDesign,
    model: Model,
    files: Sequence[Path] = (),
    source: object = None,
    changes: Mapping[str, float] | None = None,
) -> BodyFindings:
    """The findings on a design. `source` and `changes` are used only in the suggested command."""
    body, simulation = design.build({}), list[str]()
    expectations = model.describe(body)
    if any("simulation" in sentence for sentence in expectations):
        typed = source if isinstance(source, str) and source != "-" else "FILE"
        overrides = [
            f"body.{key}={with_unit(each, design.unit(key))}"
            for key, each in (changes or {}).items()
        ]
        simulation = ["threshold", typed, *overrides, SEARCH_RANGE]
    numbers = [f"body.{key}" for key, it in design.numbers().items() if _is_listed(key, it, body)]
    return BodyFindings(design, body, files, expectations, numbers, simulation)


def bundled_descriptions() -> dict[str, str]:
    """Each bundled body's description, by its name."""
    return {
        name: load_design_sweep(str(path)).designs[name].definition.get("description", "")
        for name, path in bundled_designs().items()
    }


def _is_listed(key: str, written: float | None, body: Body) -> bool:
    """Whether the report lists this parameter. Unset ones that break the symmetry are omitted."""
    parent, _, name = key.rpartition(".")
    if written is not None:
        return key != "center_of_mass.z"
    if parent == "inertia" and name in ("x", "y", "transverse"):
        return (name == "transverse") == math.isclose(body.inertia_x, body.inertia_y)
    is_unbalancing = name in ("x", "y", "copies", "turn", "xy", "xz", "yz")
    return not is_unbalancing and parent not in ("print", "center_of_mass")

"""What `sweep body` reports on one body, as text or as JSON, and its list of bundled bodies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign, mass_properties
from sweep.bodies.materials import GPA, MATERIALS, OTHER_NAMES
from sweep.report.findings import Findings, render
from sweep.report.text import WIDTH
from sweep.studies.body.made_of import composition, material_words
from sweep.studies.body.section import cross_section, sketch, three_sections


@dataclass(frozen=True)
class BodyFindings(Findings):
    template = "studies/body/report.jinja"

    design: BodyDesign  # with the overrides applied
    body: Body
    files: Sequence[Path]  # that the body was read from
    expectations: Sequence[str]  # the model's sentences on what theory expects
    numbers: Sequence[str]  # the parameters that a user can override
    simulation: Sequence[str]  # the words of a command to suggest if theory has no answer
    saved: Mapping[Path, str] = field(default_factory=dict)  # each file written, and its contents

    @property
    def made_of(self) -> str:
        """What a mesh is taken to be made of. It is empty for any other body."""
        return composition(self.design, {})

    @property
    def tip(self) -> str:
        return material_words(self.body.tip_material.material.name)

    @property
    def moments(self) -> dict[str, float]:
        """The distinct nonzero entries of the inertia tensor, by their keys under `inertia`."""
        is_symmetric = math.isclose(self.body.inertia_x, self.body.inertia_y)
        keys = ("axial", *(["transverse"] if is_symmetric else ["x", "y"]), "xy", "xz", "yz")
        known = mass_properties(self.body)
        return {key: moment for key in keys if (moment := known[f"inertia.{key}"])}

    @property
    def center(self) -> dict[str, float]:
        """The centre of mass's z, and its x and y unless they are 0."""
        pairs = zip("xyz", self.body.center, strict=True)
        return {axis: at for axis, at in pairs if at or axis == "z"}

    @property
    def section(self) -> tuple[list[str], float, float]:
        return cross_section(self.body)

    @property
    def views(self) -> dict[str, list[str]]:
        return three_sections(self.body)

    def sketch(self, rows: int) -> list[str]:
        return sketch(self.body, rows)

    def to_dict(self) -> dict[str, Any]:
        """The data of `--json`, in SI units."""
        body = self.body
        return {
            "name": body.name,
            "description": self.design.file.description or "",
            "mass": body.mass,
            **body.size._asdict(),
            "center_of_mass": body.center_of_mass,
            "inertia_axial": body.inertia_axial,
            "inertia_transverse": body.inertia_transverse,
            "inertia_x": body.inertia_x,
            "inertia_y": body.inertia_y,
            "center_of_mass_xyz": body.center.tolist(),
            "inertia_tensor": body.inertia.tolist(),
            "faces": [
                {"face": number, "tilt": face.tilt, "phase": face.phase, **face._asdict()}
                for number, face in enumerate(body.faces, 1)
            ],
            "tip_material": body.tip_material.material.name,
            "launch": body.launch,
            "theory": list(self.expectations),
        }


def catalogue_lines(descriptions: Mapping[str, str]) -> list[str]:
    return render(BodyFindings.template, "catalogue", descriptions, width=WIDTH)


def material_lines() -> list[str]:
    sources = list(dict.fromkeys(each.source for each in MATERIALS.values()))
    table = MATERIALS.values(), sources, OTHER_NAMES, GPA
    return render(BodyFindings.template, "materials", *table, width=WIDTH)

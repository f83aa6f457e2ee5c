"""What `sweep body` prints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign
from sweep.view import text
from sweep.view.section import cross_section, three_sections
from sweep.view.text import paragraph, value

MAX_FACES = 24


@dataclass(frozen=True)
class Portrait:
    design: BodyDesign  # with its changes written in
    files: Sequence[Path]  # that it was read from
    expectations: Sequence[str]  # sentences
    numbers: Sequence[str]  # the parameters that change it
    simulation: str  # a command, if the expectations call for one

    @property
    def body(self) -> Body:
        return self.design.build({})

    @property
    def description(self) -> str:
        return self.design.file.description or ""


def portrait_lines(portrait: Portrait) -> list[str]:
    body = portrait.body
    heading = ": ".join(value(each) for each in (body.name, portrait.description) if each)
    launch = f"Suggested launch: {text.assignments(body.launch)}" if body.launch else ""
    return [
        *paragraph(heading),
        "",
        *(_picture(body) if body.section else _pictures(body)),
        "",
        *_properties(body),
        "",
        *_faces(body),
        *paragraph(" ".join(portrait.expectations)),
        *[f"  {portrait.simulation}"] * bool(portrait.simulation),
        "",
        *paragraph(launch, indent="  "),
        *paragraph(f"Numbers to change: {', '.join(map(value, portrait.numbers))}", indent="  "),
    ]


def portrait_data(portrait: Portrait) -> dict[str, Any]:
    """For `--json`, in SI units."""
    body = portrait.body
    return {
        "name": body.name,
        "description": portrait.description,
        "mass": body.mass,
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
        "launch": body.launch,
        "theory": list(portrait.expectations),
    }


def catalogue_lines(descriptions: Mapping[str, str]) -> list[str]:
    width = max(map(len, descriptions)) + 2
    return [
        *(
            line
            for name, description in descriptions.items()
            for line in paragraph(f"{name:{width}}{description}", indent=" " * width)
        ),
        "",
        "Look at one with `sweep body NAME`, or spin it with `sweep play NAME`.",
    ]


def _picture(body: Body) -> list[str]:
    section = cross_section(body)
    labels = {0: f"z = {_metres(section.top)}"}
    labels[len(section.rows) - 1] = f"z = {_metres(section.bottom)}"
    labels[section.center_row] = "() centre of mass"
    return [f"  {row}   {labels.get(index, '')}".rstrip() for index, row in enumerate(section.rows)]


def _pictures(body: Body) -> list[str]:
    pictures = three_sections(body)
    front, side, plan = (
        [f"{name[0]} across, {name[1]} up", *rows] for name, rows in pictures.items()
    )
    plan[0] += "   () centre of mass"
    upright = text.table(list(zip(front, [""] * len(front), side, strict=True)), left=[0, 2])
    return [f"  {row}".rstrip() for row in (*upright, "", *plan)]


def _properties(body: Body) -> list[str]:
    transverse = {"transverse": body.inertia_x}
    if not math.isclose(body.inertia_x, body.inertia_y):
        transverse = {"x": body.inertia_x, "y": body.inertia_y}
    products = {"xy": body.inertia[0, 1], "xz": body.inertia[0, 2], "yz": body.inertia[1, 2]}
    moments = {
        "axial": body.inertia_axial,
        **transverse,
        **{k: v for k, v in products.items() if v},
    }
    if body.section:
        extents = [["  diameter", f"{value(2 * body.geometry.bounds[1, 0], 3)} m"]]
    else:
        pairs = zip("xyz", body.geometry.bounds.T, strict=True)
        extents = [
            [f"  {axis}", f"{_metres(low)} to {_metres(high)}"] for axis, (low, high) in pairs
        ]
    shown = zip("xyz", body.center, strict=True)
    center = (f"{axis} = {_metres(at)}" for axis, at in shown if at or axis == "z")
    rows = [
        ["  mass", f"{value(body.mass, 5)} kg"],
        *extents,
        ["  centre of mass", ", ".join(center)],
        *([f"  inertia, {axis}", f"{value(each, 5)} kg m^2"] for axis, each in moments.items()),
    ]
    return text.table(rows, left=[0, 1])


def _faces(body: Body) -> list[str]:
    rows = [
        [f"  {number}", value(face.tilt), value(face.phase), _metres(face.height)]
        for number, face in enumerate(body.faces[:MAX_FACES], 1)
    ]
    more = [f"  ... {len(body.faces)} in all, which --json lists"] * (len(body.faces) > MAX_FACES)
    heading = ["  face", "rests on it at tilt", "phase", "height of its centre of mass"]
    return [*text.table([heading, *rows]), *more, ""] if rows else []


def _metres(length: float) -> str:
    return f"{value(round(length, 12), 4)} m"

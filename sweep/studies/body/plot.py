"""A body's section as an engineer draws it: materials, dimensions and the centre of mass."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from sweep.bodies.csg.printing import outside_and_core
from sweep.bodies.csg.shapes import NOT_LENGTHS, ShapeItem
from sweep.bodies.design import BodyDesign
from sweep.inputs.units import MM
from sweep.report.plots import style
from sweep.report.plots.style import INK, SMALL, Legend, shortened
from sweep.report.text import paragraph, value
from sweep.studies.body.section import sliced

MARGIN = 0.2  # of the size, for the dimensions
MAX_LISTED = 14  # shapes
# Colours of the body's own material and its infill, and colours and hatches of the others.
OWN, INFILL = "#e8d5b0", "#faf5ea"
INSERTS = (("#8fa3b3", "////"), ("#c9a0b8", "\\\\\\\\"), ("#9cc5a1", "xxxx"), ("#d9a066", "++"))


def plot_body(design: BodyDesign) -> Figure:
    body, listed = design.build({}), _shape_lines(design)
    views = ["xz"] if body.section else ["xz", "xy"]
    widths = [4.8] * len(views) + ([3.4] if listed else [])
    figure = style.blank_figure((sum(widths), 5.6))
    panels = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    legend: Legend = {}
    for axes, view in zip(panels, views, strict=False):
        legend |= draw_section(axes, design, view)
        if len(views) > 1:
            axes.set_title(f"{view[0]} across, {view[1]} up", fontsize=SMALL)
    if listed:
        panels[-1].axis("off")
        panels[-1].text(0, 0.5, "\n".join(listed), fontsize=SMALL, va="center", linespacing=1.5)
    notes = [
        "lengths in mm",
        f"{value(1000 * body.mass, 4)} g",
        f"axial inertia {value(1e7 * body.inertia_axial, 4)} g cm²",
        f"transverse {value(1e7 * body.inertia_transverse, 4)} g cm²",
    ]
    return style.add_heading_and_legend(figure, shortened(design.name, 40), notes, legend)


def draw_section(axes: Axes, design: BodyDesign, view: str = "xz") -> Legend:
    """Draw the section through the axis (xz), or a level one through the centre of mass (xy)."""
    from sweep.bodies.csg.booleans import parts_of

    body, legend, styles = design.build({}), {}, cycle(INSERTS)
    shown = ["xyz".index(axis) for axis in view]
    depth = body.center[2] if view == "xy" else 0
    for index, material in enumerate(parts_of(design.file, body)):
        color, hatch = next(styles) if index else (OWN, "")
        is_known = material.density and not design.file.mass  # a stated mass overrides it
        density = f"{value(material.density)} kg/m³" if is_known else ""
        label = ", ".join(filter(None, [shortened(material.name), density])) or "body"
        legend[label] = _fill(axes, material.solid, shown, depth, color, hatch)
        if how := material.printing:
            label = f"{how.infill:.0%} infill, in a wall of {value(MM * how.wall)} mm"
            _, core = outside_and_core(material.solid, how)
            legend[label] = _fill(axes, core, shown, depth, INFILL, "..")
    sides = body.size.width, body.size.depth, body.size.height
    bounds = body.geometry.bounds.mean(axis=0) + np.outer([-0.5, 0.5], sides)
    (left, bottom), (right, top) = MM * bounds[:, shown]
    gap, center = MARGIN * max(right - left, top - bottom) / 2, MM * body.center[shown]
    _dimension(axes, (left, bottom - gap), (right, bottom - gap), (0, gap))
    _dimension(axes, (right + gap, bottom), (right + gap, top), (-gap, 0))
    if view == "xz":
        ends = [bottom - gap / 3, top + gap / 3]
        axes.plot([0, 0], ends, color=INK, lw=0.5, dashes=(12, 3, 2, 3))
        _dimension(axes, (left - gap, bottom), (left - gap, center[1]), (gap, 0))
    [legend["centre of mass"]] = axes.plot(*center, "P", color=style.ACCENT, mec="white", ms=10)
    axes.update_datalim([(left - 2 * gap, bottom - 2 * gap), (right + 2 * gap, top + gap)])
    axes.set_aspect("equal")
    axes.axis("off")
    return legend


def _fill(axes: Axes, solid: Any, shown: list[int], depth: float, color: str, hatch: str) -> Any:
    loops = sliced(solid, shown, MM, MM * depth + 1e-4)
    paths = [Path(np.vstack([loop, loop[:1]]), closed=True) for loop in loops]
    patch = PathPatch(Path.make_compound_path(*paths), fc=color, ec=INK, lw=0.7, hatch=hatch)
    return axes.add_patch(patch)


def _dimension(axes: Axes, start: Any, end: Any, toward: tuple[float, float]) -> None:
    """Draw a dimension line and its length, with extension lines that point `toward` the body."""
    ends = np.array([start, end])
    arrow = {"arrowstyle": "<|-|>", "color": INK, "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", start, end, arrowprops=arrow)
    for each in ends:
        axes.plot(*(each + np.outer([-0.2, 0.8], toward)).T, color=INK, lw=0.4)
    length = value(float(np.ptp(ends, axis=0).max()), 4)
    x, y = ends.mean(axis=0) - 0.35 * np.array(toward)
    rotation = 90 if toward[0] else 0
    axes.text(x, y, length, ha="center", va="center", fontsize=SMALL, rotation=rotation)


def _shape_lines(design: BodyDesign) -> list[str]:
    entries = design.file.shapes or ()
    lines = [line for it in entries[:MAX_LISTED] for line in _of_shape(it, design.file.scale or 1)]
    return [*lines, f"and {more} more"] if (more := len(entries) - MAX_LISTED) > 0 else lines


def _of_shape(entry: ShapeItem, scale: float) -> list[str]:
    shape = entry.scaled(scale).shape
    numbers = [
        f"{key}\N{NO-BREAK SPACE}"
        + shortened(each if key in NOT_LENGTHS or isinstance(each, str) else MM * each, digits=4)
        for key, each in shape
        if each and key not in ("name", "points")
    ]
    kind = f"{entry.kind} cut" if entry.shape.density == 0 else entry.kind
    what = f"{shortened(shape.name)}, {kind}" if shape.name else kind
    return paragraph(f"{what}: {', '.join(numbers)}", indent="     ", width=46)

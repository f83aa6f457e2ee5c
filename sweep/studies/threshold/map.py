"""Thresholds as the shade of a map, over two of the other axes."""

import pandas as pd

from sweep.errors import InputError
from sweep.fields import shown, suggestion
from sweep.models.spec import Outcome
from sweep.plan import Sweep
from sweep.studies.threshold.table import Notes, columns, share_columns
from sweep.view.plots.captions import Diagram
from sweep.view.plots.diagram import diagram_plot
from sweep.view.plots.files import Plot
from sweep.view.ratios import is_ratio, slice_with_ratios

STATUSES = (  # a symbol picks a marker
    Outcome("found", ".", ""),
    Outcome("ragged", "~", ""),
    Outcome("window", "^", ""),
    Outcome("too_short", "?", ""),
    Outcome("never", "-", ""),
    Outcome("always", "v", ""),
    Outcome("failed", "!", "", "failed"),
)


def wants_a_map(sweep: Sweep, notes: Notes, x: str | None, y: str | None) -> bool:
    if x or y:
        return notes.along not in (x, y) and (bool(x and y) or is_ratio(sweep, x, y))
    return len(sweep.subject_keys(notes.axes)) > 2


def plot_map(
    sweep: Sweep, rows: pd.DataFrame, notes: Notes, x: str | None, y: str | None, color: str | None
) -> Plot:
    """The sweep's points are the combinations that were searched."""
    spec, color = sweep.model.spec, color or "threshold"
    described = columns(unit := spec.unit(notes.along), notes.nudges) + share_columns(unit)
    known = {each.name: each for each in described if each.kind == "float" and each.name in rows}
    if color not in known:
        raise InputError(
            f"--color: {shown(color)} is not a numeric column of the thresholds; "
            f"{suggestion(color, known)}"
        )
    if notes.along in (x, y):
        raise InputError(f"With --color, {notes.along} is the shade. Put other axes on the map.")
    if not (x or y) and len(designed := sweep.subject_keys(sweep.points.varying)[1:]) > 1:
        x, y = sorted(designed, key=lambda name: -rows[name].nunique())[:2]
    cut = slice_with_ratios(rows.assign(outcome=rows["status"]), sweep, x, y)
    if cut.x is None:
        raise InputError("A map takes several thresholds, and there is only one.")
    event = next(each for each in spec.all_events if each.name == notes.event)
    return diagram_plot(Diagram(sweep, cut, event, None, known[color], STATUSES, "threshold"))

"""The description of a sweep's diagram, and the titles and captions that let it stand alone."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import pandas as pd
from matplotlib.axes import Axes

from sweep.models.spec import Column, Event, Outcome, Spec
from sweep.plan import Sweep
from sweep.report.plots.scales import Scale, Side
from sweep.report.plots.style import Legend, parameter_label, shortened, typeset_unit
from sweep.report.slices import Slice
from sweep.report.text import HEADLINE, assignments, listing, value


class Overlay(Protocol):
    """What a study draws over a diagram: values of the parameter `along`, such as thresholds."""

    name: ClassVar[str]

    @property
    def along(self) -> str: ...

    def draw(self, axes: Axes, side: Side, along: Scale, by: Scale | None) -> Legend: ...


@dataclass(frozen=True)
class Diagram:
    """What `diagram_plot` draws: a slice of a sweep, coloured by the time of an event."""

    sweep: Sweep
    slice: Slice
    event: Event
    overlay: Overlay | None = None
    color: Column | None = None  # shades the runs, in place of the event's time
    outcomes: tuple[Outcome, ...] = ()  # in place of the model's, where the rows aren't runs
    noun: str = "run"  # what a row is

    @property
    def kind(self) -> str:
        if self.color:
            return self.color.name
        return "phase diagram" if self.slice.y else f"{self.event.verb} time"

    def scale(self, name: str, values: pd.Series) -> Scale:
        ratios = {each.name: each.meaning for each in self.sweep.model.ratios}
        label = ratios.get(name) or parameter_label(self.sweep.model.spec, name)
        return Scale.for_values(label, values)

    def title(self, kind: str) -> str:
        heading = kind if self.color else kind.capitalize()  # a column's name is as it is typed
        return heading + of_subject(self.sweep, self.slice.runs)

    def notes(self, runs: str) -> list[str]:
        notes = [f"{runs} of {value(self.sweep.settings.duration)} s"]
        notes += conditions(self.sweep, self.slice.runs)
        if self.slice.pooled:
            notes.append(f"over every {listing([value(name) for name in self.slice.pooled])}")
        return notes

    def caption(self, kind: str, *axes: str | None) -> str:
        caption = f"{kind} by {listing([value(name) for name in axes if name])}"
        caption += f" with {self.overlay.name}" if self.overlay else ""
        return f"{caption}, at {assignments(self.slice.fixed)}" if self.slice.fixed else caption


def of_subject(sweep: Sweep, rows: pd.DataFrame) -> str:
    """` of tippe`, for a title, if all the rows are of one design."""
    subjects = rows[sweep.model.spec.subject].unique()
    return f" of {shortened(subjects[0], 40)}" if len(subjects) == 1 else ""


def conditions(sweep: Sweep, rows: pd.DataFrame) -> list[str]:
    """Text such as `tilt=5 deg`, with a no-break space, for each of the `shared_parameters`."""
    texts = []
    for name, each in shared_parameters(sweep, rows).items():
        unit = typeset_unit(sweep.model.spec.unit(name))
        after = "" if unit in ("", name) else f" {unit}".replace(" ", "\N{NO-BREAK SPACE}")
        texts.append(assignments({name: each}) + after)
    return texts


def shared_parameters(sweep: Sweep, rows: pd.DataFrame) -> dict[str, Any]:
    """The parameters that these rows share: the main ones, axes, and those not at a default."""
    spec = sweep.model.spec
    shared = {
        name: rows[name].iloc[0]
        for name in parameter_names(spec, rows)
        if name != spec.subject and rows[name].notna().all() and rows[name].nunique() == 1
    }
    defaults = {each.name: each.default for each in spec.parameters}
    changed = [name for name, each in shared.items() if each != defaults.get(name)]
    names = (*list(defaults)[:HEADLINE], *sweep.points.varying, *changed)
    return {name: shared[name] for name in names if name in shared}


def parameter_names(spec: Spec, rows: pd.DataFrame) -> list[str]:
    """The columns that are parameters, the design and its numbers included."""
    return [it for it in rows.columns if spec.parameter(it) or it.split(".")[0] == spec.subject]

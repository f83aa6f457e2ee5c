"""What is wished for: a quantity to make small or large, and requirements."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweep.errors import InputError
from sweep.fields import number, shown, suggestion
from sweep.models.backend import Floats
from sweep.models.spec import Column
from sweep.plan import Sweep
from sweep.view.text import value

EDGES = ("threshold", "reliable")
_REQUIREMENT = re.compile(r"([^<>=\s]+)\s*(?:(<=|>=|==?|<|>)\s*(.+))?")


class Goal(NamedTuple):
    column: str
    maximize: bool
    worst: bool  # of the conditions, and not their mean

    @property
    def sign(self) -> int:
        """Times a score, it gives a cost."""
        return -1 if self.maximize else 1


class Requirement(NamedTuple):
    column: str
    relation: str  # <, <=, > or >=
    bound: float

    def __str__(self) -> str:
        return f"{value(self.column)}{self.relation}{value(self.bound)}"

    @property
    def sign(self) -> int:
        return 1 if self.relation[0] == "<" else -1

    def violations(self, values: Floats) -> Floats:
        """From 0, where it holds, up to 1, where there is no value."""
        excess = self.sign * (values - self.bound) / (abs(self.bound) or 1)
        excess = np.maximum(excess + 1e-12 * (len(self.relation) == 1), 0)
        return np.nan_to_num(excess / (1 + excess), nan=1)


def quantities(sweep: Sweep) -> dict[str, Column]:
    """All that a goal or a requirement can be about."""
    spec, along = sweep.model.spec, str(sweep.model.spec.along)
    numbers = [f"{spec.subject}.{key}" for it in sweep.designs.values() for key in it.numbers()]
    every = [
        Column("threshold", spec.unit(along), f"the least {along} that shows the event"),
        Column("reliable", spec.unit(along), f"the {along} from which every run shows the event"),
        *(each for each in spec.summary if each.kind in ("float", "bool")),
        *(Column(name, spec.unit(name), "of the design") for name in numbers),
        *sweep.model.ratios,
    ]
    return {each.name: each for each in every}


def read_goal(
    minimize: str | None, maximize: str | None, worst: bool, known: Mapping[str, Column]
) -> Goal:
    if (minimize is None) == (maximize is None):
        raise InputError(
            "Say what the best design is, with one of --minimize and --maximize. For example, "
            "--minimize reliable or --maximize fall_time."
        )
    flag, column = ("--minimize", minimize) if maximize is None else ("--maximize", maximize)
    return Goal(_known(flag, column, known), maximize is not None, worst)


def read_requirement(typed: str, known: Mapping[str, Column]) -> Requirement:
    flag, cure = f"--require {shown(typed)}", 'Write such as "body.mass<=0.04", in quotes.'
    if not (parts := _REQUIREMENT.fullmatch(str(typed).strip())):
        raise InputError(f"{flag} can't be read. {cure}")
    column, relation, bound = _known(flag, parts[1], known), parts[2], (parts[3] or "true").lower()
    if (
        known[column].kind == "bool"
        and bound in ("true", "false")
        and relation in (None, "=", "==")
    ):
        return Requirement(column, *((">=", 1) if bound == "true" else ("<=", 0)))
    if relation in (None, "=", "=="):
        raise InputError(f"{flag} needs a limit, with <= or >=. {cure}")
    try:
        return Requirement(column, relation, number(parts[3], known[column].unit))
    except ValueError as error:
        raise InputError(f"{flag}: {error}.") from None


def _known(flag: str, name: object, known: Mapping[str, Column]) -> str:
    if not isinstance(name, str) or name not in known:
        raise InputError(
            f"{flag}: {shown(name)} is not a result of a design; {suggestion(name, known)}"
        )
    return name

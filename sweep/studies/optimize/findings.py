"""An optimization in words: the best design, what it was before, and how far it can be trusted."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sweep.report import text
from sweep.report.findings import Findings
from sweep.report.text import HEADLINE, assignments, counted, listing, paragraph, value
from sweep.studies.body.findings import side_by_side
from sweep.studies.optimize.question import EDGES, Requirement, quantities
from sweep.studies.optimize.scorer import LONGER
from sweep.studies.optimize.stored import FIGURE, Best, Scores, StoredOptimum

NOTABLE = 0.02  # of a score, for a change with the step or the duration
FRAGILE = 0.1  # and for one with the printing tolerance
FAULTS = {
    "impossible": "can't be built",
    "apart": "comes apart",
    "unmet": "misses a requirement",
}


@dataclass(frozen=True)
class OptimumFindings(Findings):
    optimum: StoredOptimum

    @property
    def succeeded(self) -> bool:
        return self.optimum.notes.best is not None

    def lines(self, macro: str = "report", width: int = text.WIDTH) -> list[str]:
        if macro == "report":
            return optimum_lines(self.optimum, self.optimum.folder)
        if macro == "failure":
            return [failure(self.optimum)]
        return {"answer": answer_lines, "warnings": doubts}[macro](self.optimum)


def optimum_lines(optimum: StoredOptimum, folder: Path) -> list[str]:
    if not (best := optimum.notes.best):
        return text.sections([paragraph(failure(optimum)), _method(optimum)])
    bodies = [optimum.design(each).build({}) for each in (False, True)]
    files = [[f"  {value(str(folder / name))}", holds] for name, holds in best.files.items()]
    files += [[f"  {value(str(folder / FIGURE))}", "the figure"]] * (folder / FIGURE).exists()
    return text.sections(
        [
            answer_lines(optimum),
            side_by_side(bodies, ["start", "best"]),
            _method(optimum),
            text.table(files, [0, 1]),
            [f"Watch: {text.command('replay', folder, optimum.run_id)}"],
        ]
    )


def answer_lines(optimum: StoredOptimum) -> list[str]:
    best = optimum.best
    held = [] if _fragility(optimum, best) else [_robustness(optimum, best)]
    sentences = [_headline(optimum, best), *held, *doubts(optimum), *_bounds(best)]
    return [*paragraph(" ".join(sentences)), "", *_table(optimum, best)]


def failure(optimum: StoredOptimum) -> str:
    """Why there is no best design."""
    notes, statuses = optimum.notes, optimum.table["status"]
    tried = counted(len(statuses), "design")
    if not notes.finished:
        return f"The search was stopped after {tried}. Repeat the command to carry on."
    if (statuses == "ok").any():
        cause, cure = "held up when it was run again closely", "Raise --budget, or move the bounds"
    elif (statuses == "no_score").any():
        cause, cure = _lack(optimum, True), "Widen the bounds, spin it faster or raise the duration"
    elif (statuses == "unmet").any():
        cause = f"meets {listing([str(each) for each in notes.requirements])}"
        cure = " ".join([*map(partial(_nearest, optimum), notes.requirements), "Widen the bounds"])
        cure += ", or ask for less"
    else:
        cause, cure = "can be built in one piece", "Look at one with `sweep body`"
    return f"None of {tried} {cause}. {cure}."


def _nearest(optimum: StoredOptimum, requirement: Requirement) -> str:
    name, values = value(requirement.column), optimum.table[requirement.column]
    if values.isna().all():
        return f"None has a value of {name}."
    nearest = requirement.sign * (requirement.sign * values).min()
    ran_out = requirement.column in optimum.sweep.model.spec.durations and np.isclose(
        nearest, LONGER[-1] * optimum.sweep.settings.duration
    )
    cure = ", where the time ran out: raise the duration" * bool(ran_out)
    return f"The nearest {name} is {value(nearest, 4)}{cure}."


def doubts(optimum: StoredOptimum) -> list[str]:
    """All that a caller who sees only the numbers has to be told."""
    best = optimum.best
    found, is_edge = _fragility(optimum, best), optimum.notes.goal.column in EDGES
    blames_step = bool(found) and not best.off
    if best.own["censored"]:
        cure = f"lower the range of {optimum.sweep.along}" if is_edge else "raise the duration"
        found.append(f"Scores beyond that can't be told apart, so {cure}.")
    if best.finer["score"] is not None and _moves(best.own, best.finer, NOTABLE):
        moved = f"At half the step it is {_amount(optimum, best.finer)}: give a smaller dt."
        found.append("Give a smaller dt." if blames_step else moved)
    limited = is_edge or optimum.notes.goal.column in optimum.sweep.model.spec.durations
    if limited and not best.own["censored"] and _moves(best.own, best.longer, NOTABLE):
        found.append(f"In twice the duration, it {_result(optimum, best.longer)}.")
    return found


def _moves(own: Scores, other: Scores, share: float) -> bool:
    return other["score"] is None or abs(other["score"] - own["score"]) > share * abs(own["score"])


def _headline(optimum: StoredOptimum, best: Best) -> str:
    notes = optimum.notes
    over = f"{'in the worst case' if notes.goal.worst else 'on average'} over "
    over = f", {over}{listing([value(it) for it in notes.conditions])}" * bool(notes.conditions)
    before = _result(optimum, notes.before)
    if notes.before["status"] == "unmet" and notes.before["score"] is not None:
        before += f", and {FAULTS['unmet']}"
    return f"The best design {_result(optimum, best.own)}{over}. The starting design {before}."


def _result(optimum: StoredOptimum, scores: Scores) -> str:
    if scores["score"] is None:
        return FAULTS.get(scores["status"]) or _lack(optimum, False)
    column, amount = optimum.notes.goal.column, _amount(optimum, scores)
    if column in EDGES:
        way = "{}s reliably from" if column == "reliable" else "first {}s at"
        return f"{way.format(_verb(optimum))} {amount}"
    return f"has {value(column)} = {amount}"


def _lack(optimum: StoredOptimum, negated: bool) -> str:
    """Of a design with no score; `negated`, it follows "none"."""
    notes = optimum.notes
    every = f" in {'every' if negated else 'at least one'} condition" * bool(notes.conditions)
    if notes.span and notes.goal.column in EDGES:
        verb = f"{_verb(optimum)}s" if negated else f"fails to {_verb(optimum)}"
        return f"{verb} at {value(notes.span[1])} {optimum.column.unit}{every}"
    return f"{'has' if negated else 'lacks'} a value of {value(notes.goal.column)}{every}"


def _verb(optimum: StoredOptimum) -> str:
    return next(it.verb for it in optimum.sweep.model.spec.events if it.name == optimum.notes.event)


def _amount(optimum: StoredOptimum, scores: Scores) -> str:
    beyond = " or less" if optimum.notes.goal.column in EDGES else " or more"
    return (
        f"{value(scores['score'], 4)} {optimum.column.unit}".strip() + beyond * scores["censored"]
    )


def _tolerance(optimum: StoredOptimum) -> str:
    lengths = {optimum.sweep.model.spec.unit(it) == "m" for it in optimum.notes.bounds}
    if lengths == {False} and "body.scale" not in optimum.notes.bounds:
        return "any one variable off by 1% of its range"
    return f"any one dimension off by {value(1000 * optimum.notes.tolerance, 3)} mm"


def _robustness(optimum: StoredOptimum, best: Best) -> str:
    printed = f", and with {_tolerance(optimum)}," * bool(optimum.notes.tolerance)
    return f"At half the step{printed} the best is at worst {_amount(optimum, best.worst)}."


def _fragility(optimum: StoredOptimum, best: Best) -> list[str]:
    if best.worst["status"] == "ok" and not _moves(best.own, best.worst, FRAGILE):
        return []
    unit = optimum.sweep.model.spec.unit(best.off)
    change = f"{value(abs(best.off_by))} {unit}".strip() + (" more" if best.off_by > 0 else " less")
    when = f"with {value(best.off)} {change}" if best.off else "at half the step"
    result = FAULTS.get(best.worst["status"]) or _result(optimum, best.worst)
    return [f"The best is fragile, and no sturdier one was found: {when}, it {result}."]


def _bounds(best: Best) -> list[str]:
    names = listing([value(name) for name in best.touched])
    return [f"It touches the bounds of {names}, so wider ones may do better."] * bool(names)


def _table(optimum: StoredOptimum, best: Best) -> list[str]:
    notes, known = optimum.notes, quantities(optimum.sweep)
    rows = [["", "start", "best", "allowed", ""]]
    for name, (low, high) in notes.bounds.items():
        end = {"low": "at the least", "high": "at the most"}.get(best.touched.get(name, ""), "")
        own = [value(notes.written[name], 5), value(optimum.values[name])]
        rows.append([_label(name, known[name].unit), *own, f"{value(low)} to {value(high)}", end])
    for each in notes.requirements:
        own = [value(it.get(each.column), 4) for it in (notes.before, best.own)]
        limit = f"{each.relation} {value(each.bound)}"
        if each.column not in notes.bounds:
            rows.append([_label(each.column, known[each.column].unit), *own, limit, ""])
    return text.table(rows, [0, 3, 4])


def _label(name: str, unit: str) -> str:
    return f"  {text.labelled(name, unit)}"


def _method(optimum: StoredOptimum) -> list[str]:
    notes, statuses = optimum.notes, optimum.table["status"].value_counts()
    kinds = {
        "no_score": "had no score",
        "unmet": "missed a requirement",
        "apart": "came apart",
        "impossible": "couldn't be built",
    }
    faults = listing(
        [f"{statuses[key]:,} {said}" for key, said in kinds.items() if key in statuses]
    )
    spec, along = optimum.sweep.model.spec, optimum.sweep.along
    usual = {each.name: each.default for each in spec.parameters[HEADLINE:]}
    usual[spec.subject] = notes.body
    said = {name: each for name, each in notes.fixed.items() if each != usual.get(name)}
    searched = {str(along): notes.span} if notes.span else {}
    duration, score = optimum.sweep.settings.duration, notes.best and notes.best.own["score"]
    outlasted = notes.goal.column in spec.durations and (score or 0) > duration
    longer = f" Runs that outlasted {value(duration)} s were given more time." * outlasted
    return paragraph(
        f"Tried {counted(statuses.sum(), 'design')} of {value(notes.body)}"
        f"{f', of which {faults}' * bool(faults)}.{longer} Launched with: "
        f"{assignments(said | notes.conditions | searched)}"
    )

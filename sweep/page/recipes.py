"""The config and the command that repeat a study, written from what its folder records."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from sweep.inputs.plausible import with_unit
from sweep.inputs.yaml_text import yaml_text
from sweep.models.spec import AUTO, Value
from sweep.page.chart import MAX_RUNS
from sweep.page.parts import Download, file_stem
from sweep.plan import Points, Sweep
from sweep.plan.points import in_order
from sweep.plan.written import config_of
from sweep.report.text import command, listing, plain, value
from sweep.studies.fit.headers import TIME, error_of
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.stored import FITTED, StoredFit, rows_of, untagged
from sweep.studies.optimize.question import quantities
from sweep.studies.optimize.stored import StoredOptimum
from sweep.studies.threshold.stored import effective_fixed
from sweep.studies.threshold.table import Notes

MAX_LINES, MAX_COLUMNS = 60, 120  # of a config as it is shown. A mesh makes a long one


class Recipe(NamedTuple):
    command: str
    config: str  # to read; the first of the files has it whole
    files: list[Download]
    remark: str  # such as what the folder doesn't record


def run_recipe(sweep: Sweep) -> Recipe:
    remark = "Given the results folder, sweep run RESULTS repeats it with no other file."
    return _recipe("run", sweep, sweep.points, remark=remark)


def threshold_recipe(sweep: Sweep, table: pd.DataFrame, notes: Notes) -> Recipe:
    spec = sweep.model.spec

    def column(name: str) -> tuple[Any, ...]:
        missing = AUTO if spec.takes_auto(name) else None
        return tuple(missing if pd.isna(each) else each for each in table[name].tolist())

    axes = {name: column(name) for name in notes.axes}
    grid = _one_each(effective_fixed(sweep, table, notes)) | {notes.along: tuple(notes.range)}
    is_grid = math.prod(len(set(each)) for each in axes.values()) == len(table)
    if is_grid and not any(None in each for each in axes.values()):
        grid, axes = grid | {name: in_order(set(each)) for name, each in axes.items()}, {}
    flags = ["--along", notes.along, "--event", notes.event, "--tolerance", value(notes.tolerance)]
    flags += ["--sensitivity"] if notes.nudges else []
    remark = (
        f"The shares also need an uncertainty section or --fit, for {listing(notes.spreads)}."
        if notes.uncertain
        else ""
    )
    return _recipe("threshold", sweep, Points(grid, axes), flags, remark=remark)


def fit_recipe(fit: StoredFit) -> Recipe:
    """The data are the rows that were fitted, in sweep's own units and under its own headers."""
    sweep, notes = fit.sweep, fit.notes
    rows = fit.table.to_dict("records")
    bounds = {row["name"]: (row["low_bound"], row["high_bound"]) for row in rows}
    delay = ",".join(with_unit(each, DELAY.unit) for each in bounds.pop(DELAY.name, [notes.delay]))
    files = []
    for number, source in enumerate(dict.fromkeys(untagged(it)[1] for it in notes.residuals), 1):
        names = [name for name, own in map(untagged, notes.residuals) if own == source]
        errors = [error_of(sweep.trajectory_columns[name]).name for name in names]
        data = rows_of(fit.data[fit.data[FITTED.name]], source).filter([TIME.name, *names, *errors])
        name = f"{file_stem(sweep.name)}-measured{f'-{number}' if source else ''}.csv"
        files.append(Download.of_table(name, data.dropna(axis=1, how="all")))
    flags = [*(each.name for each in files), "--delay", delay, "--seed", notes.seed]
    # What a config leaves out, a fit takes to be unknown.
    points, stated = Points(_one_each(notes.fixed) | bounds), notes.fixed
    remark = "If the original config had an uncertainty section, copy that into this one."
    recipe = _recipe("fit", sweep, points, flags, stated, remark)
    return recipe._replace(files=[*recipe.files, *files])


def optimum_recipe(optimum: StoredOptimum) -> Recipe:
    sweep, notes, goal = optimum.sweep, optimum.notes, optimum.notes.goal
    axes = notes.bounds | notes.conditions | ({str(sweep.along): notes.span} if notes.span else {})
    grid = _one_each({sweep.model.spec.subject: notes.body, **notes.fixed})
    flags: list[object] = ["--maximize" if goal.maximize else "--minimize", goal.column]
    for column, relation, bound in notes.requirements:
        unit = quantities(sweep)[column].unit
        flags += ["--require", f"{column}{relation}{with_unit(bound, unit) if unit else bound}"]
    flags += ["--worst"] if goal.worst else []
    flags += ["--event", notes.event, "--print-tolerance", with_unit(notes.tolerance, "m")]
    points = Points(grid | {name: tuple(values) for name, values in axes.items()})
    remark = "If the original command had a --budget, give the same one."
    return _recipe("optimize", sweep, points, [*flags, "--seed", notes.seed], remark=remark)


def _one_each(fixed: Mapping[str, Value | None]) -> dict[str, tuple[Value, ...]]:
    return {name: (each,) for name, each in fixed.items() if each is not None}


def _recipe(
    study: str,
    sweep: Sweep,
    points: Points,
    flags: Sequence[object] = (),
    stated: Collection[str] = (),
    remark: str = "",
) -> Recipe:
    suffix = "" if study == "run" else f"-{study}"
    stem = file_stem(sweep.name).removesuffix(suffix) + suffix
    config, files = config_of(replace(sweep, name=stem, points=points), stated), []
    if (cases := config.get("cases")) is not None:
        config["cases"] = f"{stem}-cases.csv"
        if len(cases) <= MAX_RUNS:
            files.append(Download.of_table(config["cases"], cases))
        else:
            remark += f" Its {len(cases):,} cases are too many for a page. The folder has them."
    text = yaml_text(config, in_lines=config)
    lines = [it if len(it) <= MAX_COLUMNS else f"{it[:MAX_COLUMNS]}…" for it in text.splitlines()]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES // 2 : -MAX_LINES // 2] = ["  …"]
    files.insert(0, Download.of(f"{stem}.yaml", text.encode()))
    typed = command(study, files[0].name, *flags)
    return Recipe(typed, plain("\n".join(lines)), files, remark.strip())

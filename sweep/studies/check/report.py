"""What `sweep check` prints."""

from pathlib import Path

import pandas as pd

from sweep.studies.check.convergence import Check, rigour_of
from sweep.studies.soundness import own_cures
from sweep.view import text
from sweep.view.text import counted, paragraph, percent, value

MAX_LISTED = 8


def check_lines(folder: Path, check: Check) -> list[str]:
    sections = [_heading(folder, check), _findings(check), _unexpected(check), _verdict(check)]
    return text.sections(sections)


def _heading(folder: Path, check: Check) -> list[str]:
    spec, sample = check.spec, len(check.runs)
    widened = check.precision != "float64"
    changes = ["at half the step"] * spec.converges + ["in float64"] * widened
    which = counted(check.stored, "run")
    which = f"{sample:,} of {which}" if sample < check.stored else which
    lines = paragraph(f"{value(str(folder))}: ran {which} again {text.listing(changes)}")
    if boundary := int(check.runs["boundary"].sum()):
        lines.append(f"{boundary:,} of them lie next to a run with another outcome")
    if not spec.converges:
        tested = "the effect of rounding" if changes else "that the runs repeat"
        lines += paragraph(f"Model {spec.name} has no finer step, so this tests only {tested}.")
    return lines


def _findings(check: Check) -> list[str]:
    spec, runs = check.spec, check.runs
    changed, unexpected = int(runs["changed"].sum()), int(runs["unexpected"].sum())
    nearby = f"within {rigour_of(spec).nearby:.0%} in {check.along}"
    edge = f"an edge {nearby}"
    rows = [
        ["same outcome", f"{len(runs) - changed:,}"],
        [
            "changed near an edge",
            f"{changed - unexpected:,}" + f" (expected with {edge})" * (changed > unexpected),
        ],
        ["changed far from any", f"{unexpected:,}"],
    ]
    for event in spec.events:
        if len(shifts := check.time_shifts(event)):
            rows.append([f"shift in {event.time}", f"{_spread(shifts)}, without the chaotic runs"])
    if fragile := int(runs["fragile"].sum()):
        rows.append(["chaotic", f"{fragile:,} (times that vary as much {nearby})"])
    for name in [*spec.durations, *spec.shares, *(spec.spent or ())[:1]]:
        if len(wrong := runs[runs["drifted"] == name]):
            run = wrong.iloc[0]
            example = f"{value(run[name], 5)} for {value(run[f'new_{name}'], 5)}"
            rows.append([f"wrong {name}", f"{len(wrong):,}; run {run['run_id']} has {example}"])
    rows += check.findings
    if spec.health and check.worst_health is not None:
        again = runs[f"new_{spec.health}"].abs().max()
        worst = f"{percent(check.worst_health)} in any stored run, {percent(again)} when run again"
        rows.append([f"largest {spec.health}", worst])
    return [f"  {line}" for line in text.table(rows, left=[0, 1])]


def _spread(shifts: "pd.Series[float]") -> str:
    return f"{percent(shifts.median())} at the median, {percent(shifts.max())} at most"


def _unexpected(check: Check) -> list[str]:
    runs = check.runs[check.runs["unexpected"]]
    if runs.empty:
        return []
    shown = runs.iloc[:: -(-len(runs) // MAX_LISTED)]
    names = ["run_id", *check.varying, "outcome", "new_outcome"]
    rows = [[value(each, 6) for each in row] for row in shown[names].itertuples(index=False)]
    title = "Changed far from any edge" + ", for example" * (len(shown) < len(runs))
    return [title, *text.folded_table([[*map(value, names[:-2]), "stored", "again"], *rows])]


def _verdict(check: Check) -> list[str]:
    if check.trusted:
        return ["These results can be trusted."]
    spec, faults = check.spec, []
    if unexpected := int(check.runs["unexpected"].sum()):
        faults.append(f"{counted(unexpected, 'outcome')} changed far from any edge")
    most = rigour_of(spec).max_time_shift
    faults += [f"{event.time} moved by over {most:.0%}" for event in check.shifted]
    for name, count in check.runs["drifted"].value_counts().items():
        faults.append(f"{name} is off in {counted(count, 'run')}")
    faults += check.faults
    cures = [f"dt={value(check.better_dt)}"] * spec.converges
    cures += ["precision=float64"] * (check.precision != "float64" and not spec.converges)
    cures = ["--overwrite"] if check.outdated else own_cures(check.runs, spec) or cures
    cure = f" Run the sweep again with {cures[0]}." if cures else ""
    return paragraph(f"These results can't be trusted: {text.listing(faults)}.{cure}")

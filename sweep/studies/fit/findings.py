"""A fit in words: whether the model matches, each unknown's interval, and what to do about it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.report import text
from sweep.report.findings import Findings
from sweep.report.text import HEADLINE, assignments, counted, listing, paragraph, value
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.sampler import LEAST_EFFECTIVE
from sweep.studies.fit.stored import FIGURE, StoredFit


@dataclass(frozen=True)
class FitFindings(Findings):
    fit: StoredFit

    def lines(self, macro: str = "report", width: int = text.WIDTH) -> list[str]:
        if macro == "report":
            return fit_lines(self.fit, self.fit.folder)
        return {"answer": answer_lines, "warnings": doubts}[macro](self.fit)


def fit_lines(fit: StoredFit, folder: Path) -> list[str]:
    figure = value(str(folder / FIGURE)) if (folder / FIGURE).exists() else ""
    return text.sections(
        [
            answer_lines(fit),
            *map(paragraph, [*_advice(fit), *_numerics(fit)]),
            _method(fit),
            [
                f"Figure: {figure or text.command('plot', folder)}",
                f"Watch:  {text.command('replay', folder)}",
            ],
        ]
    )


def answer_lines(fit: StoredFit) -> list[str]:
    rows = [["  unknown", "best", "95% interval", "", "status"], *map(_cells, _rows(fit))]
    return [
        *paragraph(" ".join([headline(fit), *_ambiguities(fit), *_bounds(fit)])),
        "",
        *text.table(rows, [0, 2, 4]),
    ]


def headline(fit: StoredFit) -> str:
    source, residuals = value(fit.notes.source), fit.notes.residuals
    rms = _sizes(fit, {name: each.rms for name, each in residuals.items()})
    return {
        "matches": f"The model matches {source}: the residuals, {rms} rms, look like noise.",
        "approximate": f"The model follows {source} to {rms} rms, but some of that is a "
        "systematic error.",
        "unclear": f"Whether the model matches {source} is unclear: the residuals, {rms} rms, are "
        "large compared with the range of the data.",
        "mismatch": f"The model does not match {source}: its best run is off by {rms} rms, and "
        "systematically. Don't quote these numbers.",
    }[fit.notes.verdict]


def doubts(fit: StoredFit) -> list[str]:
    """All that a caller who sees only the numbers has to be told."""
    return [*_ambiguities(fit), *sample_warnings(fit)]


def sample_warnings(fit: StoredFit) -> list[str]:
    """Those that the spread of the samples doesn't allow for."""
    doubted = fit.notes.verdict in ("mismatch", "unclear")
    return [*[headline(fit)] * doubted, *_bounds(fit), *_numerics(fit)]


def rounded(row: Any) -> list[str]:
    """Best, lower and upper, to the second digit of the interval's half width."""
    half = (row.upper - row.lower) / 2
    size = max(abs(row.lower), abs(row.upper))
    decimals = 1 - math.floor(math.log10(half or size * 1e-6 or 1))
    numbers = [round(each, decimals) + 0.0 for each in (row.best, row.lower, row.upper)]
    if 1e-4 <= size < 1e7:
        return [f"{each:.{max(decimals, 0)}f}" for each in numbers]
    return [f"{each:.{max(decimals + math.floor(math.log10(size or 1)), 0)}e}" for each in numbers]


def _rows(fit: StoredFit, status: str | None = None) -> list[Any]:
    return [row for row in fit.table.itertuples() if status in (None, row.status)]


def _cells(row: Any) -> list[str]:
    best, lower, upper = rounded(row)
    share = (row.upper - row.lower) / 2 / abs(row.best or math.nan)
    sized = row.lower * row.upper > 0 and row.name != DELAY.name and share < 0.5
    relative = f"±{text.percent(share) if share < 0.1 else f'{share:.0%}'}" if sized else ""
    return [
        f"  {text.labelled(row.name, row.unit)}",
        best,
        f"{lower} to {upper}",
        relative,
        row.status,
    ]


def _sizes(fit: StoredFit, sizes: dict[str, float]) -> str:
    """`1.9 deg`, or `1.9 deg in tilt_deg and 12 rpm in spin_rpm`"""
    units = {each.name: each.unit for each in fit.columns}
    if len(sizes) > 1 and len(set(units.values())) == 1:
        return f"{listing([value(it, 2) for it in sizes.values()])} {units.popitem()[1]}".strip()
    amounts = {name: f"{value(size, 2)} {units[name]}".strip() for name, size in sizes.items()}
    return listing([it + f" in {name}" * (len(sizes) > 1) for name, it in amounts.items()])


def _ambiguities(fit: StoredFit) -> list[str]:
    notes = fit.notes
    groups = [listing([value(name) for name in group]) for group in notes.entangled]
    found = [
        f"In these data, {first} can't be told apart, since one makes up for another"
        + "".join(f"; nor can {other}" for other in groups[1:])
        + "."
        for first in groups[:1]
    ]
    found += [
        f"Two separate values of {value(name)} fit, near {listing([value(it, 3) for it in both])}."
        for name, both in notes.modes.items()
    ]
    return found


def _bounds(fit: StoredFit) -> list[str]:
    return [
        f"{value(row.name)} presses against its bound of {value(bound)}, which may bias the rest."
        for row, bound in _held_back(fit)
    ]


def _held_back(fit: StoredFit) -> list[tuple[Any, float]]:
    """The unknowns at a bound that could be wider, each with that bound."""
    found = []
    for row in _rows(fit, "at_bound"):
        bound = row.low_bound if row.lower == row.low_bound else row.high_bound
        parameter = fit.sweep.model.spec.parameter(row.name)
        natural = (parameter.low, parameter.high) if parameter else [0] * (row.name == DELAY.name)
        found += [(row, bound)] * (bound not in natural)
    return found


def _advice(fit: StoredFit) -> list[str]:
    notes, found = fit.notes, []
    if notes.verdict == "mismatch":
        found.append(
            "Look at the figure. Then check the signs and units of the data and the size and mass "
            "of what was measured, widen the bounds and --delay, or let more numbers vary."
        )
        if len(notes.residuals) > 1:
            found[-1] += (
                f" If one of {listing(list(notes.residuals))} isn't what sweep means by that name, "
                "leave it out with --column NAME="
            )
    if notes.verdict == "approximate":
        found.append(
            "The intervals are widened for residuals that are correlated. They can't allow for "
            "an error of the model that an unknown makes up for."
        )
    if held := [row.name for row, _ in _held_back(fit)]:
        names = ["--delay" if name == DELAY.name else value(name) for name in held]
        found.append(f"Widen {listing(names)}, unless you know that bound to hold.")
    if notes.entangled or notes.modes:
        found.append(
            "To settle it, measure one of those by other means and fix it, or fit a longer "
            "recording or another quantity."
        )
    return found


def _numerics(fit: StoredFit) -> list[str]:
    notes, found = fit.notes, []
    if notes.effective_samples < LEAST_EFFECTIVE:
        found.append(
            f"The intervals are rough, and were widened, as only {notes.effective_samples:.0f} "
            "effective samples were found. The motion may be chaotic. Fit less of it with --to, "
            "narrow the bounds, and compare with another --seed."
        )
    if not notes.converged:
        found.append(
            "The fit still moved when the step was last halved, so the intervals cover both steps."
        )
    return found


def _method(fit: StoredFit) -> list[str]:
    notes, times = fit.notes, fit.data["t"][fit.data["fitted"]]
    columns = [
        name + f" ({value(header)})" * (header not in ("", name))
        for name, header in notes.headers.items()
        if name in notes.residuals
    ]
    rows = counted(len(times), "row") + f" of {len(fit.data):,}" * (len(times) < len(fit.data))
    wild = sum(each.outliers for each in notes.residuals.values())
    sentences = [
        f"Fitted {listing(columns)} in {rows}, from {value(times.min(), 6)} to "
        f"{value(times.max(), 6)} s, with {counted(notes.runs, 'run')}"
        + f" and a last step of {value(notes.dt)} s" * bool(notes.dt)
        + ".",
        f"Left out {counted(wild, 'outlier')}." * bool(wild),
        f"Taken as exact: {assignments(exact_values(fit))}",
    ]
    return paragraph(" ".join(filter(None, sentences)))


def exact_values(fit: StoredFit) -> dict[str, Any]:
    """The fixed values that are worth saying."""
    spec, fixed = fit.sweep.model.spec, fit.notes.fixed
    usual = {each.name: each.default for each in spec.parameters[HEADLINE:] if not each.guessed}
    said = {name: each for name, each in fixed.items() if each != usual.get(name)}
    delay = {} if DELAY.name in fit.samples else {DELAY.name: fit.notes.delay}
    return {spec.subject: fixed[spec.subject]} | said | delay

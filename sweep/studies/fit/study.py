"""A fit from start to end: search, sample, summarize the samples and store them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from sweep.bodies.body import Body
from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.errors import InputError, require_seed
from sweep.inputs.fields import typed_path
from sweep.models.backend import Floats
from sweep.models.spec import Prior
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.report.text import listing
from sweep.store import Writer
from sweep.store.destination import Destination
from sweep.studies.fit.findings import fit_findings
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.likelihood import Residual, Verdict, judge
from sweep.studies.fit.measurement import Data, Measurement, is_clip, read_measurement, tracked
from sweep.studies.fit.problem import Ledger, Problem
from sweep.studies.fit.question import DELAY, Question, Unknowns, read_delay
from sweep.studies.fit.sampler import Posterior, sample_posterior
from sweep.studies.fit.search import search, slow_motion
from sweep.studies.fit.stored import (
    COLUMNS,
    CONTACT_SHEET,
    FIGURE,
    FITTED,
    SOURCE,
    Notes,
    StoredFit,
    stored_fit,
    tagged,
    unit_of,
)
from sweep.studies.study import Config, Context, Search
from sweep.studies.track.study import require_trackable, track_clip

if TYPE_CHECKING:
    from PIL.Image import Image

    from sweep.report.plots.style import Plot

QUANTILES = [0.025, 0.975]
NARROW = 0.2  # an unknown is determined if its interval is within this share of its value
NARROW_AT_ZERO = 0.1  # or this share of its bounds' range, for a delay or a value near 0
INFORMATIVE = 0.5  # of the bounds' range: a wider interval may owe its width to the bounds
TOUCHING = 0.04  # an interval is at a bound if it ends within this share of its width from it
CONFOUNDED = 0.8  # the least Spearman rank correlation of two confounded unknowns
MODE_GAP = 0.4  # two modes have this share of the samples' range between them
MIN_MODE = 0.05  # and each has at least this share of the samples
CURVE_TIMES = 1200  # samples in each stored curve
MAX_MEASUREMENTS = 8
MAX_WIDENING = 2.0  # an interval on which the chains disagree is widened by R-hat, up to this
VERDICTS: tuple[Verdict, ...] = ("matches", "approximate", "unclear", "mismatch")  # best first


@dataclass(frozen=True)
class FitStudy(Search[StoredFit]):
    config: Config
    data: Data | Sequence[Data]
    overrides: Arguments = ()
    columns: Mapping[str, object] = field(default_factory=dict)  # each quantity's header
    delay: object = None
    window: tuple[float | None, float | None] = (None, None)  # --from and --to
    seed: int = 0
    fps: float | None = None  # at which the clips among the data were filmed

    command, figure, best_run = "fit", FIGURE, "the best run of the fit"
    missing = "fit. `sweep fit CONFIG DATA` makes one."
    load = staticmethod(stored_fit)
    findings = staticmethod(fit_findings)

    @property
    def sources(self) -> list[Data]:
        is_one = isinstance(self.data, str | bytes) or not isinstance(self.data, Sequence)
        return [cast(Data, self.data)] if is_one else list(cast(Sequence[Data], self.data))

    @cached_property
    def sweep(self) -> Sweep:
        """The config, named after the data. Its duration is still the config's own."""
        sweep, sources = load_sweep(self.config, self.overrides, as_bounds=True), self.sources
        is_file = len(sources) == 1 and isinstance(sources[0], str | Path)
        return replace(sweep, name=Path(str(sources[0])).stem if is_file else f"{sweep.name}-fit")

    def run(self, context: Context) -> StoredFit:
        if any(map(is_clip, self.sources)):  # tracking is slow
            Destination.of(self.sweep, context.out, context.overwrite).require_usable(self.sweep)
        question = self.question(context.observer)
        sweep, destination = question.sweep, context.start(question.sweep)
        for each in self.sources:
            file = None if isinstance(each, pd.DataFrame) else typed_path(each)
            destination = destination.protecting(file)
        dt = question.common_step()
        with self.checkpointed(context, sweep, destination) as (evaluator, writer, checkpoints):
            problem = Problem.of(question, dt, evaluator, Ledger(checkpoints, self.seed))
            posterior = sample_posterior(problem, *search(problem))
            fit = _summarize(posterior, question.measurements, destination.path, writer)
            with writer.publishing(self.command) as draft:
                fit.write(draft)
                for name, image in question.contact_sheets.items():
                    image.save(draft.path / name)
                fit = self.load_and_draw(draft, writer, context.observer)
        return replace(fit, folder=destination.path)

    def question(self, observer: Observer) -> Question:
        """Read and check all input."""
        require_seed(self.seed)
        if not 1 <= len(sources := self.sources) <= MAX_MEASUREMENTS:
            raise InputError(
                f"A fit takes 1 to {MAX_MEASUREMENTS} measurements, not {len(sources)}."
            )
        unknowns = Unknowns.of(self.sweep)
        read, sheets = self._read(unknowns, observer)
        measurements = _distinct(
            [each.between(*self.window).without_constants(observer).thinned() for each in read]
        )
        question = Question.of(unknowns.given(measurements), measurements, self.delay, observer)
        return replace(question, contact_sheets=sheets)

    def _read(
        self, unknowns: Unknowns, observer: Observer
    ) -> "tuple[list[Measurement], dict[str, Image]]":
        """Each measurement, and the clips' contact sheets. Tracking is slow, so it comes last."""
        sweep, sources = unknowns.sweep, dict(enumerate(self.sources))
        quantities, sheets = sweep.trajectory_columns, dict[str, Any]()
        clips = {n: typed_path(str(each)) for n, each in sources.items() if is_clip(each)}
        read = {
            n: read_measurement(each, quantities, self.columns, observer)
            for n, each in sources.items()
            if n not in clips
        }
        if not clips:
            if self.fps is not None:
                raise InputError("--fps is the frame rate of a video, and none of the data is one.")
            return list(read.values()), sheets
        if self.columns and not read:
            raise InputError("--column is for a table, and all of the data are videos.")
        if not isinstance(body := unknowns.subject(), Body):
            model = sweep.model.spec.name
            raise InputError(f"A video gives the tilt of a top. For model {model}, give a table.")
        if len({clip.resolve() for clip in clips.values()}) < len(clips):
            raise InputError("A video is given twice. Give each once.")
        read_delay(self.delay, sweep, 0)
        for each in read.values():
            each.between(*self.window)
        for clip in clips.values():
            frames = pd.DataFrame({TIME.name: require_trackable(clip, body, self.fps).times})
            tracked(clip, frames, quantities).between(*self.window)
        for n, clip in clips.items():
            track = track_clip(clip, body, self.fps, observer)
            read[n] = tracked(clip, track.table, quantities)
            sheets[f"{CONTACT_SHEET}-{n + 1}.png"] = track.contact_sheet
        return [read[n] for n in sources], sheets

    @staticmethod
    def plot(result: StoredFit, x: str | None, y: str | None, color: str | None) -> "Plot | None":
        from sweep.studies.fit.plot import plot_fit

        if x or color is not None:
            raise InputError("--x and --color are for a diagram, and a fit has none.")
        return None if y else plot_fit(result)


def _distinct(measurements: list[Measurement]) -> list[Measurement]:
    """The measurements, numbered if their names are the same. One may not count twice."""
    for number, one in enumerate(measurements, 1):
        for later, other in enumerate(measurements[number:], number + 1):
            if np.array_equal(one.values, other.values, equal_nan=True):
                raise InputError(
                    f"Measurements {number} and {later}, {one.name} and {other.name}, hold the "
                    "same numbers. Give each once."
                )
    if len({each.name for each in measurements}) == len(measurements):
        return measurements
    return [replace(each, name=f"{each.name} {n}") for n, each in enumerate(measurements, 1)]


def _summarize(
    posterior: Posterior, measurements: list[Measurement], folder: Path, writer: Writer
) -> StoredFit:
    """The fit's tables. The best run of each measurement is stored on the way."""
    problem, best = posterior.problem, posterior.best[posterior.problem.places]
    sweep, unknowns = problem.evaluator.sweep, problem.unknowns
    tags = [each.name for each in measurements] if len(measurements) > 1 else [""]
    estimates = list(_estimates(posterior, tags))
    estimates.sort(key=lambda it: not it[0]["listed"])
    samples = pd.DataFrame({tagged(row["name"], row["data"]): it for row, it in estimates})
    table = pd.DataFrame([row for row, _ in estimates], samples.columns)
    table, unlisted = table[table["listed"]], table[~table["listed"]]

    residuals: dict[str, Residual] = {}
    headers: dict[str, str] = {}
    clipped: dict[str, list[float]] = {}
    slowed, verdicts = {}, []
    for index, (data, errors) in enumerate(zip(measurements, problem.residuals(best), strict=True)):
        misfit, noise = problem.misfits[index], problem.noises[index]
        rows, label = np.sum(~np.isnan(data.values), axis=1), partial(tagged, source=tags[index])
        own = [Residual.of(misfit, noise, errors, n, int(count)) for n, count in enumerate(rows)]
        verdicts.append(judge(data.columns, own))
        residuals |= dict(zip(map(label, data.names), own, strict=True))
        headers |= {label(name): data.sources[name].header for name in (TIME.name, *data.names)}
        clipped |= {label(name): ends for name, ends in data.range_ends.items()}
        if verdicts[-1] != "matches" and (factor := slow_motion(problem.alone(index), errors)):
            slowed[data.name] = factor
    verdict = "mismatch" if slowed else max(verdicts, key=VERDICTS.index)
    experiment = sweep.model.spec.experiment
    notes = Notes(
        source=listing([each.name for each in measurements]),
        headers=headers,
        verdict=verdict,
        residuals=residuals,
        entangled=confounded(samples[table.index[table["status"].isin(["loose", "at_bound"])]]),
        modes=modes(samples[table.index[table["sought"]]]),
        fixed=unknowns.fixed,
        delay=float(problem.delays(0, best[:1])[0]),
        dt=problem.dt,
        converged=bool(posterior.converged),
        effective_samples=float(posterior.effective_samples[problem.sought].min()),
        runs=problem.ledger.runs,
        seed=problem.ledger.seed,
        unlisted=[
            {str(key): each for key, each in row.items()}
            for row in unlisted.drop(columns=["listed", "sought"]).to_dict("records")
        ],
        length_error=experiment.length_error if experiment and unknowns.lengths else 0,
        clipped=clipped,
        slowed=slowed,
    )
    if verdict == "mismatch":  # then the samples mean nothing
        table = table.assign(status=table["status"].replace(["determined", "rough"], "loose"))
        notes = replace(notes, entangled=[], modes={})
    rows = unknowns.rows(best).assign(dt=problem.dt)
    ids = problem.evaluator.store_probes(rows, writer, "Storing the best run")
    table = table.assign(
        run_id=table[SOURCE.name].map({"": ids[0]} | dict(zip(tags, ids, strict=True)))
    )
    table = table[[each.name for each in COLUMNS]].reset_index(drop=True)
    compared, curves = (
        pd.concat(
            [
                make(posterior, index, data).assign(**{SOURCE.name: tag} if tag else {})
                for index, (data, tag) in enumerate(zip(measurements, tags, strict=True))
            ],
            ignore_index=True,
        )
        for make in (_data_with_best_run, _curves)
    )
    return StoredFit(folder, sweep, table, samples, compared, curves, notes)


def confounded(samples: pd.DataFrame) -> list[list[str]]:
    """The groups of unknowns that are so correlated that one can make up for another."""
    linked = samples.rank().corr().abs() >= CONFOUNDED
    groups: list[set[str]] = []
    for name in samples.columns:
        linked_to = {name, *linked.index[linked[name]]}
        merged = linked_to.union(*(it for it in groups if it & linked_to))
        groups = [*(it for it in groups if not it & linked_to), merged]
    return [[it for it in samples.columns if it in group] for group in groups if len(group) > 1]


def modes(samples: pd.DataFrame) -> dict[str, list[float]]:
    """For each unknown whose samples are bimodal, the median of each mode."""
    found = {}
    for name, column in samples.items():
        values = column.quantile(np.linspace(MIN_MODE, 1 - MIN_MODE, 46)).to_numpy()
        gap = int(np.diff(values).argmax())
        if values[gap + 1] - values[gap] > MODE_GAP * np.ptp(values):
            below = column < values[gap : gap + 2].mean()
            found[str(name)] = [float(column[below].median()), float(column[~below].median())]
    return found


def _estimates(posterior: Posterior, tags: list[str]) -> Iterator[tuple[dict[str, Any], Floats]]:
    """Each unknown's row of the table and its samples, in the config's order for each launch."""
    problem, unknowns = posterior.problem, posterior.problem.unknowns
    order = [*unknowns.listed, DELAY.name, *unknowns.names]
    points, found = np.vstack([posterior.best, posterior.points]), []
    for index, places in enumerate(problem.places):
        values = unknowns.values(points[:, places])
        values[DELAY.name] = problem.delays(index, points[:, places])
        for prior, place in zip(
            [*unknowns.priors, problem.delay_prior(index)], places, strict=False
        ):
            is_shared = place < unknowns.shared
            if prior.name in unknowns.lengths or (is_shared and index):
                continue
            best, samples = float(values[prior.name][0]), values[prior.name][1:]
            settled = bool(posterior.settled[place])
            is_widened = place in problem.listed and not settled
            widening = min(posterior.r_hat[place], MAX_WIDENING) if is_widened else 1
            row = {
                "name": prior.name,
                SOURCE.name: "" if is_shared else tags[index],
                "unit": unit_of(unknowns.sweep.model.spec, prior.name),
                "shape": prior.shape,
                "listed": place in problem.listed,
                "sought": place in problem.sought,
            } | _interval(prior, best, samples, widening, settled)
            found.append(((bool(row[SOURCE.name]), index, order.index(prior.name)), row, samples))
    return ((row, samples) for _, row, samples in sorted(found, key=lambda it: it[0]))


def _interval(
    prior: Prior, best: float, samples: Floats, widening: float, settled: bool
) -> dict[str, Any]:
    """An unknown's 95% credible interval and its status. A normal prior's bounds are at 95% too."""
    low, high = prior.first, prior.second
    lower, upper = np.median(samples) + widening * (
        np.quantile(samples, QUANTILES) - np.median(samples)
    )
    lower, upper, width = min(lower, best), max(upper, best), upper - lower
    if prior.shape == "normal":
        low, high, at_low, at_high = low - 1.96 * high, low + 1.96 * high, False, False
    else:
        at_low, at_high = lower - low <= TOUCHING * width, high - upper <= TOUCHING * width
    has_no_scale = prior.name == DELAY.name or lower * upper < 0
    if width >= INFORMATIVE * (high - low):
        status = "loose"
    elif at_low or at_high:
        status = "at_bound"
    elif width <= max(NARROW * abs(best), has_no_scale * NARROW_AT_ZERO * (high - low)):
        status = "determined" if settled else "rough"
    else:
        status = "loose"
    return {
        "best": best,
        "lower": float(low if at_low else lower),
        "upper": float(high if at_high else upper),
        "status": status,
        "low_bound": float(low),
        "high_bound": float(high),
    }


def _data_with_best_run(posterior: Posterior, index: int, data: Measurement) -> pd.DataFrame:
    """A measured table, with the best run's values at the rows that were fitted."""
    problem, table = posterior.problem, data.table.assign(**{FITTED.name: data.kept})
    best = posterior.best[None, problem.places[index]]
    times = problem.delays(index, best) + data.elapsed
    for name, [values] in problem.curves(best, times, data.names).items():
        table.loc[data.kept, f"best.{name}"] = values.astype(float)
    return table


def _curves(posterior: Posterior, index: int, data: Measurement) -> pd.DataFrame:
    """The best run and the 95% band of some sampled runs, against a measurement's times."""
    problem = posterior.problem
    best = posterior.best[None, problem.places[index]]
    some = posterior.points[: problem.effort.chains, problem.places[index]]
    elapsed, delays = np.linspace(0, data.elapsed[-1], CURVE_TIMES), problem.delays(index, some)
    times = np.linspace(delays.min(), delays.max() + elapsed[-1], 2 * CURVE_TIMES)
    problem.evaluator.observer.begin("Drawing the band", len(some))
    sampled = problem.curves(some, times, data.names)
    best_runs = problem.curves(best, problem.delays(index, best) + elapsed, data.names)
    curves: dict[str, Floats] = {TIME.name: data.times[0] + elapsed}
    for name, runs in sampled.items():
        shifted = [np.interp(delays[n] + elapsed, times, run) for n, run in enumerate(runs)]
        quantile = np.nanquantile if np.isnan(shifted).any() else np.quantile  # the first is slow
        lower, upper = quantile(shifted, QUANTILES, axis=0)
        curves[f"best.{name}"] = best_runs[name][0].astype(float)
        curves[f"lower.{name}"], curves[f"upper.{name}"] = lower, upper
    return pd.DataFrame(curves)

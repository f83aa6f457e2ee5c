"""Holding a kernel to the same dynamics under NumPy, before it is trusted with a sweep.

Some motions amplify rounding, and some states tremble by it. So NumPy also runs a twin of each run,
which is disturbed at every step, and a kernel may stray a few times as far as those do.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from sweep.engine import packing
from sweep.engine.jobs import Finished, Job, instant
from sweep.models import load_model
from sweep.models.backend import NUMPY, Backend, Columns
from sweep.models.runs import Runs

RUNS = 32  # in each group
SAMPLES = 4
TOLERANCE = 1e-3  # of the largest value of the same unit: wx has the rounding of wz
AGREEING = 0.9  # of the values: this lets through a bounce that comes one step apart
DISTURBANCE = 4 * float(np.finfo(np.float32).eps)
SPREAD = 5  # times the twins' differences


def kernel_fault(finish: Callable[[Job], Iterator[Finished]], job: Job) -> str | None:
    """Why a kernel can't take this job, or None if it gets a sample of it right."""
    own = job.runs.take(np.linspace(0, len(job.runs) - 1, RUNS).astype(np.intp))
    duration, groups = load_model(job.settings.model).trial(own, job.key.dt)
    settings = replace(job.settings, duration=duration, sample_rate=SAMPLES / duration)
    parameters = {name: np.concatenate([it[name] for it in groups]) for name in own.parameters}
    runs = Runs(parameters, own.subjects, np.tile(own.subject_index, len(groups)))
    trial = Job(settings, job.key, runs)
    [(summary, samples, _)] = finish(trial)
    found = {
        name: table[name].to_numpy() for table in (samples, summary) for name in table.schema.names
    }
    name = _first_difference(trial, found)
    return f"it disagrees with NumPy in {name}" if name else None


def under_numpy(job: Job, xp: Backend = NUMPY) -> tuple[Columns, Columns]:
    """The columns of the samples and of the summary, in float64 and with no kernel."""
    dynamics, dt = job.dynamics, job.key.dt
    stops, samples = [instant(time, dt) for time in (np.float64(0), *job.times)], []
    with np.errstate(all="ignore"):
        constants, state = dynamics.prepare(job.runs, dt, job.settings.duration)
        for begin, end in pairwise(stops):
            state = dynamics.advance(xp, constants, state, begin, end)
            samples.append(dynamics.observe(NUMPY, constants, state, end))
        summary = dynamics.summarize(job.runs, constants, state, stops[-1])
    by_run = {name: np.stack([each[name] for each in samples], 1).ravel() for name in samples[0]}
    return by_run, summary


def _with_twins(job: Job) -> Columns:
    """Each column has the runs, and then their twins."""
    count = len(job.runs)
    twice = job._replace(runs=job.runs.take(np.tile(np.arange(count), 2)))
    samples, summary = under_numpy(twice, _disturbing(count))
    return samples | summary


def _disturbing(spared: int) -> Backend:
    """NumPy, with errors like float32's in each step of all but the first runs."""
    random = np.random.default_rng(0)

    def disturbed(leaf: Any) -> Any:
        if leaf.dtype.kind != "f":
            return leaf
        error = random.uniform(-DISTURBANCE, DISTURBANCE, leaf.shape)
        error[:spared] = 0
        return leaf * (1 + error)

    def after(step: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: packing.mapped(disturbed, step(*arguments))

    return replace(
        NUMPY,
        fori_loop=lambda step, *rest: NUMPY.fori_loop(after(step), *rest),
        while_loop=lambda going, step, state: NUMPY.while_loop(going, after(step), state),
    )


def _first_difference(job: Job, found: Columns) -> str | None:
    spec = load_model(job.settings.model).spec
    units = {each.name: each.unit for each in spec.trajectory([])}
    scales = defaultdict[str, float](lambda: 0.01)
    with np.errstate(all="ignore"):
        expected = _with_twins(job)
        for name, values in {**job.runs.parameters, **expected}.items():
            unit = units.setdefault(name, spec.unit(name))
            if values.dtype.kind == "f":
                scales[unit] = np.abs(values[np.isfinite(values)]).max(initial=scales[unit])
        for name, values in expected.items():
            plain, twins = values.reshape(2, len(job.runs) // RUNS, -1)
            for each in zip(found[name].reshape(plain.shape), plain, twins, strict=True):
                if not _agree(*each, TOLERANCE * scales[units[name]]):
                    return name
    return None


def _agree(found: Any, plain: Any, twins: Any, tolerance: float) -> bool:
    if plain.dtype.kind == "f":
        tolerance += SPREAD * np.quantile(np.nan_to_num(abs(twins - plain)), AGREEING)
        alike = [np.isclose(it, plain, 0, tolerance, equal_nan=True) for it in (found, twins)]
    else:
        alike = [it == plain for it in (found, twins)]
    ours, theirs = (1 - each.mean() for each in alike)
    return ours <= 1 - AGREEING + SPREAD * theirs

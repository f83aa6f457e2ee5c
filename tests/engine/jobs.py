"""Jobs and their results, for the engine's tests."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from sweep.config import load_sweep
from sweep.engine import Finished, group_by_key
from sweep.engine.clock import instant
from sweep.engine.jobs import Job
from sweep.models.backend import NUMPY

SMALL = ["rpm=900,2400", "tilt=5", "friction=0.2,0.5", "restitution=0.5", "duration=1.5"]


def job_of(config, overrides):
    sweep = load_sweep(config, overrides)
    runs = sweep.runs(sweep.points.rows())
    key, rows = next(group_by_key(sweep.model, runs, sweep.steps(runs)))
    return Job(sweep.settings, key, runs.take(rows))


def whole(pieces):
    summaries, samples, _ = zip(*pieces, strict=True)
    return Finished(*(pa.concat_tables(each).to_pandas() for each in (summaries, samples)))


def under_numpy(job, xp=NUMPY):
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

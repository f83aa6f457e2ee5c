"""Jobs and their results, for the engine's tests."""

import pyarrow as pa

from sweep.config import load_sweep
from sweep.engine.jobs import Job, JobResult, group_by_key

SMALL = ["rpm=900,2400", "tilt=5", "friction=0.2,0.5", "restitution=0.5", "duration=1.5"]


def job_of(config, overrides):
    sweep = load_sweep(config, overrides)
    runs = sweep.runs(sweep.points.rows())
    key, rows = next(group_by_key(sweep.model, runs, sweep.steps(runs)))
    return Job(sweep.settings, key, runs.take(rows))


def whole(pieces):
    summaries, samples, _ = zip(*pieces, strict=True)
    return JobResult(*(pa.concat_tables(each).to_pandas() for each in (summaries, samples)))

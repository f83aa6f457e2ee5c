"""`sweep plot --data`: a measurement drawn over stored runs, shifted to fit the first of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sweep.errors import InputError
from sweep.models.figure import Curve, Series
from sweep.report.observer import Observer
from sweep.report.plots.runs import PlottedRun
from sweep.report.plots.style import Plot, shortened
from sweep.report.text import value
from sweep.store import Results
from sweep.studies.fit.likelihood import Misfit, sample_times
from sweep.studies.fit.measurement import Data, Measurement, read_measurement
from sweep.studies.fit.question import read_delay
from sweep.studies.run.plot import load_runs, plot_loaded_runs


@dataclass(frozen=True)
class Comparison:
    """A measurement, and how to read it."""

    data: Data
    columns: Mapping[str, object]  # each quantity's header
    delay: object
    window: tuple[float | None, float | None]  # --from and --to


def compared_with(
    data: Data | None,
    columns: Mapping[str, object],
    delay: object,
    window: tuple[float | None, float | None],
) -> Comparison | None:
    if data is not None:
        return Comparison(data, columns, delay, window)
    if columns or delay is not None or window != (None, None):
        raise InputError("--column, --delay, --from and --to are about --data. Give that too.")
    return None


def plot_over_runs(
    results: Results,
    run_ids: Sequence[int],
    y: str | None,
    comparison: Comparison,
    observer: Observer,
) -> Plot:
    """Plot the measured columns of these runs under the data. `y` names further columns."""
    sweep = results.sweep
    whole = read_measurement(
        comparison.data, sweep.trajectory_columns, comparison.columns, observer
    )
    measurement = whole.between(*comparison.window)
    bounds = read_delay(comparison.delay, sweep, measurement.skipped)
    if bounds[0] >= sweep.settings.duration:
        raise InputError(
            f"--delay is past the end of these runs, at {sweep.settings.duration:g} s."
        )
    names = ",".join(filter(None, [*measurement.names, y]))
    runs = load_runs(results, run_ids, names, observer)
    delay = _best_delay(measurement, bounds, runs[0])
    label = f"{shortened(measurement.name)}, from {value(delay, 3)} s"
    dots = {
        name: Curve(delay + measurement.elapsed, values, label)
        for name, values in zip(measurement.names, measurement.values, strict=True)
    }
    plot = plot_loaded_runs([replace(each, measured=dots) for each in runs], named=True)
    return plot._replace(caption=f"{plot.caption}, under {label}")


def _best_delay(measurement: Measurement, bounds: tuple[float, float], run: PlottedRun) -> float:
    """The delay that best fits the run, judged by the rows that lie within it at every delay."""
    duration = run.sweep.settings.duration
    bounds = bounds[0], max(bounds[0], min(bounds[1], duration / 2))
    within = measurement.elapsed <= duration - bounds[1]
    values = measurement.values[:, within]
    varying = [n for n, each in enumerate(values) if len(np.unique(each[~np.isnan(each)])) > 1]
    if not varying or not np.ptp(measurement.elapsed[within]):
        return bounds[0]
    names = [measurement.names[n] for n in varying]
    elapsed = measurement.elapsed[within]
    misfit = Misfit(
        names, elapsed, values[varying], bounds, sample_times([elapsed], [bounds], 0, 2)
    )
    curves = [panel.curves[0] for panel in run.panels if isinstance(panel, Series)]
    simulated = np.array([np.interp(misfit.times, curves[n].x, curves[n].y) for n in varying])
    return float(misfit.best_delays(simulated[:, None])[0])

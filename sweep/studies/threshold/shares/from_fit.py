"""A fit as the source of a search's numbers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweep.config import load_sweep
from sweep.config.arguments import Arguments
from sweep.errors import InputError
from sweep.plan import Sweep
from sweep.studies.fit.report import doubts_of_samples
from sweep.studies.fit.stored import StoredFit
from sweep.studies.fit.unknowns import DELAY
from sweep.studies.threshold.question import choose_along
from sweep.studies.threshold.shares.population import Posterior
from sweep.view.observer import Observer
from sweep.view.text import assignments, listing, value


def load_with_fit(
    config: str | Path | Mapping[str, Any],
    overrides: Arguments,
    fit: StoredFit | None,
    along: str | None,
    observer: Observer,
) -> tuple[Sweep, Posterior | None]:
    """The fit's best values replace the config's, but not those of NAME=VALUE nor the range."""
    sweep = load_sweep(config, overrides)
    if fit is None:
        return sweep, None
    own, theirs = sweep.model.spec, fit.sweep.model.spec
    if own.name != theirs.name:
        raise InputError(f"The fit is of model {theirs.name}, and this search of model {own.name}.")
    kept = (DELAY.name, choose_along(sweep, along), *sweep.overridden)
    best = dict(zip(fit.table["name"], fit.table["best"].tolist(), strict=True))
    best = {name: each for name, each in best.items() if name not in kept}
    if not best:
        raise InputError(
            f"The fit found {listing(list(fit.table['name']))}, and the search takes none of them: "
            "it keeps what it searches along, and what is given as NAME=VALUE."
        )
    if isinstance(overrides, Mapping):
        sweep = load_sweep(config, {**overrides, **best})
    else:
        sweep = load_sweep(config, [*overrides, *(f"{k}={v!r}" for k, v in best.items())])
    doubts = [f"Of the fit: {each}" for each in doubts_of_samples(fit)]
    for warning in [*_differences(sweep, fit, kept), *doubts]:
        observer.warn(warning)
    source = f"the fit to {value(fit.notes.source)}"
    source += ", which the model did not match" * (fit.notes.verdict == "mismatch")
    return sweep, Posterior(fit.samples[list(best)], source)


def _differences(sweep: Sweep, fit: StoredFit, kept: tuple[str, ...]) -> list[str]:
    """A fitted number is right only beside the values that the fit took as exact."""
    subject, points, found = sweep.model.spec.subject, sweep.points, []
    fitted = fit.sweep.designs[str(fit.notes.fixed[subject])]
    if all(sweep.designs[str(name)].identity != fitted.identity for name in points.values(subject)):
        found.append(f"The fit is of another {subject}, {value(fitted.name)}, than this search.")
    differing = {
        name: held
        for name, held in fit.notes.fixed.items()
        if name not in (subject, *kept)
        and (name not in points.names or points.values(name) != (held,))
    }
    if differing:
        found.append(
            f"The fit took other values as exact than this search does. To take the same, add: "
            f"{assignments(differing)}"
        )
    return found

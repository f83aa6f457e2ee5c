"""What is left to chance when a real top is measured: its launch, its contact and its lengths."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign
from sweep.bodies.units import size_of, unit_of
from sweep.errors import InputError
from sweep.models.backend import Columns
from sweep.models.runs import Runs
from sweep.models.spec import Design, Prior
from sweep.models.top.launch.parameters import START, VELOCITY, is_stated, replaced
from sweep.models.top.prepare import is_asymmetric, structures

# Where the spin points: 0 is the vertical, and 1 the body's axis. A config can give only those two.
SPIN_AXIS = Prior("spin_axis", "uniform", 0, 1)
PUSH_ACROSS = Prior("start.vy", "normal", 0, 0.05)
HAND = (
    Prior("rpm", "uniform", 200, 4000),
    Prior("tilt", "uniform", 0, 20),
    SPIN_AXIS,
    Prior("rpm_x", "normal", 0, 50),
    Prior("rpm_y", "normal", 0, 50),
    Prior("drop", "uniform", 0, 0.02),
    Prior("push", "normal", 0, 0.05),
    PUSH_ACROSS,
    Prior("phase", "uniform", -180, 180),
)
CONTACT = (
    Prior("friction", "uniform", 0.05, 1),
    Prior("restitution", "uniform", 0.1, 0.8),
    Prior("patch_radius", "log", 2e-5, 2e-3),
    Prior("contour_friction", "log", 2e-5, 5e-3),  # in place of the automatic patch's own
)
# The angle from the nearer end of the axis to the vertical, by tilt. A top that is laid on its side
# is spun about the vertical.
LEAN = ((0, 30, 60, 120, 150, 180), (0, 30, 0, 0, -30, 0))
OWN_TO_A_LAUNCH = tuple(dict.fromkeys([it.name for it in HAND] + [it.name for it in START]))
FIRST_ROWS = 5
EARLY = 0.25  # s, of a measurement. It may begin twice as long after the launch
LEANING = 18  # degrees. A launch that must have leant by this much needs a wider prior
LYING = 70  # degrees. So does a measurement that begins beyond this, however fast it rises
SPIN_MARGIN = 1.5  # a launch may be faster than a measured spin by this factor
SAME_ENDS = 0.02  # of the reach: the two ends of a body look alike if they differ by less
SAME_CORNER = 0.1  # of the reach: the corners of two bodies correspond if they are this near


class TopExperiment:
    """The `Experiment` of a top that is launched by hand and measured with calipers."""

    length_error = 5e-5
    sizes = ("scale", "row_height")

    def priors(self, unstated: Collection[str], sought: Collection[str], run: Runs) -> list[Prior]:
        idle = set(replaced(run))
        has_velocity = any(is_stated(run, name)[0] for name in VELOCITY)
        if "push" in unstated and run["release"][0] == "free" and not has_velocity:
            unstated = {*unstated, PUSH_ACROSS.name}
        if "tilt" in idle or "rpm" in idle:
            idle.add(SPIN_AXIS.name)
        if not is_asymmetric(run.subjects[0]):
            idle.add("phase")
        if "contact_modulus" not in unstated or "patch_radius" not in {*unstated, *sought}:
            idle |= {"patch_radius", "contour_friction"}
        if "rolling_friction" not in unstated:
            idle.add("contour_friction")
        if not run["gravity"][0]:  # it never lands
            idle |= {it.name for it in CONTACT} | {"drop"}
        return [it for it in (*HAND, *CONTACT) if it.name in unstated and it.name not in idle]

    def widened(self, prior: Prior, measured: Columns, times: Columns) -> Prior:
        if prior.name == "rpm" and "spin_rpm" in measured:
            fastest = SPIN_MARGIN * np.quantile(measured["spin_rpm"], 0.95)
            return prior._replace(second=max(prior.second, float(f"{fastest:.2g}")))
        if prior.name != "tilt" or len(measured.get("tilt_deg", ())) < FIRST_ROWS:
            return prior
        tilts, elapsed = measured["tilt_deg"], times["tilt_deg"] - times["tilt_deg"][0]
        early = slice(max(FIRST_ROWS, int(np.searchsorted(elapsed, EARLY))))
        first = float(np.median(tilts[:FIRST_ROWS]))
        # The least that the launch's tilt can have been, if it has risen as it does now.
        rate, start = np.polyfit(elapsed[early], tilts[early], 1)
        least = start - max(rate, 0) * 2 * EARLY
        if first < LYING and least < LEANING:
            return prior
        return prior._replace(second=min(180, round(first + prior.second)))

    def folds(self, run: Runs, measured: Columns) -> dict[str, float]:
        [body] = run.subjects
        if not body.is_round or measured.get("tilt_deg", np.array(180)).max() > 90:
            return {}
        # If the ends are alike, turning the body over only moves it along its axis.
        tilts = np.linspace(0, np.pi / 2, 46)
        gain = body.heights(tilts) - body.heights(np.pi - tilts)
        is_alike = abs(gain - gain[0] * np.cos(tilts)).max() < SAME_ENDS * body.reach
        return {"tilt_deg": 90} if is_alike else {}

    def parameters(self, values: Columns) -> Columns:
        """An axis of spin between the two becomes a spin about the body's axis and a wobble."""
        if (share := values["spin_axis"]).dtype.kind != "f":
            return values
        tilt, phase = values["tilt"], np.radians(values["phase"])
        off_axis = np.radians(tilt - share * np.interp(tilt, *LEAN))
        across = values["rpm"] * np.sin(off_axis)
        return {
            **values,
            "spin_axis": np.full(len(share), "body"),
            "rpm": values["rpm"] * np.cos(off_axis),
            "rpm_x": values["rpm_x"] - across * np.cos(phase),
            "rpm_y": values["rpm_y"] + across * np.sin(phase),
        }

    def mismeasured(self, design: Design, run: Runs) -> list[Body]:
        assert isinstance(design, BodyDesign)
        found = []
        if run.subjects[0].is_round:
            for definition in _with_a_length_changed(design.definition, self.length_error):
                with suppress(InputError):
                    found.append(BodyDesign(design.name, definition).build({}))
        found = [it for it in found if self.alike(run, it) and _differ(it, run.subjects[0])]
        has_outline = any("points" in it for it in _shapes(design.definition))
        if has_outline or not found:
            key = next(it for it in self.sizes if it in design.numbers())
            factor = 1 + self.length_error / size_of(run.subjects[0].geometry)
            resized = design.build({key: (design.numbers()[key] or 1) * factor})
            found += [resized] * self.alike(run, resized)
        return found

    def alike(self, run: Runs, subject: Body) -> bool:
        [body] = run.subjects
        [(own, _)], [(other, _)] = (
            structures(Runs(run.parameters, [it], run.subject_index)) for it in (body, subject)
        )
        if own != other or [*map(len, body.supports)] != [*map(len, subject.supports)]:
            return False
        slots = (it.hull.slots if it.hull else () for it in (body, subject))
        return all(
            a.spline is b.spline and np.allclose(a.corners, b.corners, 0, SAME_CORNER * body.reach)
            for a, b in zip(*slots, strict=True)
        )


def _differ(one: Body, other: Body) -> bool:
    """False if the length that was changed is idle, as is that of a cut which ends in the air."""
    return not np.allclose(one.inertia.diagonal(), other.inertia.diagonal(), rtol=1e-9, atol=0)


def _shapes(definition: dict[str, Any]) -> list[dict[str, Any]]:
    return [shape for entry in definition.get("shapes", ()) for shape in entry.values()]


def _with_a_length_changed(definition: dict[str, Any], error: float) -> Iterator[dict[str, Any]]:
    """The definition with each length in turn too long. Equal lengths are one measurement."""
    places: dict[float, list[tuple[int, str]]] = {}
    for index, shape in enumerate(_shapes(definition)):
        for key, each in shape.items():
            if isinstance(each, float) and each and unit_of(("shapes", key)) == "m":
                places.setdefault(abs(each), []).append((index, key))
    for same in places.values():
        changed = deepcopy(definition)
        for index, key in same:
            shape = _shapes(changed)[index]
            shape[key] += float(np.copysign(error / definition.get("scale", 1), shape[key]))
        yield changed

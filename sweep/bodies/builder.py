"""Bodies are built once each and, when many are wanted, on all cores.

Building is mostly Python, so it takes processes. loky's need no `if __name__` in a user's script.
"""

import signal
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from multiprocessing import current_process

import numpy as np

from sweep.bodies.body import Body, Solid
from sweep.bodies.csg.assembly import Assembly
from sweep.bodies.csg.combine import assembled_solid
from sweep.bodies.drawing import drawing_solid
from sweep.bodies.hull import directions
from sweep.bodies.mass import Floats
from sweep.bodies.schema import BodyFile, Center, Inertia
from sweep.errors import FieldError, InputError

# From a checked body file to a body: its solid, with measured values in place of computed ones.


def build_body(name: str, file: BodyFile) -> Body:
    (computed, geometry, marks), density = _solid(file)
    mass, given = file.mass or computed.mass * density, file.center_of_mass
    center = given if isinstance(given, Center) else Center(z=given)
    pairs = zip((center.x, center.y, center.z), computed.center, strict=True)
    body = Body(
        name=name,
        mass=mass,
        center=np.array([own if written is None else written for written, own in pairs]),
        inertia=_inertia(file.inertia or Inertia(), computed.inertia * mass / computed.mass),
        geometry=geometry,
        marks=marks,
        row_height=file.row_height or 0.0,
        launch=dict(file.launch or {}),
    )
    if given is not None:
        _check_center(body)
    if file.inertia is not None:
        _check_inertia(body)
    return body


def _solid(file: BodyFile) -> tuple[Solid, float]:
    """The geometry, which sweeps of mass properties share, and the factor on its density."""
    if file.drawing and file.row_height:
        return _cached_drawing(file.drawing, file.row_height), 1.0
    assembly = Assembly.of(file)
    plain = None if assembly.entries or assembly.printing else assembly.stock
    return plain or assembled_solid(assembly), file.density or 1.0


_cached_drawing = lru_cache(maxsize=32)(drawing_solid)


def _inertia(given: Inertia, computed: Floats) -> Floats:
    x, y = given.x or given.transverse, given.y or given.transverse
    rows = [[x, given.xy, given.xz], [given.xy, y, given.yz], [given.xz, given.yz, given.axial]]
    written = np.array(rows, float)
    return np.where(np.isnan(written), computed, written)


def _check_center(body: Body) -> None:
    for index, axis in ((2, "a z"), (0, "an x"), (1, "a y")):
        at, (low, high) = body.center[index], body.geometry.bounds[:, index]
        if not low < at < high:
            raise FieldError(
                f"center_of_mass {at:g} is outside the body; "
                f"give {axis} between {round(low, 7):g} and {round(high, 7):g}, in metres",
                ("center_of_mass",),
            )
    if (body.center[:2].any() or not body.is_round) and body.depths(directions(500)).min() <= 0:
        place = ", ".join(f"{each:g}" for each in body.center)
        raise FieldError(f"center_of_mass ({place}) is outside the body", ("center_of_mass",))


def _check_inertia(body: Body) -> None:
    least, middle, greatest = np.linalg.eigvalsh(body.inertia)
    radius = abs(body.geometry.bounds[:, :2] - body.center[:2]).max()
    slack = 1 + 1e-3  # a thin ring or disc is at the limit, and its figures are rounded
    if least <= 0 or greatest > (least + middle) * slack:
        cause = f"{greatest:.4g} exceeds the other two together, {least:.4g} + {middle:.4g}"
        cause = "of its principal moments, " * bool(np.triu(body.inertia, 1).any()) + cause
    elif body.is_round and body.inertia_axial > (limit := body.mass * radius**2) * slack:
        cause = f"with all the mass on the rim, axial would be only {limit:.4g}"
    elif greatest > (limit := body.mass * body.reach**2) * slack:
        cause = f"with all the mass at the farthest point, a moment would be only {limit:.4g}"
    else:
        return
    raise FieldError(
        f"impossible inertia: {cause}; give moments about the centre of mass, in kg m^2",
        ("inertia",),
    )


KEPT = 4096
POOL_START = 2.0  # seconds of building, after which processes are worth starting
SAMPLE = 0.05  # seconds of building here, which tell how long the rest would take
MAX_WORKERS = 32

Order = tuple[Hashable, ...]  # the arguments for one body


class Workshop:
    def __init__(self, make: Callable[..., Body]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._done = OrderedDict[Order, Body | InputError]()
        self._spent = 0.0  # on batches

    def build(self, order: Order) -> Body:
        outcome = self._done.get(order) or _attempt(self._make, order)
        self._keep(order, outcome)
        if isinstance(outcome, InputError):
            raise outcome.with_traceback(None)
        return outcome

    def build_ahead(self, orders: Sequence[Order]) -> None:
        lacking = [each for each in dict.fromkeys(orders) if each not in self._done]
        began, count = time.monotonic(), 0
        while lacking and (count < 2 or time.monotonic() - began < SAMPLE):
            order, count = lacking.pop(), count + 1
            self._keep(order, _attempt(self._make, order))
        expected = (time.monotonic() - began) * len(lacking) / max(count, 1)
        self._spent += expected
        if expected > SAMPLE and self._spent > POOL_START and not current_process().daemon:
            self._on_all_cores(lacking)

    def _on_all_cores(self, orders: Sequence[Order]) -> None:
        import loky

        if (workers := min(loky.cpu_count(), MAX_WORKERS)) > 1:
            pool = loky.get_reusable_executor(workers, timeout=60, initializer=_ignore_ctrl_c)
            chunk = min(16, 1 + len(orders) // (4 * workers))
            made = pool.map(partial(_finished, self._make), orders, chunksize=chunk)
            for order, outcome in zip(orders, made, strict=True):
                self._keep(order, outcome)

    def _keep(self, order: Order, outcome: Body | InputError) -> None:
        with self._lock:
            self._done[order] = outcome
            self._done.move_to_end(order)
            if len(self._done) > KEPT:
                self._done.popitem(last=False)


def _attempt(make: Callable[..., Body], order: Order) -> Body | InputError:
    try:
        return make(*order)
    except InputError as error:
        return error


def _finished(make: Callable[..., Body], order: Order) -> Body | InputError:
    """With the hull that a body would otherwise fit when it is first asked for."""
    if isinstance(outcome := _attempt(make, order), Body):
        _ = outcome.hull
    return outcome


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)

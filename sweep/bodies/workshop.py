"""Bodies are built once each and, when many are wanted, on all cores.

Building is mostly Python, so it takes processes. loky's need no `if __name__` in a user's script.
"""

import signal
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from multiprocessing import current_process

from sweep.bodies.body import Body
from sweep.errors import InputError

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

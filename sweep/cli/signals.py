"""SIGINT and SIGTERM raise an exception, so that the folder and the terminal are left in order.

Python raises the exception wherever the signal finds it. A compiled module that is loading turns it
into an ImportError, a callback of the garbage collector drops it, and compiled code may clear it
without a trace. So it is raised again, by a timer, for as long as the command keeps running.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

RETRY_SECONDS = 0.05


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    received = []

    def stop(number: int, frame: Any) -> None:
        received.append(number)
        _repeat(raise_again, RETRY_SECONDS)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    def raise_again(_: int, frame: Any) -> None:
        if sys.exception() is None:  # otherwise it is cleaning up
            stop(received[-1], frame)

    def dropped(event: Any) -> None:
        if not (received and event.exc_type in (KeyboardInterrupt, SystemExit)):
            sys.__unraisablehook__(event)

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as in a script's background job
            signal.signal(number, stop)
    sys.unraisablehook = dropped
    try:
        yield
    except Exception:
        if not received:
            raise
        sys.exit(128 + received[0])
    finally:
        if received:
            _repeat(signal.SIG_IGN, 0)


def _repeat(handler: Any, seconds: float) -> None:
    if hasattr(signal, "setitimer"):  # not on Windows
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)

"""A progress bar for a notebook. It is an output that updates itself, so it needs no widgets."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import escape
from time import monotonic
from typing import Any, TypeVar

from sweep.report.observer import Observer
from sweep.report.text import plain
from sweep.studies.study import Context, Search, Study

REDRAW_SECONDS = 0.25
ESTIMATE_AFTER = 1.0  # seconds of steady work, before the time that is left is given

Result = TypeVar("Result")


class NotebookBar(Observer):
    """It takes no room until a stage begins."""

    def __init__(self) -> None:
        self._output: Any = None  # IPython's handle on it
        self._activity, self._work, self._done, self._drawn_at = "", 0.0, 0.0, 0.0
        self._first: tuple[float, float] | None = None  # the time and the work of the first advance

    def begin(self, activity: str, work: float) -> None:
        self._activity, self._work, self._done, self._first = plain(activity), work, 0, None
        self._draw()

    def advance(self, work: float) -> None:
        self._done += work
        self._first = self._first or (monotonic(), self._done)
        if monotonic() - self._drawn_at >= REDRAW_SECONDS:
            self._draw()

    def clear(self) -> None:
        if self._output:
            self._show("", "")

    def _draw(self) -> None:
        words, value = self._activity, ""  # a bar with no value moves to and fro
        if self._work and self._done:
            share = min(1, self._done / self._work)
            words, value = f"{words}: {share:.0%}{self._time_left()}", f' value="{share:.3f}"'
        bar = f'<progress{value} style="vertical-align: middle"></progress>'
        self._show(words, f'<div class="tex2jax_ignore mathjax_ignore">{bar} {escape(words)}</div>')

    def _time_left(self) -> str:
        """By the rate since the first advance, since compiling comes before that."""
        began, done = self._first or (monotonic(), self._done)
        if (seconds := monotonic() - began) < ESTIMATE_AFTER or not done < self._done < self._work:
            return ""
        left = math.ceil(seconds * (self._work - self._done) / (self._done - done))
        return f", {left // 60}:{left % 60:02} left"

    def _show(self, text: str, html: str) -> None:
        from IPython.display import DisplayHandle

        formats, self._drawn_at = {"text/plain": text, "text/html": html}, monotonic()
        if self._output:
            self._output.update(formats, raw=True)
        else:
            self._output = DisplayHandle()
            self._output.display(formats, raw=True)


@contextmanager
def progress() -> Iterator[Observer]:
    """In a notebook's kernel, a bar that is cleared however the work ends. Elsewhere, nothing."""
    ipython = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        yield Observer()
        return
    bar = NotebookBar()
    try:
        yield bar
    finally:
        bar.clear()


def run_study(study: Study[Result], context: Context) -> Result:
    """Run a study with its progress. If it is interrupted, the error says how to carry on."""
    try:
        with progress() as observer:
            observer.begin("Starting", 0)
            return study.run(replace(context, observer=observer))
    except KeyboardInterrupt as interruption:
        if study.resumable:
            starts_anew = context.overwrite and not isinstance(study, Search)
            call = "the call without overwrite=True" if starts_anew else "the call"
            interruption.add_note(f"What was finished is kept: repeat {call} to carry on.")
        raise

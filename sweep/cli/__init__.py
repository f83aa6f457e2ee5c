"""The `sweep` command: parse, call, print.

Each command imports what it needs when it runs, so that `--help` is quick and only the commands
that simulate load JAX.
"""

import atexit
import gc
import os
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from sweep.cli import (
    body,
    check,
    export,
    fit,
    init,
    optimize,
    plot,
    replay,
    run,
    show,
    threshold,
    version,
)
from sweep.cli.signals import stopping_on_signals
from sweep.environment import cache_compiled_programs, share_the_gpu
from sweep.errors import InputError, SweepError


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> None:
        """A reader that stops listening, such as `| head`, is no failure."""
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Command(TyperCommand):
    """Its help shows each argument as its metavar, without typer's braces and Python types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.get_params(ctx) if each.param_type_name == "argument")
        return ["[OPTIONS]", *(str(each.metavar) for each in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            record = each.get_help_record(ctx)
            if record and each.param_type_name == "argument":
                sections["Arguments"].append((str(each.metavar), record[1]))
            elif record:
                sections["Options"].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


app = typer.Typer(
    cls=Commands,
    help="Simulate thousands of spinning tops at once. Start with: sweep run tippe",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback()(version.common_options)
for command in (
    run.run,
    threshold.threshold,
    fit.fit,
    optimize.optimize,
    show.show,
    plot.plot,
    replay.replay,
    replay.play,
    export.export,
    check.check,
    body.body,
    init.init,
):
    app.command(cls=Command)(command)


def main() -> None:
    try:
        with stopping_on_signals():
            cache_compiled_programs()
            share_the_gpu()
            _quieten_dask()
            _collect_garbage_rarely()
            app()
    except KeyboardInterrupt:
        sys.exit(130)
    except InputError as error:
        _fail(error, 2)
    except (SweepError, OSError) as error:
        _fail(error, 1)


def _fail(error: Exception, status: int) -> NoReturn:
    from sweep.view.text import plain

    print(f"error: {plain(error)}", file=sys.stderr)
    sys.exit(status)


def _collect_garbage_rarely() -> None:
    """The imports make half a million objects that live to the end. Walking them takes a second."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _quieten_dask() -> None:
    """It logs pages of traceback for a lost connection, which the engine tells in a sentence."""
    levels = dict.fromkeys(["distributed", "distributed.client"], "critical")
    os.environ.setdefault("DASK_LOGGING", repr(levels))

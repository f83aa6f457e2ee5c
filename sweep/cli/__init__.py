"""The `sweep` command: parse, call, print.

Each command imports what it needs when it runs, so that `--help` is quick and only the commands
that simulate load JAX.
"""

import atexit
import gc
import os
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer import Exit, Option
from typer.core import TyperCommand, TyperGroup

from sweep.cli import bodies, replay, results, simulate
from sweep.cli.signals import stopping_on_signals
from sweep.environment import cache_compiled_programs, disable_gpu_preallocation
from sweep.errors import InputError, SweepError


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> None:
        """A closed pipe, as after `| head`, is no failure."""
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
for module in (simulate, results, replay, bodies):
    for command in module.COMMANDS:
        app.command(cls=Command)(command)


def _print_versions(asked: bool) -> None:
    if not asked:
        return
    import platform
    from contextlib import closing
    from importlib.metadata import distributions, version

    from sweep.cli.console import remark, say
    from sweep.engine import Hardware, LocalEngine
    from sweep.environment import gpu_plugins

    names = ("jax", "jaxlib", "llvmlite", "numpy", "pandas", "pyarrow", "distributed")
    installed = {name: each.version for name in names for each in distributions(name=name)}
    say([f"sweep {version('tippe-sweep')}, on Python {platform.python_version()}"])
    say(f"  {name} {number}" for name, number in (installed | gpu_plugins()).items())
    with closing(LocalEngine(Hardware(), lambda message: remark(f"warning: {message}"))) as engine:
        say([f"It would use {engine.description}, with {engine.machine.best_kernel}."])
    raise Exit


@app.callback()
def common_options(
    version: Annotated[
        bool,
        Option(
            "--version",
            callback=_print_versions,
            is_eager=True,
            help="Show the versions, and the devices and kernel that would be used.",
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        with stopping_on_signals():
            cache_compiled_programs()
            disable_gpu_preallocation()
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
    from sweep.report.text import plain

    print(f"error: {plain(error)}", file=sys.stderr)
    sys.exit(status)


def _collect_garbage_rarely() -> None:
    """The imports make half a million objects that live to the end. Scanning them takes 1 s."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _quieten_dask() -> None:
    """Dask logs pages of traceback for a lost connection, which sweep reports in a sentence."""
    levels = dict.fromkeys(["distributed", "distributed.client"], "critical")
    os.environ.setdefault("DASK_LOGGING", repr(levels))

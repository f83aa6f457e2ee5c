from typing import Annotated

from typer import Exit, Option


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
        say([f"It would use {engine.description}, with {engine.best_kernel}."])
    raise Exit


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

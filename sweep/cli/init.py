from pathlib import Path
from typing import Annotated

from typer import Argument


def init(
    name: Annotated[str, Argument(metavar="NAME", help="A bundled config or body, such as tippe.")],
) -> None:
    """Make your own copy of a bundled config and its body."""
    from sweep.cli.console import say
    from sweep.config import copy_bundled
    from sweep.view.text import command

    files = copy_bundled(name, Path())
    verb = "run" if files[0].parent.name == "configs" else "body"
    say(f"Wrote {file}" for file in files)
    say(["Edit them, and then:", f"  {command(verb, files[0])}"])

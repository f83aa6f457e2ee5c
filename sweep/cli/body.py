import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sweep.cli import options
from sweep.errors import InputError


def body(
    name: Annotated[
        str | None,
        Argument(metavar="[BODY]", help="A file, a bundled name, or - for a drawing on stdin."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Argument(metavar="[NAME=VALUE]...", help="Such as body.stem.length=0.03."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, in SI units.")] = False,
    save: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            parser=options.path,
            help="A .stl or .3mf to print, a .yaml, or a cross-section as .png, .svg or .pdf.",
        ),
    ] = None,
) -> None:
    """Show a body and what theory expects of it, or save it.

    With no body, it lists the bundled ones.
    """
    from sweep.cli.console import progress_bar, read_stdin, remark, say
    from sweep.studies.body.portrait import bundled_descriptions, make_portrait
    from sweep.studies.body.save import save_body
    from sweep.view.body import catalogue_lines, portrait_data, portrait_lines

    if name is None and save:
        raise InputError(f"Say which body to save: sweep body BODY --save {save}")
    if name is None:
        bundled = bundled_descriptions()
        return say([json.dumps(bundled, indent=2)] if as_json else catalogue_lines(bundled))
    drawing = read_stdin("body") if name == "-" else None
    with progress_bar() as observer:
        portrait = make_portrait(name, overrides or [], drawing, observer)
        saved = save_body(portrait.design, save, observer, portrait.files) if save else {}
    lines = [f"Saved {path}: {holds}" for path, holds in saved.items()]
    if as_json:
        say([json.dumps(portrait_data(portrait), indent=2)])
        return remark("\n".join(lines))
    say(lines or portrait_lines(portrait))

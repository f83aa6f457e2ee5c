"""The commands that show, save and copy a body, and that track one in a video."""

import json
import re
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
    explain: options.Explain = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, in SI units.")] = False,
    save: Annotated[
        Path | None,
        options.path(
            "FILE", "A .stl or .3mf to print, a .yaml, or a cross-section as .png, .svg or .pdf."
        ),
    ] = None,
    overwrite: options.OverwriteFile = False,
    materials: Annotated[
        bool, Option("--materials", help="List the materials of bodies and floors.")
    ] = False,
) -> None:
    """Show a body and what theory expects of it, or save it.

    With no body, it lists the bundled ones.
    """
    from sweep.bodies.materials import MATERIALS
    from sweep.cli.console import progress_bar, read_stdin, remark, say
    from sweep.report.findings import shown
    from sweep.studies.body.findings import catalogue_lines, material_lines
    from sweep.studies.body.study import BodyStudy, bundled_descriptions
    from sweep.studies.study import Context

    if materials and (name or save):
        raise InputError("--materials lists them all, so give it no body and no --save.")
    if materials:
        table = {key: each._asdict() for key, each in MATERIALS.items()}
        return say([json.dumps(table, indent=2)] if as_json else material_lines())
    if name is None and save:
        raise InputError(f"Say which body to save: sweep body BODY --save {save}")
    if name is None:
        bundled = bundled_descriptions()
        return say([json.dumps(bundled, indent=2)] if as_json else catalogue_lines(bundled))
    drawing = read_stdin("body") if name == "-" else None
    study = BodyStudy(name, overrides or [], drawing, save, overwrite)
    with progress_bar() as observer:
        findings = study.run(Context(observer))
    if as_json:
        say([json.dumps(findings.to_dict(), indent=2)])
        remark(" ".join(findings.lines("saved_files")))
    else:
        say(findings.lines("saved_files") if save else shown([findings], explain))


def track(
    clip: Annotated[
        Path, Argument(metavar="CLIP", parser=options.read_path, help="A video, as MP4 or MOV.")
    ],
    body: Annotated[
        str, Option("--body", metavar="BODY", help="The top in it: a file or a bundled name.")
    ],
    fps: options.FrameRate = None,
    save: Annotated[
        Path | None,
        options.path("FILE", "The table, with a .png beside it. [default: <CLIP's name>-tilt.csv]"),
    ] = None,
    overwrite: options.OverwriteFile = False,
) -> None:
    """Read a top's tilt from a video, as a table for `sweep fit`.

    It also saves a dozen frames with the fitted outline, so that you can see that it is right.
    """
    from sweep.cli.console import progress_bar, say
    from sweep.studies.study import Context
    from sweep.studies.track.study import TrackStudy

    study = TrackStudy(clip, body, fps, save or Path(f"{clip.stem}-tilt.csv"), overwrite)
    with progress_bar() as observer:
        findings = study.run(Context(observer))
    say(findings.lines())


def init(
    name: Annotated[str, Argument(metavar="NAME", help="A bundled config or body, such as tippe.")],
) -> None:
    """Make your own copy of a bundled config and its body."""
    from sweep.cli.console import say
    from sweep.config import copy_bundled
    from sweep.report.text import command

    files = copy_bundled(name, Path())
    verb, options = "run" if files[0].parent.name == "configs" else "body", list[str]()
    # A config that is meant for `optimize` gives its options in its first comment.
    if meant := re.match(rf"(?:#.*\n)*?# +sweep optimize {name} (.*)", files[0].read_text("utf-8")):
        verb, options = "optimize", meant[1].split()
    say(f"Wrote {file}" for file in files)
    say([f"Edit {'them' if len(files) > 1 else 'it'}, and then:"])
    say([f"  {command(verb, files[0], *options)}"])


COMMANDS = (body, track, init)

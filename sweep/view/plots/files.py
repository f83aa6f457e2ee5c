"""Figures as files."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from sweep.view.files import replacing

FORMATS = (".png", ".svg", ".pdf")
DPI = 200


class Plot(NamedTuple):
    figure: Figure
    name: str  # for its file
    caption: str  # what it shows


def save_figure(figure: Figure, path: Path, warn: Callable[[str], None]) -> None:
    with warnings.catch_warnings(record=True) as caught, replacing(path) as staged:
        warnings.simplefilter("always", UserWarning)
        figure.savefig(staged, dpi=DPI)
    messages = [str(each.message) for each in caught]
    lacking = "The font lacks some characters of a name, so the figure shows boxes for them."
    for message in dict.fromkeys(lacking if "Glyph" in each else each for each in messages):
        warn(message)

"""The style that all figures share: colours, labels, the heading and legend, and saving.

Lines take the Okabe-Ito colours and times take viridis, which colour-blind readers can tell apart.
Whatever differs in colour also differs in marker or in dashes, for printing in grey.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation, Text

from sweep.models.spec import Spec
from sweep.report.text import labelled, value

FORMATS = (".png", ".svg", ".pdf")
SIZE = (7.2, 5.2)  # inches
DPI = 200
SCREEN_DPI = 100  # of CSS pixels. A notebook gets half as many again, for a sharp screen
TIME_COLORS = "viridis"
LINE_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))
ACCENT = "#d55e00"  # events and thresholds
INK, FAINT = "#333333", "#e6e6e6"
HALO = [withStroke(linewidth=4, foreground="white")]  # a white outline, for contrast on any colour
SMALL = 9  # a font size, in points
MAX_VECTORS = 5000  # more shapes than this are rasterised inside an SVG or a PDF
CHARACTERS_PER_INCH = 13
_LEGEND_KEY = 7  # characters: the room for a label's symbol, and the gap after the label

Legend = dict[str, Any]  # each label's artist or tuple of artists, or None if nothing was drawn


class DisplayableFigure(Figure):
    """A figure that a notebook shows. matplotlib's own needs pyplot's inline back end for that."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return screen_png(self), {"width": round(SCREEN_DPI * self.get_figwidth())}


class Plot(NamedTuple):
    figure: Figure
    name: str  # for its file
    caption: str  # what it shows


class Swatch(NamedTuple):
    """The fill colour and the marker of an outcome."""

    fill: str
    marker: str


_SWATCHES = {  # by an outcome's symbol in the terminal's map
    ".": Swatch("#ececec", "."),
    "-": Swatch("#bdbdbd", "_"),
    "^": Swatch("#c6d7ee", "^"),
    "v": Swatch("#e3d5c8", "v"),
    "~": Swatch("#d5e8e4", r"$\sim$"),
    "?": Swatch("#f2b3d4", "$?$"),
    "!": Swatch("#f08a5d", "x"),
}
_SPARE_SWATCHES = (Swatch("#d9d0ea", "s"), Swatch("#e8e6b8", "D"), Swatch("#f6dcb0", "p"))


def outcome_swatches(spec: Spec) -> dict[str, Swatch]:
    """Each outcome's swatch. The fills are pale, so that the colour map of times stands out."""
    spare = cycle(_SPARE_SWATCHES)
    return {each.name: _SWATCHES.get(each.symbol) or next(spare) for each in spec.outcomes}


def line_style(index: int) -> dict[str, Any]:
    color, dashes = LINE_COLORS[index % len(LINE_COLORS)], DASHES[index % len(DASHES)]
    return {"color": color, "linestyle": dashes}


def typeset_unit(unit: str) -> str:
    return unit.replace("^2", "²").replace("^3", "³")


def axis_label(name: str, unit: str) -> str:
    return labelled(name, typeset_unit(unit))


def parameter_label(spec: Spec, name: str) -> str:
    """A label such as `tilt (deg)`. One that would be `rpm (rpm)` takes the meaning as its name."""
    parameter = spec.parameter(name)
    if parameter and parameter.unit == name:
        return axis_label(parameter.meaning.partition(";")[0], name)
    return axis_label(name, spec.unit(name))


def shortened(name: object, most: int = 28, digits: int = 6) -> str:
    text = value(name, digits)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"


def blank_figure(size: tuple[float, float] = SIZE) -> Figure:
    """A figure with no axes yet. pyplot doesn't know of it, so a notebook shows it only once."""
    return DisplayableFigure(size, layout="constrained")


def new_figure(size: tuple[float, float] = SIZE) -> tuple[Figure, Axes]:
    """A figure with one pair of axes, in the common style."""
    figure = blank_figure(size)
    style_axes(axes := figure.subplots())
    return figure, axes


def style_axes(axes: Axes) -> None:
    """Remove the top and right spines, and add a faint grid."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=FAINT, linewidth=0.6)
    axes.set_axisbelow(True)


def add_heading_and_legend(
    figure: Figure, title: str, notes: Sequence[str], legend: Legend
) -> Figure:
    """Add the heading and the legend, and keep matplotlib from reading any `$` as math."""
    width = int(figure.get_figwidth() * CHARACTERS_PER_INCH)
    lines = textwrap.wrap(", ".join(notes), width, max_lines=4, placeholder=" …")
    # The layout makes room for one title only, so blank lines in it make room for the notes.
    heading = figure.suptitle(title + "\n" * len(lines), fontsize=12, fontweight="bold")
    under = Annotation("\n".join(lines), (0.5, 1), (0, -17), heading, textcoords="offset points")
    under.set(ha="center", va="top", fontsize=SMALL, color=INK, linespacing=1.4)
    figure.add_artist(under)
    if legend := {label: artist for label, artist in legend.items() if artist is not None}:
        figure.legend(
            list(legend.values()),
            list(legend),
            loc="outside lower center",
            ncols=_legend_columns(list(legend), width),
            frameon=False,
            fontsize=SMALL,
        )
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def save_figure(figure: Figure, path: Path, warn: Callable[[str], None]) -> None:
    """Write straight to `path`, which is to be a temporary file such as `files.saving` gives."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        figure.savefig(path, dpi=DPI)
    messages = [str(each.message) for each in caught]
    lacking = "The font lacks some characters of a name, so the figure shows boxes for them."
    for message in dict.fromkeys(lacking if "Glyph" in each else each for each in messages):
        warn(message)


def screen_png(figure: Figure) -> bytes:
    """It keeps its own background, so that its text can be read on a dark page too."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the boxes are there to be seen
        options: Any = {"dpi": 1.5 * SCREEN_DPI, "transparent": False, "facecolor": "auto"}
        figure.savefig(file := io.BytesIO(), format="png", **options)
    return file.getvalue()


def _legend_columns(labels: list[str], width: int) -> int:
    """The number of columns that gives the fewest rows within `width` characters."""
    for rows in range(1, len(labels)):
        columns = np.array_split([len(label) for label in labels], math.ceil(len(labels) / rows))
        if sum(column.max() + _LEGEND_KEY for column in columns) <= width:
            return len(columns)
    return 1

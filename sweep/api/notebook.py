"""What a notebook shows as the value of a cell: the answer, a figure and a short table.

It is a piece of HTML with no script, made of the page's parts. Nothing is simulated for it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO

import numpy as np

from sweep.api.outline import Outline
from sweep.errors import SweepError
from sweep.page.document import environment
from sweep.page.parts import Picture, data_url, prose
from sweep.report.blocks import Block, Paragraph, Table, Verbatim
from sweep.report.findings import Findings
from sweep.report.observer import Quiet
from sweep.report.plots import style
from sweep.report.text import plain, value
from sweep.store import Results
from sweep.studies.body.findings import BodyFindings
from sweep.studies.body.plot import plot_body
from sweep.studies.optimize.findings import OptimumFindings
from sweep.studies.plot import plot_results
from sweep.studies.run.findings import RunFindings
from sweep.studies.track.study import Track

TRACKED_ROWS = 5
SHEET_PIXELS = 900  # along the longer side


class _NoSimulation(Quiet):
    """Stops a figure that needs a run to be simulated again, before that begins."""

    def begin(self, activity: str, work: float) -> None:
        raise SweepError(activity)


def of_results(results: Results, found: Sequence[Findings]) -> str:
    pictures = []
    with suppress(SweepError):  # such as a folder with no runs yet
        pictures.append(_picture(plot_results(results, (), _NoSimulation())))
    return of_outlines([_outline(each) for each in found], pictures)


def of_search(findings: Findings, plot: style.Plot) -> str:
    return of_outlines([_outline(findings)], [_picture(plot)])


def of_outlines(outlines: Sequence[Outline], pictures: Sequence[Picture] = ()) -> str:
    tables = [table for each in outlines for table in each.table]
    rest = [block for each in outlines for block in each.rest]
    return _html([each.answer for each in outlines], pictures, tables, rest)


def of_body(findings: BodyFindings) -> str:
    name = value(findings.body.name)
    section = _picture(style.Plot(plot_body(findings.design), name, f"a section of {name}"))
    rest = prose(findings, "faces") if findings.body.faces else []
    if theory := " ".join(findings.expectations[1:]):  # the first sentence is in the answer
        rest.append(Paragraph(plain(theory)))
    return _html([prose(findings, "answer")], [section], prose(findings, "properties"), rest)


def of_track(track: Track) -> str:
    table = track.table
    figure, axes = style.new_figure((style.SIZE[0], 3.2))
    t, tilt, error = (table[name] for name in ("t", "tilt_deg", "tilt_deg_error"))
    axes.errorbar(t, tilt, error, fmt="o", color=style.LINE_COLORS[0], markersize=3, elinewidth=0.6)
    axes.set(xlabel=style.axis_label("t", "s"), ylabel=style.axis_label("tilt", "deg"))
    sheet = track.contact_sheet.copy()
    sheet.thumbnail((SHEET_PIXELS, SHEET_PIXELS))
    sheet.save(jpeg := BytesIO(), "JPEG", quality=70)
    hint = "Frames of the clip. The dots should lie on the top's edges"
    pictures = [
        _picture(style.Plot(figure, "tilt", "the tilt in each tracked frame, with its error")),
        Picture(data_url("image/jpeg", jpeg.getvalue()), hint, style.SIZE[0]),
    ]
    some = table.iloc[np.unique(np.linspace(0, len(table) - 1, TRACKED_ROWS).round().astype(int))]
    cells = [[value(each, 4) for each in row] for row in some.to_numpy()]
    rows = Table(cells, header=list(table.columns), caption=f"{len(some)} of {len(table):,} rows")
    return _html([prose(replace(track, saved=()))], pictures, [rows])


def of_error(error: Exception) -> str:
    return _html([[Paragraph(plain(error))]])


def _outline(findings: Findings) -> Outline:
    """Without the terminal's map and drawings, for which there is the figure."""
    if isinstance(findings, RunFindings):
        findings = findings.without_map()
    outline = Outline.of(partial(prose, findings))
    if isinstance(findings, OptimumFindings):
        return outline._replace(rest=[it for it in outline.rest if not isinstance(it, Verbatim)])
    return outline


def _picture(plot: style.Plot) -> Picture:
    source = data_url("image/png", style.screen_png(plot.figure))
    return Picture(source, plot.caption, plot.figure.get_figwidth())


def _html(
    answers: Sequence[Sequence[Block]],
    pictures: Sequence[Picture] = (),
    tables: Sequence[Block] = (),
    rest: Sequence[Block] = (),
) -> str:
    parts = environment().get_template("parts.html").module
    return str(vars(parts)["notebook_output"](answers, pictures, tables, rest))

"""The whole page: its topics, the bodies, the runs to play and the check, written as one file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from rich.filesize import decimal

from sweep.bodies.design import BodyDesign
from sweep.errors import InputError, require_writable
from sweep.page.clips import Clip, clip_of, clip_of_launch
from sweep.page.parts import Picture, prose
from sweep.page.topics import Topic, topics_of
from sweep.plan import Sweep
from sweep.report import blocks, text
from sweep.report.files import require_replaceable, saving
from sweep.report.observer import Observer
from sweep.report.plots import style
from sweep.store import Results
from sweep.store.manifest import TOOL, package_versions
from sweep.studies.body.plot import draw_section
from sweep.studies.body.study import body_findings
from sweep.studies.check.study import CheckStudy
from sweep.studies.study import Context
from sweep.studies.threshold.stored import stored_thresholds

SUFFIXES = (".html", ".htm")
MAX_CLIPS, MAX_BODIES = 6, 4
SECTION_SIZE = (4.4, 4.6)  # inches
_VIEWS = {"xz": "Section through the axis", "xy": "Level section through the centre of mass"}


class DrawnBody(NamedTuple):
    name: str
    description: str
    sections: list[Picture]
    properties: list[blocks.Block]


class Verdict(NamedTuple):
    trusted: bool
    report: list[blocks.Block]  # the first is the verdict itself
    scope: str  # which topics it is of, if not of all
    unchecked: list[str]


@dataclass(frozen=True)
class Page:
    title: str
    sweep: Sweep
    topics: list[Topic]
    bodies: list[DrawnBody]
    clips: list[Clip]
    checks: list[Verdict]
    is_checkable: bool  # a fit and a design come with their own test of the step
    versions: dict[str, str]  # that computed the results

    def html(self) -> str:
        def source(*names: str) -> Markup:
            return Markup("\n".join((files(__package__) / it).read_text("utf-8") for it in names))

        has_chart = any(each.chart for each in self.topics)
        template = environment().get_template("page.html")
        return template.render(
            **vars(self),
            version=package_versions()[TOOL],
            css=source("page.css"),
            plotly=Markup(get_plotlyjs()) if has_chart else "",
            script=source("chart.js", "player.js", "page.js"),
        )


def save_page(
    folders: Sequence[Results],
    path: Path | None,
    context: Context,
    run_ids: Sequence[int] = (),
    check: bool | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the page, by default under the first folder's config's name, and return its path."""
    results = folders[0]
    which = f"-answer-{results.answer.resolve().name}" if results.answer else ""
    path = path or Path(f"{results.sweep.name}{which}.html")
    require_writable(path, SUFFIXES)
    require_replaceable(path, overwrite=overwrite)
    html = page_of(folders, context, run_ids, check, title).html()
    with saving(path, overwrite=overwrite) as [staged]:
        staged.write_text(html, encoding="utf-8")
    return path


def page_of(
    folders: Sequence[Results],
    context: Context,
    run_ids: Sequence[int] = (),
    check: bool | None = None,
    title: str | None = None,
) -> Page:
    """`run_ids` are runs of the first folder, to play in place of the typical ones.

    By default it checks runs and thresholds, unless runs are costly.
    """
    first, observer = folders[0], context.observer
    if len(set(run_ids)) > MAX_CLIPS:
        raise InputError(f"A page plays up to {MAX_CLIPS} runs, not {len(set(run_ids))}.")
    if len(models := {each.sweep.settings.model for each in folders}) > 1:
        raise InputError(f"A page is of one model, not {text.listing(sorted(models))}.")
    chosen = {(first, run_id): str(first.run(run_id)["outcome"]) for run_id in run_ids}
    observer.begin("Drawing", 1)
    topics = [(results, topic) for results in folders for topic in topics_of(results)]
    clips = _clips(topics, chosen, observer)
    with_runs = dict.fromkeys(results for results, topic in topics if topic.chosen)
    checkable = [it for it in with_runs if it.sweep.points.count or stored_thresholds(it)]
    if check is None:
        check = bool(checkable) and not first.sweep.model.spec.chaotic
    found = [_verdict(each, topics, context) for each in (checkable or [first] if check else [])]
    return Page(
        title=text.plain(title) if title else topics[0][1].title,
        sweep=first.sweep,
        topics=[topic for _, topic in topics],
        bodies=_distinct_bodies(topics),
        clips=clips,
        checks=found,
        is_checkable=bool(checkable),
        versions=first.manifest.versions,
    )


def _clips(
    topics: Sequence[tuple[Results, Topic]],
    chosen: dict[tuple[Results, int], str],
    observer: Observer,
) -> list[Clip]:
    """Of the runs that the user chose, or else of those that the topics do."""
    makers = {key: partial(clip_of, *key, why) for key, why in chosen.items()}
    for results, topic in () if chosen else topics:
        if topic.launch:
            makers[results, -1] = partial(clip_of_launch, results.sweep, *topic.launch)
        makers |= {
            (results, it): partial(clip_of, results, it, why) for it, why in topic.chosen.items()
        }
    observer.begin("Animating", min(len(makers), MAX_CLIPS))
    clips = []
    for make in list(makers.values())[:MAX_CLIPS]:
        clips.append(make(observer))
        observer.advance(1)
    return clips


def _verdict(
    results: Results, topics: Sequence[tuple[Results, Topic]], context: Context
) -> Verdict:
    found, own = CheckStudy(results).run(context), [it for each, it in topics if each is results]
    names = text.listing([topic.name.lower() for topic in own])
    scope = f"of {names} of {text.value(results.sweep.name)}" if len(own) < len(topics) else ""
    return Verdict(
        found.succeeded, prose(found), scope, [it.unchecked for it in own if it.unchecked]
    )


def _distinct_bodies(topics: Sequence[tuple[Results, Topic]]) -> list[DrawnBody]:
    """Those of each folder's first topic."""
    bodies: list[DrawnBody] = []
    for results, own in groupby(topics, itemgetter(0)):
        _, first = next(own)
        bodies += [it for it in drawn_bodies(results.sweep, first.subjects) if it not in bodies]
    return bodies[:MAX_BODIES]


def drawn_bodies(sweep: Sweep, rows: pd.DataFrame) -> list[DrawnBody]:
    """Each design among these rows that is a body, as the first of its rows has it."""
    subject, drawn = sweep.model.spec.subject, []
    for name, changes in sweep.variants(rows.drop_duplicates(subject).head(MAX_BODIES)):
        if isinstance(design := sweep.designs[name], BodyDesign):
            findings = body_findings(design.changed(changes), sweep.model)
            views = ["xz"] if findings.body.section else list(_VIEWS)
            description = text.plain(design.file.description or "")
            if changes:
                numbers = {f"{subject}.{key}": float(f"{it:.6g}") for key, it in changes.items()}
                description += f" It is drawn with {text.assignments(numbers)}."
            sections = [_section(findings.design, view) for view in views]
            tables = prose(findings, "properties")
            if len(findings.body.faces) > 1:  # the key to the numbers of the faces
                tables += prose(findings, "faces")
            drawn.append(DrawnBody(text.value(name), description, sections, tables))
    return drawn


def _section(design: BodyDesign, view: str) -> Picture:
    figure = style.blank_figure(SECTION_SIZE)
    legend = draw_section(figure.subplots(), design, view)
    style.add_heading_and_legend(figure, "", [], legend)
    return Picture.of(figure, f"{_VIEWS[view]}, with lengths in mm")


@cache
def environment() -> jinja2.Environment:
    """For the templates of HTML, in which all text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"value": text.value, "counted": text.counted, "filesize": decimal}
    environment.tests |= {
        "paragraph": lambda block: isinstance(block, blocks.Paragraph),
        "table": lambda block: isinstance(block, blocks.Table),
    }
    return environment

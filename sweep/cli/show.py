import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from sweep.cli import options
from sweep.errors import InputError

if TYPE_CHECKING:
    from sweep.store import Results


Format = Literal["text", "csv", "json"]


def show(
    results: options.ResultsFolder,
    selection: options.Selection = None,
    x: options.Across = None,
    y: options.Up = None,
    thresholds: options.Thresholds = False,
    explain: options.Explain = False,
    color: Annotated[
        str | None, Option(metavar="COLUMN", help="Map a result, such as fall_time, in digits.")
    ] = None,
    form: Annotated[
        Format, Option("--format", help="csv and json print every row that matches, exactly.")
    ] = "text",
) -> None:
    """Report on stored runs, thresholds, a fit or designs.

    With NAME=VALUE, it lists the runs that match.
    """
    from sweep.cli.console import say
    from sweep.store import Results
    from sweep.studies.answer import stored_answer
    from sweep.studies.export import run_rows
    from sweep.studies.threshold.report import threshold_lines
    from sweep.studies.threshold.stored import report_on_thresholds, threshold_rows
    from sweep.view.export import WRITERS, Rows

    stored, arguments = Results(results), selection or []
    if (x or y or color) and (thresholds or form != "text"):
        raise InputError(
            "--x, --y and --color are for the map. Leave them out with --format or --thresholds."
        )
    answer = None if arguments or thresholds else stored_answer(stored)
    if answer and form == "text":
        say(answer.lines())
    elif answer:
        WRITERS[form](Rows(list(answer.table.columns), [answer.table]), sys.stdout)
    elif form != "text":
        rows = (threshold_rows if thresholds else run_rows)(stored, arguments)
        WRITERS[form](rows, sys.stdout)
    elif thresholds:
        say(threshold_lines(report_on_thresholds(stored, arguments), explain))
    else:
        _report(stored, arguments, explain, x, y, color)


def _report(stored: "Results", arguments: list[str], explain: bool, *shown: str | None) -> None:
    from sweep.cli.console import say
    from sweep.store.select import read_selection
    from sweep.studies.run.report import report_lines
    from sweep.studies.run.show import make_report
    from sweep.studies.threshold.report import threshold_lines
    from sweep.studies.threshold.stored import report_beside_runs

    chosen = read_selection(stored, arguments)
    thresholds = report_beside_runs(stored, chosen)
    if stored.sweep.points.count or not thresholds:
        say(report_lines(make_report(stored, chosen, *shown)))
        say([""] * bool(thresholds))
    if thresholds:
        say(threshold_lines(thresholds, explain))

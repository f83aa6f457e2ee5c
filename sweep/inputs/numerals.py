"""Numbers in the cells of a table, whose decimal mark only the whole table can tell."""

from typing import TYPE_CHECKING

from sweep.errors import InputError
from sweep.inputs.fields import shown

if TYPE_CHECKING:
    import pandas as pd

_DIGITS = r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?"


def with_decimal_points(table: "pd.DataFrame") -> "pd.DataFrame":
    """Text with no marks of thousands, and a point for a decimal comma. Words stay as they are."""
    table = table.astype("string").apply(lambda it: it.str.strip().str.replace("−", "-"))
    if not any(cells.str.contains(",", regex=False).any() for _, cells in table.items()):
        return table
    cells = table.stack().dropna()
    cells = cells[cells.str.fullmatch(_DIGITS)]
    commas, points = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    if commas.empty:
        return table
    comma_groups, point_groups = _in_thousands(commas, ",", "."), _in_thousands(points, ".", ",")
    if comma_groups and point_groups:
        raise InputError(
            f"the comma of {shown(commas.iloc[0])} may mark thousands or decimals. "
            "Write numbers with a decimal point alone"
        )
    if comma_groups:
        return _rewritten(table, thousands=",", decimal=".")
    if points.empty or points.str.contains(",", regex=False).all():
        return _rewritten(table, thousands=".", decimal=",")
    raise InputError(
        f"it has {shown(commas.iloc[0])} and {shown(points.iloc[0])}, so a comma or a point "
        "may mark thousands. Write numbers with a decimal point alone"
    )


def _in_thousands(cells: "pd.Series[str]", mark: str, decimal: str) -> bool:
    return bool(
        cells.str.fullmatch(rf"[-+]?[1-9]\d?\d?(?:[{mark}]\d{{3}})+(?:[{decimal}]\d*)?").all()
    )


def _rewritten(table: "pd.DataFrame", thousands: str, decimal: str) -> "pd.DataFrame":
    def rewrite(cells: "pd.Series[str]") -> "pd.Series[str]":
        plain = cells.str.replace(thousands, "").str.replace(decimal, ".")
        return plain.where(cells.str.fullmatch(r"[-+\d.,:eE]+").fillna(False), cells)

    return table.apply(rewrite)

"""Viterbi's algorithm on a grid of states."""

from collections.abc import Callable

import numpy as np

from sweep.studies.track.contours import Array


def best_path(scores: Array, row_cost: Array, column_cost: Callable[[int], Array]) -> Array:
    """The rows and columns through scores[step, row, column] with the most score less cost.

    A move costs row_cost[from, to] and column_cost(step)[from, to], which may vary by row too.
    """
    totals, row_cost = scores.astype("f4"), row_cost.astype("f4")
    steps, _, columns = scores.shape
    for step in range(1, steps):
        moved = (totals[step - 1][:, :, None] - column_cost(step)).max(axis=1)
        totals[step] += (moved[:, None] - row_cost[:, :, None]).max(axis=0)
    path = [divmod(totals[-1].argmax(), columns)]
    for step in range(steps - 1, 0, -1):
        row, column = path[-1]
        before = totals[step - 1] - row_cost[:, row, None] - column_cost(step)[..., column]
        path.append(divmod(before.argmax(), columns))
    return np.array(path[::-1]).T


def smooth_path(scores: Array, stiffness: float) -> Array:
    """The best path as column + i row, where a move costs `stiffness` times its square."""
    rows, columns = (stiffness * distances(count) ** 2 for count in scores.shape[1:])
    row, column = best_path(scores, rows, lambda _: columns)
    return column + 1j * row


def distances(count: int) -> Array:
    """to − from, for each pair of cells."""
    cells = np.arange(count, dtype="f4")
    return cells - cells[:, None]

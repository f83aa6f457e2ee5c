"""Arenas that the tests share, so that few programs are compiled, and a way to run them."""

from validation.long_runs import bounce

G = 9.81
CLOSED_RING = {"shape": "ring"}
RING = {"shape": "ring", "gap": 18, "rpm": 15}
SQUARE = {"shape": "polygon", "points": [[-1, -1], [1, -1], [1, 1], [-1, 1]]}


def polygon(*points):
    return {"shape": "polygon", "points": list(points)}


def bounce_one(arena, duration, sample_rate=0, **parameters):
    runs, paths = bounce(arena, duration, sample_rate, **parameters)
    return runs.iloc[0], {name: column[0] for name, column in paths.items()}

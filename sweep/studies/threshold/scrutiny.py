"""How closely a search looks."""

from typing import NamedTuple

from sweep.models.spec import Spec


class Scrutiny(NamedTuple):
    tolerance: float  # by default
    scanned: int  # values, at least
    max_edge_shift: float  # two steps agree if no edge differs by more
    max_longer_shift: float  # an edge that more time moves farther than this is `too_short`
    max_halvings: int
    rechecked: int  # combinations, by `sweep check`
    sampled: int  # tops, where numbers are uncertain
    seeks_strays: bool


# From 1 ms, a fifth halving would drown in float32's rounding.
CLOSE = Scrutiny(0.001, 32, 0.005, 0.01, 4, 32, 256, seeks_strays=True)
ROUGH = Scrutiny(0.02, 6, 0.05, 0.05, 1, 1, 32, seeks_strays=False)


def scrutiny_of(spec: Spec) -> Scrutiny:
    return ROUGH if spec.chaotic else CLOSE

"""The design variables: each axis of the body's numbers, between its ends."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweep.bodies.design import BodyDesign, mass_properties
from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.plan import Sweep
from sweep.view.text import listing

MAX_VARIABLES = 12
RESOLUTION = 2e-3  # of the bounds' range, at the coarsest
NOT_A_LENGTH = 0.01  # of the bounds' range: the tolerance of a density, say
TOUCHING = 0.02


@dataclass(frozen=True)
class Variables:
    """Designs are arrays of their values, by design and variable."""

    names: list[str]
    low: Floats
    high: Floats
    written: Floats  # as the body has them
    tolerances: Floats  # by which a print may be off; 0 for a count
    decimals: list[int]

    @classmethod
    def of(cls, sweep: Sweep, design: BodyDesign, tolerance: float) -> "Variables":
        points, names = sweep.points, sweep.subject_keys(sweep.points.varying)[1:]
        if not names:
            example = next(key for key, at in reversed(design.numbers().items()) if at)
            raise InputError(
                f"There is nothing to vary. Give some numbers of the body their bounds, as "
                f"body.{example}=LOW,HIGH. `sweep body` lists them."
            )
        if partial := [name for name in names if len(points.values(name)) < 2]:
            raise InputError(f"{partial[0]} is set in only some cases. Give it one value, or two.")
        if len(names) > MAX_VARIABLES:
            raise InputError(
                f"{listing(names)} are {len(names)} design variables, and the limit is "
                f"{MAX_VARIABLES}. Give some of them one value."
            )
        low, high = np.array(
            [[end(points.values(it)) for it in names] for end in (min, max)], float
        )
        body, keys = design.build({}), [name.partition(".")[2] for name in names]
        given = {key: at for key, at in design.numbers().items() if at is not None}
        written = [(mass_properties(body) | given).get(key, np.nan) for key in keys]
        size = np.ptp(body.geometry.bounds, axis=0).max() / given.get("scale", 1)
        is_count = np.char.endswith(keys, ".copies")
        tolerances = np.select(
            [is_count, np.equal(keys, "scale"), [design.unit(key) == "m" for key in keys]],
            [0, tolerance / size, tolerance],
            NOT_A_LENGTH * (high - low) * (tolerance > 0),
        )
        finest = np.minimum(RESOLUTION * (high - low), np.where(tolerances, tolerances / 2, np.inf))
        decimals = np.where(is_count, 0, -np.floor(np.log10(finest))).astype(int).tolist()
        return cls(names, low, high, np.array(written), tolerances, decimals)

    @property
    def range(self) -> Floats:
        return self.high - self.low

    def allowed(self, designs: Floats) -> Floats:
        """Within the bounds, and with few digits."""
        return self.rounded(designs).clip(self.low, self.high)

    def rounded(self, designs: Floats, more: int = 0) -> Floats:
        columns = zip(designs.T, self.decimals, strict=True)
        return np.column_stack([each.round(n + more) for each, n in columns]) + 0.0

    def neighbours(self, design: Floats) -> Floats:
        """With each variable that has a tolerance less by it, and then more, bounds or not."""
        steps = np.diag(self.tolerances)[self.tolerances > 0]
        return self.rounded(design + np.vstack([-steps, steps]), more=4)

    def frame(self, designs: Floats) -> pd.DataFrame:
        return pd.DataFrame(designs, columns=self.names)

    def touched(self, design: Floats) -> dict[str, str]:
        """For each variable that is at a bound, which."""
        near = np.minimum(np.maximum(TOUCHING * self.range, self.tolerances), self.range / 10)
        ends = np.select(
            [design - self.low <= near, self.high - design <= near], ["low", "high"], ""
        )
        return {name: str(end) for name, end in zip(self.names, ends, strict=True) if end}

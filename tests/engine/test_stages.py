"""A step in several kernels is the same step."""

import jax
import numpy as np
import pytest

from sweep.engine.stages import STAGED
from sweep.models.vectors import ZERO, Vec3


def test_a_stage_hands_on_plain_numbers_and_zeros_and_computes_the_rest():
    def stage(xp, vector, count, unused, scale):
        return Vec3(vector.x * scale, 1, vector.z), count + 1, xp.maximum(vector.x, 1) > 1, unused

    def launch(x, count):
        vector, *rest = STAGED.stage(stage, Vec3(x, x, ZERO), count, 2 * x, x[3])
        assert vector[1:] == (1, ZERO)
        return vector.x, *rest

    x, count = np.arange(16, dtype=np.float32), np.arange(16, dtype=np.int32)
    for found, expected in zip(
        jax.jit(launch)(x, count), (3 * x, count + 1, x > 1, 2 * x), strict=True
    ):
        assert np.asarray(found) == pytest.approx(expected)

"""The measured tosses, and the errors of a simulation of them."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from sweep.models.rigid import kinematics

RATE = 148  # rows a second
WIDTH, MASS = 0.1048, 0.37  # as published
CORNERS = np.array(list(product((-1, 1), repeat=3)))
STATE = list(kinematics.STATE)
POSITION, ATTITUDE, VELOCITY, SPIN = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)


def read_tosses(path):
    """The states by toss, row and column of STATE. Shorter tosses end in NaN."""
    table = pd.read_parquet(path)
    table["row"] = (table["t"] * RATE).round().astype(int)
    wide = table.pivot(index="toss", columns="row", values=STATE)
    return np.stack([wide[name].to_numpy() for name in STATE], axis=-1)


def rotations(states):
    """The attitudes as matrices, whose columns are the body's axes."""
    quaternions = np.nan_to_num(states[..., ATTITUDE], nan=1).reshape(-1, 4)
    matrices = Rotation.from_quat(quaternions, scalar_first=True).as_matrix()
    return matrices.reshape(*states.shape[:-1], 3, 3)


def resting_width(tosses):
    """Twice the height at which the cube's centre comes to rest."""
    last = np.isfinite(tosses[..., 0]).sum(axis=1) - 1
    return 2 * float(np.median(tosses[np.arange(len(tosses)), last, 2]))


def errors(simulated, tosses):
    """Each toss's mean error in position, in percent of the width, and in attitude, in degrees."""
    distance = np.linalg.norm(simulated[..., POSITION] - tosses[..., POSITION], axis=-1)
    trace = (rotations(simulated) * rotations(tosses)).sum(axis=(-1, -2))
    angle = np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1)))
    measured = np.isfinite(tosses[..., 0])  # a simulation's own NaN must not be skipped
    return np.mean([100 * distance / WIDTH, angle], axis=-1, where=measured)

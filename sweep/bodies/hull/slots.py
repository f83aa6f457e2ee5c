"""Dealing a hull's parts to contacts, so that parts which touch the floor together share none.

That is a graph colouring. Four colours are enough for the edges of any hull, but not for the
corners of a face that has five or more. So conflicts are weighed, and the lightest are kept.
"""

import numpy as np

from sweep.bodies.hull.convex import Indices
from sweep.bodies.mass import Floats

MAX_CONTACTS = 4
NEAR = 0.04  # of the hull's size: a part this near to the floor is about to touch
ATTEMPTS, SWEEPS = 64, 30


def deal(depths: Floats) -> Indices:
    """A contact for each part, from its support function in many directions: (parts, ways)."""
    count = len(depths)
    if count <= MAX_CONTACTS:
        return np.arange(count)
    nearness = np.exp((depths - depths.max(axis=0)) / NEAR)
    conflicts = np.sqrt(nearness @ nearness.T) * (1 - np.eye(count))
    conflicts /= conflicts.max()

    # Simulated annealing, from several starts at once.
    random, choices = np.random.default_rng(0), np.eye(MAX_CONTACTS)
    dealt = choices[random.integers(MAX_CONTACTS, size=(ATTEMPTS, count))]
    for temperature in (*np.geomspace(0.5, 0.01, SWEEPS), 0, 0):
        for part, noise in enumerate(random.gumbel(size=(count, ATTEMPTS, MAX_CONTACTS))):
            dealt[:, part] = choices[(conflicts[part] @ dealt - temperature * noise).argmin(axis=1)]
    # Rounded, so that equal deals are told apart in the same way on every machine.
    costs = (conflicts @ dealt * dealt).sum(axis=(1, 2)).round(6)
    return dealt[costs.argmin()].argmax(axis=1)

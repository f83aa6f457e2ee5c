"""The convex hull of a body that isn't round, as the support functions of up to four contacts."""

from sweep.bodies.hull.support import fibonacci_sphere as directions

__all__ = ["directions"]

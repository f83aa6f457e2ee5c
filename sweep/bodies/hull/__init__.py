"""The convex hull of a body that isn't round, as the support functions of up to four contacts."""

"""`sweep run`: simulate every point of a sweep, and map the outcomes."""

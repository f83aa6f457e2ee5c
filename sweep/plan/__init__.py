"""What to simulate, once every file has been read: settings, designs and points."""

from sweep.plan.points import Points
from sweep.plan.sweep import Deviation, Settings, Sweep, Timing

__all__ = ["Deviation", "Points", "Settings", "Sweep", "Timing"]

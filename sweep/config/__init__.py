"""Text to a validated sweep: configs, NAME=VALUE arguments and the bundled files."""

from sweep.config.arguments import parse_selection
from sweep.config.bundled import bundled_configs, bundled_designs
from sweep.config.load import copy_bundled, load_design_sweep, load_sweep

__all__ = [
    "bundled_configs",
    "bundled_designs",
    "copy_bundled",
    "load_design_sweep",
    "load_sweep",
    "parse_selection",
]

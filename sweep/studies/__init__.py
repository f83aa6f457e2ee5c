"""A study answers one question. Each has a folder, and `study.py` has their interface."""

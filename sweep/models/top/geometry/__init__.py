"""Collision detection: where a body meets the floor. Start with `contacts.py`."""

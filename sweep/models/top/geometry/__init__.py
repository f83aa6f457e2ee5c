"""Where a body meets the floor. `contacts.py` gives each contact's gap, point and frame."""

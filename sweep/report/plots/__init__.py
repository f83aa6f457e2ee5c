"""Figures for a report. They are built without pyplot, and change no setting of matplotlib."""

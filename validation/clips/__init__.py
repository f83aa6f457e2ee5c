"""Simulated clips of tops, and the score of the tracker on them."""

"""One body, without simulating it: its portrait, its drawing and its files."""

"""One body, without simulating it: its report, its cross-sections and its files."""

"""Numbers, units and tables as people type them."""

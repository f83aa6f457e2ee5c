"""What theory says of a top, without simulating it. `verdict.py` puts it in sentences."""

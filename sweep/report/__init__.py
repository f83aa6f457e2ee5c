"""What the studies share for showing results: templates, text, maps and plots.

Nothing here reads results or simulates.
"""

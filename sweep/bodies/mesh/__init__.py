"""Mesh files: reading one, summarising it for storage, and the solid of that summary."""

"""Constructive solid geometry: shapes, and how they combine into one solid."""

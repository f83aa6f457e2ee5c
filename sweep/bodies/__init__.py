"""Shapes, drawings and meshes, turned into mass properties and contact geometry."""

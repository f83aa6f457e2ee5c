"""`model: top`: a rigid body on a hard floor, with friction and restitution.

Start with `step.py`, which lists the stages of a time step. docs/method.md gives their equations.
"""

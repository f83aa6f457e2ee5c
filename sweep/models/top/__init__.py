"""A rigid top on a hard floor, with Coulomb friction and restitution."""

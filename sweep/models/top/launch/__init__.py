"""How a run begins: what its parameters say, its first state, and states that are refused."""

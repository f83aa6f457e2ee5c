"""The step of one run, in JAX. Vectors are (3, n) arrays, in the run's `state.Units`."""

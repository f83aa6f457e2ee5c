"""`sweep fit`: the numbers of a real top, and how sure they are, from a measurement of it."""

"""`sweep threshold`: where an event starts along one parameter, and how certain that is."""

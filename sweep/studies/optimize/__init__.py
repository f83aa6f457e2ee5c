"""`sweep optimize`: the best design within some bounds, that also survives being printed."""

"""`sweep track`: the tilt of a round body in each frame of a video."""

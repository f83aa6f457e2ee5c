"""sweep and MuJoCo against measured tosses of a cube. docs/validation.md says where to get them."""

"""Independent geometry for the tests: fine polygons, and the simulator's reading of supports."""

from pathlib import Path

import numpy as np
import shapely

from sweep.bodies.design import BodyDesign
from sweep.bodies.drawing import drawing_mapping
from sweep.config.yaml_file import read_yaml

BODIES = Path(__file__).parents[2] / "bodies"
TILTS = np.linspace(0, np.pi, 361)


def build(**mapping):
    return BodyDesign("test", mapping).build({})


def bundled(file):
    text = (BODIES / file).read_text(encoding="utf-8")
    mapping = (
        read_yaml(BODIES / file).value if file.endswith(".yaml") else drawing_mapping(text, file)
    )
    return BodyDesign(Path(file).stem, mapping)


def contact_points(body, tilts=TILTS):
    """The (r, z) that each support gives at each tilt, in the body file's heights."""
    points = []
    for support in body.supports:
        arcs = np.array(support)
        _, r, z, a, b = arcs[np.searchsorted(arcs[:, 0], tilts, side="right") - 1].T
        norm = np.hypot(a * np.sin(tilts), b * np.cos(tilts)) + 1e-300
        points.append([r + a * a * np.sin(tilts) / norm, z - b * b * np.cos(tilts) / norm])
    return np.swapaxes(points, 1, 2) + np.array([0, body.center_of_mass])


def down(tilts=TILTS):
    return np.column_stack([np.sin(tilts), -np.cos(tilts)])


def depths(body, tilts=TILTS):
    return (contact_points(body, tilts) * down(tilts)).sum(axis=-1)


def support(points, tilts=TILTS):
    return (np.asarray(points) @ down(tilts).T).max(axis=0)


def polygon(kind, keys):
    """A shape's half-section, with 2,000 sides to half an ellipse."""
    angle = np.linspace(-np.pi / 2, np.pi / 2, 2001)
    cos, sin = np.cos(angle), np.sin(angle)
    radius, z = keys.get("radius"), keys.get("z", keys.get("bottom", 0))
    if kind == "torus":
        r, h = keys["tube_radius"] * np.array([[*cos, *-cos[1:-1]], [*sin, *-sin[1:-1]]])
        return shapely.polygons(np.column_stack([radius + r, z + h]))
    if kind == "profile":
        r, h = np.transpose(keys["points"])
    elif kind in ("cylinder", "cone"):
        r = [keys.get("bottom_radius", radius), keys.get("top_radius", radius)]
        h = np.array([0, keys["length"]])
    else:
        half = keys["length"] / 2 if kind == "spheroid" else radius
        r, h = (
            radius * cos,
            sin * np.where(sin < 0, keys.get("below", half), keys.get("above", half)),
        )
    outline = np.column_stack([[0, *r, 0], z + np.array([h[0], *h, h[-1]])])
    return shapely.polygons(outline).buffer(0)


def regions(shapes):
    """What is left of each shape that has matter, with its density."""
    found = []
    for entry in shapes:
        ((kind, keys),) = entry.items()
        cover = polygon(kind, keys)
        found = [(region - cover, density) for region, density in found]
        found.append((cover, keys["density"]))
    return [(region, density) for region, density in found if density and region.area > 1e-12]


def moment(loops, r_power, z_power=0):
    """The integral of r^i z^j over the volume inside loops, by Green's theorem."""
    x, weights = np.polynomial.legendre.leggauss(4)
    total = 0
    for loop in loops:
        step = np.diff(loop, axis=0)
        r, z = (loop[:-1] + (x[:, None, None] + 1) / 2 * step).T
        total += (r ** (r_power + 2) * z**z_power) @ weights @ step[:, 1] / 2 / (r_power + 2)
    return 2 * np.pi * total

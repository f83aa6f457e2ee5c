"""From what is kept of a mesh to a solid."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import Geometry, Solid, loops_of
from sweep.bodies.hull import Convex, Hull, hull_of_mesh
from sweep.bodies.mass import Floats, MassProperties, Triangles
from sweep.bodies.mesh.axis import hull_deviation, middle_of_lower_end, stand_on_axis
from sweep.bodies.mesh.read import closed_mesh
from sweep.bodies.outline import supports_of
from sweep.bodies.schema import Mesh, Reading
from sweep.bodies.smooth import hull_points, smooth_pieces

# What is kept of a mesh: its mass properties, and its section if it is round, or its triangles.

# How far the surface may stray from its own section turned about the axis, over the radius.
NOTABLE_DEVIATION = 0.02
FACETS = 0.01  # what a coarse mesh strays by
MAX_DEVIATION = 0.05
MAX_HULL_DEVIATION = 0.01  # of one that is round only to the floor
MAX_VOLUME_MISMATCH = 0.05
PROBES = 5000  # points of the surface at which the deviation is measured
NO_IMBALANCE = 5e-4  # irregular facets leave this much
ROUNDING = 1e-6  # and a file's digits this much
MAX_TRIANGLES = 20_000  # that are kept


def read_mesh(path: Path, reading: Reading, worked_on: bool = False) -> dict[str, Any]:
    """The keys of `Mesh`. It is `worked_on` if it gets shapes or walls."""
    keys, mesh = _read(path, reading)
    # A section lacks the small pockets that shapes may fill, and that walls go round.
    if "section" in keys and ("offset" in keys or (worked_on and keys["deviation"] > FACETS)):
        whole = Triangles(np.array(mesh.vertices), np.array(mesh.faces))
        keys["triangles"] = _thinned(whole).encoded()
    return keys | {"source": str(path.resolve()), "remarks": mesh.metadata["remarks"]}


def whole_mesh(path: Path, reading: Reading) -> Triangles:
    """In the frame of what is kept of it."""
    mesh = _read(path, reading)[1]
    return Triangles(np.array(mesh.vertices), np.array(mesh.faces))


def _read(path: Path, reading: Reading) -> tuple[dict[str, Any], Any]:
    mesh = closed_mesh(path, reading.up or "+z")
    if reading.round is not False and (found := _as_round(mesh, told_up=bool(reading.up))):
        return found
    mesh.apply_translation([0, 0, -mesh.bounds[0, 2]])
    triangles = _thinned(Triangles(np.array(mesh.vertices), np.array(mesh.faces)))
    shift = np.append(-middle_of_lower_end(triangles.vertices), 0)
    deviation = hull_deviation(triangles.vertices + shift)
    if reading.round is False or deviation > MAX_HULL_DEVIATION:
        return _mass_keys(mesh, ROUNDING) | {"triangles": triangles.encoded()}, mesh
    mesh.apply_translation(shift)
    surface = {"triangles": triangles.moved(shift).encoded()}
    return _mass_keys(mesh, NO_IMBALANCE) | _outline_keys(mesh, deviation) | surface, mesh


def _as_round(original: Any, told_up: bool) -> tuple[dict[str, Any], Any] | None:
    mesh = original.copy()
    axis = stand_on_axis(mesh, through_center=False)
    if _properties(mesh, NO_IMBALANCE).is_balanced:  # then the centre of mass marks the axis best
        mesh = original.copy()
        axis = stand_on_axis(mesh, through_center=True)
    region = _section(mesh)
    deviation = _deviation(mesh, region)
    if deviation > MAX_DEVIATION:
        return None
    if abs(mesh.volume / (2 * np.pi * region.centroid.x * region.area) - 1) > MAX_VOLUME_MISMATCH:
        return None
    has_an_upper_end = abs(mesh.center_mass[2] / mesh.extents[2] - 0.5) > NO_IMBALANCE
    lies_level = axis[2] < np.hypot(*axis[:2])
    if lies_level and told_up:
        if has_an_upper_end or hull_deviation(original.vertices) > MAX_DEVIATION:  # not a ball
            original.metadata["remarks"] = [
                *original.metadata["remarks"],
                "is round about an axis that lies across its `up`, so it is on its side; "
                "remove `up` to stand it on that axis, or add `round: false` if this is meant",
            ]
        return None
    if lies_level and has_an_upper_end:
        index = np.abs(axis).argmax()
        up = "-+"[int(axis[index] > 0)] + "xyz"[index]
        mesh.metadata["remarks"] = [
            *mesh.metadata["remarks"],
            f"lies on its side in its file, and its end toward {up} is taken to be up; "
            "check that with `sweep body`, and say `up` in a body file",
        ]
    loops = loops_of(region.simplify(1e-4 * mesh.scale))
    section = [loop.round(_decimals(mesh)).tolist() for loop in loops]
    keys = _mass_keys(mesh, NO_IMBALANCE) | _outline_keys(mesh, deviation)
    return keys | {"section": section}, mesh


def _properties(mesh: Any, tolerance: float) -> MassProperties:
    return MassProperties(mesh.volume, mesh.center_mass, mesh.moment_inertia).snapped(tolerance)


def _mass_keys(mesh: Any, tolerance: float) -> dict[str, Any]:
    volume, center, inertia = properties = _properties(mesh, tolerance)
    keys = {
        "volume": _rounded(volume),
        "center_of_mass": round(float(center[2]), _decimals(mesh)),
        "inertia_axial": _rounded(inertia[2, 2]),
        "inertia_transverse": _rounded(np.diag(inertia)[:2].mean()),
    }
    if properties.is_balanced:
        return keys
    tensor = [list(map(_rounded, row)) for row in (inertia + inertia.T) / 2]
    return {**keys, "offset": center[:2].round(_decimals(mesh)).tolist(), "inertia_tensor": tensor}


def _outline_keys(mesh: Any, deviation: float) -> dict[str, Any]:
    outline = hull_points(_profile(mesh.vertices)).round(_decimals(mesh))
    return {"deviation": round(deviation, 4), "outline": outline.tolist()}


def _decimals(mesh: Any) -> int:
    """Rounding keeps the stored definition short, and the same on every machine."""
    return 7 - int(np.log10(mesh.scale))


def _thinned(triangles: Triangles) -> Triangles:
    tolerance = 1e-5 * np.ptp(triangles.vertices, axis=0).max()
    while len(triangles.faces) > MAX_TRIANGLES:
        triangles = Triangles.of_manifold(triangles.manifold().simplify(tolerance))
        tolerance *= 2
    return triangles


def _rounded(value: float) -> float:
    return float(f"{value:.8g}")


def _profile(points: Floats) -> Floats:
    return np.column_stack([np.hypot(points[:, 0], points[:, 1]), points[:, 2]])


def _section(mesh: Any) -> Any:
    """The matter in a half-plane through the axis, as a shapely region of (r, z)."""
    import shapely
    import trimesh

    across = np.array([np.cos(1), np.sin(1), 0])  # an odd angle, to miss the mesh's own seams
    segments = trimesh.intersections.mesh_plane(mesh, np.cross(across, [0, 0, 1]), [0, 0, 0])
    lines = shapely.linestrings(np.stack([segments @ across, segments[..., 2]], axis=-1))
    grid = 2.0 ** np.floor(np.log2(1e-6 * mesh.scale))
    region = shapely.build_area(shapely.union_all(lines, grid_size=grid))
    return shapely.make_valid(region) & shapely.box(0, -mesh.scale, mesh.scale, 2 * mesh.scale)


def _deviation(mesh: Any, region: Any) -> float:
    import shapely

    if region.area == 0:
        return 1.0
    points = _profile(np.vstack([mesh.vertices, mesh.vertices[mesh.edges_unique].mean(axis=1)]))
    probes = shapely.points(points[:: 1 + len(points) // PROBES])
    boundary = shapely.multilinestrings([shapely.linestrings(loop) for loop in loops_of(region)])
    return float(shapely.distance(probes, boundary).max() / points[:, 0].max())


class MeshPart(NamedTuple):
    """A mesh in a body's frame."""

    kept: Mesh
    unit: float  # of its lengths, in metres
    upside_down: bool

    @property
    def signs(self) -> Any:
        return np.array([1, -1, -1] if self.upside_down else [1, 1, 1])  # half a turn about x

    def placed(self, points: Any) -> Floats:
        height = _height(self.kept) if self.upside_down else 0
        return self.unit * (np.array(points) * self.signs + [0, 0, height])

    def profile(self, points: Any) -> Floats:
        """The same for points (r, z)."""
        return self.placed(np.insert(points, 1, 0, axis=1))[:: self.signs[2], ::2]

    def triangles(self) -> Triangles | None:
        kept = Triangles.decoded(self.kept.triangles) if self.kept.triangles else None
        return Triangles(self.placed(kept.vertices), kept.faces) if kept else None

    def whole(self, reading: Reading) -> Triangles | None:
        """Every triangle of its file, if it came from one and booleans can work on them."""
        if not self.kept.source:
            return None
        read = whole_mesh(Path(self.kept.source), reading)
        whole = Triangles(self.placed(read.vertices), read.faces)
        return None if whole.manifold().is_empty() else whole


@lru_cache(maxsize=32)
def mesh_solid(mesh: Mesh, unit: float, upside_down: bool) -> Solid:
    """At density 1."""
    part = MeshPart(mesh, unit, upside_down)
    moments = [mesh.inertia_transverse, mesh.inertia_transverse, mesh.inertia_axial]
    signs = np.outer(part.signs, part.signs)
    properties = MassProperties(
        mesh.volume * unit**3,
        part.placed([*(mesh.offset or (0, 0)), mesh.center_of_mass]),
        np.array(mesh.inertia_tensor or np.diag(moments)) * signs * unit**5,
    )
    triangles = None if mesh.section else part.triangles()
    if mesh.outline:
        supports = supports_of(smooth_pieces(part.profile(mesh.outline)))
        section = tuple(map(part.profile, mesh.section or ()))
        return Solid(properties, Geometry(supports, section, triangles))
    assert triangles
    return Solid(properties, Geometry(triangles=triangles, fit_hull=partial(_hull, triangles)))


@lru_cache(maxsize=32)
def _hull(triangles: Triangles) -> Hull:
    """Bodies that differ only in their inserts share it."""
    return hull_of_mesh(Convex.of(triangles.vertices))


@lru_cache(maxsize=32)
def _height(mesh: Mesh) -> float:
    if mesh.triangles and not mesh.section:
        return float(Triangles.decoded(mesh.triangles).vertices[:, 2].max())
    return max(z for _, z in mesh.outline or ())

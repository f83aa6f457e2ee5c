"""Reads an STL, OBJ, PLY or 3MF file as one closed solid, or says why it can't.

trimesh parses text and welds, and manifold3d unites. This module repairs exporters' quirks that
trimesh would refuse or misread, and explains failures. `warnings` collects what had to be guessed.
"""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from zipfile import is_zipfile

import numpy as np
import trimesh
from manifold3d import Manifold, OpType
from trimesh import Trimesh

from sweep.bodies.mass import Floats, Indices, Triangles, connected_components
from sweep.bodies.mesh import binary
from sweep.bodies.mesh.notes import Saved, saved_stl
from sweep.bodies.mesh.threemf import Part, read_3mf
from sweep.errors import InputError, shown

MAX_SHELLS = 1000
NEGLIGIBLE = 1e-4  # of the volume: a smaller overlap, or film around a part, is rounding
STRAY = 0.01  # of a cavity's volume: if no more lies outside its part, that is rounding
ONE_MATERIAL = "which are all taken to be of one material"

# The first bytes of files that aren't meshes, and the advice for each.
_NOT_MESHES = {
    rb"\s*\Z": "it is empty; export it again",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype )?html": "it is a web page; download the file itself",
    rb"\xff\xfe|\xfe\xff|s\0o\0l\0i\0d": "it is UTF-16 text; save it as UTF-8",
}


def closed_mesh(path: Path, up: str, warnings: list[str]) -> Trimesh:
    """The mesh about the middle of its bounds, turned so that the direction `up` is +z."""
    if not len((mesh := _welded(_load(path, warnings), path)).faces):
        raise InputError(_why_unreadable(path))
    if (unpaired := np.bincount(mesh.edges_unique_inverse) % 2 == 1).any():
        length = mesh.edges_unique_length[unpaired].sum()
        raise InputError(
            f"{path} is open: {unpaired.sum()} edges, {length:.3g} long in all, border on holes; "
            "close them with a slicer's or a mesh editor's repair"
        )
    if not _is_oriented(mesh):
        raise InputError(f"{path} has no clear inside and outside; recalculate its normals")
    in_file = mesh.vertices.copy()
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    if up == "-z":
        mesh.apply_transform(np.diag([1, -1, -1, 1]))
    elif up != "+z":
        upward = np.eye(3)["xyz".index(up[1])] * int(f"{up[0]}1")
        mesh.apply_transform(np.round(trimesh.geometry.align_vectors(upward, [0, 0, 1])))
    to_file = _affine(mesh.vertices, in_file)
    solid = _without_overlaps(Triangles.of_trimesh(mesh), path)
    mesh = Trimesh(solid.vertices, solid.faces, process=False)
    mesh.metadata["in_file"] = trimesh.transform_points(mesh.vertices, to_file)
    return mesh


def frame_of(mesh: Trimesh) -> Floats:
    """The 4 × 4 matrix from the file's coordinates to those of a `closed_mesh` that has moved."""
    return _affine(mesh.metadata["in_file"], mesh.vertices)


def saved(path: Path) -> Saved | None:
    """The notes in a file that sweep saved."""
    return read_3mf(path).saved if path.suffix.lower() == ".3mf" else saved_stl(path)


def saved_parts(path: Path, saved: Saved) -> list[Triangles]:
    """The part that each note is on, or nothing if the file has other parts by now."""
    if path.suffix.lower() != ".3mf":
        return [_parsed(path.with_name(name), "stl") for name in saved.notes]
    parts = read_3mf(path).parts
    if sorted(each.name for each in parts) != sorted(saved.notes):
        return []
    return [each.triangles for name in saved.notes for each in parts if each.name == name]


def _affine(points: Floats, images: Floats) -> Floats:
    rows = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), images)[0].T
    return np.vstack([rows, [0, 0, 0, 1]])


def _welded(triangles: Triangles, path: Path) -> Trimesh:
    """A mesh with its seams welded, each face once, and neighbours wound the same way."""
    mesh = Trimesh(triangles.vertices, triangles.faces)
    faces = np.array(mesh.faces)
    labels = connected_components(len(mesh.vertices), faces[:, :2].ravel(), faces[:, 1:].ravel())
    if len(np.unique(labels[faces[:, 0]])) > MAX_SHELLS:
        raise InputError(f"{path} is in over {MAX_SHELLS:,} separate surfaces; unite them")
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    # A part that was exported twice counts once. trimesh's `unique_faces` would also merge the
    # faces of opposite sense where two parts touch, and `is_watertight` would refuse their edges.
    rolled = (faces.argmin(axis=1, keepdims=True) + np.arange(3)) % 3
    firsts = np.unique(np.take_along_axis(faces, rolled, 1), axis=0, return_index=True)[1]
    distinct = Triangles(mesh.vertices, faces).with_faces(faces[np.sort(firsts)])
    mesh = Trimesh(distinct.vertices, distinct.faces, process=False)
    if len(faces) and not _is_oriented(mesh):
        mesh.faces = _rewound(mesh)
    return mesh


def _is_oriented(mesh: Trimesh) -> bool:
    """Whether the faces run along each edge as often one way as the other."""
    senses = np.sign(mesh.edges[:, 1] - mesh.edges[:, 0])
    return not np.bincount(mesh.edges_unique_inverse, senses).any()


def _rewound(mesh: Trimesh) -> Indices:
    """The faces, each wound as most of its surface is. So a cavity stays one.

    Every face is taken both ways round, and linked to the versions of its neighbours that agree
    with it. A surface then falls into two sheets, one for each of its orientations.
    """
    count, pairs = len(mesh.faces), trimesh.grouping.group_rows(mesh.edges_sorted, require_count=2)
    (one, other), (start, other_start) = pairs.T // 3, mesh.edges[pairs.T, 0]
    clashes = start == other_start
    starts = np.concatenate([one, one + count])
    ends = np.concatenate([other + count * clashes, other + count * ~clashes])
    as_given, reversed_ = connected_components(2 * count, starts, ends).reshape(2, -1)
    ranks = np.bincount(as_given, mesh.area_faces, 2 * count).argsort().argsort()  # with no ties
    return np.where((ranks[reversed_] > ranks[as_given])[:, None], mesh.faces[:, ::-1], mesh.faces)


def _without_overlaps(mesh: Triangles, path: Path) -> Triangles:
    """The solid that a closed mesh's shells bound, with what overlaps counted once."""
    # The largest first, so that a part inside a cavity is put back after the cavity is cut.
    shells = sorted(mesh.shells(), key=lambda shell: -abs(shell[0]))
    if abs(shells[0][0]) < 1e-9 * np.linalg.norm(np.ptp(mesh.vertices, axis=0)) ** 3:
        raise InputError(f"{path} encloses no volume; export a solid, not a sheet")
    if shells[0][0] < 0:  # it is inside out
        mesh = Triangles(mesh.vertices, mesh.faces[:, ::-1])
        shells = [(-volume, faces[:, ::-1]) for volume, faces in shells]
    if len(shells) == 1:
        return mesh
    whole, *parts = (
        mesh.with_faces(faces if volume > 0 else faces[:, ::-1]).manifold()
        for volume, faces in shells
    )
    volumes = [volume for volume, _ in shells]
    if whole.is_empty() or (max(volumes[1:]) <= 0 and _are_cavities(parts, volumes[1:], whole)):
        return mesh
    for volume, part in zip(volumes[1:], parts, strict=True):
        if abs(volume) < NEGLIGIBLE**2 * volumes[0] or part.is_empty():
            continue
        outside = (part - whole).volume() / abs(volume)
        if volume > 0 and outside < NEGLIGIBLE:
            raise InputError(
                f"{path} has an inner surface whose normals point outwards; if it is a cavity, "
                "flip them, and if it is a solid part inside another, unite the two"
            )
        if volume < 0 and STRAY < outside < 1 - STRAY:
            raise InputError(
                f"{path} has a part whose normals point inwards, and that overlaps another; if it "
                "is solid, flip them, and if it is a hole, subtract it"
            )
        whole = whole - part if volume < 0 and outside <= STRAY else whole + part
    is_as_given = abs(whole.volume() - sum(volumes)) < NEGLIGIBLE * whole.volume()
    return mesh if is_as_given else Triangles.of_manifold(whole)


def _are_cavities(parts: list[Manifold], volumes: Sequence[float], whole: Manifold) -> bool:
    """Whether these lie apart, inside the whole. One boolean operation is quicker than many."""
    inside = Manifold.batch_boolean(parts, OpType.Add) ^ whole
    stray = -sum(volumes) - inside.volume()
    return bool(stray <= STRAY * -max(volumes) + NEGLIGIBLE**2 * whole.volume())


def _load(path: Path, warnings: list[str]) -> Triangles:
    """The triangles in the file's own unit or, since a 3MF names its unit, in millimetres."""
    if (kind := path.suffix[1:].lower()) == "3mf":
        package = read_3mf(path)
        if (count := len(package.solids)) > 1:
            cure = "for another density, add a shape after the mesh in a body file"
            warnings.append(f"has {count} parts, {ONE_MATERIAL}; {cure}")
        return _union(package.parts if count else [], path)
    if (notes := saved(path)) and len(notes.notes) > 1:
        return _union([*map(Part, notes.notes, saved_parts(path, notes))], path)
    return _parsed(path, kind)


def _parsed(path: Path, kind: str) -> Triangles:
    data = path.read_bytes()
    try:
        if parse := binary.parser_of(kind, data):
            found = parse(data)
        else:
            text = {"stl": _plain_stl, "obj": _plain_obj, "ply": _plain_ply}[kind](data)
            options = {"process": False, "skip_materials": True}
            found = Triangles.of_trimesh(trimesh.load_mesh(BytesIO(text), kind, **options))
    except Exception as error:  # the parsers fail in many ways on a damaged file
        raise InputError(_why_unreadable(path)) from error
    if not ((found.faces >= 0) & (found.faces < len(found.vertices))).all():
        raise InputError(f"{path} has a face with a vertex that it lacks; export it again")
    return found


def _union(parts: Sequence[Part], path: Path) -> Triangles:
    """A body's parts less its cuts. Each is a solid, even one that lies inside another."""
    if not parts:
        raise InputError(_why_unreadable(path))
    if len(parts) == 1:
        return parts[0].triangles
    meshes = [_welded(each.triangles, path) for each in parts]
    for part, mesh in zip(parts, meshes, strict=True):
        if len(mesh.faces) and _is_oriented(mesh):
            continue
        if any(each.is_cut for each in parts):
            raise InputError(f"{path} has a part {shown(part.name)} that is open; repair it")
        # The parts may be patches of one surface. If not, `closed_mesh` will say what is wrong.
        return Triangles.of_trimesh(trimesh.util.concatenate(meshes))
    items: dict[int, Manifold] = {}
    for part, mesh in sorted(zip(parts, meshes, strict=True), key=lambda it: it[0].is_cut):
        solid = _without_overlaps(Triangles.of_trimesh(mesh), path).manifold()
        so_far = items.get(part.item, Manifold())
        items[part.item] = so_far - solid if part.is_cut else so_far + solid
    if (united := sum(items.values(), Manifold())).is_empty():
        raise InputError(f"{path} has negative parts that leave nothing; move or delete them")
    shells = (whole := Triangles.of_manifold(united)).shells()
    least = NEGLIGIBLE * max(volume for volume, _ in shells)
    return whole.with_faces(np.vstack([it for volume, it in shells if abs(volume) > least]))


def _plain_stl(data: bytes) -> bytes:
    # Normals follow from the corners, and some programs write them as no number.
    text = re.sub(rb"(?i)facet +normal( +\S+){0,3}", b"facet", _plain_text(data))
    if _lacks_endsolid(text):
        raise ValueError("trimesh would leave the last solid out")
    return text


def _plain_ply(data: bytes) -> bytes:
    return re.sub(rb"\n\s*\n", b"\n", _plain_text(data).lstrip())


def _plain_text(data: bytes) -> bytes:
    """ASCII with plain line ends and spaces, and with decimal points for decimal commas."""
    text = re.sub(rb"\r\n?", b"\n", data.decode("ascii", errors="ignore").encode())
    return re.sub(rb"(?<=\d),(?=\d)", b".", text.replace(b"\t", b" "))


def _plain_obj(data: bytes) -> bytes:
    """An OBJ without indents, comments among its numbers or negative indices."""
    text = re.sub(rb"(?m)^ +", b"", _plain_text(data))
    text = re.sub(rb"(?m)^((?:f|v[tn]?) [^#\n]*)?#.*", rb"\1", text)
    if not re.search(rb"(?m)^f\s.*-", text):
        return text
    # A negative index counts back from the vertices so far. trimesh counts from the file's last.
    lines, count = [], 0
    for key, *words in filter(None, map(bytes.split, text.replace(b"\\\n", b" ").splitlines())):
        if key == b"v":
            count += 1
            lines.append(b" ".join([key, *words]))
        elif key == b"f":
            indices = (int(each.partition(b"/")[0]) for each in words)
            lines.append(b"f" + b"".join(b" %d" % (n if n > 0 else count + 1 + n) for n in indices))
    return b"\n".join(lines)


def _lacks_endsolid(data: bytes) -> bool:
    return b"outer loop" in data.lower().rpartition(b"endsolid")[2]


def _why_unreadable(path: Path) -> str:
    """The error message for a file that gave no triangles."""
    kind, data = path.suffix[1:].lower(), path.read_bytes()
    fault = f"{path} holds no triangles that can be read as {kind.upper()}"
    for start, cause in _NOT_MESHES.items():
        if re.match(start, data):
            return f"{fault}: {cause}"
    count, found = binary.stl_counts(data)
    looks_like = {
        "3mf": data.startswith(b"PK\3\4") and b".model" in data,
        "obj": re.search(rb"(?m)^v\s+[-+.\d]", data[:2000]),
        "ply": re.match(rb"ply\s+format", data),
        "stl": count == found or b"outer loop" in data[:2000].lower(),
    }
    if (real := next(filter(looks_like.get, looks_like), kind)) != kind:
        return f"{fault}: it seems to be {real.upper()}; end its name in .{real}"
    if kind == "stl" and _lacks_endsolid(data):
        return f"{path} is cut short: it doesn't end with `endsolid`; copy it again"
    if kind == "stl" and 0 < found < count < 2**26:
        return f"{path} is cut short: it has {found:,} of its {count:,} triangles; copy it again"
    if kind == "3mf" and data.startswith(b"PK\3\4") and not is_zipfile(path):
        return f"{path} is cut short; copy it again"
    if kind == "3mf" and b".gcode" in data:
        return f"{fault}: it is a sliced plate; save the project, or export the model"
    return f"{fault}; export it again"

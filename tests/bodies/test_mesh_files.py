"""Mesh files as programs save them, and as they get damaged on the way."""

import io
import struct
import zipfile

import numpy as np
import pytest
import trimesh

from sweep.bodies.design import BodyDesign
from sweep.bodies.files import inline_files
from sweep.errors import InputError

TOP = trimesh.creation.revolve([[0, 0], [15, 8], [15, 10], [2, 10], [2, 25], [0, 25]], sections=32)
BOX = trimesh.creation.box([12, 12, 12]).apply_translation([0, 0, 20])
MASS = 1240e-9 * TOP.volume
BINARY, TEXT = TOP.export(file_type="stl"), TOP.export(file_type="stl_ascii")
OBJ, PLY = TOP.export(file_type="obj"), TOP.export(file_type="ply", encoding="ascii").decode()


@pytest.fixture
def read(tmp_path):
    def read(name, content, **keys):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return BodyDesign("top", inline_files({"mesh": name, **keys}, tmp_path)[0])

    return read


def an_object(number, mesh, attributes="", inside=""):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in mesh.vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in mesh.faces)
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles></mesh>"
    return f'<object id="{number}" {attributes}>{inside}{mesh}</object>'


def project(objects, items='<item objectid="1"/>', unit="millimeter", **configs):
    space = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
    content = f"<resources>{objects}</resources><build>{items}</build>"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        model = f'<model unit="{unit}" xmlns="{space}">{content}</model>'
        archive.writestr("3D/3dmodel.model", model)
        for name, parts in configs.items():
            archive.writestr(
                f"Metadata/{name}.config", f'<config><object id="1">{parts}</object></config>'
            )
    return file.getvalue()


def test_a_3mf_keeps_its_own_unit(read):
    inches = project(an_object(1, TOP), unit="inch")
    with pytest.raises(InputError, match="its own unit"):
        read("top.3mf", inches, unit="in")
    saved = read("top.3mf", inches, unit="mm")  # as in a body file from --save
    assert saved.build({}).mass == pytest.approx(MASS * 25.4**3)
    with pytest.raises(InputError, match="`scale`"):
        read("top.3mf", project(an_object(1, TOP), unit="meter")).check_units()


@pytest.mark.parametrize(
    ("unit", "symbol"), [("inch", "in"), ("Inches", "in"), ("millimetres", "mm"), ("meter", "m")]
)
def test_a_unit_may_be_spelt_out(read, unit, symbol):
    assert read("top.stl", BINARY, unit=unit).definition["unit"] == symbol


READABLE = {
    "tabs.obj": OBJ.replace(" ", "\t"),
    "indented.obj": OBJ.replace("\n", "\n  "),
    "comments.obj": OBJ.replace("\n", " # 1 2\n"),
    "cr.obj": OBJ.replace("\n", "\r"),
    "binary.ply": TOP.export(file_type="ply"),
    "spaced.ply": PLY.replace("\n", "\r\n\r\n").replace(" ", "\t"),
    "cr.stl": TEXT.replace("\n", "\r"),
    "no-count.stl": BINARY[:80] + bytes(4) + BINARY[84:],
    "low-count.stl": BINARY[:80] + (9).to_bytes(4, "little") + BINARY[84:],
    "long-name.stl": TEXT.replace("solid", "solid " + "x" * 3000, 1),
    "no-number.stl": TEXT.replace("facet normal ", "facet normal 1.#QNAN"),
}


@pytest.mark.parametrize("name", READABLE)
def test_an_odd_file_is_read_in_silence(read, name, caplog):
    design = read(name, READABLE[name])
    assert design.build({}).mass == pytest.approx(MASS, rel=1e-6)
    assert not design.warnings([]) and not caplog.records


UNREADABLE = {
    "half.stl": (TEXT[: len(TEXT) // 2], "cut short"),
    "endless.stl": (TEXT[: TEXT.rindex("endsolid")], "doesn't end with `endsolid`"),
    "two.stl": (TEXT + BOX.export(file_type="stl_ascii")[:500], "cut short"),
    "plate.stl": (
        (TOP + TOP.copy().apply_translation([40, 0, 0])).export(None, "stl"),
        "2 objects",
    ),
    "wide.stl": (TEXT.encode("utf-16"), "UTF-16"),
    "pointer.obj": ("version https://git-lfs.github.com/spec/v1\nsize 1\n", "git lfs pull"),
    "page.stl": ("<!DOCTYPE html><html></html>", "web page"),
    "ply.stl": (PLY, r"end its name in \.ply"),
    "half.ply": (PLY[: -len(PLY) // 9], "is open|no triangles"),
    "half.3mf": (project(an_object(1, TOP))[:999], "cut short"),
    "overlapping-ranges.3mf": (
        project(an_object(1, BOX), PE_model='<volume firstid="0" lastid="11"/>' * 2),
        "into parts wrongly",
    ),
    "half-binary.ply": (TOP.export(file_type="ply")[:999], "no triangles"),
    "dust.obj": (
        "".join(f"v {n} 0 0\nv {n} 1 0\nv {n} 0 1\nf -1 -2 -3\n" for n in range(1001)),
        "over 1,000 separate surfaces",
    ),
    "obj.stl": (OBJ, r"end its name in \.obj"),
    "text.obj": (TEXT, r"end its name in \.stl"),
    "binary.3mf": (BINARY, r"end its name in \.stl"),
    "project.stl": (project(an_object(1, TOP)), r"end its name in \.3mf"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_the_cause_of_an_unreadable_file_is_named(read, name):
    content, cause = UNREADABLE[name]
    with pytest.raises(InputError, match=cause):
        read(name, content)


def pyramid_ply(order, apex=4):
    """A square and four triangles, each with a colour."""
    header = (
        f"ply\nformat binary_{'little' if order == '<' else 'big'}_endian 1.0\nelement vertex 5\n"
        "property float x\nproperty double y\nproperty short z\nelement face 5\n"
        "property list uchar int vertex_indices\nproperty uchar red\nend_header\n"
    )
    points = [(0, 0, 0), (20, 0, 0), (20, 20, 0), (0, 20, 0), (10, 10, 30)]
    faces = [(3, 2, 1, 0), *((n, (n + 1) % 4, apex) for n in range(4))]
    records = [struct.pack(f"{order}fdh", *each) for each in points]
    records += [struct.pack(f"{order}B{len(it)}iB", len(it), *it, 255) for it in faces]
    return header.encode() + b"".join(records)


@pytest.mark.parametrize("order", "<>")
def test_a_binary_ply_may_mix_its_faces(read, order):
    assert read("top.ply", pyramid_ply(order)).build({}).mass == pytest.approx(1240e-9 * 4000)
    with pytest.raises(InputError, match="a vertex that it lacks"):
        read("top.ply", pyramid_ply(order, apex=5))


def test_the_vertices_of_an_optional_extension_are_passed_over(read):
    slices = '<slicestack xmlns="urn:slices" id="2"><vertex x="1" y="2"/></slicestack>'
    body = read("top.3mf", project(slices + an_object(1, TOP))).build({})
    assert body.mass == pytest.approx(MASS)


def rewound(mesh, chosen=slice(None)):
    faces = np.array(mesh.faces)
    faces[chosen] = faces[chosen, ::-1]
    return trimesh.Trimesh(mesh.vertices, faces, process=False)


def cube(side, z):
    return trimesh.creation.box([side] * 3).apply_translation([0, 0, z])


@pytest.mark.parametrize("kind", ["obj", "stl", "ply", "3mf"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_triangles_may_be_wound_either_way(read, kind, share):
    mesh = rewound(TOP, np.random.default_rng(0).random(len(TOP.faces)) < share)
    assert not mesh.is_winding_consistent
    content = project(an_object(1, mesh)) if kind == "3mf" else mesh.export(file_type=kind)
    design = read(f"top.{kind}", content)
    assert design.build({}).mass == pytest.approx(MASS, rel=1e-6) and not design.warnings([])


SHELLS = {
    "a cavity with flipped triangles": (
        [rewound(cube(12, 0), [0]), rewound(cube(4, 0), np.s_[2:])],
        1664,
    ),
    "a hollow that is inside out": ([rewound(cube(12, 0)), cube(4, 0)], 1664),
    "a mirrored part on another": ([cube(12, 0), rewound(cube(4, 8))], 1792),
    "a mirrored part under another": ([rewound(cube(12, 0)), cube(4, 8)], 1792),
    "a part in a cavity": ([cube(12, 0), rewound(cube(4, 0)), cube(2, 0)], 1672),
    "a mirrored part in a cavity": ([cube(12, 0), rewound(cube(4, 0)), rewound(cube(2, 0))], 1672),
    "parts that overlap": ([cube(12, 0), cube(4, 6)], 1760),
}


@pytest.mark.parametrize("name", SHELLS)
def test_only_a_surface_inside_another_is_a_cavity(read, name):
    shells, volume = SHELLS[name]
    body = read("top.stl", trimesh.util.concatenate(shells).export(file_type="stl")).build({})
    assert body.mass == pytest.approx(1240e-9 * volume)


def test_a_surface_with_no_clear_inside_is_refused(read):
    with pytest.raises(InputError, match="overlaps another"):
        read("top.stl", (cube(12, 0) + rewound(cube(4, 6))).export(file_type="stl"))
    cavities = rewound(cube(4, -1)) + rewound(cube(3, 1))
    with pytest.raises(InputError, match="overlaps another"):
        read("top.stl", (cube(12, 0) + cavities).export(file_type="stl"))
    # The projective plane on six vertices, which is closed and has only one side.
    faces = [[0, 1 + n, 1 + (n + 1) % 5] for n in range(5)]
    faces += [[1 + n, 1 + (n + 1) % 5, 1 + (n + 3) % 5] for n in range(5)]
    plane = trimesh.Trimesh(np.random.default_rng(0).random((6, 3)) * 20, faces)
    with pytest.raises(InputError, match="no clear inside"):
        read("top.stl", plane.export(file_type="stl"))


def test_an_up_across_the_axis_gets_a_warning(read):
    turn = trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0])
    y_up = TOP.copy().apply_transform(turn).export(file_type="stl")
    [warning] = read("top.stl", y_up, up="+z").warnings([])
    assert "across its `up`" in warning
    assert not read("top.stl", y_up, up="+y").warnings([])
    assert not read("top.stl", y_up, up="+z", round=False).warnings([])
    ball = trimesh.creation.uv_sphere(10).apply_transform(turn).export(file_type="stl")
    assert not read("ball.stl", ball, up="+z").warnings([])


def test_a_shape_after_a_mesh_is_blamed_for_its_own_size(read):
    shapes = [{"sphere": {"radius": 3}}]
    with pytest.raises(InputError, match="3mm"):
        read("top.stl", BINARY, shapes=shapes).check_units()


def test_a_cut_that_misses_a_mesh(read):
    shapes = [{"sphere": {"radius": "3 mm", "z": 7, "density": 0}}]
    [warning] = read("top.stl", BINARY, shapes=shapes).warnings([])
    assert "shape 1, a sphere, removes nothing" in warning


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for key, name, content in (("mesh", "t.stl", TEXT), ("drawing", "d.txt", "#")):
        (tmp_path / name).write_text(content)
        assert inline_files({key: f"~/{name}"}, tmp_path / "other")[1] == [tmp_path / name]
    with pytest.raises(InputError, match="there is no file"):
        inline_files({"mesh": "~no-such-top.stl"}, tmp_path)

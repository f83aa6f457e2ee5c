"""3MF by its specification, with lib3mf, the reference implementation, as a second reader."""

import io
import json
import locale
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh

import sweep
from sweep.bodies.mass import Triangles
from sweep.bodies.mesh import threemf
from sweep.bodies.mesh.threemf import read_3mf
from sweep.errors import InputError
from tests.bodies.test_mesh_files import an_object, read, rewound

__all__ = ["read"]

SCHEMAS = "http://schemas.microsoft.com/3dmanufacturing"
PACKAGING = "http://schemas.openxmlformats.org/package/2006"
ROOT, OTHER = "3D/3dmodel.model", "3D/Objects/other.model"


def block(low, high):
    return trimesh.creation.box(bounds=[low, high])


SLAB = block([0, 0, 0], [20, 10, 4])  # 800 mm³
POST = block([0, 0, 0], [2, 3, 10])  # 60 mm³
CORE = block([1, 1, 1], [6, 6, 3])  # 50 mm³, inside the slab


def use(tag, number, z=0, file="", more="", linear="1 0 0 0 1 0 0 0 1"):
    path = f'p:path="/{file}"' if file else ""
    return f'<{tag} objectid="{number}" {path} transform="{linear} 0 0 {z}" {more}/>'


def item(*arguments, **keys):
    return use("item", *arguments, **keys)


def component(*arguments, **keys):
    return use("component", *arguments, **keys)


def group(number, *components):
    return f'<object id="{number}"><components>{"".join(components)}</components></object>'


def model(objects, items="", keys=""):
    spaces = f'xmlns="{SCHEMAS}/core/2015/02" xmlns:p="{SCHEMAS}/production/2015/06"'
    return f"<model {spaces} {keys}><resources>{objects}</resources><build>{items}</build></model>"


def relations(*targets):
    kind = f'Type="{SCHEMAS}/2013/01/3dmodel"'
    each = (f'<Relationship Id="r{n}" Target="/{it}" {kind}/>' for n, it in enumerate(targets))
    return f'<Relationships xmlns="{PACKAGING}/relationships">{"".join(each)}</Relationships>'


def package(root_model, other=None, files=None, root=ROOT):
    types = (
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.'
        'relationships+xml"/><Default Extension="model" ContentType="application/vnd.ms-package.'
        '3dmanufacturing-3dmodel+xml"/>'
    )
    files = {root: root_model, "_rels/.rels": relations(root)} | (files or {})
    files["[Content_Types].xml"] = f'<Types xmlns="{PACKAGING}/content-types">{types}</Types>'
    if other:
        files |= {OTHER: other, "3D/_rels/3dmodel.model.rels": relations(OTHER)}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()


def prusa(*volumes):
    """One mesh, whose parts are ranges of its triangles."""
    ranges = "".join(
        f'<volume firstid="{12 * n}" lastid="{12 * n + 11}"><metadata key="name" value="v{n}"/>'
        f'<metadata key="volume_type" value="{role}"/></volume>'
        for n, (_, role) in enumerate(volumes)
    )
    whole = trimesh.util.concatenate([mesh for mesh, _ in volumes])
    config = {threemf.PRUSA_PARTS: f'<config><object id="1">{ranges}</object></config>'}
    return package(model(an_object(1, whole), item(1)), files=config)


def bambu(role):
    """A slab, a post on it, and a copy of the post's mesh in this role, half way through it."""
    parts = [(1, 0, "normal_part"), (2, 4, "normal_part"), (2, -8, role)]
    whole = group(3, *(component(number, z, OTHER) for number, z, _ in parts))
    listed = "".join(f'<part id="{number}" subtype="{it}"/>' for number, _, it in parts)
    config = {
        "Metadata/model_settings.config": f'<config><object id="3">{listed}</object></config>'
    }
    return package(model(whole, item(3)), model(BOTH), config)


def prusa_3(role, **project):
    volumes = [{"id": 1, "type": "ModelPart"}, {"id": 2, "type": role}]
    project = json.dumps({"objects": [{"id": 3, "volumes": volumes}], **project})
    objects = BOTH + group(3, component(1), component(2, -8))
    return package(model(objects, item(3)), files={"Metadata/PrusaSlicer3_project.json": project})


def with_post(attributes="", inside="", more=""):
    objects = an_object(1, SLAB) + an_object(2, POST, f'name="post" {attributes}', inside)
    return package(model(objects, item(1) + item(2, 4, more=more)))


def cura(role):
    return with_post(
        inside=f'<metadatagroup><metadata name="cura:{role}">True</metadata></metadatagroup>'
    )


ONE, BOTH = an_object(1, SLAB), an_object(1, SLAB) + an_object(2, POST)
NUMBERED, MIRROR = 'partnumber="post"', "1 0 0 0 1 0 0 0 -1"
HALVES = [trimesh.Trimesh(SLAB.vertices, faces) for faces in np.split(SLAB.faces, 2)]
# Each file, and the volume that it builds in mm³.
STANDARD = {
    "items with one id": (
        package(model(ONE, item(1) + item(1, 4, OTHER)), model(an_object(1, POST))),
        860,
    ),
    "components with one id": (
        package(
            model(ONE + group(2, component(1), component(1, 4, OTHER)), item(2)),
            model(an_object(1, POST)),
        ),
        860,
    ),
    "components within another file": (
        package(
            model(ONE, item(1) + item(2, 2, OTHER)),
            model(an_object(1, POST) + group(2, component(1, 2))),
        ),
        860,
    ),
    "one partnumber": (
        package(model(BOTH, item(1) + item(2, 4, more=NUMBERED) + item(2, 14, more=NUMBERED))),
        920,
    ),
    "a mirrored part": (package(model(BOTH, item(1) + item(2, linear=MIRROR))), 860),
    "a root of another name": (package(model(ONE, item(1)), root="3D/top.model"), 800),
    "an object that isn't built": (package(model(BOTH, item(1))), 800),
    "centimetres": (package(model(BOTH, item(1) + item(2, 4), 'unit="centimeter"')), 860e3),
}
BUILT = STANDARD | {
    "a name as a URL": (
        package(model("", item(1, file="3d/A%20B.model")), files={"3D/a b.model": model(ONE)}),
        800,
    ),
    "utf-16": (package(model(ONE, item(1)).encode("utf-16")), 800),
    "known extensions": (package(model(ONE, item(1), 'requiredextensions="p"')), 800),
    "patches of one surface": (
        package(model(an_object(1, HALVES[0]) + an_object(2, HALVES[1]), item(1) + item(2))),
        800,
    ),
    "a part inside another": (prusa((SLAB, "ModelPart"), (CORE, "ModelPart")), 800),
    "a part that is inside out": (
        package(model(ONE + an_object(2, rewound(POST)), item(1) + item(2, 4))),
        860,
    ),
    "a negative volume": (prusa((CORE, "NegativeVolume"), (SLAB, "ModelPart")), 750),
    "a negative part": (bambu("negative_part"), 848),
    "a negative volume in PrusaSlicer 3": (prusa_3("NegativeVolume"), 788),
    "a support": (with_post('type="support"'), 800),
    "PrusaSlicer's enforcer": (prusa((SLAB, "ModelPart"), (POST, "SupportEnforcer")), 800),
    "Bambu's blocker": (bambu("support_blocker"), 860),
    "Cura's blocker": (cura("anti_overhang_mesh"), 800),
}


@pytest.mark.parametrize("name", BUILT)
def test_what_is_built_is_weighed(read, name):
    content, volume = BUILT[name]
    assert read("top.3mf", content).build({}).mass == pytest.approx(1240e-9 * volume)


def test_parts_are_said_to_be_of_one_material(read):
    [warning] = read("top.3mf", bambu("negative_part")).warnings([])
    assert "has 2 parts" in warning


HOLLOWING = 'xmlns:q="urn:example:hollowing" requiredextensions="p q"'
TENFOLD = "".join(group(n + 1, *[component(n)] * 10) for n in range(1, 20))
REFUSED = {
    "lacks its model file /3D/Objects/other.model": package(model(ONE, item(1, file=OTHER))),
    "lacks the object '7'": package(model(ONE, item(1) + item(7))),
    "requires the extension urn:example:hollowing": package(model(ONE, item(1), HOLLOWING)),
    "requires the extension q": package(
        model("", item(1, file=OTHER)), model(ONE, keys='requiredextensions="q"')
    ),
    "another unit": package(model("", item(1, file=OTHER)), model(ONE, keys='unit="inch"')),
    "the unit 'mil'": package(model(ONE, item(1), 'unit="mil"')),
    "two objects have the id '1'": package(model(ONE + an_object(1, POST), item(1))),
    "line 1 of .*: no element found": package(model(ONE, item(1))[:-8]),
    "'20,0'": package(model(ONE.replace("20.0", "20,0"), item(1))),
    "lacks vertices": package(model(ONE.replace('v1="1"', 'v1="-1"'), item(1))),
    "is not a valid 3MF;": package(model(group(1, component(1)), item(1))),
    "over 1,000 parts": package(model(ONE + TENFOLD, item(20))),
    "holds no triangles": package(model(ONE)),
    "sliced plate": package(model(""), files={"Metadata/plate_1.gcode": ""}),
    "leave nothing": prusa((CORE, "ModelPart"), (SLAB, "NegativeVolume")),
    "'v1' that is marked 'ParameterModifier'": prusa(
        (SLAB, "ModelPart"), (CORE, "ParameterModifier")
    ),
    "marked 'modifier_part'": bambu("modifier_part"),
    "'post' that is marked 'infill_mesh'": cura("infill_mesh"),
    "marked 'other'": with_post('type="other"'),
    "marked 'not printable'": with_post(more='printable="0"'),
    "PrusaSlicer 3": prusa_3("ModelPart", config_containers=[{"beds": []}]),
}


@pytest.mark.parametrize("words", REFUSED)
def test_the_cause_of_a_refusal_is_named(read, words):
    with pytest.raises(InputError, match=words):
        read("top.3mf", REFUSED[words])


@pytest.mark.parametrize(
    ("limit", "most", "items", "words"),
    [
        ("MAX_UNPACKED", 1000, item(1, 1), "unpacks to over"),
        ("MAX_TRIANGLES", 11, item(1, 2), "over 11 triangles"),
        ("MAX_TRIANGLES", 23, item(1) + item(1, 3), "over 23 triangles"),
    ],
)
def test_a_limit_holds(read, monkeypatch, limit, most, items, words):
    monkeypatch.setattr(threemf, limit, most)
    with pytest.raises(InputError, match=words):
        read("top.3mf", package(model(ONE, items)))


def by_lib3mf(path, is_strict):
    lib3mf = pytest.importorskip("lib3mf")  # it has no build for Linux or Windows on Arm
    found = lib3mf.get_wrapper().CreateModel()
    reader = found.QueryReader("3mf")
    reader.SetStrictModeActive(is_strict)
    reader.ReadFromFile(str(path))
    assert not (is_strict and reader.GetWarningCount())
    return found


def triangles_of(mesh):
    vertices = [list(each.Coordinates) for each in mesh.GetVertices()]
    faces = [list(each.Indices) for each in mesh.GetTriangleIndices()]
    return Triangles(np.array(vertices), np.array(faces))


def random_assembly(seed):
    """Nested components in two files that share ids, each turned, stretched and maybe mirrored."""
    random = np.random.default_rng(seed)

    def placed(tag, number, file=""):
        linear = " ".join(map(str, random.normal(size=9).round(3)))
        return use(tag, number, random.integers(20), file, linear=linear)

    inner = group(3, placed("component", 1), placed("component", 2))
    outer = group(4, placed("component", 3), placed("component", 3, OTHER))
    items = placed("item", 4) + placed("item", 1, OTHER) + placed("item", 1)
    other = model(an_object(1, CORE) + an_object(2, SLAB) + inner)
    return package(model(BOTH + inner + outer, items), other)


@pytest.mark.parametrize("name", [*(it for it in STANDARD if it != "centimetres"), *range(5)])
def test_lib3mf_puts_each_corner_in_the_same_place(tmp_path, name):
    path = tmp_path / "top.3mf"
    path.write_bytes(STANDARD[name][0] if name in STANDARD else random_assembly(name))
    meshes = by_lib3mf(path, is_strict=False).MergeToModel().GetMeshObjects()
    assert meshes.MoveNext()
    theirs = triangles_of(meshes.GetCurrentMeshObject()).corners
    parts = [each.triangles for each in read_3mf(path).parts]
    ours = np.vstack([each.corners for each in parts])
    assert ours.mean(axis=1) == pytest.approx(theirs.mean(axis=1), abs=1e-3)
    assert all(each.mass_properties().mass > 0 for each in parts)


def test_lib3mf_reads_a_saved_body_strictly_as_one_object_with_parts(tmp_path):
    slab = {"width": 0.02, "depth": 0.01, "length": 0.004}
    nut = {"name": "nut", "width": 0.002, "depth": 0.003, "length": 0.002, "bottom": 0.001}
    shapes = [{"box": slab}, {"box": nut | {"material": "brass"}}]
    (source := tmp_path / "Tom & Jérôme's.yaml").write_text(
        json.dumps({"material": "pla", "shapes": shapes})
    )
    [path] = sweep.body(source).save(tmp_path / "top.3mf")
    found = by_lib3mf(path, is_strict=True)
    items = found.GetBuildItems()
    assert items.Count() == found.GetObjects().Count() == 1 and items.MoveNext()
    whole = found.GetMeshObjectByID(items.GetCurrent().GetObjectResourceID())
    assert whole.GetName() == "Tom & Jérôme's" and whole.IsManifoldAndOriented()
    mesh, sets = triangles_of(whole), map(whole.GetTriangleSet, range(whole.GetTriangleSetCount()))
    theirs = {it.GetName(): mesh.with_faces(mesh.faces[it.GetTriangleList()]) for it in sets}
    as_in_prusaslicer = {each.name: each.triangles for each in read_3mf(path).parts}
    for parts in (theirs, as_in_prusaslicer):
        volumes = {name: each.mass_properties().mass for name, each in parts.items()}
        assert volumes == pytest.approx({"main material": 788, "nut": 12})
    ours = locale.setlocale(locale.LC_ALL)
    found.QueryWriter("3mf").WriteToFile(str(again := Path(tmp_path, "again.3mf")))
    locale.setlocale(locale.LC_ALL, ours)  # its writer leaves the process in "C", which is ASCII
    with pytest.raises(InputError, match="changed since"):  # it has lost PrusaSlicer's file
        sweep.body(again)

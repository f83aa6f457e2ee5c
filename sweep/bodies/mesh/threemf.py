"""Reads and writes 3MF, by its core specification and its production extension.

A 3MF is a zip archive of XML files. The root model file builds items. Each places an object, which
is a mesh or has components, and those may lie in other model files. Slicers add files that divide
an object into parts, and say which of those are holes, supports or modifiers.

trimesh misplaces or drops the parts of some valid files, and lib3mf can't be installed on every
platform, so this module does it. The tests hold it to lib3mf.
"""

import json
import zlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from shutil import copyfileobj
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat
from xml.sax.saxutils import quoteattr
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from sweep.bodies.mass import Floats, Triangles
from sweep.bodies.mesh.notes import Note, Saved, noted_model, saved_model
from sweep.errors import InputError, printable, shown

MAX_UNPACKED = 200_000_000  # bytes
MAX_PARTS, MAX_TRIANGLES = 1000, 2_000_000  # with every copy counted

ROOT = "3D/3dmodel.model"
PRUSA_PARTS = "Metadata/Slic3r_PE_model.config"
_LINKS = "_rels/.rels"
_CORE = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
_PRODUCTION = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06"
_COLOURS = "http://schemas.microsoft.com/3dmanufacturing/material/2015/02"
_TRIANGLE_SETS = "http://schemas.microsoft.com/3dmanufacturing/trianglesets/2021/07"
_EXTENSIONS = (_CORE, _PRODUCTION, _COLOURS, _TRIANGLE_SETS)  # that a file may require
_MODEL_RELATION = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"
_UNITS = {"micron": 1e-3, "millimeter": 1, "centimeter": 10, "meter": 1e3}  # in millimetres
_UNITS |= {"inch": 25.4, "foot": 304.8}
_SETTINGS_FILES = (".config", ".json", ".xml", ".cfg", ".fdm_material")

# A part's role, in the words of the standard, PrusaSlicer, Bambu Studio and OrcaSlicer, and Cura.
_SOLIDS = ("model", "ModelPart", "normal_part")
_CUTS = ("NegativeVolume", "negative_part")
_SUPPORTS = (
    *("support", "solidsupport", "SupportEnforcer", "SupportBlocker"),
    *("support_enforcer", "support_blocker", "support_mesh", "anti_overhang_mesh"),
)
_CURA_ROLES = ("infill_mesh", "cutting_mesh", "support_mesh", "anti_overhang_mesh")


class Part(NamedTuple):
    name: str
    triangles: Triangles  # in millimetres, where it is built
    settings: Mapping[str, str] = {}  # a slicer's, over those of its object
    role: str = "model"
    item: int = 0  # a cut takes only from the parts of its own item

    @property
    def is_cut(self) -> bool:
        return self.role in _CUTS


class Package(NamedTuple):
    parts: list[Part]  # the solids and the cuts. Supports are no part of a body
    files: dict[str, bytes]  # those that may hold a slicer's settings
    saved: Saved | None = None

    @property
    def solids(self) -> list[Part]:
        return [each for each in self.parts if not each.is_cut]


class _PackageError(Exception):
    """Its message continues a sentence about the file."""


def read_3mf(path: Path) -> Package:
    """What a 3MF builds. A file that is no 3MF builds nothing."""
    try:
        return _package(path.read_bytes())
    except _PackageError as error:
        raise InputError(f"{path} {error}") from None
    except (BadZipFile, zlib.error, EOFError):
        return Package([], {})
    except (
        *(ElementTree.ParseError, RuntimeError, ArithmeticError),
        *(LookupError, AttributeError, TypeError, ValueError),
    ) as error:
        raise InputError(f"{path} is not a valid 3MF; export it again") from error


def write_3mf(name: str, parts: Mapping[str, Triangles], notes: Sequence[Note]) -> bytes:
    """One object with these parts, in millimetres.

    PrusaSlicer makes a separate object of each component. So the parts are ranges of the triangles
    of one mesh, which are named both as the standard's triangle sets and as PrusaSlicer's volumes.
    The sets list every triangle, since lib3mf 2.5 refuses a `refrange`.
    """
    vertices, triangles, sets, volumes = list[str](), list[str](), "", ""
    for number, (label, part) in enumerate(parts.items(), 1):
        first, faces, title = len(triangles), (part.faces + len(vertices)).tolist(), _quoted(label)
        points = part.vertices.tolist()
        vertices += (f'<vertex x="{x:.9g}" y="{y:.9g}" z="{z:.9g}"/>\n' for x, y, z in points)
        triangles += (f'<triangle v1="{a}" v2="{b}" v3="{c}"/>\n' for a, b, c in faces)
        members = "".join(f'<t:ref index="{it}"/>' for it in range(first, len(triangles)))
        sets += f'<t:triangleset name={title} identifier="part{number}">{members}</t:triangleset>'
        volumes += (
            f'<volume firstid="{first}" lastid="{len(triangles) - 1}">'
            f'<metadata type="volume" key="name" value={title}/>'
            '<metadata type="volume" key="volume_type" value="ModelPart"/></volume>'
        )
    declaration = '<?xml version="1.0" encoding="UTF-8"?>\n'
    # Bambu Studio and OrcaSlicer read the volumes only if the application names PrusaSlicer.
    model = (
        f'{declaration}<model unit="millimeter" xmlns="{_CORE}" xmlns:t="{_TRIANGLE_SETS}">'
        '<metadata name="Application">sweep, with parts as in PrusaSlicer</metadata>'
        f'<resources><object id="1" type="model" name={_quoted(name)}><mesh>'
        f"<vertices>\n{''.join(vertices)}</vertices><triangles>\n{''.join(triangles)}</triangles>"
        f"<t:trianglesets>{sets}</t:trianglesets></mesh></object></resources>"
        '<build><item objectid="1"/></build></model>'
    )
    packaging = "http://schemas.openxmlformats.org/package/2006"
    types = {
        "rels": "application/vnd.openxmlformats-package.relationships+xml",
        "model": "application/vnd.ms-package.3dmanufacturing-3dmodel+xml",
        "config": "application/xml",
    }
    defaults = "".join(f'<Default Extension="{k}" ContentType="{it}"/>' for k, it in types.items())
    files = {
        "[Content_Types].xml": f'<Types xmlns="{packaging}/content-types">{defaults}</Types>',
        _LINKS: f'<Relationships xmlns="{packaging}/relationships">'
        f'<Relationship Id="model" Target="/{ROOT}" Type="{_MODEL_RELATION}"/></Relationships>',
        PRUSA_PARTS: '<config><object id="1" instances_count="1">'
        f'<metadata type="object" key="name" value={_quoted(name)}/>{volumes}</object></config>',
    }
    with ZipFile(file := BytesIO(), "w") as archive:  # with no dates, so that it is repeatable
        for member, text in files.items():
            archive.writestr(ZipInfo(member), declaration + text, ZIP_DEFLATED)
        noted = noted_model(model.encode(), dict(zip(parts, notes, strict=True)))
        archive.writestr(ZipInfo(ROOT), noted, ZIP_DEFLATED)
    return file.getvalue()


def _quoted(text: str) -> str:
    return quoteattr(printable(text))


@lru_cache(maxsize=1)  # a body's shape, its notes and its settings are asked for one by one
def _package(data: bytes) -> Package:
    with ZipFile(BytesIO(data)) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED:
            raise _PackageError(f"unpacks to over {MAX_UNPACKED // 10**6} MB; make it coarser")
        reader = _Reader(archive)
        names = (it for it in archive.namelist() if it.lower().endswith(_SETTINGS_FILES))
        files = {name: reader.contents(name) for name in names}
        if not reader.has(reader.root):
            return Package([], files)
        parts = [each for each in reader.parts(_slicer_parts(files)) if len(each.triangles.faces)]
        saved = saved_model(reader.contents(reader.root))
    for each in parts:
        if each.role not in (*_SOLIDS, *_CUTS, *_SUPPORTS):
            raise _PackageError(
                f"has a part {shown(each.name)} that is marked {shown(each.role)}, so it isn't "
                "plain solid; delete it in the slicer and save again. For another density, add a "
                "shape after the mesh in a body file"
            )
    return Package([each for each in parts if each.role not in _SUPPORTS], files, saved)


class _Use(NamedTuple):
    """An item of the build, or a component of an object."""

    file: str
    id: str
    matrix: Floats
    is_printed: bool


@dataclass
class _Object:
    name: str
    type: str
    coordinates: array = field(default_factory=lambda: array("d"))
    corners: array = field(default_factory=lambda: array("q"))
    components: list[_Use] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)  # Cura's settings are among them


class _ModelFile:
    """A model file, parsed as a stream: a tree of its elements would take ten times its size."""

    def __init__(self, name: str, contents: bytes) -> None:
        self.name, self.unit = name, "millimeter"
        self.objects: dict[str, _Object] = {}
        self.items: list[_Use] = []
        self._object = _Object("", "")
        self._prefixes: dict[str | None, str | None] = {}
        self._parser = parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartNamespaceDeclHandler = self._prefixes.__setitem__
        parser.StartElementHandler = self._start
        try:
            parser.Parse(contents, True)
        except (expat.ExpatError, KeyError, ValueError, OverflowError) as error:
            place = f"line {parser.CurrentLineNumber} of {shown(name)}"
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:80]
            cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else cause
            raise _PackageError(
                f"is not a valid 3MF in {place}: {cause}; export it again"
            ) from None

    def _start(self, tag: str, keys: dict[str, str]) -> None:
        space, _, name = tag.rpartition(" ")
        if space != _CORE and name != "setting":  # an extension may have vertices of its own
            return
        if name == "triangle":
            self._object.corners.extend((int(keys["v1"]), int(keys["v2"]), int(keys["v3"])))
        elif name == "vertex":
            self._object.coordinates.extend((float(keys["x"]), float(keys["y"]), float(keys["z"])))
        elif name == "model":
            self.unit = keys.get("unit", self.unit)
            self._require(keys.get("requiredextensions", "").split())
        elif name == "object":
            self._object = _Object(keys.get("name") or keys["id"], keys.get("type", "model"))
            if self.objects.setdefault(keys["id"], self._object) is not self._object:
                raise ValueError(f"two objects have the id {shown(keys['id'])}")
        elif name == "component":
            self._object.components.append(self._use(keys))
        elif name == "build":
            self._object = _Object("", "")
        elif name == "item":
            self.items.append(self._use(keys))
        elif name in ("metadata", "setting"):
            self._record(keys.get("name", keys.get("key", "")).removeprefix("cura:"))

    def _require(self, prefixes: Sequence[str]) -> None:
        for prefix in prefixes:
            if (extension := self._prefixes.get(prefix) or prefix) not in _EXTENSIONS:
                raise _PackageError(
                    f"requires the extension {printable(extension[:200])}, which isn't read; "
                    "export it as a plain mesh"
                )

    def _use(self, keys: dict[str, str]) -> _Use:
        matrix = np.eye(4)
        if numbers := keys.get("transform", "").split():
            matrix[:3] = np.reshape([*map(float, numbers)], (4, 3)).T
        file = keys.get(f"{_PRODUCTION} path") or self.name
        return _Use(file, keys["objectid"], matrix, keys.get("printable") not in ("0", "false"))

    def _record(self, key: str) -> None:
        """Keep the text of the element that has just begun."""
        parser, metadata, pieces = self._parser, self._object.metadata, list[str]()

        def end(_: str) -> None:
            metadata[key] = "".join(pieces).strip()
            parser.CharacterDataHandler = parser.EndElementHandler = None

        parser.CharacterDataHandler, parser.EndElementHandler = pieces.append, end


class _SlicerPart(NamedTuple):
    """What a slicer says of a part. It is a component with this id, or else these triangles."""

    id: str | None
    faces: slice
    role: str
    settings: dict[str, str]


class _Reader:
    """Follows the build through the model files of an archive."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {_key(each.filename): each for each in archive.infolist()}
        self._models: dict[str, _ModelFile] = {}
        self._triangles = 0  # in the model files so far
        links = ElementTree.fromstring(self.contents(_LINKS)) if self.has(_LINKS) else Element("")
        roots = (it.attrib["Target"] for it in links if it.get("Type") == _MODEL_RELATION)
        self.root = next(roots, ROOT)

    def has(self, name: str) -> bool:
        return _key(name) in self._members

    def contents(self, name: str) -> bytes:
        if not (member := self._members.get(_key(name))):
            raise _PackageError(f"lacks its model file {printable(name[:200])}; export it again")
        with self._archive.open(member) as file:  # in pieces, which end at its declared size
            copyfileobj(file, contents := BytesIO())
        return contents.getvalue()

    def parts(self, slicer: Mapping[str, list[_SlicerPart]]) -> list[Part]:
        root = self._model(self.root)
        if root.unit not in _UNITS:
            raise _PackageError(f"is in the unit {shown(root.unit)}, which 3MF doesn't have")
        scale = np.diag([*[_UNITS[root.unit]] * 3, 1])
        every = (
            part._replace(item=number)
            for number, item in enumerate(root.items)
            for part in self._parts(item._replace(matrix=scale @ item.matrix), slicer, None, {})
        )
        parts, triangles = [], 0
        for part in islice(every, MAX_PARTS + 1):
            parts.append(part)
            _check_count(triangles := triangles + len(part.triangles.faces))
        if len(parts) > MAX_PARTS:
            raise _PackageError(f"has over {MAX_PARTS:,} parts; unite them")
        return parts

    def _model(self, name: str) -> _ModelFile:
        if _key(name) not in self._models:
            contents = self.contents(name)
            self._triangles += contents.count(b"<triangle ")  # which is far quicker than parsing
            _check_count(self._triangles)
            model = self._models[_key(name)] = _ModelFile(name, contents)
            if model.unit != self._model(self.root).unit:
                raise _PackageError(f"has another unit in {shown(name)}; export it in one unit")
        return self._models[_key(name)]

    def _parts(
        self,
        use: _Use,
        slicer: Mapping[str, list[_SlicerPart]],
        described: _SlicerPart | None,
        inherited: Mapping[str, str],
    ) -> Iterator[Part]:
        """The parts of an item or a component. `described` is the slicer's part that it is in."""
        if not (found := self._model(use.file).objects.get(use.id)):
            raise _PackageError(f"lacks the object {shown(use.id)} of {shown(use.file)}")
        metadata = {**inherited, **found.metadata}
        is_whole = not described and _key(use.file) == _key(self.root)
        listed = [*slicer.get(use.id, ())] if is_whole else []
        for each in found.components:
            # Copies of a part share an id, and are listed in the order of their components.
            own = next((it for it in listed if it.id == each.id), None)
            if own:
                listed.remove(own)
            placed = each._replace(matrix=use.matrix @ each.matrix, is_printed=use.is_printed)
            yield from self._parts(placed, slicer, own or described, metadata)
        if found.components:
            return
        ranges = sorted((it.faces.start, it.faces.stop) for it in listed if it.faces != slice(None))
        if [start for start, _ in ranges] != [0, *(stop for _, stop in ranges)][:-1]:
            raise _PackageError(f"divides {shown(found.name)} into parts wrongly; export it again")
        flags = (it for it in _CURA_ROLES if metadata.get(it, "").lower() in ("true", "1"))
        role = next(flags, found.type)
        for part in listed or [described or _SlicerPart(None, slice(None), role, {})]:
            yield Part(
                part.settings.get("name") or found.name,
                _placed(found, part.faces, use.matrix),
                metadata | part.settings,
                (part.role or role) if use.is_printed else "not printable",
            )


def _key(name: str) -> str:
    """The names of an archive's files are URLs, in which case doesn't matter."""
    return unquote(name).replace("\\", "/").lstrip("/").lower()


def _check_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise _PackageError(f"has over {MAX_TRIANGLES:,} triangles; make it coarser")


def _placed(mesh: _Object, chosen: slice, matrix: Floats) -> Triangles:
    vertices, faces = (np.asarray(it).reshape(-1, 3) for it in (mesh.coordinates, mesh.corners))
    if (chosen.stop or 0) > len(faces) or not ((faces >= 0) & (faces < len(vertices))).all():
        raise _PackageError(f"lacks vertices or triangles of {shown(mesh.name)}; export it again")
    return Triangles(vertices, faces).with_faces(faces[chosen]).transformed(matrix)


def _slicer_parts(files: Mapping[str, bytes]) -> dict[str, list[_SlicerPart]]:
    """The parts of each object of the root model file, by the object's id."""
    found = {}
    for name, contents in files.items():
        if name.lower().endswith(("_model.config", "model_settings.config")):
            for whole in ElementTree.fromstring(contents).iterfind("{*}object"):
                parts = [*whole.iterfind("{*}volume"), *whole.iterfind("{*}part")] or [Element("")]
                found[whole.attrib["id"]] = [_slicer_part(each, whole) for each in parts]
        elif name.lower().endswith("prusaslicer3_project.json"):
            for entry in json.loads(contents).get("objects", ()):
                found[str(entry["id"])] = [
                    _SlicerPart(str(each["id"]), slice(None), each.get("type", ""), {})
                    for each in entry.get("volumes", ())
                ]
    return found


def _slicer_part(part: Element, whole: Element) -> _SlicerPart:
    pairs = (
        (each.attrib["key"], each.get("value", ""))
        for each in (*whole.iterfind("{*}metadata[@key]"), *part.iterfind("{*}metadata[@key]"))
    )
    settings = dict(pair for pair in pairs if pair != ("extruder", "0"))  # 0 is the object's
    legacy = "modifier" if settings.get("modifier") == "1" else ""
    role = part.get("subtype") or settings.get("volume_type") or legacy
    if "firstid" not in part.attrib:
        return _SlicerPart(part.get("id"), slice(None), role, settings)
    faces = slice(int(part.attrib["firstid"]), int(part.attrib["lastid"]) + 1)
    return _SlicerPart(None, faces, role, settings)

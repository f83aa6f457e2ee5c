"""Parses binary STL and PLY. Each parser raises some error or other on a damaged file.

trimesh is slow on a large STL, and refuses a PLY that mixes triangles with other faces, as
Blender's do.
"""

import re
from array import array
from collections.abc import Callable
from struct import calcsize, unpack_from

import numpy as np
import pandas as pd

from sweep.bodies.mass import Triangles

STL_HEADER, STL_TRIANGLE = 84, 50  # bytes

_PLY_FORMAT = re.compile(rb"ply\s+format\s+binary")
# PLY's two names for each type, and its code in struct and NumPy.
_PLY_TYPES = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
_PLY_TYPES |= {"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"}
_PLY_TYPES |= {"float": "f", "float32": "f", "double": "d", "float64": "d"}


def parser_of(kind: str, data: bytes) -> Callable[[bytes], Triangles] | None:
    """None if the data are text."""
    if kind == "stl" and b"\0" in data[:STL_HEADER]:  # the count of triangles has a zero byte
        return _stl
    return _ply if kind == "ply" and _PLY_FORMAT.match(data) else None


def stl_counts(data: bytes) -> tuple[int, int]:
    """How many triangles an STL claims, and how many it has room for."""
    count = int.from_bytes(data[STL_HEADER - 4 : STL_HEADER], "little")
    return count, (len(data) - STL_HEADER) // STL_TRIANGLE


def _stl(data: bytes) -> Triangles:
    """Its count may be too low, and bytes may follow its last triangle."""
    count, found = stl_counts(data)
    if count == 0 or (len(data) - STL_HEADER) % STL_TRIANGLE == 0:
        count = max(count, found)
    record = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("colour", "<u2")])
    corners = np.frombuffer(data, record, count, STL_HEADER)["corners"].reshape(-1, 3)
    # Equal corners are merged by hashing, in a fraction of the time and memory that welding takes.
    equals = pd.DataFrame(corners).groupby([0, 1, 2], sort=False, dropna=False)
    indices = np.asarray(equals.ngroup(), np.intp)
    vertices = np.empty((indices.max() + 1, 3))
    vertices[indices] = corners
    return Triangles(vertices, indices.reshape(-1, 3))


def _ply(data: bytes) -> Triangles:
    header, body = re.split(rb"\nend_header *\r?\n", data, maxsplit=1)
    order = "<" if header.split()[2].startswith(b"binary_little") else ">"
    tables, corners, start = {}, array("q"), 0
    for element in re.split(r"\nelement\s", header.decode("latin-1"))[1:]:
        name, count = element.split()[:2]
        # Each property has one type or, if it is a list, those of its length and of its items.
        properties = [
            (key, _PLY_TYPES[length] if length else "", _PLY_TYPES[kind])
            for length, kind, key in re.findall(
                r"\nproperty +(?:list +(\w+) +)?(\w+) +(\S+)", element
            )
        ]
        if not any(length for _, length, _ in properties):
            record = np.dtype([(key, order + kind) for key, _, kind in properties])
            tables[name] = np.frombuffer(body, record, int(count), start)
            start += tables[name].nbytes
            continue
        for _ in range(int(count)):
            for key, length, kind in properties:
                size = unpack_from(order + length, body, start)[0] if length else 1
                start += calcsize(order + length)
                values = unpack_from(layout := f"{order}{size}{kind}", body, start)
                start += calcsize(layout)
                if name == "face" and key in ("vertex_indices", "vertex_index"):
                    for last in range(2, size):  # a fan
                        corners.extend((values[0], values[last - 1], values[last]))
    vertices = np.column_stack([tables["vertex"][axis] for axis in "xyz"]).astype(float)
    return Triangles(vertices, np.asarray(corners).reshape(-1, 3))

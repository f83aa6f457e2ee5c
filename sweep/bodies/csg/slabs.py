"""Overlapping round shapes as one solid, without facets, by slab decomposition.

In the (r, z) plane a shape is bounded by edges, each a line or half an ellipse, that give r as a
function of z. Cutting at every height where an edge ends or two edges cross leaves slabs in which
the edges keep their order. Between two neighbours lies a cell, which belongs to the last
shape that covers it. Gauss quadrature over the cells gives the mass properties, and the outermost
cell of each slab gives the outline.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sweep.bodies.body import loops_of
from sweep.bodies.mass import Floats, Indices, Mask, MassProperties
from sweep.bodies.outline import Ellipse, Piece
from sweep.errors import FieldError

NO_MATTER = "nothing is left of the body: every shape has density 0 or is cut away"
MAX_CELLS = 200_000
SLIVER = 1e-10  # of the body's size: thinner matter is rounding error
SECTION_STEP = np.radians(3)  # between the points that draw a curve

# Gauss-Legendre on [0, 1], with a sine substitution that removes the singularity at a pole.
_x, _w = np.polynomial.legendre.leggauss(20)
NODES = (1 + np.sin(_x * np.pi / 2)) / 2
WEIGHTS = _w * np.cos(_x * np.pi / 2) * np.pi / 4


class NoMatter(FieldError):
    """The shapes leave an empty solid, which is no error if they are only some of a body's."""


class Edge(NamedTuple):
    """A line from (r0, z0) up to (r1, z1), plus the bulge of an ellipse centred at `middle`."""

    z0: float
    z1: float
    r0: float
    r1: float
    bulge: float = 0.0  # the radial semi-axis; negative for the half that faces the axis
    middle: float = 0.0
    semi_axis: float = 1.0


class Cells(NamedTuple):
    """The cells that hold matter, from the bottom up and from the axis out."""

    bottom: Floats
    top: Floats
    inner: Floats  # a row of Edge for each cell
    outer: Floats
    owner: Indices  # the index of the shape that each belongs to


def decompose(shapes: Sequence[Sequence[Edge]], is_matter: Sequence[bool]) -> Cells:
    """The cells of some shapes. A shape that reaches the axis has an edge along the axis."""
    edges = np.array([edge for shape in shapes for edge in shape])
    owner = np.repeat(np.arange(len(shapes)), [len(shape) for shape in shapes])
    sliver = SLIVER * np.ptp(edges[:, :2])
    cuts = np.unique(np.concatenate([edges[:, 0], edges[:, 1], _crossings(edges, owner)]))
    slab, edge = _edges_by_slab(edges, cuts)
    bottom, top = cuts[slab], cuts[slab + 1]
    mean_radius = _radius(edges[edge], _between(bottom, top, NODES)) @ WEIGHTS
    order = np.lexsort((mean_radius, slab))
    bottom, top, edge = bottom[order], top[order], edge[order]

    covered_by = np.full(len(edge), -1)  # the shape just outside each edge, or -1 for none
    for index, adds in enumerate(is_matter):
        covered_by[np.cumsum(owner[edge] == index) % 2 == 1] = index if adds else -1
    solid = (covered_by >= 0) & (top - bottom > sliver)
    (at,) = np.nonzero(solid[:-1] & (np.diff(mean_radius[order]) > sliver))
    if not len(at):
        raise NoMatter(NO_MATTER, ("shapes",))
    return Cells(bottom[at], top[at], edges[edge[at]], edges[edge[at + 1]], covered_by[at])


def mass_properties(cells: Cells, chosen: Mask | bool = True) -> MassProperties:
    """The mass properties of the chosen cells, at density 1."""
    z = _between(cells.bottom, cells.top, NODES)
    inner, outer = _radius(cells.inner, z) ** 2, _radius(cells.outer, z) ** 2
    weight = np.outer(chosen * (cells.top - cells.bottom), WEIGHTS)
    return MassProperties.of_rings(np.pi * (outer - inner) * weight, (outer + inner) / 2, z)


def outer_pieces(cells: Cells) -> list[Piece]:
    """The pieces that may touch the floor, from the bottom up: bulging arcs, and corners."""
    outermost = np.append(np.diff(cells.bottom) > 0, True)
    edges, z = cells.outer[outermost], np.column_stack([cells.bottom, cells.top])[outermost]
    ends = np.stack([_radius(edges, z), z], axis=-1).tolist()
    pieces: list[Piece] = []
    for row, group in groupby(zip(edges.tolist(), ends, strict=True), key=lambda pair: pair[0]):
        edge = Edge(*row)
        for start, end in _joined([pair[1] for pair in group]):
            if edge.bulge > 0:
                ellipse = Ellipse(edge.r0, edge.middle, edge.bulge, edge.semi_axis)
                pieces.append(Piece(ellipse, ellipse.tilt_at(start), ellipse.tilt_at(end)))
            else:
                pieces += [Piece.corner(start), Piece.corner(end)]
    return pieces


def section(cells: Cells, step: float = SECTION_STEP) -> tuple[Floats, ...]:
    """The boundary of the cells' union, with a point every `step` radians along a curve."""
    import shapely

    size = cells.top[-1] - cells.bottom[0]
    spans: dict[tuple[Edge, Edge], list[tuple[float, float]]] = defaultdict(list)
    for bottom, top, inner, outer in _walls(cells, SLIVER * size):
        spans[Edge(*inner), Edge(*outer)].append((bottom, top))
    polygons = [
        shapely.polygons(np.vstack([_trace(outer, step, *span), _trace(inner, step, *span)[::-1]]))
        for (inner, outer), between in spans.items()
        for span in _joined(between)
    ]
    # The grid closes the slivers between cells, and is a power of two so that it rounds cleanly.
    grid = 2.0 ** np.floor(np.log2(1e-8 * size))
    parts = shapely.get_parts(shapely.make_valid(polygons))
    whole = shapely.union_all(parts[shapely.area(parts) > 0], grid_size=grid)
    return loops_of(whole.simplify(4 * grid))


def covers(shape: Sequence[Edge], points: Floats) -> Mask:
    """Which points (r, z) a shape holds: those with an odd number of its edges farther out."""
    edges, (r, z) = np.array(shape), points.T
    spanned = (edges[:, :1] <= z) & (z < edges[:, 1:2])
    return np.sum(spanned & (_radius(edges, z[None]) > r), axis=0) % 2 == 1


def _walls(cells: Cells, sliver: float) -> Iterator[tuple[Any, ...]]:
    """The bottom, top, inner and outer edge of each unbroken stretch of matter in a slab."""
    z = _between(cells.bottom, cells.top, NODES)
    gap = (_radius(cells.inner, z)[1:] - _radius(cells.outer, z)[:-1]) @ WEIGHTS
    apart = (np.diff(cells.bottom) > 0) | (gap > sliver)
    first, last = np.append(True, apart), np.append(apart, True)
    columns = cells.bottom[first], cells.top[first], cells.inner[first], cells.outer[last]
    return zip(*(column.tolist() for column in columns), strict=True)


def _joined(spans: list[Any]) -> list[Any]:
    """Ascending spans (start, end), with adjoining ones merged."""
    joined = [spans[0]]
    for start, end in spans[1:]:
        if start == joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _between(bottom: Floats, top: Floats, fractions: Floats) -> Floats:
    return bottom[:, None] + np.outer(top - bottom, fractions)


def _radius(edges: Floats, z: Floats) -> Floats:
    """Each edge's radius at its own row of heights."""
    z0, z1, r0, r1, bulge, middle, semi_axis = edges.T[..., None]
    square = 1 - ((z - middle) / semi_axis) ** 2
    # At a pole the square root would turn rounding into a small flat face.
    return r0 + (r1 - r0) * (z - z0) / (z1 - z0) + bulge * np.sqrt(square * (square > 1e-11))


def _trace(edge: Edge, step: float, bottom: float, top: float) -> Floats:
    """Points along an edge, close enough to draw it."""
    z = np.array([bottom, top])
    if edge.bulge:
        low, high = np.arcsin(np.clip((z - edge.middle) / edge.semi_axis, -1, 1))
        angles = np.linspace(low, high, int((high - low) / step) + 3)[1:-1]
        z = np.concatenate([[bottom], edge.middle + edge.semi_axis * np.sin(angles), [top]])
    return np.column_stack([_radius(np.array([edge]), z[None])[0], z])


def _check_count(cells: int) -> None:
    if cells > MAX_CELLS:
        cause = f"the shapes cut each other into over {MAX_CELLS:,} pieces"
        raise FieldError(f"{cause}; use fewer shapes or profile points", ("shapes",))


def _edges_by_slab(edges: Floats, cuts: Floats) -> tuple[Indices, Indices]:
    """Every pair of a slab and an edge that runs through it."""
    first, last = np.searchsorted(cuts, edges[:, :2].T)
    counts = last - first
    _check_count(counts.sum())
    edge = np.repeat(np.arange(len(edges)), counts)
    return first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge], edge


def _crossings(edges: Floats, owner: Indices) -> Floats:
    """The heights at which edges of different shapes may cross. A needless one does no harm."""
    overlap = (edges[:, None, 0] < edges[:, 1]) & (edges[:, None, 1] > edges[:, 0])
    i, j = np.nonzero(overlap & (owner[:, None] < owner))
    _check_count(len(i))
    low, high = np.maximum(edges[i, 0], edges[j, 0]), np.minimum(edges[i, 1], edges[j, 1])
    middle, half = (low + high) / 2, (high - low) / 2
    (offset_i, p), (offset_j, q) = (_conic(edges[k], middle, half) for k in (i, j))

    a, b, c = (p - q).T  # with equal offsets, edges cross at the roots of this quadratic
    with np.errstate(divide="ignore", invalid="ignore"):
        stable = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
        roots = np.column_stack([stable / a, c / stable, np.full((len(a), 2), np.nan)])
    for k in np.flatnonzero(offset_i != offset_j):  # a torus: ±√p ± √q = the offsets' difference
        rest = p[k] + q[k] - [0, 0, (offset_i[k] - offset_j[k]) ** 2]
        quartic = np.convolve(rest, rest) - 4 * np.convolve(p[k], q[k])
        found = np.roots(quartic * (abs(quartic) > 1e-14 * abs(quartic).max()))
        roots[k, : len(found)] = np.where(abs(found.imag) < 1e-6, found.real, np.nan)
    pair, which = np.nonzero(abs(roots) < 1)
    return middle[pair] + half[pair] * roots[pair, which]


def _conic(edges: Floats, middle: Floats, half: Floats) -> tuple[Floats, Floats]:
    """Each edge as (r - offset)² = a quadratic in x, where z = middle + half·x."""
    z0, z1, r0, r1, bulge, center, semi_axis = edges.T
    slope = (r1 - r0) / (z1 - z0)
    line = _squared(slope * half, r0 + slope * (middle - z0))
    ellipse = [0, 0, 1] - _squared(half / semi_axis, (middle - center) / semi_axis)
    curved = bulge != 0
    return r0 * curved, np.where(curved[:, None], bulge[:, None] ** 2 * ellipse, line)


def _squared(slope: Floats, constant: Floats) -> Floats:
    """The coefficients of (slope·x + constant)²."""
    return np.column_stack([slope**2, 2 * slope * constant, constant**2])

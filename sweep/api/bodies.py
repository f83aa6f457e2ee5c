"""`sweep body`, as a function."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sweep.api.arguments import Config, Values, as_values
from sweep.fields import typed_path
from sweep.studies.body.portrait import make_portrait
from sweep.studies.body.save import save_body
from sweep.view.body import Portrait, portrait_data, portrait_lines
from sweep.view.observer import Observer
from sweep.view.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Body:
    """What `sweep body --json` prints, as attributes in SI units."""

    name: str
    description: str
    mass: float
    center_of_mass: float  # its z
    center_of_mass_xyz: NDArray[np.float64]
    inertia_axial: float
    inertia_transverse: float
    inertia_x: float
    inertia_y: float
    inertia_tensor: NDArray[np.float64]
    faces: list[dict[str, Any]]
    launch: dict[str, float | str]
    theory: list[str]
    _portrait: Portrait

    @classmethod
    def _of(cls, portrait: Portrait) -> "Body":
        found = cls.__new__(cls)
        vars(found).update(portrait_data(portrait), _portrait=portrait)
        found.center_of_mass_xyz = np.array(found.center_of_mass_xyz)
        found.inertia_tensor = np.array(found.inertia_tensor)
        return found

    def __repr__(self) -> str:
        return "\n".join(map(plain, portrait_lines(self._portrait)))

    def plot(self) -> "Figure":
        """A dimensioned section."""
        from sweep.studies.body.drawing import plot_body

        return plot_body(self._portrait.design)

    def save(self, path: str | Path) -> list[Path]:
        """As --save does. It gives the files, of which an STL takes one for each material."""
        design, sources = self._portrait.design, self._portrait.files
        return list(save_body(design, typed_path(path), Observer(), sources))


def body(body: Config, overrides: Values | None = None) -> Body:
    """A body from a path, a bundled name or a dict, with such as `{"body.scale": 2}` changed."""
    given = str(body) if isinstance(body, Path) else body
    return Body._of(make_portrait(given, as_values(overrides), None, Observer()))

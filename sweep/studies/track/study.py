"""The study behind `sweep track`. It imports the libraries of the extra `video` only for a clip."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweep.bodies.body import Body
from sweep.errors import InputError, require_writable
from sweep.report.files import Rows, require_replaceable, saving, write_csv
from sweep.report.findings import Findings
from sweep.report.observer import Observer
from sweep.studies.body.study import BodyStudy
from sweep.studies.study import Context, Study

if TYPE_CHECKING:
    from PIL import Image

    from sweep.studies.track.clip import Clip


@dataclass(frozen=True, eq=False)
class Track(Findings):
    """The tilt of a top in the frames of a clip."""

    template = "studies/track/report.jinja"

    table: pd.DataFrame  # t, tilt_deg and tilt_deg_error, for the frames that show the top
    contact_sheet: "Image.Image"
    frames: int  # of the whole clip
    fps: float  # as filmed
    elevation: float  # of the camera, in degrees
    symmetric: bool  # the body's ends are alike, so the tilt is folded into 0° to 90°
    saved: tuple[Path, ...] = ()


@dataclass(frozen=True)
class TrackStudy(Study[Track]):
    clip: Path
    body: str | Mapping[str, Any]
    fps: float | None = None
    save: Path | None = None  # the table. The contact sheet goes beside it
    overwrite: bool = False

    def run(self, context: Context) -> Track:
        described = BodyStudy(self.body).run(context)
        if self.save is None:
            return track_clip(self.clip, described.body, self.fps, context.observer)
        require_writable(self.save, (".csv", ".txt"))
        paths, inputs = (self.save, self.save.with_suffix(".png")), [self.clip, *described.files]
        require_replaceable(*paths, overwrite=self.overwrite, inputs=inputs)
        track = track_clip(self.clip, described.body, self.fps, context.observer)
        with saving(*paths, overwrite=self.overwrite, inputs=inputs) as (table, sheet):
            with table.open("w", encoding="utf-8", newline="") as file:
                write_csv(Rows(list(track.table.columns), [track.table]), file)
            track.contact_sheet.save(sheet)
        return replace(track, saved=paths)

    def findings(self, result: Track) -> Track:
        return result


def require_trackable(clip: Path, body: Body, fps: float | None) -> "Clip":
    """Open a clip, and refuse what can be refused without a look at its frames."""
    try:
        import_module("sweep.studies.track.tracker")
    except ModuleNotFoundError as error:
        raise InputError(
            f"Videos need the module {error.name}. Install it: pip install 'tippe-sweep[video]'"
        ) from None
    from sweep.studies.track.clip import open_clip

    if not body.section:
        raise InputError(
            f"Only a solid of revolution can be tracked, and {body.name} is not one. "
            "If its outside is round, describe that with round shapes or a profile."
        )
    return open_clip(clip, fps)


def track_clip(clip: Path, body: Body, fps: float | None, observer: Observer) -> Track:
    """Track a body through a clip that was filmed at `fps`, or by default at the file's rate."""
    opened = require_trackable(clip, body, fps)
    from sweep.studies.track.clip import Untrackable
    from sweep.studies.track.tracker import read_tilts

    try:
        tilts = read_tilts(opened, body, observer)
    except Untrackable as reason:
        raise InputError(f"Can't track {body.name} in {clip}: {reason}") from None
    if opened.fps != opened.saved_fps:
        observer.warn(
            f"{clip} is taken to be slowed {opened.fps / opened.saved_fps:.3g} times throughout. "
            "If it starts or ends at normal speed, as phones often export it, cut those parts off."
        )
    table = pd.DataFrame({"t": opened.times, "tilt_deg": tilts.tilt, "tilt_deg_error": tilts.error})
    table = table[tilts.kept].round({"t": 6, "tilt_deg": 2, "tilt_deg_error": 2})
    table = table.reset_index(drop=True)
    frames = len(opened.times)
    return Track(table, tilts.sheet, frames, opened.fps, float(tilts.elevation), tilts.symmetric)

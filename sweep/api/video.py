"""`sweep track` as a function."""

from pathlib import Path

from sweep.api.arguments import as_number
from sweep.studies.study import Config, Context
from sweep.studies.track.study import Track, TrackStudy


def track(
    clip: str | Path,
    body: Config,
    *,
    fps: float | None = None,
    save: str | Path | None = None,
    overwrite: bool = False,
) -> Track:
    """Read a top's tilt from a video, as `sweep track` does. It needs the extra `video`.

    Args:
        clip: An MP4 or MOV file.
        body: A path, a bundled name, or a dict with a body file's keys.
        fps: The rate at which the clip was filmed. A file of 60 frames a second or fewer needs it.
        save: A CSV file for the table, with the contact sheet beside it. By default, none.
        overwrite: Replace those files even if they aren't as sweep saved them.

    Returns:
        Its `table` has `t`, `tilt_deg` and `tilt_deg_error`, and its `contact_sheet` is an image.
    """
    given = str(body) if isinstance(body, Path) else body
    target = None if save is None else Path(save).expanduser()
    study = TrackStudy(Path(clip).expanduser(), given, as_number(fps, "fps", ""), target, overwrite)
    return study.run(Context())

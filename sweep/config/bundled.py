"""The configs and designs that come with the package, and finding a file by path or by name."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from sweep.config.entry import sentence
from sweep.config.settings import read_spec
from sweep.errors import InputError, printable, shown, suggestion
from sweep.inputs.fields import typed_path
from sweep.models.spec import Spec

YAML_SUFFIXES = (".yaml", ".yml")
MAX_SUGGESTIONS = 20


def bundled_root() -> Path:
    """The parent of the bundled folders: inside an installed package, or a checkout's root."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def bundled_configs() -> dict[str, Path]:
    return _by_stem("configs", YAML_SUFFIXES)


def bundled_designs(spec: Spec | None = None) -> dict[str, Path]:
    """The paths of a model's bundled designs, by name. `spec` defaults to the default model."""
    if (files := (spec or read_spec()).design_files) and files.BUNDLED_FOLDER:
        return _by_stem(files.BUNDLED_FOLDER, (*YAML_SUFFIXES, *files.BUNDLED_SUFFIXES))
    return {}


def _by_stem(folder: str, suffixes: tuple[str, ...]) -> dict[str, Path]:
    paths = (bundled_root() / folder).iterdir()
    return dict(sorted((path.stem, path) for path in paths if path.suffix in suffixes))


def is_file(path: str | Path) -> bool:
    """Whether a path is a file or a pipe. Unlike Path.is_file, this never raises."""
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112


def find_file(name: str, folder: Path, bundled: Mapping[str, Path], what: str) -> Path:
    """The file at `name` from `folder`, or else the bundled file of that name."""
    path = folder / typed_path(name)
    if is_file(path):
        tidy = Path(os.path.normpath(path))
        # Through a symbolic link, `..` may lead elsewhere than it seems to.
        return tidy if tidy.resolve() == path.resolve() else path
    if name in bundled:
        return bundled[name]
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{shown(name)} is a folder. Give the path of a {what} file.")
    where = "" if folder == Path() else f" (looked for {printable(os.path.normpath(path))})"
    known = _similar_files(path, Path(name).parent)
    if not re.search(r"[/\\]", name):
        known += bundled
    advice = suggestion(name, known) if known else "check the path, and separate its folders with /"
    raise InputError(sentence(f"there is no {what} {shown(name)}{where}; {printable(advice)}"))


def _similar_files(path: Path, typed_folder: Path) -> list[str]:
    try:
        names = [each.name for each in path.parent.iterdir() if each.is_file()]
    except (OSError, ValueError):
        return []
    start = path.name[:2].lower()
    similar = sorted(name for name in names if name.lower().startswith(start))
    return [str(typed_folder / name) for name in similar[:MAX_SUGGESTIONS]]


def unused_copy(path: Path) -> list[str]:
    """A warning if `path` is bundled while `sweep init` has put a copy in the current folder."""
    if not path.is_relative_to(bundled_root()):
        return []
    copy = path.relative_to(bundled_root())
    if not copy.is_file() or copy.samefile(path):
        return []
    return [f"{path.stem} is the bundled file, not your copy. For that one, give its path: {copy}"]

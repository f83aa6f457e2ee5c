"""The bodies or arenas that a sweep names, each read once and given a unique name."""

import json
from itertools import count
from pathlib import Path

from sweep.config.bundled import YAML_SUFFIXES, bundled_designs, find_file, unused_copy
from sweep.config.entry import Entry, Source
from sweep.config.yaml_file import read_text, read_yaml, refuse_large
from sweep.errors import InputError, printable, shown
from sweep.models.spec import Design, Spec

STDIN = "stdin"


class Designs:
    """The designs that have been read so far, with their files and warnings."""

    def __init__(self, spec: Spec, inline_name: str) -> None:
        self.by_name: dict[str, Design] = {}
        self.entries: dict[str, Entry] = {}  # where each one's mapping was written
        self.numbers: dict[str, None] = {}  # an ordered set of the keys that can be swept
        self.files: list[Path] = []
        self.warnings: list[str] = []
        self.spec = spec
        self.inline_name = inline_name  # of a design that is written inside the config
        self.handed = ""  # the name of the design that a sweep with no config was handed
        self._names: dict[Path | str, str] = {}  # by file, or by the text of a mapping

    def add(self, entry: Entry) -> str:
        """Add the design that a path, a bundled name or a mapping stands for. Returns its name."""
        subject = self.spec.subject
        if isinstance(entry.value, dict):
            key = json.dumps(entry.value, sort_keys=True)
            if key not in self._names:
                self._names[key] = self._define(self.inline_name, entry)
            return self._names[key]
        if not isinstance(entry.value, str) or not entry.value:
            raise entry.error(f"{subject} is {shown(entry.value)}. Give the path of its file.")
        try:
            path = self.find(entry.value, entry.source.folder)
        except InputError as error:
            raise entry.located(error) from error
        return self.add_file(path)

    def find(self, name: str, folder: Path) -> Path:
        bundled = bundled_designs(self.spec)
        path = find_file(name, folder, bundled, self.spec.subject)
        if path == bundled.get(name):
            self.warnings += unused_copy(path)
        return path

    def add_file(self, path: Path, root: Entry | None = None) -> str:
        """`root` is the file's contents, if they have been read already."""
        key = path.resolve()
        if key not in self._names:
            self.files.append(path)
            stem = printable(path.stem)
            self._names[key] = name = self._define(stem, root or self._read(path))
            if name != stem:
                self.warnings.append(
                    f"The name {stem} is taken, so results call {printable(str(path))} {name}."
                )
        return self._names[key]

    def add_stdin(self, text: str) -> str:
        refuse_large(text, STDIN)
        if not (formats := self.spec.design_files):
            raise InputError(f"{STDIN}: model {self.spec.name} can't read it. Give a file.")
        return self._define(STDIN, Entry(formats.text_mapping(text, STDIN), Source(STDIN)))

    def _read(self, path: Path) -> Entry:
        if path.suffix.lower() in YAML_SUFFIXES or not (formats := self.spec.design_files):
            return read_yaml(path)
        return Entry(formats.file_mapping(path, read_text), Source(str(path), path.parent))

    def _define(self, stem: str, entry: Entry) -> str:
        mapping = entry.read(dict, self.spec.subject, "Describe it in lines of `key: value`.")
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(each for each in names if each not in self.by_name)
        try:
            if formats := self.spec.design_files:
                mapping, files = formats.inline_files(mapping, entry.source.folder)
                self.files += files
            self.by_name[name] = self.spec.design(name, mapping)
        except InputError as error:
            raise entry.located(error) from error
        self.entries[name] = entry
        self.numbers |= dict.fromkeys(self.by_name[name].numbers())
        return name

"""The results folder: its manifest, its Parquet shards, and how a sweep resumes in it.

A stored run is a point of a *grid* that `run` was given, or a *probe*, which a search has stored.

A file is written in `.sweep.staging/`, flushed and renamed, and a shard's summary goes last. So
trajectories without a summary are discarded. A summary records the checksum and the modification
time of its other files, which are checked again only when that time has changed. A summary that
lacks a newer column is read as if it had been rewritten. A manifest with no `id` is known by its
digest. Only the version of sweep that wrote `.sweep.checkpoints/` resumes from it.

The copies of the newest answer change at one instant, through symbolic links into `.sweep.switch/`.
An earlier release's answer, which lies only at the top, is copied to `answers/` at the next write.
A search that replaces the folder's results works in `.sweep.next/`. With `--overwrite` it renames
that to `.sweep.ready/`, which is read in place of the folder until it has been copied in.
"""

from sweep.store.answers import Draft
from sweep.store.destination import how_to_resume
from sweep.store.results import Results
from sweep.store.writer import Writer

__all__ = ["Draft", "Results", "Writer", "how_to_resume"]

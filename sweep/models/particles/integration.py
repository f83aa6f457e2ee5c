"""A block of runs on its way through time, with a census now and then."""

import math
from collections.abc import Sequence
from operator import itemgetter
from time import perf_counter
from typing import Any

import jax
import numpy as np

from sweep.models.backend import Columns
from sweep.models.particles import verdict
from sweep.models.particles.kernels.arrays import Inline
from sweep.models.particles.kernels.step import Stepper
from sweep.models.particles.launch import (
    Frame,
    blank_contacts,
    constants_of,
    first_capacity,
    first_state,
    frame_of,
)
from sweep.models.particles.measures import Reading
from sweep.models.particles.scales import cases
from sweep.models.particles.state import (
    LARGE,
    Array,
    Capacity,
    Constants,
    Energies,
    State,
    Structure,
)
from sweep.models.solver import Arrays, Integration, Launch, Processor

# Calls the compiled step for a block of runs, and grows its lists when they overflow.

GPU_GROUPS = 256  # of leaves, at once
HEADROOM = 1.5  # each new capacity is a program to compile


class Driver:
    """With more than one lane, every array has the lanes as its first axis."""

    def __init__(
        self, structure: Structure, frames: Sequence[Frame], lanes: int, processor: Processor
    ) -> None:
        self._structure, self._frames, self._lanes = structure, frames, lanes
        self._processor = processor
        constants = [constants_of(frame) for frame in frames]
        self._constants = self._block(constants)
        self._time_unit = frames[0].units.time
        self.blank = self._block(
            [first_state(it, structure, own) for it, own in zip(frames, constants, strict=True)]
        )

    def advance(self, state: State, steps: int, substeps: int, dt: float) -> State:
        """A list grows at the very step that overflows it, wherever the calls are cut."""
        while steps:
            stepper = self.stepper(state)
            reached = self._call(stepper, state, steps, substeps, dt)
            if (needed := _needed(reached)) is None or stepper.fits(needed):
                return reached
            sound = int(np.min(reached.steps) - np.min(state.steps)) - 1
            state = self._call(stepper, state, sound, substeps, dt)
            contacts = blank_contacts(self._structure.count, _grown(stepper.capacity, needed))
            state, steps = state._replace(contacts=self._block([contacts])), steps - sound
        return state

    def read(self, state: State) -> list[Reading]:
        stepper = self.stepper(state)
        if self._structure.count >= LARGE:
            energies = stepper.energies(self._processor, self._constants, state)
        else:
            program = self._processor.jit(_energies, stepper, self._lanes)
            energies = program(self._constants, state)
        fetched = jax.device_get((state._replace(contacts=None, attraction=None), energies))
        if self._lanes == 1:
            return [Reading.of(self._frames[0], *fetched)]
        return [
            Reading.of(frame, *jax.tree.map(itemgetter(lane), fetched))
            for lane, frame in enumerate(self._frames)
        ]

    def stepper(self, state: State) -> Stepper:
        capacity = first_capacity(self._structure.count)
        if state.contacts and len(state.contacts.lists) > 1:
            capacity = Capacity(*state.contacts.lists[1].others.shape[:-3:-1])
        return Stepper(self._structure, capacity, GPU_GROUPS if self._processor.is_gpu else 1)

    def save(self, state: State) -> Arrays:
        return {f"state{n}": np.asarray(leaf) for n, leaf in enumerate(jax.tree.leaves(state))}

    def restore(self, saved: Arrays) -> State:
        blanks, tree = jax.tree.flatten(self.blank)
        leaves = [saved[f"state{n}"] for n in range(len(blanks))]
        return self._processor.put(jax.tree.unflatten(tree, leaves))

    def _call(self, stepper: Stepper, state: State, steps: int, substeps: int, dt: float) -> State:
        counts = np.int32(steps), np.int32(substeps), np.float64(dt / self._time_unit)
        count, *each = self._processor.put(counts)
        if self._structure.count < LARGE:
            program = self._processor.jit(_advance, stepper, self._lanes)
            return program(self._constants, state, count, *each)
        for _ in range(steps):
            state = stepper.step(self._processor, self._constants, state, *each)
            if (needed := _needed(state)) is not None and not stepper.fits(needed):
                break
        return state

    def _block(self, trees: Sequence[Any]) -> Any:
        """The spare lanes repeat the runs."""
        if self._lanes == 1:
            return self._processor.put(trees[0])
        lanes = [trees[lane % len(trees)] for lane in range(self._lanes)]
        return self._processor.put(jax.tree.map(lambda *leaves: np.array(leaves), *lanes))


def _needed(state: State) -> Array | None:
    return state.contacts and np.asarray(state.contacts.needed).reshape(-1, 2).max(0)


def _grown(capacity: Capacity, needed: Array) -> Capacity:
    sizes = zip(capacity, needed, (32, 4), strict=True)
    return Capacity(
        *(old if new <= old else -(-int(HEADROOM * new) // unit) * unit for old, new, unit in sizes)
    )


def _advance(stepper: Stepper, lanes: int, *arguments: Any) -> State:
    advance = stepper.advance
    return (advance if lanes == 1 else jax.vmap(advance, (0, 0, None, None, None)))(*arguments)


def _energies(stepper: Stepper, lanes: int, constants: Constants, state: State) -> Energies:
    def energies(constants: Constants, state: State) -> Energies:
        return stepper.energies(Inline(), constants, state)

    return (energies if lanes == 1 else jax.vmap(energies))(constants, state)


CHUNK_SECONDS = 0.5
ROUNDING = 1e-6  # of a step


class ParticleIntegration(Integration):
    def __init__(
        self,
        structure: Structure,
        substeps: int,
        lanes: int,
        launch: Launch,
        processor: Processor,
        saved: Arrays | None,
    ) -> None:
        self._launch, self._substeps = launch, substeps
        self._frames = [frame_of(case, launch.dt) for case in cases(launch.runs)]
        self._driver = Driver(structure, self._frames, lanes, processor)
        self._due = verdict.census_times(structure.count, launch.duration)
        self._chunk = 1  # steps
        self._latest: tuple[float, list[Reading]] = (math.nan, [])
        if saved:
            self._state, self._steps = self._driver.restore(saved), int(saved["steps"])
            self._history, self._ends = saved["history"], saved["ends"]
        else:
            self._state, self._steps = self._driver.advance(self._driver.blank, 1, 0, launch.dt), 0
            self._history = np.empty((len(self._frames), 0, len(verdict.Census._fields)))
            self._ends = np.zeros(len(self._frames), int)  # a run's censuses, once it is decided

    @property
    def time(self) -> float:
        return self._steps * self._substeps * self._launch.dt

    def advance(self, time: float) -> bool:
        if self._ends.all():
            return True
        due = [*self._due[self._history.shape[1] :], math.inf][0]
        steps = self._whole_steps(min(time, due)) - self._steps
        if steps > 0:
            started, taken = perf_counter(), min(steps, self._chunk)
            self._state = self._driver.advance(self._state, taken, self._substeps, self._launch.dt)
            self._state.velocity.block_until_ready()
            self._steps += taken
            pace = taken / (perf_counter() - started)
            self._chunk = max(1, min(int(CHUNK_SECONDS * pace), 8 * self._chunk))
        elif due <= time:
            self._take_census(due)
        return steps <= 0 and due > time

    def observe(self, time: float, with_snapshot: bool) -> tuple[Columns, Columns]:
        """A run that has diverged has no more numbers."""
        readings = self._read(min(time, self.time) if self._ends.all() else time)
        readings = [each.from_outside(time) for each in readings]
        ended = (self._ends > 0) & (time > self._due[self._ends - 1])
        with np.errstate(all="ignore"):
            samples = _stacked([each.sample() for each in readings])
        snapshots = _stacked([each.snapshot() for each in readings]) if with_snapshot else {}
        for name, values in (samples | snapshots).items():
            if name != "group":
                values[ended] = np.nan
        return samples, snapshots

    def summarize(self) -> Columns:
        rows = zip(self._frames, self._history, self._ends, strict=True)
        duration = self._launch.duration
        columns = _stacked(
            [verdict.summary(it, log[: end or None], duration) for it, log, end in rows]
        )
        return columns | ({"settled": self._ends > 0} if self._launch.until else {})

    def save(self) -> Arrays:
        own = {"steps": np.array(self._steps), "history": self._history, "ends": self._ends}
        return {**self._driver.save(self._state), **own}

    def _whole_steps(self, time: float) -> int:
        return math.floor(time / (self._substeps * self._launch.dt) + ROUNDING)

    def _read(self, time: float) -> list[Reading]:
        """A shorter step goes the rest of the way, and is then forgotten."""
        if time != self._latest[0]:
            state, rest = self._state, time - self.time
            if (substeps := math.ceil(rest / self._launch.dt - 1e-3)) > 0:
                state = self._driver.advance(state, 1, substeps, rest / substeps)
            with np.errstate(all="ignore"):
                self._latest = time, self._driver.read(state)
        return self._latest[1]

    def _take_census(self, time: float) -> None:
        precision = self._launch.precision
        with np.errstate(all="ignore"):
            row = [[verdict.take_census(time, each, precision)] for each in self._read(time)]
            self._history = np.hstack([self._history, row])
            decided = [verdict.is_decided(log, self._launch.until) for log in self._history]
        self._ends = np.where((self._ends == 0) & decided, self._history.shape[1], self._ends)


def _stacked(rows: list[dict]) -> Columns:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}

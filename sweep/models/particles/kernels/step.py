"""Leapfrog with multiple time steps: many of contact for each of mutual gravity.

Gravity is held through its step, and its change is made up for in a kick at the end. In free flight
that is leapfrog exactly. Unlike the impulses of r-RESPA, it leaves a pile at rest.
"""

from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from sweep.models.particles.kernels import contact, gravity, neighbours
from sweep.models.particles.kernels.arrays import Inline, compensated, dot, inner, larger, stored
from sweep.models.particles.kernels.contact import strand_energy, strand_loads
from sweep.models.particles.kernels.neighbours import hilbert_order
from sweep.models.particles.state import (
    FEW,
    SPHERE,
    Array,
    Capacity,
    Constants,
    Contacts,
    Energies,
    Loads,
    Neighbours,
    State,
    Structure,
)
from sweep.models.solver import Processor

SORT_EVERY = 8  # steps of gravity. A stale order makes the tree slower, but no less right
LEEWAY = 0.45  # of the skin: a list holds until some particle has moved half of it


@dataclass(frozen=True)
class Stepper:
    """The methods that take a processor run on the host, or are traced with an `Inline` one."""

    structure: Structure
    capacity: Capacity
    groups: int  # of leaves, at once

    @property
    def searches(self) -> bool:
        return self.structure.touches and self.structure.count > FEW

    def fits(self, needed: Array) -> Array:
        return (needed <= np.array(self.capacity, np.int32)).all()

    def advance(
        self, constants: Constants, state: State, steps: Array, substeps: Array, dt: Array
    ) -> State:
        """So many steps, or up to the end of one in which a list overflows."""
        last = state.steps + steps
        return lax.while_loop(
            lambda it: (it.steps < last) & (self.fits(it.contacts.needed) if it.contacts else True),
            lambda state: self.step(Inline(), constants, state, substeps, dt),
            state,
        )

    def step(
        self, processor: Processor, constants: Constants, state: State, substeps: Array, dt: Array
    ) -> State:
        """One of gravity. With no substeps it only works out the forces, as a launch needs."""
        state = processor.jit(Stepper._move, self)(constants, state, substeps, dt)
        if not self.structure.attracts:
            return state
        pull = gravity.field(processor, self.groups, constants, state.position, state.order, False)
        light = state._replace(contacts=None)  # a program copies whatever it returns
        changed = processor.jit(_made_up)(constants, light, pull, substeps, dt)
        return changed._replace(contacts=state.contacts)

    def energies(self, processor: Processor, constants: Constants, state: State) -> Energies:
        potential = None
        if self.structure.attracts:
            position, order = state.position, state.order
            potential = gravity.field(processor, self.groups, constants, position, order, True)
        return Energies(potential, processor.jit(_elastic_energy, self.structure)(constants, state))

    def _move(self, constants: Constants, state: State, substeps: Array, dt: Array) -> State:
        state = self._substeps(constants, state, substeps, dt)
        order = state.order
        if order is not None:
            is_due = state.steps % SORT_EVERY == 0
            order = lax.cond(is_due, lambda: hilbert_order(state.position), lambda: state.order)
        return state._replace(order=order, steps=state.steps + 1)

    def _substeps(self, constants: Constants, state: State, count: Array, dt: Array) -> State:
        span = jnp.where(count > 0, dt, 0)
        count = jnp.maximum(count, 1)

        def substep(state: State) -> State:
            return self._substep(constants, state, span, dt)

        if not self.searches:
            return lax.fori_loop(jnp.int32(0), count, lambda _, state: substep(state), state)

        def is_stale(state: State) -> Array:
            assert state.contacts
            moved = state.position + state.velocity * dt - state.contacts.anchor
            beyond = (dot(moved, moved) > (LEEWAY * constants.skin) ** 2).astype(dt.dtype)
            return inner(beyond, 1) > 0

        def relisted(state: State) -> State:
            return state._replace(contacts=self._list(constants, state))

        # Loops in loops, and not a branch in each substep: under vmap a branch takes both ways.
        def until_stale(carry: tuple[Array, State]) -> tuple[Array, State]:
            first, state = carry
            state = lax.cond(is_stale(state), relisted, lambda state: state, state)
            return lax.while_loop(
                lambda it: (it[0] == first) | ((it[0] < count) & ~is_stale(it[1])),
                lambda it: (it[0] + 1, substep(it[1])),
                (first, state),
            )

        return lax.while_loop(lambda it: it[0] < count, until_stale, (jnp.int32(0), state))[1]

    def _list(self, constants: Constants, state: State) -> Contacts:
        position = state.position
        first, owners, further, needed = neighbours.find_neighbours(
            constants, position, self.capacity, self.groups
        )
        overlaps = partial(contact.pair_overlaps, self.structure, constants, position)
        lists = (
            Neighbours(None, first, overlaps(None, first)),
            Neighbours(owners, further, overlaps(owners, further)),
        )
        assert state.contacts
        return Contacts(lists, position, jnp.maximum(state.contacts.needed, needed))

    def _substep(self, constants: Constants, state: State, span: Array, dt: Array) -> State:
        """Kick, drift, kick. `span` is `dt`, or 0 at the launch."""
        before, state = state, _kicked(constants, state, span / 2)
        moved = compensated(state.position, state.residue, state.velocity * span)
        state = state._replace(position=stored(moved[0]), residue=moved[1])
        state = self._loaded(constants, state, before.position, dt)
        work = inner(before.loads.damping + state.loads.damping, state.velocity)
        if state.spin is not None:
            work += inner(before.loads.twist + state.loads.twist, state.spin)  # type: ignore[operator]
        taken = -work * span / 2
        dissipated = jnp.stack(compensated(state.dissipated[0], state.dissipated[1], taken))
        return _kicked(constants, state._replace(dissipated=dissipated), span / 2)

    def _loaded(self, constants: Constants, state: State, before: Array, dt: Array) -> State:
        structure, mass = self.structure, constants.mass[None]
        twist = None if state.spin is None else jnp.zeros_like(state.spin)
        loads = Loads(constants.gravity * mass, -constants.drag * mass * state.velocity, twist)
        deepest, lists = state.max_overlap, []
        for old in state.contacts.lists if state.contacts else ():
            touch, overlaps = contact.between_particles(structure, constants, state, old, dt)
            loads = _sum(loads, touch.loads, old.owners)
            if old.owners is None:
                deepest = larger(deepest, touch.deepest)
            else:
                deepest = deepest.at[old.owners].max(touch.deepest, mode="promise_in_bounds")
            lists.append(old._replace(overlaps=overlaps))
        if structure.walled:
            touch = contact.with_walls(constants, state, before, dt)
            loads = _sum(loads, touch.loads)
            deepest = larger(deepest, touch.deepest)
        if structure.stranded:
            loads = _sum(loads, strand_loads(constants, state))
        contacts = state.contacts and state.contacts._replace(lists=tuple(lists))
        return state._replace(loads=loads, contacts=contacts, max_overlap=deepest)


def _made_up(constants: Constants, state: State, pull: Array, substeps: Array, dt: Array) -> State:
    pull = jnp.where(constants.mobility[None] > 0, pull, 0)
    kick = (pull - state.attraction) * (substeps.astype(dt.dtype) * dt / 2)
    scale = dot(state.velocity, state.velocity) + constants.virial_speed**2
    max_kick = larger(state.max_kick, 2 * lax.sqrt(dot(kick, kick) / scale))
    return _sped_up(state, kick)._replace(attraction=pull, max_kick=max_kick)


def _elastic_energy(structure: Structure, constants: Constants, state: State) -> Array:
    lists = state.contacts.lists if state.contacts else ()
    squares = sum((each.overlaps**2).sum() / 2 for each in lists)  # a pair is listed twice
    if structure.walled:
        squares += (contact.wall_overlaps(constants, state.position) ** 2).sum()
    elastic = constants.stiffness * squares / 2
    return elastic + (strand_energy(constants, state) if structure.stranded else 0)


def _sum(loads: Loads, more: Loads, owners: Array | None = None) -> Loads:
    def added(old: Array, new: Array) -> Array:
        if new is None:
            return old
        return old + new if owners is None else old.at[:, owners].add(new, mode="promise_in_bounds")

    return Loads(*map(added, loads, more))


def _kicked(constants: Constants, state: State, span: Array) -> State:
    mobility, loads = constants.mobility[None], state.loads
    acceleration = (loads.elastic + loads.damping) * mobility
    if state.attraction is not None:
        acceleration += state.attraction
    spin = state.spin
    if spin is not None:
        spin += loads.twist * mobility * (span / SPHERE)
    return _sped_up(state, acceleration * span)._replace(spin=spin)


def _sped_up(state: State, change: Array) -> State:
    """Uncompensated, the small kicks of a fine step would be rounded away."""
    velocity, residue = compensated(state.velocity, state.velocity_residue, change)
    return state._replace(velocity=velocity, velocity_residue=residue)

"""The interface of a model (start with `model.py`), and a folder for each with its `MODEL`.

To add a model, copy `top` if it takes time steps, `ball` if it goes from event to event, or
`particles` if one run is a large array. Name it in `MODELS`, and bundle a config in `configs/`.
Test it against closed forms or an independent solver, and test that neither a run's neighbours nor
the sample rate change it, as `tests/ball/test_flight.py` does. A model knows nothing of results
folders or devices, and if other code needs its name, extend the interface instead. It has:

- a `Spec` (`spec.py`), with its parameters, columns, outcomes and events;
- a `Design`, which is parsed from a mapping and builds the subject. `design.py` makes one from a
  pydantic schema. One that has its own file formats, or is bundled, also has `DesignFiles`;
- `Dynamics` (`model.py`), or a `Solver` (`solver.py`), which writes JAX directly. Import a solver's
  modules only when a run starts, so that reports load no JAX;
- `MODEL`, a `Model`. That of a rigid body on a floor subclasses `RigidModel` in `rigid/`;
- optionally, panels for plots (`figure.py`) and a scene for replays (`scene.py`). A new kind of
  scene needs a painter in `sweep/replay/`. Snapshots with a `CloudScene` can also be exported.

Rules for `Dynamics`:

- `advance` and `observe` branch only with `xp.where`, or with `vectors.select_lazily` where a side
  has ten operations or more. `observe` covers the rest of a step without changing the state.
- A stepped model loops with `xp.fori_loop` to `end.step`, and an event-driven one with
  `xp.while_loop` to `end.time`. Every loop must end.
- Keep numbers in the constants, and only structure, such as a count of edges, in the `Dynamics`.
- An array that all runs share is a `Table`, which `xp.look_up` reads. The generated kernel unrolls
  per-run arrays, which have the methods of `Tracer` (`engine/kernels/fused/tracer.py`).
- A run that can't be done gets an outcome of its own and doesn't raise, since it shares its block.
  A trajectory that stops being finite has diverged. When in doubt, `settled` names no run.

A `Solver`'s buffers grow at the very step that overflows them, so that its results don't depend on
how time is cut into calls.

`sweep check` compares the outcome, the `categories`, the `fractions`, each count and each column
with a unit. It finds nearby launches by moving the parameters that have a unit.
"""

from importlib import import_module

from sweep.models.model import Model

MODELS = {
    "top": "sweep.models.top",
    "classic": "sweep.models.classic",
    "ball": "sweep.models.ball",
    "particles": "sweep.models.particles",
}


def load_model(name: str) -> Model:
    return import_module(f"{MODELS[name]}.model").MODEL

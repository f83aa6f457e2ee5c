"""The interface of a model (start with `model.py`), and a folder for each with its `MODEL`."""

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

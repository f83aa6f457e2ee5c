"""The models, and their interface (the files here). Each is a folder with a `model.MODEL`."""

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

"""The shape of the source: imports run down the list of packages, and folders stay small."""

import ast
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

LAYERS = [
    *("__main__", "cli", "__init__", "api", "page", "replay", "studies", "store", "report"),
    *("config", "engine", "plan", "models", "bodies", "environment", "inputs", "errors"),
]
SOURCE = Path(__file__).parents[1] / "sweep"
FILES = dict.fromkeys(sorted(file.relative_to(SOURCE) for file in SOURCE.rglob("*.py")))
MOST_FILES = 14  # in one folder, so that it can be taken in at a glance


@cache
def imports(file):
    return list(imported_names(file))


def imported_names(file):
    for node in ast.walk(ast.parse((SOURCE / file).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(file):
    return file.parts[0].removesuffix(".py")


def offenders(breaks_rule):
    return [
        (str(file), ".".join(name))
        for file in FILES
        for name in imports(file)
        if breaks_rule(file, name)
    ]


def test_no_folder_is_crowded():
    sources = (*FILES, *(file.relative_to(SOURCE) for file in SOURCE.rglob("*.jinja")))
    counts = Counter(file.parent for file in sources)
    assert [folder for folder, count in counts.items() if count > MOST_FILES] == []


def test_imports_run_down():
    assert not offenders(
        lambda file, name: name[0] == "sweep" and LAYERS.index(name[1]) < LAYERS.index(layer(file))
    )


def test_only_the_engine_and_a_solver_import_jax():
    solver = ("models", "particles", "kernels"), ("models", "particles", "integration.py")
    assert not offenders(
        lambda file, name: (
            name[0] == "jax" and layer(file) != "engine" and file.parts[:3] not in solver
        )
    )


def test_no_word_of_particles_outside_their_folder():
    outside = [file for file in FILES if file.parts[1:2] not in [("particles",), ("classic",)]]
    # classic is made of particles of its own.
    named = [file for file in outside if "particle" in (SOURCE / file).read_text("utf-8").lower()]
    assert named == [Path("models", "__init__.py")]


@pytest.mark.parametrize("model", ["top", "classic", "ball", "particles"])
def test_nothing_above_the_models_names_one(model):
    assert not offenders(
        lambda file, name: name[:3] == ["sweep", "models", model] and layer(file) != "models"
    )


def module(parts):
    """The file that an imported name lies in."""
    path = Path(*parts[1:])
    for each in (path, *path.parents):
        for file in (Path(f"{each}.py"), each / "__init__.py"):
            if file in FILES:
                return file


def test_there_is_no_circle():
    """Imports for type checking count too, and those inside functions."""
    graph = {file: {module(name) for name in imports(file) if name[0] == "sweep"} for file in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_a_model_takes_nothing_from_inside_another():
    models = {"top", "classic", "ball", "particles"}
    assert not offenders(
        lambda file, name: (
            name[:2] == ["sweep", "models"]
            and name[2] in models
            and file.parts[:2] != ("models", name[2])
        )
    )


@pytest.mark.parametrize("package", ["store", "report", "replay", "engine"])
def test_what_studies_share_imports_nothing_of_thresholds(package):
    assert not offenders(lambda file, name: layer(file) == package and "threshold" in name)

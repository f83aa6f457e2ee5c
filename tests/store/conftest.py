import pytest

from sweep.report.observer import Observer
from sweep.studies.run.study import RunStudy
from sweep.studies.study import Context

SMALL = {"duration": 0.2, "rpm": [1000, 2000], "tilt": [2, 5], "friction": 0.3, "restitution": 0.5}


class Runner(Observer):
    """Runs a small version of the main config in the test's own folder, and keeps the warnings."""

    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)

    def __call__(self, out=None, overwrite=False, **overrides):
        context = Context(self, out=out, overwrite=overwrite)
        return RunStudy("tippe", SMALL | overrides).run(context).computed


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Runner()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "results" / "tippe"

import shutil
from pathlib import Path

import pytest

import sweep
from sweep.studies.optimize import question, search
from sweep.studies.optimize.study import OptimizeStudy

TESTS = Path(__file__).parents[1]
NAMES = ("<img src=x onerror=alert(1)>", "=1+1")
DESCRIPTION = "</script><script>alert(2)</script>"
CAN = {"density": 1000, "shapes": [{"cylinder": {"name": "can", "radius": 0.01, "length": 0.01}}]}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private-folder")


@pytest.fixture(scope="session")
def tops(folder):
    """A sweep of two bodies with names that a browser and a spreadsheet would act on."""
    toy = (TESTS.parent / "bodies/tippe.yaml").read_text().partition("\n")[2]
    for name, density in zip(NAMES, (700, 650), strict=True):
        (folder / f"{name}.yaml").write_text(
            f"description: {DESCRIPTION}\ndensity: {density}\n{toy}"
        )
    config = {
        "body": [str(folder / f"{name}.yaml") for name in NAMES],
        "duration": 1.5,
        "parameters": {"rpm": "600:2400:450", "friction": [0.02, 0.1, 0.5], "drop": 0.005},
    }
    return sweep.run(config, out=folder / "tops")


@pytest.fixture(scope="session")
def page_of_tops(tops, folder):
    return tops.report(folder / "tops.html")


@pytest.fixture(scope="session")
def page_of_a_fit(folder):
    """Of a ball, as an earlier release stored it."""
    stored = shutil.copytree(TESTS / "fit/earlier-fit", folder / "fit")
    return sweep.Results(stored).report(folder / "fit.html")


@pytest.fixture(scope="session")
def page_of_a_design(folder):
    config = {"body": CAN, "duration": 0.01, "parameters": {"body.can.radius": [0.005, 0.02]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(question, "BUDGETS", (1, 100))
        patch.setattr(search, "FINALISTS", 1)
        patch.setattr(OptimizeStudy, "plot", lambda *_: None)
        goal = {"maximize": "body.inertia.axial", "require": "body.mass<=4 g", "budget": 12}
        found = sweep.optimize(config, out=folder / "design", **goal)
    return found.results.report(folder / "design.html")

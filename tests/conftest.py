import gc
import os
import shutil
from pathlib import Path

import pytest

CACHE = Path(__file__).parents[1] / ".pytest_cache"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")

gc.set_threshold(100_000)  # as the command does: scanning the imported objects is slow

# Before JAX is imported. Tests and the commands that they start share compiled programs, and a GPU.
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(CACHE / "jax")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_NUMPY_DTYPE_PROMOTION"] = "strict"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each core has a worker, and more threads only spin
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XDG_STATE_HOME"] = str(CACHE / "state")  # where saved files are recorded
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile sweep's source


def pytest_addoption(parser):
    parser.addoption("--trials", action="store_true", help="give every kernel its self-test")


@pytest.fixture(scope="session", autouse=True)
def _without_trials(pytestconfig):
    """A kernel's self-test against NumPy takes longer than compiling it, for each structure."""
    with pytest.MonkeyPatch.context() as patch:
        if not pytestconfig.getoption("trials"):
            patch.setattr("sweep.engine.machine.verify_once", lambda *_: None)
        yield


@pytest.fixture
def trials(monkeypatch):
    """Kernels get their self-test, as they do for a user."""
    from sweep.engine.kernels.trial import verify_once

    monkeypatch.setattr("sweep.engine.machine.verify_once", verify_once)


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        except Error as error:
            pytest.skip(f"{path} doesn't start: {error}")
        yield launched


@pytest.fixture
def opened(browser):
    """Opens a report with no network. Any request, dialog or error fails the test."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path):
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda it: it.type != "error" or faults.append(it))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda it: faults.append(it))
        page.on("request", lambda it: it.url.startswith(("file:", "blob:")) or faults.append(it))
        page.goto(path.as_uri())
        page.locator(".chart:not(.ready), .player:not(.ready)").first.wait_for(state="detached")
        return page

    yield open_page
    context.close()
    assert faults == []

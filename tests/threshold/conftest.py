import pytest

from sweep.config import load_sweep
from sweep.store.destination import Destination
from sweep.studies.study import Context
from sweep.studies.threshold.study import find_thresholds


@pytest.fixture
def search(tmp_path):
    """Find thresholds into tmp_path, from a config and its overrides as they are typed."""

    def find(config, overrides="", **options):
        sweep = load_sweep(config, overrides.split())
        destination = Destination.of(sweep, tmp_path)
        return find_thresholds(sweep, destination, Context(), **options)

    return find

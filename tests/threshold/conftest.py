import pytest

from sweep.store import Results
from sweep.studies.study import Context
from sweep.studies.threshold.stored import stored_thresholds
from sweep.studies.threshold.study import ThresholdStudy


@pytest.fixture
def search(tmp_path):
    """Find thresholds into tmp_path, from a config and its overrides as they are typed."""

    def find(config, overrides="", **options):
        ThresholdStudy(config, overrides.split(), **options).run(Context(out=tmp_path))
        return stored_thresholds(Results(tmp_path))[0]

    return find

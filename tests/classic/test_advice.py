from pathlib import Path

import pytest

from sweep.config import bundled_designs, load_design_sweep
from sweep.studies.run.study import RunStudy
from sweep.studies.study import Context
from validation.drive import findings_in

IOCCC = Path(__file__).parents[3] / "shared" / "ioccc"


def advised(paths):
    sweeps = (load_design_sweep(str(path)) for path in paths)
    advice = {each.name: each.model.advice(each.designs[each.name].build({})) for each in sweeps}
    return {name for name, sentences in advice.items() if "model=classic" in " ".join(sentences)}


def test_of_the_bundled_bodies_only_the_squat_top_is_sent_to_classic():
    assert advised(bundled_designs().values()) == {"tippe-squat"}


@pytest.mark.skipif(not IOCCC.is_dir(), reason="the IOCCC's drawings are absent")
def test_of_the_originals_drawings_those_that_need_classic_are_sent_there():
    assert advised(IOCCC.glob("*.txt")) == {"tippe-top", "tippe-top2", "egg"}


def test_a_report_names_the_drawing_that_failed_to_flip(tmp_path):
    changes = ["body=tippe-squat,tippe-drawn", "model=top", "rpm=750", "duration=0.5"]
    RunStudy("classic", changes).run(Context(out=tmp_path / "out"))
    advice = " ".join(findings_in(tmp_path / "out")[0].advice)
    assert advice.count("model=classic") == 1
    assert "tippe-squat" in advice and "tippe-drawn" not in advice

"""What version 4 of the saved state adds: trees of quotas, limits, the multifactor order, and eligibility."""

import json

import pytest

import gangsched as gs
from tests.persist.sample import SAMPLE_4, SEQUEL_4, go_on_2
from tests.persist.test_files import edited, fuzz, keys_of, load_bytes

DOCUMENT = json.loads(SAMPLE_4.read_bytes().partition(b"\n")[2])


def test_the_sample_is_read_and_goes_on_as_it_did():
    s = gs.load(SAMPLE_4)
    assert (s.min_runtime, s.limits, s.order.half_life) == (25, (gs.Limit(max_jobs=1, user="*"),), 50)
    assert s.quotas["x/a"].pools == {"model=h": gs.Quota(limit={"gpu": 8})}
    assert (s.job("second").after, s.job("timed").eligible, s.job("first").user) == (("first",), 70, "u")
    assert s.fair_shares() == pytest.approx({"x/a": 1 / 3, "x/b": 2 / 3, "new": 1})
    assert go_on_2(s) == json.loads(SEQUEL_4.read_text())


def test_a_loaded_scheduler_saves_as_it_was(tmp_path):
    gs.save(gs.load(SAMPLE_4), tmp_path / "state")
    assert (tmp_path / "state").read_bytes() == SAMPLE_4.read_bytes()


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        ("scheduler.jobs.1.after", [1], "does not come before it"),
        ("scheduler.jobs.0.after", [], "not eligible, but runs"),
        ("scheduler.quotas.x.parent", "x/a", "cycle"),
        ("scheduler.multifactor.half_life", 0, "half_life"),
        ("scheduler.min_runtime", -1, "min_runtime"),
    ],
)
def test_impossible_content_is_refused(tmp_path, keys, value, cause):
    with pytest.raises(ValueError, match=cause):
        load_bytes(tmp_path / "state", edited((keys_of(keys), value), sample=DOCUMENT, version=4))


def test_an_edited_file_is_refused_or_gives_a_sound_scheduler(tmp_path):
    assert 20 < fuzz(tmp_path / "state", 0, 300, DOCUMENT, 4) < 260

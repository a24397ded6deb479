"""What version 2 of the saved state adds. test_files.py has what both versions share."""

import json
import math

import pytest

import gangsched as gs
from tests.persist.sample import SAMPLE_2, SEQUEL_2, go_on_2
from tests.persist.test_files import edited, fuzz, keys_of, load_bytes

DOCUMENT = json.loads(SAMPLE_2.read_bytes().partition(b"\n")[2])


def test_the_sample_is_read_and_goes_on_as_it_did():
    s = gs.load(SAMPLE_2)
    assert (s.now, s.default_estimate, s.grow, s.backfill) == (20, 500, False, "conservative")
    assert dict(s.quotas) == {"a": gs.Quota({"gpu": 32}), "b": gs.Quota(limit={"gpu": 8})}
    assert s.usage("b") == {"gpu": 16}
    assert dict(s.reservations) == {
        "upgrade": gs.Reservation(range(8), 600, 700),
        "kept": gs.Reservation([11], 0, math.inf, teams=["c"]),
    }
    assert s.pending == ["patient", "urgent", "backdated", "wide", "undated", "held"]
    assert s.job("over") == gs.JobStatus("running", gs.Gang(2), 0, "b", 100, -50, -40, False, True, False)
    assert s.job("patient") == gs.JobStatus("waiting", gs.Gang(9), 9, None, 30, 20, None, True, False, False)
    assert [s.job(job).submitted for job in ("backdated", "undated")] == [-5, None]
    assert {job: len(placement) for job, placement in s.unconfirmed.items()} == {"elastic": 2}
    assert go_on_2(s) == json.loads(SEQUEL_2.read_text())


def test_a_loaded_scheduler_saves_as_it_was(tmp_path):
    gs.save(gs.load(SAMPLE_2), tmp_path / "state")
    saved = json.loads((tmp_path / "state").read_bytes().partition(b"\n")[2])
    saved["scheduler"]["jobs"] = [{"rank": 0.0} | job for job in saved["scheduler"]["jobs"]]  # The default.
    assert saved == DOCUMENT


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        ("default_estimate", -1, "default_estimate"),
        ("overdue", 9, "9 jobs are overdue, but there are only 8"),
        ("any_team", False, "those that have quotas"),
        ("quotas.z", {}, "those that have quotas"),
        ("reservations.upgrade.end", 600, "must end after it starts"),
        ("reservations.upgrade.start", "-inf", "start"),
        ("reservations.upgrade.nodes", "12", "unknown node 12"),
        ("reservations.kept.teams", ["z"], "unknown team"),
        ("reservations.", {"nodes": "0", "start": 0, "end": 1}, "length"),
        ("jobs.0.since", 0, "unknown field"),
        ("jobs.0.started", None, "lacks the time"),
        ("jobs.0.submitted", None, "lacks the time"),
        ("jobs.0.submitted", 1e300, "submitted"),
        ("jobs.0.ends", -41, "ends before it starts"),
        ("jobs.2.started", 0, "both waits and runs"),
        ("jobs.3.held", True, "is held, but has a claim"),
    ],
)
def test_impossible_content_is_refused(tmp_path, keys, value, cause):
    with pytest.raises(ValueError, match=cause):
        load_bytes(
            tmp_path / "state", edited((keys_of(f"scheduler.{keys}"), value), sample=DOCUMENT, version=2)
        )


def test_it_is_not_read_as_version_1(tmp_path):
    with pytest.raises(ValueError, match="unknown field"):
        load_bytes(tmp_path / "state", edited(sample=DOCUMENT, version=1))


def test_an_edited_file_is_refused_or_gives_a_sound_scheduler(tmp_path):
    assert 40 < fuzz(tmp_path / "state", 0, 300, DOCUMENT, 2) < 260

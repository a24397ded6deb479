"""What version 3 of the saved state adds: shares of a GPU, the rule for victims, and checkpoints."""

import json

import pytest

import gangsched as gs
from tests.persist.sample import SAMPLE_3, SEQUEL_3, go_on_2
from tests.persist.test_files import edited, fuzz, keys_of, load_bytes

DOCUMENT = json.loads(SAMPLE_3.read_bytes().partition(b"\n")[2])


def test_the_sample_is_read_and_goes_on_as_it_did():
    s = gs.load(SAMPLE_3)
    assert (s.policy, s.victims, s.usage("a")) == ("aligned", "least_lost", {"gpu": 1, "cpu": 3})
    assert s.job("thirds").gang == gs.Gang(3, {"gpu": gs.Share(1 / 3), "cpu": 1})
    devices = {job: placement.devices.tolist() for job, placement in s.running.items()}
    assert devices == {"thirds": [0, 1, 1], "roles": [0, 0, -1], "saved": [-1]}
    assert go_on_2(s) == json.loads(SEQUEL_3.read_text())


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        ("cluster.placements.0.roles.0.share", ["cpu", 5], "share of 'cpu'"),
        ("cluster.placements.0.roles.0.share", ["gpu", 0], ">= 1"),
        ("cluster.placements.0.roles.0.devices", [[0, 3, "0"]], "room"),
        ("cluster.placements.0.roles.0.devices", [[2, 3, "0"]], "room|device"),
        ("cluster.placements.0.roles.0.nodes", [[3, "0"]], "must list devices"),
        ("scheduler.gangs.0.share", ["gpu", 7], "gang"),
        ("scheduler.victims", "oldest", "victims"),
        ("scheduler.victims", None, "victims"),
    ],
)
def test_impossible_content_is_refused(tmp_path, keys, value, cause):
    with pytest.raises(ValueError, match=cause):
        load_bytes(tmp_path / "state", edited((keys_of(keys), value), sample=DOCUMENT, version=3))


def test_an_edited_file_is_refused_or_gives_a_sound_scheduler(tmp_path):
    assert 20 < fuzz(tmp_path / "state", 0, 300, DOCUMENT, 3) < 260

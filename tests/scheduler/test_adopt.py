"""Where `adopt` and `update` meet spares and claims. The state machines cover the rest."""

import pytest

import gangsched as gs


def test_a_spare_that_turns_out_to_be_busy_is_replaced():
    s = gs.Scheduler(gs.Cluster.uniform(4), spares=1)
    s.step(0)
    s.adopt("old", gs.Gang(1), s.cluster.health["spare"], started=0)
    s.step(1)
    assert str(s.cluster.health["spare"]) == "2"


@pytest.mark.parametrize(
    ("job", "gang", "cause"),
    [
        ("waiting", gs.Gang(2), "already been submitted"),
        ("new", gs.Gang(2, within="rack"), "topology"),
        ("new", gs.Gang(2, near="row"), "not a level"),
        ("new", gs.Gang(2, {"gpu": 9}), "no room"),
    ],
)
def test_a_refused_adoption_changes_nothing(tmp_path, job, gang, cause):
    s = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}, topology={"rack": 2}), spares=1)
    s.submit("waiting", gs.Gang(9))
    s.step(0)
    gs.save(s, tmp_path / "before")
    with pytest.raises(ValueError, match=cause):
        s.adopt(job, gang, [0, 3], started=0, team="new")
    gs.save(s, tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def preempting():
    s = gs.Scheduler(gs.Cluster.uniform(2, topology={"rack": 2}))
    s.submit("victim", gs.Gang(1))
    s.step(0)
    s.submit("urgent", gs.Gang(2, within="rack"), priority=1)
    assert [d.kind for d in s.step(1)] == ["stop"]
    s.stopped("victim")
    return s


def test_a_claim_lapses_when_one_of_its_nodes_moves_to_another_rack():
    s = preempting()
    s.cluster.update(gs.Node("n1", labels={"rack": "elsewhere"}))
    assert [d.job for d in s.step(2)] == ["victim"]
    assert s.explain("urgent").reason == "never"


def test_a_claim_lapses_when_its_room_is_adopted():
    s = preempting()
    s.adopt("old", gs.Gang(1), "n1", started=0, preemptible=False)
    assert s.step(2) == []
    assert s.explain("urgent").reason == "room"

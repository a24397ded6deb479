"""`gangsched.testing` passes a sound host, and catches unsound ones."""

import runpy

import pytest

import gangsched as gs
from gangsched import testing
from tests.support.samples import ROOT

MyHost = runpy.run_path(str(ROOT / "docs/examples/test_my_host.py"))["MyHost"]


def test_the_example_passes():
    testing.check_host(MyHost, examples=25)


class Forgetful(MyHost):
    def finish(self, job):
        self.scheduler.finish(job)


class Deaf(MyHost):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.fail = lambda node: None


class Dropping(MyHost):
    def members(self):
        return {job: nodes[:1] for job, nodes in self.started.items()}


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        pytest.param(Forgetful, "has finished", marks=pytest.mark.slow),
        pytest.param(Deaf, "failed nodes", marks=pytest.mark.slow),
        (Dropping, "it has 1 of its 2 members"),
    ],
)
def test_a_faulty_host_is_caught(host, cause):
    with pytest.raises(AssertionError, match=cause):
        testing.check_host(host)


def test_a_policy_that_fails_on_some_nodes_is_caught():
    with pytest.raises(ValueError, match="a score for each"):
        testing.check_policy(lambda view: view.nodes[:2])


@pytest.mark.parametrize(
    ("gang", "nodes", "cause"),
    [
        (gs.Gang(1), [0], "no room"),
        (gs.Gang(2, within="rack"), [1, 2], "within one domain"),
        (gs.Gang(1, selector="rack=none"), [1], "selector"),
        (gs.Gang(3, {"gpu": 4}), [1, 1, 1], "no room"),
        (gs.Gang(1), [9], "unknown node"),
    ],
)
def test_each_way_of_being_misplaced(gang, nodes, cause):
    cluster = gs.Cluster.uniform(4, {"gpu": 8}, topology={"rack": 2})
    with pytest.raises(AssertionError, match=f"job 'b' .*{cause}"):
        testing.assert_whole(cluster, {"a": gs.Gang(1), "b": gang}, {"a": [0], "b": nodes})


def test_what_the_core_places_is_whole():
    cluster = gs.Cluster.uniform(4, {"gpu": 8})
    gangs = {
        1: gs.Gang.of({"leader": gs.Gang(1, {"gpu": gs.Share(0.5)}), "workers": gs.Gang(9, min_size=2)}),
        2: gs.Gang(3, {"gpu": 2}),
    }
    placed = {job: cluster.place(gang) for job, gang in gangs.items()}
    members = {job: each.members for job, each in placed.items()}
    testing.assert_whole(cluster, gangs, members, devices={1: placed[1].devices})
    with pytest.raises(ValueError, match="give its devices"):
        testing.assert_whole(cluster, gangs, members)
    assert len(cluster.placements) == 2

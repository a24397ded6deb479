"""Running work is kept running, and evicted only as a last resort. There is no server."""

import pytest

from tests.kube.objects import (
    COSCHEDULING,
    EARLY,
    HOSTNAME,
    IGNORING_DISRUPTIONS,
    beside,
    budget,
    foreign,
    gang,
    job,
    member,
    node,
    nodes,
    pod,
    stateful_set,
    with_port,
)
from tests.kube.stage import Stage, date

restarts = pytest.mark.parametrize("restart", [False, True])


def running(size, spare=0, *, priority=0, **settings):
    return Stage(nodes(size + spare), **settings).add(gang("a", size, owner="Job", priority=priority)).run(2)


def replacement(size, index=0, **options):
    (new,) = gang("a", 1, minimum=size, first=index, owner="Job", **options)
    new["metadata"]["name"] = f"a-again-{index}"
    return [new]


def evicted(stage):
    return sorted(name for name, _ in stage.evictions)


def cordon(stage, name):
    return stage.put_nodes([node(name, unschedulable=True)])


@restarts
@pytest.mark.parametrize("priority", [10, 2000])
def test_a_failed_members_room_is_kept_for_its_replacement(restart, priority):
    stage = running(8, priority=1000).add([pod("small", priority=priority)]).end(["a-3"], "Failed")
    (stage.restart() if restart else stage).run(10)
    assert stage.add(replacement(8, 3, priority=1000)).run(60).bound("a-again") == {"a-again-3": "n3"}
    assert (stage.bound("small"), stage.evictions) == ({}, [])


def test_each_replacement_is_bound_as_it_comes():
    stage = running(4).add([pod("small")]).end(["a-0", "a-1"], "Failed").run()
    assert len(stage.add(replacement(4, 0)).run(5).bound("a-again")) == 1
    assert len(stage.add(replacement(4, 1)).run(60).bound("a-again")) == 2
    assert (stage.bound("small"), stage.evictions) == ({}, [])


def test_two_gangs_do_not_take_each_others_kept_room():
    stage = Stage([*nodes(2), *nodes(2, "z", labels={"pool": "z"})])
    picky = {"owner": "Job", "nodeSelector": {"pool": "z"}}
    stage.add(gang("b", 2, **picky)).run().add(gang("a", 2, owner="Job", priority=5)).run()
    cordon(stage.end(["a-0", "b-0"], "Failed"), "n0").add(replacement(2, priority=5)).run(5)
    assert stage.add(gang("b", 1, minimum=2, first=2, **picky)).run().bound("b-2") == {"b-2": "z0"}


def test_kept_room_gives_way_to_a_pod_that_another_scheduler_binds():
    stage = running(2, 1).end(["a-0"], "Failed").run().add([foreign("f", "n0", gpus=1)]).run()
    assert stage.add([pod("small", gpus=1)]).run().bound("small") == {"small": "n0"}
    assert stage.add(replacement(2)).run().bound("a-again") == {"a-again-0": "n2"}


def test_a_replacement_may_have_a_spare_and_the_queue_may_not():
    stage = Stage(nodes(3)).configure({"spares": 1}).add(gang("a", 2, owner="Job")).add([pod("small")]).run()
    cordon(stage, "n0").disrupt(["a-0"]).reap().add(replacement(2)).run()
    assert stage.bound() == {"a-1": "n1", "a-again-0": "n2"}


def test_a_replacement_preempts_before_its_gang_is_given_up():
    stage = running(2, 1, priority=5, preemption=True).add([pod("low", owner="Other")]).run()
    cordon(stage, "n0").disrupt(["a-0"]).reap().add(replacement(2, priority=5)).run(45)
    assert stage.reap().run().bound() == {"a-1": "n1", "a-again-0": "n2"}
    assert evicted(stage) == ["low"]


def test_a_replacement_is_not_held_back_by_a_limit_that_was_lowered():
    stage = running(2).configure(
        {"teams": {"t": {"namespaces": ["default"], "limit": {"nvidia.com/gpu": 8}}}}
    )
    assert stage.run().end(["a-0"], "Failed").add(replacement(2)).run().bound("a-again")


@pytest.mark.parametrize(
    ("spec", "evicts"),
    [
        ({"podFailurePolicy": IGNORING_DISRUPTIONS}, True),
        ({"backoffLimit": 15}, True),
        ({"backoffLimitPerIndex": 1}, True),
        ({}, False),
        ({"backoffLimitPerIndex": 0}, False),
        (
            {
                "podFailurePolicy": {
                    "rules": [
                        {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [1]}},
                        *IGNORING_DISRUPTIONS["rules"],
                    ]
                }
            },
            False,
        ),
    ],
)
def test_a_gang_is_given_up_only_if_its_job_survives_that(spec, evicts):
    stage = running(16).put("jobs", job("Job", 16, **spec))
    cordon(stage, "n0").disrupt(["a-0"]).reap().add(replacement(16)).run(100)
    assert len(stage.evictions) == 15 * evicts
    assert ["podFailurePolicy" in message for _, message in stage.events] == [True] * (not evicts)


def test_the_clock_waits_for_a_jobs_first_back_off():
    stage = running(2).put("jobs", job("Job", 2, podFailurePolicy=IGNORING_DISRUPTIONS))
    assert stage.end(["a-0"], "Failed").run(43).evictions == []
    assert evicted(stage.run(4)) == ["a-1"]


@restarts
def test_the_clock_waits_while_a_member_is_terminating(restart):
    stage = running(4, 2).disrupt(["a-1"], 30).run(1)
    (stage.restart() if restart else stage).run(30).reap().run(5)
    assert len(stage.add(replacement(4, 1)).run(60).bound()) == 4
    assert stage.evictions == []


def test_a_member_that_never_finishes_terminating_does_not_stop_the_clock():
    stage = running(2).disrupt(["a-1"], 30)
    assert stage.run(58).evictions == []
    assert evicted(stage.run(4)) == ["a-0"]


@pytest.mark.parametrize("owner", ["Job", None])
def test_a_new_leader_leaves_a_gang_alone_whose_pod_succeeded_and_was_deleted(owner):
    stage = Stage(nodes(4), evict_bare_pods=True).add(gang("a", 4, owner=owner)).run(2)
    stage.end(["a-0"]).run().delete(["a-0"]).run(5).restart().run(100)
    assert (len(stage.bound()), stage.evictions) == (3, [])
    stage.end(["a-1"], "Failed").run(2).add(gang("a", 1, minimum=4, first=4, owner=owner))
    assert stage.run().bound("a-4")


def test_a_new_leader_does_not_hold_an_old_failure_against_a_gang():
    stage = running(3).end(["a-0"], "Failed").run(2).add(replacement(3)).run(2)
    assert stage.delete(["a-1"]).run(40).restart().run(100).evictions == []


def pod_group_of_four(spare=0):
    stage = Stage(nodes(4 + spare)).put_group(COSCHEDULING, "a", 4)
    return stage.add([member(COSCHEDULING, "a", i, owner="Set") for i in range(4)]).run(2)


@restarts
def test_a_gang_that_is_scaled_down_is_left_alone(restart):
    stage = pod_group_of_four().put("stateful_sets", stateful_set("Set", 3)).add([pod("next")])
    stage.terminate(["a-3"]).run(2).end(["a-3"], "Failed").reap()  # The signal killed it.
    (stage.restart() if restart else stage).run(100)
    assert (stage.evictions, stage.bound("next")) == ([], {"next": "n3"})
    ((reason, message),) = stage.events
    assert (reason, "runs with 3 pods, below its minimum of 4" in message) == ("GangIncomplete", True)


@restarts
def test_a_gang_whose_minimum_is_raised_is_left_alone_and_its_new_pods_queue(restart):
    stage = pod_group_of_four().add([pod("first", priority=1)]).put_group(COSCHEDULING, "a", 6)
    stage.add([member(COSCHEDULING, "a", i, owner="Set") for i in (4, 5)])
    (stage.restart() if restart else stage).run(100)
    assert (stage.evictions, len(stage.events)) == ([], 1)
    assert sorted(stage.put_nodes(nodes(6)).run().bound()) == ["a-0", "a-1", "a-2", "a-3", "first"]
    assert len(stage.put_nodes(nodes(7)).run().bound("a")) == 6


def test_the_room_of_a_preemption_is_nominated_until_the_pods_are_bound():
    stage = running(2, preemption=True).add(gang("high", 2, priority=1)).run()
    ((key, plan),) = stage.nominator.items()
    assert (key.name, {pod.name: node for pod, node in plan}) == ("high", {"high-0": "n0", "high-1": "n1"})
    assert stage.reap().run().bound() == {"high-0": "n0", "high-1": "n1"}
    assert stage.nominator == {}


def test_a_new_leader_waits_for_the_old_ones_victims_and_takes_no_others():
    stage = running(2, 2, preemption=True).add(gang("b", 2, owner="Other", priority=1)).run()
    stage.add(gang("high", 2, priority=5)).run()
    stage.change(["a-0", "a-1"], "spec", priority=2).restart().run(5)
    assert evicted(stage) == ["a-0", "a-1"]
    assert len(stage.reap().run().bound("high")) == 2


def test_nobody_is_preempted_for_room_that_is_about_to_come_free():
    stage = running(2, 2, priority=3, preemption=True).add(gang("b", 2, owner="Other")).run()
    stage.terminate(["a-0", "a-1"]).add(gang("high", 2, priority=5)).run(5)
    assert (stage.evictions, stage.nominator) == ([], {})
    assert len(stage.delete(["a-0"]).run(2).reap().run().bound("high")) == 2
    assert stage.evictions == []


def test_a_victims_pod_that_is_stuck_keeps_only_its_own_room_in_the_end():
    stage = running(3, preemption=True).add(gang("high", 2, priority=1)).run().delete(["a-0", "a-1"])
    assert stage.run(55).bound("high") == {}
    assert len(stage.run(10).bound("high")) == 2


@pytest.mark.parametrize(("allowed", "evictions"), [(1, 0), (2, 0), (3, 3)])
def test_a_budget_lets_a_whole_victim_go_or_none_of_it(allowed, evictions):
    stage = running(3, preemption=True).put("budgets", budget("b", allowed, **{f"{EARLY}/name": "a"}))
    stage.make_ready(stage.bound()).add([pod("high", priority=1)]).run(3)
    assert len(stage.evictions) == evictions


@pytest.mark.parametrize("hindrance", ["budget", "refusal"])
@pytest.mark.parametrize("third", [False, True])
def test_of_several_victims_all_are_evicted_or_none(hindrance, third):
    stage = Stage(nodes(2 + third), preemption=True)
    stage.add([pod(name, owner="Job", labels={"kind": "v"}, priority=i) for i, name in enumerate("ab")])
    stage.add([pod("c", owner="Job", priority=2)] * third).run().make_ready(stage.bound())
    stage.put("budgets", budget("b", 1, kind="v")) if hindrance == "budget" else stage.refused.add("b")
    assert evicted(stage.add(gang("high", 2, priority=5)).run(3)) == ["a", "c"] * third


def test_a_partial_gang_is_not_half_evicted_past_a_budget():
    stage = running(3).put("budgets", budget("b", 1, **{f"{EARLY}/name": "a"}))
    stage.make_ready(stage.bound()).end(["a-0"], "Failed").run(100)
    assert (stage.evictions, ["budget b" in message for _, message in stage.events]) == ([], [True])


def test_a_partial_gang_does_not_take_room_that_is_claimed():
    stage = Stage(nodes(4), preemption=True).add(gang("a", 2, priority=9)).add([pod("v", owner="Job")]).run()
    stage.add(gang("high", 2, priority=5)).run()
    stage.remove_node("n0").delete(["a-0"]).add(gang("a", 1, minimum=2, first=2, priority=9)).run()
    assert sorted(stage.reap().run().bound()) == ["a-1", "high-0", "high-1"]


def test_a_partial_gang_keeps_clear_of_a_reservation():
    stage = running(2, 1)
    stage.configure({"reservations": {"work": {"nodes": ["n2"], "start": date(stage.now + 3600)}}})
    assert cordon(stage, "n0").disrupt(["a-0"]).reap().add(replacement(2)).run(5).bound("a-again") == {}


def test_an_evicted_gang_keeps_its_place_in_the_queue():
    stage = running(2, preemption=True).add(gang("later", 2)).add(gang("high", 2, priority=1)).run()
    stage.reap().run().add(gang("a", 2, first=2, owner="Job")).run()
    assert sorted(stage.delete(stage.bound()).run().bound()) == ["a-2", "a-3"]


@pytest.mark.parametrize("wait", [1, 60])
def test_a_new_leader_leaves_a_job_alone_that_lost_a_pod_and_was_later_scaled_down(wait):
    stage = running(3).put("jobs", job("Job", 3, podFailurePolicy=IGNORING_DISRUPTIONS))
    stage.end(["a-2"], "Failed").add(replacement(3, 2)).run()
    stage.put("jobs", job("Job", 2, podFailurePolicy=IGNORING_DISRUPTIONS)).terminate(
        ["a-again-2"]
    ).run().reap()
    assert stage.run(wait).restart().run(100).evictions == []


@restarts
def test_a_gang_that_is_scaled_up_again_with_no_room_is_left_alone(restart):
    stage = running(3).delete(["a-2"]).add([pod("next")]).run(60).add(replacement(3, 2))
    assert (stage.restart() if restart else stage).run(100).evictions == []


def test_a_gang_is_not_preempted_for_room_that_its_own_pod_is_leaving():
    stage = Stage(nodes(3), preemption=True).add(gang("v", 3, minimum=2, owner="Job")).run()
    stage.terminate(["v-2"]).run().add([pod("high", priority=5)]).run(3)
    assert (stage.reap().run().bound("high"), stage.evictions) == ({"high": "n2"}, [])


def test_a_lost_members_port_is_kept_too():
    options = with_port(80, gpus=8) | {"owner": "Job"}
    stage = (
        Stage(nodes(2)).add(gang("a", 2, **options)).run().add([pod("small", **with_port(80, gpus=0))]).run(1)
    )
    stage.end(["a-0"], "Failed").run(10).add(gang("a", 1, minimum=2, first=2, **options)).run(60)
    assert (stage.bound("a-2"), stage.bound("small"), stage.evictions) == ({"a-2": "n0"}, {}, [])


def test_a_pod_does_not_preempt_the_one_that_it_must_be_beside():
    stage = Stage(nodes(1), preemption=True).add([pod("v", owner="Job", labels={"app": "a"})]).run()
    stage.add([pod("high", priority=5, affinity=beside("podAffinity", HOSTNAME, app="a"))])
    assert stage.run(3).evictions == []


def test_nobody_is_preempted_for_a_repair_that_cannot_be_completed():
    stage = running(3, 1, priority=5, preemption=True).add([pod("low", owner="Other")]).run()
    cordon(cordon(stage, "n0"), "n1").disrupt(["a-0", "a-1"]).reap().add(replacement(3, 0, priority=5)).run(2)
    assert evicted(stage.add(replacement(3, 1, priority=5)).run(40)) == ["a-2"]


def test_a_gang_stays_if_one_of_its_indices_has_no_retry_left():
    stage = running(2).put("jobs", job("Job", 2, backoffLimitPerIndex=1))
    stage.pods["a-1"]["metadata"]["annotations"]["batch.kubernetes.io/job-index-failure-count"] = "1"
    cordon(stage.change(["a-1"], "status"), "n0").disrupt(["a-0"]).reap().add(replacement(2))
    assert stage.run(100).evictions == []


@pytest.mark.parametrize("owner", [None, "Job"])
def test_no_room_is_kept_for_a_replacement_that_will_not_come(owner):
    failed = job("Job", 2, backoffLimitPerIndex=0) | {"status": {"failed": 1, "failedIndexes": "0"}}
    stage = Stage(nodes(2)).add(gang("a", 2, owner=owner)).run().end(["a-0"], "Failed").put("jobs", failed)
    assert (stage.add([pod("next")]).run(40).bound("next"), stage.evictions) == ({"next": "n0"}, [])


def test_each_wave_of_a_job_starts_whole():
    first = job("Job", 2, completions=4) | {"status": {"succeeded": 2}}
    stage = running(2).end(["a-0", "a-1"]).put("jobs", first).add([foreign("f", "n0")])
    assert stage.add(replacement(2, 2)).run().add(replacement(2, 3)).run().bound("a-again") == {}
    assert len(stage.delete(["f"]).run().bound("a-again")) == 2

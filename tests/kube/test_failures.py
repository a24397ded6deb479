"""Whatever goes wrong, no node is overcommitted (the `kube` fixture checks) and no gang stays partly bound."""

import asyncio
import json
import signal
import time
from collections import Counter

import pytest
from aiohttp import web

from tests.kube.conftest import BUDGETS, NODES, PODS
from tests.kube.objects import EARLY, gang, nodes, pod
from tests.kube.proxy import Proxy, hang_up, refusal

pytestmark = pytest.mark.slow
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/gangsched"
TWO_AT_A_TIME = "--concurrency", 2


@pytest.fixture
def proxy(kube):
    with Proxy(kube.plane) as proxy:
        yield proxy


def half_bind(kube, proxy, *flags, spare=0, then=lambda call: None, kind="binding"):
    """Of gang `a` of 8, four requests of the kind have been answered and two are held."""
    kube.inspect_bindings()  # So that the dry runs show the whole plan.
    kube.add_nodes(nodes(8 + spare))
    kube.add_pods(gang("a", 8, owner="Job"))
    proxy.hold_after(kind, 4, then)
    replica = kube.start(*TWO_AT_A_TIME, *flags, url=proxy.url)
    kube.until(lambda: len(proxy.held) == 2)
    assert len(kube.bound()) == (4 if kind == "binding" else 0)
    return replica


def unused_node(proxy):
    """One that is in the plan, and that no binding has named yet."""
    planned, named = (
        {call.body["target"]["name"] for call in proxy.seen(kind)} for kind in ("rehearsal", "binding")
    )
    return min(planned - named)


def until_heard(kube, replica):
    """A pod that fits nowhere is explained only after the changes made before it have been seen."""
    kube.add_pods([pod("marker", gpus=9)])
    kube.until(lambda: "default/marker waits" in replica.log)


@pytest.mark.parametrize("rehearsals", [1, 20])
def test_bindings_are_rehearsed_bounded_by_uid_and_carry_the_plan(kube, proxy, rehearsals):
    async def slowly(call):
        await asyncio.sleep(0.03 * (call.kind in ("rehearsal", "binding")))

    proxy.rule = slowly
    if rehearsals > 1:
        kube.inspect_bindings()
    kube.add_nodes(nodes(40))
    kube.add_pods(gang("a", 20) + gang("b", 20))
    kube.start("--concurrency", 5, url=proxy.url)
    kube.until_bound("", 40)
    assert proxy.most_writes == 5
    pods = kube.pods()
    for name in "ab":
        calls = [call for call in proxy.calls if call.pod.startswith(name) and call.kind != "status"]
        assert [call.kind for call in calls] == ["rehearsal"] * rehearsals + ["binding"] * 20
        assert all(call.body["metadata"]["uid"] == pods[call.pod]["metadata"]["uid"] for call in calls)
        (record,) = {each["metadata"]["annotations"]["gangsched/plan"] for each in kube.pods(name).values()}
        assert json.loads(record).items() >= {"gang": name, "members": 20, "minimum": 20}.items()
    assert 403 not in {call.status for call in proxy.calls}


@pytest.mark.parametrize("status", [403, 500])
def test_one_refused_rehearsal_binds_nothing_and_holds_up_nobody(kube, proxy, status):
    async def rule(call):
        return refusal(status) if (call.kind, call.pod) == ("rehearsal", "a-3") else None

    proxy.rule = rule
    kube.inspect_bindings()
    kube.add_nodes(nodes(4))
    kube.add_pods(gang("a", 4))
    kube.start("--gang-timeout", 1, url=proxy.url)
    kube.until(lambda: "a-3" in {call.pod for call in proxy.calls})
    kube.add_pods(gang("b", 4))
    kube.until_bound("b", 4)
    assert not kube.bound("a")


def test_after_a_kill_the_gang_is_finished_ahead_of_a_higher_one(kube, proxy):
    half_bind(kube, proxy, "--lease-duration", 3).kill()
    kube.add_pods(gang("b", 4, priorityClassName="high"))
    kube.start()
    kube.until_bound("a", 8)
    assert not kube.bound("b")


def test_after_a_kill_a_gang_that_lost_its_room_is_evicted(kube, proxy):
    half_bind(kube, proxy, "--lease-duration", 3).kill()
    kube.add_pods([pod("other", schedulerName="other", nodeName=unused_node(proxy), owner="Job")])
    kube.start("--gang-timeout", 2)
    assert len(kube.bound("a")) == 4
    kube.until(lambda: not kube.bound("a"))
    assert len(kube.pods("a")) == 4
    assert kube.bound("other")
    assert kube.until(lambda: kube.events("GangIncomplete"))


def test_a_pod_recreated_in_the_middle_is_not_bound_by_the_old_plan(kube, proxy):
    half_bind(kube, proxy, spare=1)
    stale = proxy.held[0]
    kube.delete([stale.pod])
    kube.add_pods(gang("a", 1, minimum=8, first=int(stale.pod[2:])))
    proxy.release()
    kube.until_bound("a", 8)
    assert stale.status == 409


def test_a_pod_deleted_in_the_middle_frees_the_rest_after_the_timeout(kube, proxy):
    half_bind(kube, proxy, "--gang-timeout", 1)
    kube.add_pods(gang("b", 8))
    kube.delete([proxy.held[0].pod])
    released = time.monotonic()
    proxy.release()
    kube.until_bound("b", 8)
    assert not kube.pods("a")
    assert proxy.seen("eviction")[0].time > released + 1
    assert not any(call.request.method == "DELETE" for call in proxy.calls)


def test_a_pod_deleted_during_the_rehearsal_binds_nothing(kube, proxy):
    replica = half_bind(kube, proxy, kind="rehearsal")
    kube.delete([proxy.seen("rehearsal")[0].pod])
    until_heard(kube, replica)
    proxy.release()
    kube.until(lambda: "was deleted" in replica.log)
    assert not proxy.seen("binding")


LOSSES = {
    "deleted": lambda kube, node: kube.call("DELETE", f"{NODES}/{node}"),
    "not ready": lambda kube, node: kube.call(
        "PATCH",
        f"{NODES}/{node}/status",
        {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}},
    ),
    "taken": lambda kube, node: kube.add_pods([pod("other", schedulerName="other", nodeName=node)]),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_node_lost_in_the_middle_is_replaced(kube, proxy, loss):
    replica = half_bind(kube, proxy, spare=1)
    LOSSES[loss](kube, lost := unused_node(proxy))
    until_heard(kube, replica)
    proxy.release()
    assert lost not in kube.until_bound("a", 8).values()


def test_a_binding_is_not_sent_again_to_a_node_lost_meanwhile(kube, proxy):
    replica = half_bind(kube, proxy, "--gang-timeout", 2, then=lambda call: refusal(429))
    LOSSES["deleted"](kube, lost := proxy.held[0].body["target"]["name"])
    until_heard(kube, replica)
    proxy.release()
    kube.until(lambda: proxy.seen("eviction") and not kube.bound())
    assert [call.body["target"]["name"] for call in proxy.seen("binding")].count(lost) == 1


def test_retry_after_is_obeyed_by_every_kind_of_request(kube, proxy):
    refused = {}

    async def rule(call):
        key = call.kind, call.request.path
        if call.kind != "lease" and refused.setdefault(key, call) is call:
            return refusal(429, **{"Retry-After": "1"})
        return None

    proxy.rule = rule
    kube.add_nodes(nodes(8))
    kube.add_pods(gang("a", 8))
    kube.start(url=proxy.url)
    kube.until_bound("a", 8)
    again = [(call, refused.get((call.kind, call.request.path), call)) for call in proxy.calls]
    delays = [(call.kind, call.time - first.time) for call, first in again if call is not first]
    assert {kind for kind, _ in delays} >= {"nodes", "pods", "watch", "rehearsal", "binding"}
    assert min(delay for _, delay in delays) >= 1


def test_errors_and_lost_replies_end_in_one_binding_for_each_pod(kube, proxy):
    tries = Counter()

    async def rule(call):
        tries[key := (call.kind, call.request.path)] += 1
        if call.kind == "lease" or tries[key] > 3:
            return None
        if (call.kind, tries[key]) == ("binding", 3):
            await proxy.forward(call)
        return hang_up(call) if tries[key] == 3 else refusal((500, 503)[tries[key] - 1])

    kube.add_nodes(nodes(8))
    replica = kube.start(url=proxy.url)
    proxy.rule = rule
    kube.add_pods(gang("a", 8) + gang("b", 8))
    kube.until(lambda: "bound 8 pods" in replica.log)
    assert len({name[0] for name in kube.until_bound("", 8)}) == 1
    assert Counter(call.status for call in proxy.seen("binding")) == {None: 16, 201: 8, 409: 8}


@pytest.mark.parametrize("status", [403, 500])
def test_a_pod_that_can_never_be_bound_frees_the_rest(kube, proxy, status):
    async def rule(call):
        return refusal(status) if (call.kind, call.pod) == ("binding", "a-3") else None

    proxy.rule = rule
    kube.add_nodes(nodes(4))
    kube.add_pods(gang("a", 4, owner="Job"))
    kube.start("--gang-timeout", 2, url=proxy.url)
    kube.until(lambda: list(kube.pods()) == ["a-3"])
    plans = {call.body["metadata"]["annotations"]["gangsched/plan"] for call in proxy.seen("binding")}
    assert 2 <= len(plans) <= (4 if status == 403 else 2), "a new try must not restart the timeout"


def test_a_binding_that_was_given_up_cannot_land_late(kube, proxy):
    async def rule(call):
        return refusal(504) if (call.kind, call.pod) == ("binding", "a") else None

    proxy.rule = rule
    kube.add_nodes(nodes(1))
    kube.add_pods([pod("a")])
    kube.start("--gang-timeout", 0.2, url=proxy.url)
    kube.until(lambda: proxy.seen("binding"))
    kube.add_pods([pod("b", priorityClassName="high")])
    kube.until_bound("b", 1)
    for late in proxy.seen("binding")[:-1]:
        assert kube.call("POST", late.request.path, late.body, allow=[409]) is None


def test_a_pod_edited_while_it_is_bound_keeps_its_place(kube, proxy):
    replica = half_bind(kube, proxy)
    kube.call("PATCH", f"{PODS}/{proxy.held[0].pod}", {"metadata": {"labels": {"edited": "yes"}}})
    proxy.release()
    kube.until(lambda: "bound 8 pods" in replica.log)


def test_an_eviction_that_a_budget_refuses_is_tried_again(kube):
    kube.add_nodes(nodes(1))
    kube.add_pods(gang("a", 1, minimum=2, nodeName="n0", owner="Job") + gang("a", 1, minimum=2, first=1))
    kube.call("PATCH", f"{PODS}/a-0/status", {"status": {"phase": "Running"}})
    spec = {"minAvailable": 1, "selector": {"matchLabels": {f"{EARLY}/name": "a"}}}
    kube.call("POST", BUDGETS, {"metadata": {"name": "a"}, "spec": spec})
    replica = kube.start("--gang-timeout", 1)
    kube.until(lambda: "may not be evicted: 429" in replica.log, seconds=8)
    kube.call("DELETE", f"{BUDGETS}/a")
    kube.until(lambda: not kube.bound())


@pytest.mark.parametrize("expired", [False, True])
def test_what_changed_while_the_watches_were_closed_is_not_missed(kube, proxy, expired):
    async def rule(call):
        if call.kind == "watch" and len(proxy.held) < 2:
            await proxy.hold(call)
            gone = {"type": "ERROR", "object": {"kind": "Status", "code": 410}}
            return web.Response(text=json.dumps(gone) + "\n") if expired else None
        return None

    kube.add_nodes(nodes(3))
    kube.add_pods([pod("old", schedulerName="other", nodeName="n0")])
    kube.start(url=proxy.url)
    lists, proxy.rule = len(proxy.seen("pods")), rule
    proxy.close_watches()
    kube.until(lambda: len(proxy.held) == 2)
    kube.delete(["old"])
    kube.add_pods([pod("new", schedulerName="other", nodeName="n1")])
    kube.add_pods(gang("a", 2))
    proxy.release()
    assert set(kube.until_bound("a", 2).values()) == {"n0", "n2"}
    assert len(proxy.seen("pods")) == lists + expired


def test_a_broken_pod_group_api_holds_up_nothing_else(kube, proxy):
    async def rule(call):
        return refusal(503) if call.kind == "podgroups" else None

    proxy.rule = rule
    kube.add_nodes(nodes(2))
    kube.add_pods(gang("a", 2))
    kube.start(url=proxy.url)
    kube.until_bound("a", 2)


def test_a_restart_of_the_server_in_the_middle_is_survived(kube, proxy):
    replica = half_bind(kube, proxy, spare=2)
    kube.plane.stop("kube-apiserver")
    proxy.release()
    kube.plane.start_server()
    kube.add_pods(gang("b", 2))
    kube.until_bound("", 10)
    assert replica.process.poll() is None


def test_a_standby_writes_nothing_and_then_finishes_what_a_killed_leader_began(kube, proxy):
    leader = half_bind(kube, proxy, "--lease-duration", 3)
    with Proxy(kube.plane) as other:
        kube.start(url=other.url, wait=False)
        kube.until(lambda: len(other.seen("lease")) > 4)  # For longer than the lease lasts.
        assert {call.request.method for call in other.calls} == {"GET"}
        leader.kill()
        kube.until_bound("a", 8)
        assert len(other.seen("binding")) == 4
        assert kube.call("GET", LEASE)["spec"]["leaseTransitions"] == 1


def test_a_paused_leader_does_not_carry_on_with_its_plan(kube, proxy):
    paused = half_bind(kube, proxy, "--lease-duration", 3, kind="rehearsal")
    paused.process.send_signal(signal.SIGSTOP)
    kube.add_pods(gang("b", 8, priorityClassName="high"))
    kube.start()
    kube.until_bound("b", 8)
    proxy.release()
    polls = len(proxy.seen("lease"))
    paused.process.send_signal(signal.SIGCONT)
    kube.until(lambda: "no longer leading" in paused.log and len(proxy.seen("lease")) > polls + 3)
    assert not proxy.seen("binding")
    assert not kube.bound("a")


def test_a_leader_cut_off_from_the_lease_stops_and_later_resumes(kube, proxy):
    async def rule(call):
        return refusal(503) if call.kind == "lease" else None

    kube.add_nodes(nodes(1))
    replica = kube.start("--lease-duration", 3, url=proxy.url)
    proxy.rule = rule
    kube.until(lambda: "no longer leading" in replica.log)
    kube.add_pods([pod("a")])
    polls = len(proxy.seen("lease"))
    kube.until(lambda: len(proxy.seen("lease")) > polls + 2)
    assert not kube.bound()
    proxy.rule = None
    kube.until_bound("a", 1)


def test_on_sigterm_the_gang_in_hand_is_finished_and_the_lease_given_up(kube, proxy):
    replica = half_bind(kube, proxy, spare=1)
    replica.process.terminate()
    kube.until(lambda: "stopping" in replica.log)
    kube.add_pods([pod("late")])
    proxy.release()
    assert replica.process.wait(15) == 0
    assert set(kube.bound()) == set(kube.pods("a"))
    assert not kube.call("GET", LEASE)["spec"].get("holderIdentity")

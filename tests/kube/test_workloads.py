"""Jobs and StatefulSets under their real controllers, with a stand-in for the kubelet."""

import json
import re
import time

import pytest
import yaml

import gangsched as gs
from gangsched.cli import main
from tests.kube.conftest import BUDGETS, CLAIMS, DEPLOY, JOBS, NODES, PODS, SETS, VOLUMES, apply
from tests.kube.objects import (
    COSCHEDULING,
    GATED,
    GPU,
    HOSTNAME,
    IGNORING_DISRUPTIONS,
    VOLCANO,
    affinity,
    budget,
    claim,
    gang,
    job,
    member,
    mounting,
    node,
    nodes,
    pod,
    stateful_set,
    term,
    volume,
)

pytestmark = pytest.mark.slow
GRACE = {"terminationGracePeriodSeconds": 30}
modes = pytest.mark.parametrize("mode", ["bind", "gate"])


def begin(kube, mode, *flags):
    """Returns what makes a pod ours."""
    kube.run_workloads()
    if mode == "gate":
        kube.run_stock_scheduler()
    kube.start("--mode", mode, "--lease-duration", 3, *flags)
    return GRACE | (GATED if mode == "gate" else {})


def indexed(name, size, options, **spec):
    return job(name, size, template=gang(name, size, restartPolicy="Never", **options)[0], **spec)


def failures(kube, name):
    status = kube.call("GET", f"{JOBS}/{name}")["status"]
    return status.get("failed", 0), [each["type"] for each in status.get("conditions", ())]


@modes
def test_a_job_survives_a_workers_crash_beside_a_waiting_pod(kube, mode):
    kube.add_nodes(nodes(8))
    ours = begin(kube, mode, "--gang-timeout", 3)
    kube.call("POST", JOBS, indexed("a", 8, ours | {"priorityClassName": "high"}))
    before = kube.until_running("a", 8)
    kube.add_pods([pod("small", priorityClassName="low", **ours)])
    kube.until(lambda: kube.kubelet.end(kube.pods()[min(before)], 1))
    after = kube.until_running("a", 8)
    assert (len(before.keys() & after.keys()), kube.bound("small"), failures(kube, "a")) == (7, {}, (1, []))


def test_the_manuals_job_queues_again_after_a_drain(kube):
    guide = (DEPLOY.parent / "docs/guides/kubernetes.md").read_text()
    manifest = yaml.safe_load(re.search(r"```yaml\n(apiVersion: batch/v1.*?)```", guide, re.S)[1])
    kube.add_nodes(nodes(16, labels={"example.com/rack": "r"}))
    begin(kube, "bind", "--gang-timeout", 2)
    kube.call("POST", JOBS, manifest)
    kube.until_running("train", 16)
    kube.drain("n0")
    kube.until(lambda: not kube.bound() and len(kube.pods()) == 16, 60)
    kube.call("PATCH", f"{NODES}/n0", {"spec": {"unschedulable": False}})
    kube.until_running("train", 16)
    assert failures(kube, "train") == (0, [])


def test_a_stateful_set_outlasts_a_slow_stop_and_is_scaled_down_unharmed(kube):
    kube.add_nodes(nodes(6))
    ours = begin(kube, "bind", "--gang-timeout", 2)
    kube.call("POST", SETS, stateful_set("a", 4, annotations={"test/stops-in": "4"}, **ours))
    kube.until_running("a", 4)
    uids = {each["metadata"]["uid"] for each in kube.pods().values()}
    kube.evict("a-3")
    kube.until_running("a", 4)
    kube.call("PATCH", f"{SETS}/a", {"spec": {"replicas": 3}})
    (event,) = kube.until(lambda: kube.events("GangIncomplete"))
    assert "left alone" in event["message"]
    kube.until(
        lambda: json.loads(kube.pods()["a-0"]["metadata"]["annotations"]["gangsched/plan"])["minimum"] == 3
    )
    assert len(uids & {each["metadata"]["uid"] for each in kube.pods().values()}) == 3


def test_a_new_leader_leaves_a_finishing_job_alone(kube):
    kube.add_nodes(nodes(4))
    ours = begin(kube, "bind", "--gang-timeout", 1)
    kube.call("POST", JOBS, indexed("a", 4, ours, podFailurePolicy=IGNORING_DISRUPTIONS))
    first = min(kube.until_running("a", 4))
    kube.until(lambda: kube.kubelet.end(kube.pods()[first], 0))
    kube.until(lambda: kube.call("GET", f"{JOBS}/a")["status"].get("succeeded"))
    kube.delete([first])
    kube.replicas[0].kill()
    kube.start("--gang-timeout", 1)
    time.sleep(3)
    assert len(kube.running("a")) == 3


@modes
def test_the_room_of_a_preemption_goes_to_the_gang_and_not_to_the_stock_scheduler(kube, mode):
    kube.add_nodes(nodes(3))
    if mode == "bind":
        kube.run_stock_scheduler()
    ours = begin(kube, mode, "--preemption")
    slow = [
        gang("low", 1, minimum=3, first=i, owner="Job", annotations={"test/stops-in": str(2 * i)}, **ours)
        for i in range(3)
    ]
    kube.add_pods(each for (each,) in slow)
    kube.until_running("low", 3)
    kube.add_pods([pod("theirs", schedulerName="default-scheduler")])
    kube.add_pods(gang("high", 3, priorityClassName="high", **ours))
    nominated = kube.until(lambda: kube.pods()["high-2"]["status"].get("nominatedNodeName"))
    assert kube.until_running("high", 3)["high-2"] == nominated
    kube.until(lambda: not any(each["spec"].get("taints") for each in kube.call("GET", NODES)["items"]))
    assert kube.bound("theirs") == {}


def test_a_budget_that_allows_one_eviction_saves_the_whole_victim(kube):
    kube.add_nodes(nodes(3))
    ours = begin(kube, "bind", "--preemption")
    kube.call("POST", SETS, stateful_set("low", 3, **ours))
    kube.call("POST", BUDGETS, budget("low", 1, set="low"))
    kube.until(lambda: kube.call("GET", f"{BUDGETS}/low")["status"]["disruptionsAllowed"] == 1)
    kube.add_pods([pod("high", priorityClassName="high")])
    kube.until(lambda: "is not preempted" in kube.replicas[0].log and kube.told("high"))
    assert len(kube.running("low")) == 3


def test_a_policy_that_refuses_one_binding_keeps_the_whole_gang_unbound(kube):
    kube.inspect_bindings("request.name != 'a-2'")
    kube.add_nodes(nodes(4))
    kube.start()
    kube.add_pods(gang("a", 4))
    kube.until(lambda: "pod a-2 was refused" in kube.replicas[0].log)
    assert kube.bound() == {}


@pytest.mark.parametrize(("kind", "own_status"), [(VOLCANO, True), (VOLCANO, False), (COSCHEDULING, True)])
def test_a_pod_group_gets_its_status(kube, kind, own_status):
    def status():
        return kube.call("GET", f"/apis/{kind}/namespaces/default/podgroups/a").get("status", {})

    kube.install_groups(kind, status=own_status)
    kube.add_nodes(nodes(2))
    begin(kube, "bind")
    kube.add_group(kind, "a", 2)
    if kind == VOLCANO:
        kube.until(lambda: status().get("phase") == "Inqueue")
    kube.add_pods([member(kind, "a", i) for i in range(2)])
    kube.until(lambda: (status().get("phase"), status().get("running")) == ("Running", 2))


def test_a_namespace_gets_the_gate_and_its_jobs_the_failure_policy(kube):
    theirs = GRACE | {
        "schedulerName": "default-scheduler",
        "affinity": affinity(term(HOSTNAME, "NotIn", "n0"), {}),
    }
    manifest = indexed("a", 2, theirs)

    def tried(path, body):
        return kube.call("POST", f"{path}?dryRun=All", body)["spec"]

    for name in ("gate.yaml", "failure-policy.yaml"):
        assert len(list(apply(kube.plane, DEPLOY / name))) == 2
    kube.until(lambda: "podFailurePolicy" in tried(JOBS, job("b", 1)))
    assert "podFailurePolicy" not in tried(JOBS, manifest)
    assert "schedulingGates" not in tried(PODS, pod("b"))
    kube.call("PATCH", "/api/v1/namespaces/default", {"metadata": {"labels": {"gangsched/gate": "true"}}})
    kube.until(
        lambda: len(tried(PODS, pod("b", schedulingGates=[{"name": "other"}]))["schedulingGates"]) == 2
    )
    assert "schedulingGates" not in tried(PODS, pod("b", nodeName="n0")) | tried(
        PODS, pod("b", owner="DaemonSet")
    )
    kube.add_nodes(nodes(2))
    begin(kube, "gate")
    assert kube.call("POST", JOBS, manifest)["spec"]["podFailurePolicy"]["rules"][0]["action"] == "Ignore"
    kube.until(lambda: len(pods := kube.pods()) == 2 and "can never fit" in kube.told(min(pods)))
    kube.add_nodes([node("n2")])
    assert sorted(kube.until_running("a", 2).values()) == ["n1", "n2"]


def test_pods_that_kube_scheduler_will_not_bind_are_evicted_at_no_cost_to_their_job(kube):
    kube.add_nodes(nodes(2))
    ours = begin(kube, "gate", "--gang-timeout", 2)
    kube.call("POST", CLAIMS, claim("data"))
    policy = {"podFailurePolicy": IGNORING_DISRUPTIONS, "backoffLimitPerIndex": 1}
    kube.call("POST", JOBS, indexed("a", 2, ours | mounting("data"), **policy))
    (event,) = kube.until(lambda: kube.events("GangIncomplete"))
    assert "left unbound by kube-scheduler" in event["message"]
    kube.call("POST", VOLUMES, volume("v"))
    kube.call("PATCH", f"{CLAIMS}/data", claim("data", "v"))
    kube.add_nodes(nodes(2, "m"))
    kube.until_running("a", 2)
    assert failures(kube, "a") == (0, [])


def test_the_config_map_the_queue_and_the_history(kube, capsys, tmp_path):
    def queue(*flags):
        assert main(["kube", "queue", "--kubeconfig", str(kube.plane.kubeconfig("gangsched")), *flags]) == 0
        return capsys.readouterr()

    def config_events():
        return [each["reason"] for each in kube.call("GET", "/api/v1/namespaces/kube-system/events")["items"]]

    kube.add_nodes(nodes(4))
    assert "assumes the defaults" in queue().err
    begin(kube, "bind", "--history", tmp_path / "past.csv", "--backfill", "none")
    kube.configure(f"teams:\n  x: {{namespaces: [default], limit: {{{GPU}: 16}}}}")
    kube.until(lambda: "ConfigApplied" in config_events())
    kube.configure("teams: [")
    kube.until(lambda: "ConfigRefused" in config_events())
    kube.add_pods(gang("a", 2, activeDeadlineSeconds=3600))
    kube.until_running("a", 2)
    kube.add_pods(gang("b", 2, annotations={"test/runs-for": "1"}))
    kube.until(lambda: "It is expected to start at 2" in kube.told("b-0"))
    found = json.loads(queue("--json").out)
    assert [(g["name"], g["place"], g["waits_for"], bool(g["expected_start"])) for g in found["gangs"]] == [
        ("b", 1, "quota", True),
        ("a", None, None, False),
    ]
    assert (found["teams"][0]["usage"][GPU], len(found["notes"])) == (16, 1)
    assert re.search(rf"1 +default/b +waiting +x .*\nx +.*{GPU}=16", queue().out, re.S)
    kube.end(["a-0", "a-1"])
    kube.until(lambda: "default/b" in (tmp_path / "past.csv").read_text())
    assert list(gs.read_trace(tmp_path / "past.csv").job_id) == ["default/a", "default/b"]
    assert (
        main(["compare", str(tmp_path / "past.csv"), "--nodes", "4", "--policy", "best_fit,first_fit"]) == 0
    )

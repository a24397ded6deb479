"""The ConfigMap, the messages, the metrics, the listing and the history. There is no server."""

import pytest

import gangsched as gs
from gangsched.kube._deciding.history import History
from gangsched.kube._queue import listing
from tests.kube.objects import COSCHEDULING, GPU, foreign, gang, job, member, node, nodes, pod, stateful_set
from tests.kube.stage import Stage, date

TEAMS = {
    "teamLabel": "team",
    "teams": {
        "lab": {"guaranteed": {GPU: 32}},
        "x": {"parent": "lab", "guaranteed": {GPU: 16}, "namespaces": ["home"]},
        "y": {"parent": "lab", "guaranteed": {GPU: 16}, "limit": {GPU: 24}},
    },
}


def lone(prefix, count, team=None, **options):
    return [
        pod(f"{prefix}{i}", owner=prefix, labels={"team": team} if team else {}, **options)
        for i in range(count)
    ]


def test_a_short_pod_runs_beside_a_gang_that_waits_for_another_schedulers_pod():
    stage = Stage(nodes(16)).add([foreign("f", "n0", gpus=1)]).add(gang("a", 16, cpu=64))
    stage.add([pod("short", gpus=0, cpu=1, activeDeadlineSeconds=60), pod("endless", gpus=0, cpu=1)]).run()
    assert sorted(stage.bound()) == ["f", "short"]
    assert "expected" not in stage.said()["a"]


@pytest.mark.parametrize(("deadline", "jumps"), [(50, True), (500, False)])
def test_a_jobs_own_deadline_is_its_estimate(deadline, jumps):
    stage = Stage(nodes(2)).add([pod("a", activeDeadlineSeconds=100)]).run().add(gang("b", 2))
    stage.add([pod("c", owner="Job")]).run().put("jobs", job("Job", 1, activeDeadlineSeconds=deadline))
    assert bool(stage.run().bound("c")) == jumps


def test_the_metrics_count_waiting_gangs_by_cause():
    stage = Stage(nodes(1)).add(gang("a", 1, minimum=2) + gang("b", 2) + [member(COSCHEDULING, "c", 0)])
    stage.add([pod(name, resourceClaims=[{"name": "x"}]) for name in "de"]).run()
    value = stage.metrics.registry.get_sample_value
    expected = {"pods": 1, "room": 1, "podgroup": 1, "constraint": 2, "volume": 0}
    assert {cause: value("gangsched_gangs_pending", {"cause": cause}) for cause in expected} == expected
    assert value("gangsched_gangs_waiting") == 5
    stage.delete(stage.pods).run()
    assert value("gangsched_gangs_waiting") == 0


@pytest.mark.parametrize(
    ("kind", "controller", "labels", "words"),
    [
        (
            "stateful_sets",
            stateful_set("Set", 4, policy="OrderedReady"),
            {},
            "podManagementPolicy is OrderedReady",
        ),
        ("jobs", job("Set", 1), {}, "No more will come from Job Set"),
        ("jobs", job("Set", 1), {"jobset.sigs.k8s.io/jobset-name": "a"}, "a JobSet's dependsOn"),
        ("jobs", job("Other", 1), {"training.kubeflow.org/job-role": "worker"}, "launcherCreationPolicy"),
    ],
)
def test_the_message_names_why_no_more_pods_come(kind, controller, labels, words):
    stage = Stage(nodes(4)).put(kind, controller).add(gang("a", 1, minimum=4, owner="Set", labels=labels))
    assert words in stage.run().said()["a"]


def test_only_a_gang_that_more_nodes_would_help_is_unschedulable():
    stage = Stage(nodes(4)).configure(TEAMS).add(gang("few", 1, minimum=2) + gang("big", 5))
    stage.add(gang("over", 4, labels={"team": "y"})).run()
    assert stage.reasons() == {"few": "WaitingForGang", "big": "Unschedulable", "over": "WaitingForGang"}


def test_teams_reclaim_their_guarantees_and_keep_to_their_limits():
    stage = Stage(nodes(4), preemption=True).configure(TEAMS).add(lone("y", 4, "y")).run()
    assert len(stage.bound()) == 3
    stage.add(lone("x", 2, "y"), "home").run().reap().run()  # The namespace comes before the label.
    assert sorted(stage.bound()) == ["x0", "x1", "y0", "y1"]
    assert "names no known team" in stage.add(lone("z", 1, "z")).run().said()["z0"]


def test_an_edit_takes_effect_at_once_and_stops_nothing():
    stage = Stage(nodes(4)).add(lone("a", 2, "y")).run().configure({"spares": ["n2", "n3", "later"]})
    assert stage.add(lone("b", 2, "y")).run().put_nodes(nodes(1, "m")).run().bound("b") == {"b0": "m0"}
    assert len(stage.configure(TEAMS).run().bound()) == 3
    assert len(stage.configure("").run().bound()) == 4


def test_a_reservation_and_a_default_estimate():
    stage = Stage(nodes(2, labels={"pool": "x"}))
    window = {"selector": "pool=x", "start": date(stage.now + 3600), "end": "2001-09-09T05:00:00+01:00"}
    stage.configure({"reservations": {"work": window}, "defaultEstimate": "2h"})
    stage.add([pod("long"), pod("short", activeDeadlineSeconds=600)]).run()
    assert list(stage.put_nodes(nodes(3, labels={"pool": "x"})).run().bound()) == ["short"]
    assert "'work', which ends at 2001-09-09 04:00 UTC" in stage.said()["long"]
    assert stage.said()["long"].endswith("It is expected to start at 2001-09-09 04:00 UTC.")
    assert stage.configure({"reservations": {"work": window}, "defaultEstimate": "30m"}).run().bound("long")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("spares: [", "config.yaml, row"),
        ("- 1", "must be a mapping"),
        ("spare: 1", "unknown field `spare`"),
        ("spares: -1", "spares must be at least 0"),
        ("spares: 1\nspares: 2", "spares"),
        ("spares: 1\n---\nspares: 2", "one YAML document"),
        ("defaultEstimate: soon", "defaultEstimate: 'soon' is not a time"),
        ("teams: {a: {guarantee: {cpu: 1}}}", "team 'a': "),
        ("teams: {a: {limit: {gpu: 8}}}", "no node has the resource 'gpu'"),
        ("teams: {a: {limit: {cpu: many}}}", "'many'"),
        ("teams: {a: {parent: b}}", "'b', which is not defined"),
        ("teams: {a: {namespaces: [n]}, b: {namespaces: [n]}}", "already that of team 'a'"),
        ("reservations: {'': {start: 2027-01-02T00:00:00Z}}", "its name"),
        ("teams: {'': {}}", "its name"),
        ("reservations: {r: {start: '2027-01-01 08:00'}}", "needs a zone"),
        ("reservations: {r: {start: 2027-01-02T00:00:00Z, end: 2027-01-01T00:00:00Z}}", "reservation 'r': "),
        ("reservations: {r: {start: 2027-01-02T00:00:00Z, teams: [a]}}", "no team 'a'"),
        ("reservations: {r: {start: 2027-01-02T00:00:00Z, selector: 'a b'}}", "selector 'a b'"),
    ],
)
def test_a_bad_edit_is_refused_and_the_last_good_one_stays_for_a_new_leader_too(text, words):
    stage = Stage(nodes(2)).configure({"spares": 1}).run().configure(text).add(lone("a", 2)).run(2)
    (applied, _), (refused, message) = stage.events
    assert (applied, refused) == ("ConfigApplied", "ConfigRefused")
    assert words in message
    assert len(stage.restart().run().bound()) == 1
    assert stage.metrics.registry.get_sample_value("gangsched_config_refused") == 1


def test_the_listing():
    stage = (
        Stage(nodes(2))
        .configure(TEAMS)
        .add(gang("a", 2, labels={"team": "y"}, activeDeadlineSeconds=600))
        .run()
    )
    stage.add(gang("few", 1, minimum=2)).add(gang("b", 2, activeDeadlineSeconds=60)).add([pod("c")], "other")
    stage.restart().host.take_stock()
    found = listing(stage.host)
    rows = [(g["name"], g["place"], g["state"], g["waits_for"], g["expected_start"]) for g in found["gangs"]]
    assert rows == [
        ("b", 1, "waiting", "room", "2001-09-09T01:56:41Z"),
        ("c", 2, "waiting", "room", "2001-09-09T01:57:41Z"),
        ("few", None, "waiting", "pods", None),
        ("a", None, "running", None, None),
    ]
    assert "behind gang default/b" in found["gangs"][1]["message"]
    assert {team["name"]: team["usage"].get(GPU) for team in found["teams"]} == {
        "lab": 16,
        "x": None,
        "y": 16,
    }
    assert stage.work == []


def test_the_history_replays_as_it_happened(tmp_path):
    stage = Stage(nodes(3), history=tmp_path / "past.csv", preemption=True).configure(TEAMS)
    stage.add(gang("a", 2, minimum=3, cpu=4, labels={"team": "y"}, activeDeadlineSeconds=50))
    stage.add(gang("a", 1, minimum=3, first=2, gpus=0, cpu=1, activeDeadlineSeconds=50)).run()
    stage.add(gang("b", 6, gpus=4, priority=-2)).add([pod("c", gpus=0, cpu="0.5", priority=-3)]).run(20)
    stage.end(stage.bound("a")).run(7).restart().run(3).end(stage.bound()).run(5)
    stage.end(stage.bound()).run().restart().run()
    trace = gs.read_trace(tmp_path / "past.csv")
    assert list(trace.job_id) == ["default/a", "default/b", "default/c"]
    assert (list(trace.team), trace.priority.tolist()) == (["y", "", ""], [0, -2, -3])
    cluster = gs.Cluster.uniform(3, {"gpu": 8, "cpu": 64, "memory": "512Gi"})
    assert gs.simulate(cluster, trace, preemption=False).wait.tolist() == [0, 20, 0]
    assert (trace.recorded_start - trace.submit).tolist() == [1, 21, 0]


def test_a_preempted_run_is_not_history(tmp_path):
    stage = (
        Stage(nodes(1), history=tmp_path / "past.csv", preemption=True).add([pod("low", owner="Job")]).run(2)
    )
    stage.add([pod("high", priority=1)]).run().reap().run(2).end(["high"]).run()
    assert list(gs.read_trace(tmp_path / "past.csv").job_id) == ["default/high"]


def test_the_history_is_not_added_to_another_file(tmp_path):
    (path := tmp_path / "notes.csv").write_text("a,b\n")
    with pytest.raises(ValueError, match="something other than a history"):
        History(path)


def test_settings_outlast_the_nodes_and_resources_that_they_name():
    window = {"nodes": ["n7"], "start": "2001-01-01T00:00:00Z", "teams": ["x"]}
    stage = Stage().configure(TEAMS | {"spares": ["n0"], "reservations": {"r": window}}).run()
    stage.put_nodes(nodes(2, gpus=0)).add(lone("a", 1, "y", gpus=0, cpu=1) + lone("b", 1, "y")).run()
    assert stage.restart().run().bound() == {"a0": "n1"}
    assert stage.remove_node("n0").run().put_nodes([node("n7"), node("n8")]).run().bound("b") == {"b0": "n8"}


@pytest.mark.parametrize(
    "text", ["\ufeffspares: 1\r\n", "---\n# Ours.\nspares: '1'\nteams:\n...\n", '{"spares": 1}']
)
def test_a_config_as_people_save_it(text):
    assert len(Stage(nodes(2)).configure(text).add(lone("a", 2)).run().bound()) == 1


def test_a_gang_runs_on_when_its_team_is_removed():
    stage = Stage(nodes(1)).configure(TEAMS).add(lone("a", 1, "y")).run()
    stage.configure({"teamLabel": "team", "teams": {"other": {}}}).add(lone("b", 1)).run().restart().run()
    assert list(stage.bound()) == ["a0"]

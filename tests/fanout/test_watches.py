import pickle

import pytest

import gangsched as gs
from gangsched import fanout
from gangsched.fanout import Watch, event_cost, job_start

# In protobuf: a pod as it is created, bound, being started and running.
CREATED, ON_NODE = 3470, 3527 + 4830 + 5120


def cost(event, nodes, watch, **options):
    return event_cost(event, nodes, [watch], **options)[watch.name]


def test_a_job_start_under_each_scope():
    watches = [
        Watch("pods", range(7500), name="all"),
        Watch("pods", range(7500), "own_node", name="own"),
        Watch("pods", range(1000), "own_node", name="some"),
        Watch("pods", range(10), "namespace=ml,app in (train)", name="team"),
        Watch("pods", range(10), "namespace=web", name="other"),
        Watch("pods", range(7500), relays=5, name="relayed"),
        Watch("nodes", range(7500)),
    ]
    costs = job_start(7500, 2000, watches, labels={"namespace": "ml", "app": "train"})
    assert {name: each.bytes for name, each in costs.items()} == {
        "all": 7500 * 2000 * (CREATED + ON_NODE),
        "own": 2000 * ON_NODE,
        "some": 1000 * ON_NODE,
        "team": 10 * 2000 * (CREATED + ON_NODE),
        "other": 0,
        "relayed": 5 * 2000 * (CREATED + ON_NODE),
        "nodes": 0,
    }
    assert costs["relayed"].delivered_bytes == costs["all"].bytes
    assert isinstance(costs["all"], fanout.Traffic)


def test_a_rollout_grows_as_the_square_of_the_nodes_unless_it_is_watched_by_node():
    def growth(scope):
        small, large = (cost("rollout", n, Watch("pods", range(n), scope)).bytes for n in (100, 1000))
        return large / small

    assert (growth("all"), growth("own_node")) == (100, 10)


def test_a_lost_server_s_watchers_list_in_pages_from_the_others():
    watch = Watch("secrets", range(100), objects=1200, object_bytes=1000, compression=0.25)
    lists = cost("server_loss", 100, watch).lists
    assert (lists.events, lists.bytes) == (20 * 3, 20 * round((1200 * 1000 + 3 * 37) / 4))
    assert lists.by_server.events.tolist() == [0, 15, 15, 15, 15]


def test_a_small_page_is_not_compressed():
    watch = Watch("secrets", [0], objects=100, object_bytes=1000, encoding="json")
    assert cost("server_loss", 1, watch).lists.bytes == 100_086


@pytest.mark.parametrize(("scope", "events"), [("all", 4 * 200), ("own_node", 200)])
def test_a_custom_kind_is_written_steadily(scope, events):
    watch = Watch("widgets.example.com", range(4), scope, object_bytes=700, writes_per_second=2)
    result = fanout.count([], fanout.Changes([0, 100], 0, "heartbeat"), watches=[watch]).watches
    assert (result.events, result.bytes) == (events, 700 * events)


def test_a_watch_survives_a_pickle():
    watch = Watch("pods", "0-9", "own_node", relist_seconds=30)
    assert pickle.loads(pickle.dumps(watch)) == watch


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Watch("pod", [0]), "pods.*custom kind needs object_bytes"),
        (lambda: Watch("pods", [0], "own-node"), "scope must be 'all', 'own_node' or"),
        (lambda: Watch("pods", [0], relist_seconds=0), "relist_seconds"),
        (lambda: Watch("pods", [0], encoding="cbor"), "encoding"),
        (lambda: job_start(10, 1, [Watch("pods", [10])]), "names node 10"),
        (lambda: job_start(10, 1, [Watch("pods", [0])] * 2), "two watches are named 'pods'"),
        (lambda: event_cost("node_leave", 10, [], count=11), "count"),
        (lambda: fanout.count([], fanout.Changes(0, 5, "server_loss"), nodes=9), "change 0: .*server"),
        (lambda: fanout.count([], fanout.Changes(0, 0, "pod_start", 1), nodes=1), "change 0: .*workload"),
        (lambda: job_start(10**6, 10**4, [Watch("pods", range(10**6), object_bytes=2**31 - 1)]), r"2\*\*63"),
    ],
)
def test_what_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_replay_costs_its_jobs_what_their_events_do():
    result = gs.simulate(gs.Cluster.uniform(8), gs.Trace([0, 0], [600, 300], [4, 2]))
    watches = [Watch("pods", range(8), name="all"), Watch("pods", range(3), "own_node", name="own")]
    found = fanout.replay(result, watches=[*watches, Watch("leases", [0], relist_seconds=250)])[
        "slices"
    ].by_watch
    for cause, event in (("job starts", "job_start"), ("job ends", "job_end")):
        for name, each in event_cost(event, 8, watches, count=6).items():
            assert found[name][cause] == each.bytes
    assert found["leases"]["heartbeats and status"] == 8 * 60 * 513
    assert found["leases"]["lists"] == 2 * (8 * 513 + 37)


def test_cut_endpoints_have_a_range():
    ranges = {e: fanout.node_change(1130, e)["endpoints_truncated"] for e in ("join", "leave", "unready")}
    assert {
        event: tuple(end / each.bytes for end in each.truncated_range) for event, each in ranges.items()
    } == {
        "join": (1, 2),
        "leave": (0, 1),
        "unready": (1, 1),
    }
    assert fanout.node_change(999, "join")["endpoints_truncated"].truncated_range is None

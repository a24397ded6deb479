"""Trees of quotas, pools, lending limits, and limits on users and QOS."""

import pytest

import gangsched as gs


def scheduler(nodes, quotas, **options):
    return gs.Scheduler(gs.Cluster.uniform(nodes, {"gpu": 1}), quotas=quotas, **options)


def gpus(count, **options):
    return gs.Quota({"gpu": count}, **options)


def submit(s, team, *jobs, size=1, **options):
    for job in jobs:
        s.submit(job, gs.Gang(size), team=team, **options)


def settle(s, now=0):
    """Returns the jobs that were stopped."""
    stopped = []
    while decisions := s.step(now):
        for job in s.unconfirmed:
            stopped.append(job)
            s.stopped(job)
        assert len(stopped) < 20, decisions
    s.check()
    return stopped


DEPARTMENT = {"dept": gpus(4), "a": gpus(2, parent="dept"), "b": gpus(2, parent="dept"), "out": gs.Quota()}


def test_a_departments_idle_guarantee_goes_to_its_own_teams_first():
    s = scheduler(4, DEPARTMENT)
    submit(s, "out", "o1", "o2")
    submit(s, "a", "a1", "a2", "a3", "a4")
    settle(s)
    assert list(s.running) == ["a1", "a2", "a3", "a4"]
    assert s.usage("dept") == {"gpu": 4}


def test_a_department_reclaims_for_a_team_and_a_team_from_its_sibling():
    s = scheduler(4, DEPARTMENT)
    submit(s, "out", "o", size=4, priority=9)
    settle(s)
    submit(s, "a", "big", size=3)
    assert (settle(s), list(s.running)) == (["o"], ["big"])
    submit(s, "b", "own", size=2)
    assert (settle(s), list(s.running)) == (["big"], ["own"])


def test_a_parents_limit_holds_for_its_teams_together_and_is_reclaimed():
    s = scheduler(9, DEPARTMENT | {"dept": gpus(4, limit={"gpu": 4})})
    submit(s, "a", *range(5))
    settle(s)
    assert s.pending == [4]
    assert "limit of 'dept'" in str(s.explain(4))
    submit(s, "b", "own", size=2)
    assert sorted(settle(s)) == [2, 3]
    assert "own" in s.running


def test_what_is_not_lent_stays_free_for_its_team():
    s = scheduler(6, {"a": gpus(4, lend={"gpu": 1}), "b": gs.Quota()})
    submit(s, "b", *range(3))
    submit(s, None, "nobody's")
    settle(s)
    assert (len(s.running), s.explain("nobody's").reason) == (3, "quota")
    assert "do not lend" in str(s.explain("nobody's"))
    submit(s, "a", "own", size=3)
    assert (settle(s), len(s.running)) == ([], 4)


def test_weights_divide_the_fair_order_down_the_tree():
    quotas = {"x": gs.Quota(weight=2), "y": gs.Quota()}
    quotas |= {"x1": gs.Quota(parent="x", weight=3), "x2": gs.Quota(parent="x"), "x3": gs.Quota(parent="x")}
    s = scheduler(24, quotas, order="fair")
    for team in ("x1", "x2", "y"):
        submit(s, team, *[(team, i) for i in range(24)])
    settle(s)
    assert [s.usage(team)["gpu"] for team in ("x1", "x2", "y")] == [12, 4, 8]


def mixed(quotas):
    nodes = [gs.Node(f"n{i}", {"gpu": 8}, labels={"model": "h100" if i < 4 else "a100"}) for i in range(8)]
    return gs.Scheduler(gs.Cluster(nodes), quotas=quotas)


def test_a_removed_node_is_not_lent():
    s = scheduler(4, {"a": gpus(2, lend={"gpu": 0})})
    s.cluster.remove(3)
    submit(s, None, 0, 1)
    settle(s)
    assert s.pending == [1]


def test_a_job_that_fits_its_limit_only_on_nodes_reserved_for_good_blocks_nobody():
    nodes = [gs.Node("small", {"gpu": 1}), gs.Node("large", {"gpu": 8})]
    s = gs.Scheduler(gs.Cluster(nodes), quotas={"a": gs.Quota(limit={"gpu": 4})}, backfill="none")
    s.reserve("lab", gs.Reservation(["small"], 0, float("inf")))
    submit(s, "a", "never")
    submit(s, None, "next")
    settle(s)
    assert list(s.running) == ["next"]


@pytest.mark.parametrize("gang", [gs.Gang(5), gs.Gang(10, {"gpu": 4})])
def test_a_pools_limit_steers_a_job_to_other_nodes(gang):
    s = mixed({"a": gs.Quota(pools={"model=h100": gs.Quota(limit={"gpu": 8})})})
    s.submit("any", gang, team="a")
    s.submit("pinned", gs.Gang(1, selector="model=h100"), team="a")
    settle(s)
    assert len(s.running["any"].nodes & gs.NodeSet("0-3")) == 1
    assert s.explain("pinned").reason == "quota"


@pytest.mark.parametrize("selector", ["model=h100", None])
def test_a_pools_guarantee_is_reclaimed_in_that_pool(selector):
    s = mixed({"a": gs.Quota(pools={"model=h100": gpus(16)}), "b": gs.Quota()})
    submit(s, "b", *range(8))
    settle(s)
    s.submit("own", gs.Gang(2, selector=selector), team="a")
    s.submit("more", gs.Gang(1, selector=selector), team="a")
    assert sorted(settle(s)) == [2, 3]
    assert "more" in s.pending


def test_a_job_over_a_limit_on_jobs_blocks_nobody_else():
    s = scheduler(4, {"a": gs.Quota(max_jobs=3)}, limits=[gs.Limit(max_jobs=1, user="*", qos="debug")])
    submit(s, "a", 0, 1, user="u", qos="debug")
    submit(s, "a", 2, 3, 4, user="u", qos="normal")
    settle(s)
    assert list(s.running) == [0, 2, 3]
    assert "user 'u' in QOS 'debug' already runs" in str(s.explain(1))
    s.finish(0)
    settle(s)
    assert s.pending == [4]


def test_backfill_looks_at_only_so_many_of_a_users_jobs():
    s = scheduler(4, None, limits=[gs.Limit(max_backfill=1, user="*")])
    submit(s, None, "runs", size=2, estimate=100)
    submit(s, None, "blocked", size=4, estimate=100, user="u")
    submit(s, None, "unseen", estimate=5, user="u")
    submit(s, None, "seen", estimate=5, user="v")
    settle(s)
    assert s.pending == ["blocked", "unseen"]


@pytest.mark.parametrize(
    ("team", "quota", "cause"),
    [
        (
            "c",
            gpus(1, parent="dept"),
            "the teams of 'dept' are guaranteed 5 'gpu', which is more than its own 4",
        ),
        ("dept", gpus(3), "more than its own 3"),
        ("dept", gpus(4, parent="a"), "cycle: 'dept' -> 'a' -> 'dept'"),
        ("c", gs.Quota(parent="nobody"), "'nobody', which is not defined"),
        ("c", gs.Quota(pools={"model=x": gs.Quota({"tpu": 1})}), "tpu"),
    ],
)
def test_a_bad_tree_is_refused_and_changes_nothing(team, quota, cause):
    with pytest.raises(ValueError, match=cause):
        scheduler(4, DEPARTMENT | {team: quota})
    s = scheduler(4, DEPARTMENT)
    with pytest.raises(ValueError, match=cause):
        s.set_quota(team, quota)
    assert s.quotas == DEPARTMENT


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gpus(2, lend={"gpu": 3}), "above its guarantee"),
        (lambda: gs.Quota(lend={"gpu": 1}), "above its guarantee of 0"),
        (lambda: gs.Quota(weight=0), "weight"),
        (lambda: gs.Quota(pools={"a=b": gs.Quota(parent="x")}), "only a guarantee"),
        (lambda: gs.Quota(pools={"=": gs.Quota()}), "selector"),
        (lambda: gs.Limit(max_jobs=1), "needs a user"),
        (lambda: gs.Limit(user="*"), "needs resources"),
    ],
)
def test_bad_values_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()

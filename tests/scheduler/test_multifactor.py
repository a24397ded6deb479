"""The multifactor order, against a real Slurm's figures and the plain model."""

import math
import random

import pytest

import gangsched as gs
from tests.reference.multifactor import fair_tree

# What Slurm 22.05's sshare printed for this tree: shares, NormUsage and FairShare. Two accounts tie.
SSHARE = {
    "root": (1, 0, 1.0),
    "ops/u6": (1, 0.215391, 0.125),
    "product/u1": (2, 0.107696, 0.375),
    "product/u4": (5, 0.138436, 0.5),
    "product/u5": (1, 0.107696, 0.25),
    "research/language/u3": (1, 0.107696, 0.875),
    "research/vision/u1": (2, 0.107696, 0.875),
    "research/vision/u2": (1, 0.215391, 0.625),
}
ACCOUNTS = {"ops": 10, "product": 30, "research": 60, "research/vision": 3}
# And its sprio, after 211 s: each job's nodes of 65, its QOS and its priority.
SPRIO = {
    "research/vision/u1": (32, "normal", 90550),
    "product/u1": (24, "high", 47927),
    "research/vision/u2": (48, "normal", 65797),
    "research/language/u3": (32, "high", 98050),
    "product/u4": (24, "normal", 52927),
    "product/u5": (40, "normal", 28173),
    "ops/u6": (32, "normal", 15550),
}


def test_factors_and_scores_are_those_of_a_real_slurm():
    order = gs.Multifactor(
        age=1000, fair_share=100_000, size=1000, qos=10_000, max_age=3600, qos_priorities={"normal": 25, "high": 100},
        shares=ACCOUNTS | {leaf: row[0] for leaf, row in SSHARE.items()},
        usage={leaf: row[1] for leaf, row in SSHARE.items()},
    )  # fmt: skip
    s = gs.Scheduler(gs.Cluster.uniform(65, {"cpu": 8}), order=order)
    s.cluster.place(gs.Gang(65))
    for team, (nodes, qos, _) in SPRIO.items():
        s.submit(team, gs.Gang(nodes), team=team, qos=qos, submitted=0)
    assert s.step(211) == []
    assert s.fair_shares() == {leaf: row[2] for leaf, row in SSHARE.items()}
    assert [int(s.job(team).score) for team in SPRIO] == [row[2] for row in SPRIO.values()]
    assert s.pending == sorted(SPRIO, key=lambda team: -SPRIO[team][2])


@pytest.mark.parametrize("seed", range(30))
def test_random_trees_with_many_ties_rank_as_in_the_model(seed):
    rng = random.Random(seed)
    paths = {"/".join(rng.choices("abc", k=rng.randint(1, 4))) for _ in range(rng.choice([3, 12, 60]))}
    shares = {path.rsplit("/", i)[0]: rng.choice([0, 1, 1, 2]) for path in sorted(paths) for i in range(4)}
    leaves = [path for path in shares if not any(other.startswith(f"{path}/") for other in shares)]
    usage = {leaf: rng.choice([0, 0, 1, 2]) for leaf in leaves}
    s = gs.Scheduler(gs.Cluster.uniform(1), order=gs.Multifactor(fair_share=1, shares=shares, usage=usage))
    factors = fair_tree(shares, usage)
    assert s.fair_shares() == factors
    for leaf in (
        waiting := rng.sample(leaves, min(len(leaves), 3))
    ):  # Only their part of the tree is ranked.
        s.submit(leaf, gs.Gang(2), team=leaf)
    assert [s.job(leaf).score for leaf in waiting] == [factors[leaf] for leaf in waiting]


@pytest.mark.parametrize("half_lives", [1, 40, 5000])
def test_usage_halves_and_a_finished_job_is_charged_until_the_next_step(half_lives):
    """Team b's usage is a little more or less than what is left of team a's."""
    began = 100 * half_lives
    for seconds, first in ((0.9, "b"), (1.1, "a")):
        s = gs.Scheduler(gs.Cluster.uniform(1, {"cpu": 2}), order=gs.Multifactor(fair_share=1, half_life=100))
        s.step(0)
        for team, start, length in (("a", began, 2), ("b", began + 100, seconds)):
            s.submit(team, gs.Gang(1), team=team)
            s.step(start)
            s.finish(team)
            s.step(start + length)
        assert s.fair_shares()[first] == 1 != min(s.fair_shares().values())


def test_a_score_preempts_nobody():
    s = gs.Scheduler(gs.Cluster.uniform(1), order=gs.Multifactor(fair_share=1e6, usage={"heavy": 1e9}))
    s.adopt("runs", gs.Gang(1), [0], started=0, team="heavy")
    s.submit("waits", gs.Gang(1), team="light")
    assert s.step(1) == []


def test_age_stands_still_until_a_job_is_eligible():
    s = gs.Scheduler(gs.Cluster.uniform(1), order=gs.Multifactor(age=100, max_age=100))
    s.cluster.place(gs.Gang(1))
    s.submit("first", gs.Gang(1), submitted=0)
    s.submit("timed", gs.Gang(1), submitted=0, eligible=30)
    s.submit("dependent", gs.Gang(1), submitted=0, after=["first"])
    s.finish("first")
    for now in (50, 60):
        s.step(now)
    assert [s.job(job).score for job in ("timed", "dependent")] == [30, 10]


def test_a_replay_goes_on_in_a_copy_with_the_usage_so_far():
    trace = gs.generate_trace(64, 2, load=1.1, teams=["x/a", "x/b", "y"], rng=0)
    cluster, order = gs.Cluster.uniform(64), gs.Multifactor(age=1, fair_share=4, half_life=3600)
    paused = gs.Simulation(cluster, trace, order=order).run(until=86400)
    whole = gs.simulate(cluster, trace, order=order).start.tolist()
    assert paused.copy().run().result().start.tolist() == whole != gs.simulate(cluster, trace).start.tolist()
    assert (
        paused.copy(order=order.replace(half_life=math.inf)).scheduler.fair_shares()
        == paused.scheduler.fair_shares()
    )
    assert len(set(paused.scheduler.fair_shares().values())) == 3


@pytest.mark.parametrize(
    ("terms", "cause"), [({"team": "x"}, "unknown account 'x'"), ({"qos": "y"}, "unknown QOS 'y'")]
)
def test_an_unknown_name_is_refused(terms, cause):
    s = gs.Scheduler(gs.Cluster.uniform(1), order=gs.Multifactor(shares={"x/a": 1}, qos_priorities={"z": 1}))
    with pytest.raises(ValueError, match=cause):
        s.submit("job", gs.Gang(1), **terms)
    assert "job" not in s

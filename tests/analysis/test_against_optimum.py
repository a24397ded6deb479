"""The core against brute force and the solver. Run as a program, it prints the figures for more seeds."""

import sys
from collections import Counter

import pytest

import gangsched as gs
from tests.analysis.instances import FAMILIES, tight


def compare(family, seeds):
    """A yes is checked by its placement, and anything else by the solver."""
    counts = Counter()
    for seed in seeds:
        instance = FAMILIES[family](seed)
        cluster, gang = instance.cluster, instance.gang
        verdict = cluster.explain(gang).verdict
        placement = cluster.place(gang, ["best_fit", "first_fit", "spread", "tight", "random"][seed % 5])
        assert (placement is not None) == (verdict == "now"), seed
        if placement is not None:
            assert instance.is_valid(placement), seed
            cluster.check()
            counts["placed"] += 1
            continue
        fits = family.startswith("tight") or gs.optimum(cluster, gang, time_limit=2).fits
        assert not fits or verdict == "unknown", seed
        counts[
            "missed" if fits else "open" if fits is None else "unknown" if verdict == "unknown" else "refused"
        ] += 1
    return counts


@pytest.mark.parametrize("family", [name for name in FAMILIES if not name.endswith("large")])
def test_no_answer_is_wrong_and_few_gangs_are_missed(family):
    counts = compare(family, range(100 if family == "medium" else 200))
    assert counts["placed"] >= 20
    assert counts["refused"] >= 10 or family == "tight"
    assert counts["missed"] <= (
        counts["placed"] // 100 if family in ("shared", "medium", "singles", "tight") else 0
    )


def test_the_core_and_the_solver_agree_with_brute_force():
    for seed in range(200):
        instance = FAMILIES["small"](seed)
        level = ["block", "rack", "node"][seed % 3]
        every = [(len(each), -len(instance.domains(each, level))) for each in instance.placements()]
        best = gs.optimum(instance.cluster, instance.gang, level=level)
        assert best.proven, seed
        assert best.fits == bool(every) == (instance.cluster.place(instance.gang) is not None), seed
        if every:
            assert (best.size, -best.domains) == max(every), seed
            assert instance.is_valid(best), seed


def test_a_search_that_gives_up_says_unknown_and_changes_nothing():
    instance = tight(0, bins=(60, 60), spare=(0,))
    why = instance.cluster.explain(instance.gang)
    assert why.verdict == "unknown"
    assert "gave up" in str(why)
    assert instance.cluster.place(instance.gang) is None
    assert len(instance.cluster.free) == 60
    instance.cluster.check()


def test_thousands_of_members_too_many_by_one_get_a_definite_no():
    cluster = gs.Cluster.uniform(3000, {"cpu": 96})

    def verdict(servers):
        roles = {"workers": gs.Gang(4000, {"cpu": 40}), "servers": gs.Gang(servers, {"cpu": 32})}
        return cluster.explain(gs.Gang.of(roles)).verdict

    # Two workers leave a node no room for a server, and one leaves room for one where three would go.
    assert (verdict(3000), verdict(3001)) == ("now", "never")


if __name__ == "__main__":
    for name in sys.argv[2:] or FAMILIES:
        print(name, dict(compare(name, range(int(sys.argv[1])))), flush=True)

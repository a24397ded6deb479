import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gangsched as gs
from gangsched import fanout
from gangsched._capacity.budgets import BUDGETS, REMEDIES
from gangsched._capacity.coefficients import DEFAULTS, SHARED
from gangsched._capacity.config import gather
from gangsched._core import NODE_LIMIT
from tests.support.samples import ROOT

PAGE = ROOT / "docs/reference/capacity.md"


def parts(budget):
    return {part.name: part for part in budget.parts}


def test_the_defaults_give_the_figures_worked_out_by_hand():
    result = gs.capacity(7500)
    assert {b.name: (b.part, b.value, b.limit) for b in result.budgets if b.name != "join"} == {
        "watch": ("busiest server", 1500 * 900_535, DEFAULTS["bytes_per_second"].value),
        "heap": ("each server", pytest.approx(70e9), 128e9),
        "etcd": ("writes", pytest.approx(750 + 25 + 375 + 375), 500),
        "address": ("routes", pytest.approx(200_000), pytest.approx(400 * 200_000 / 7500)),
        "arp": ("each node", 7499 + 32, 1024),
        "dns": ("gang start", 7500 * 50 * 4 * 2 / 10, 100_000),
        "prometheus": ("log replay", pytest.approx(23.65e6 * 360 / 2e6), 1800),
        "image": ("NAT quota", 15_000, 1000),
        "egress": ("all teams", 7500 * 250_000, 2.5e9),
    }
    assert parts(result["etcd"])["size"].value == pytest.approx(150e6 + 1600e6 + 690e6 + 1350e6)
    assert parts(result["etcd"])["disk latency"].value == pytest.approx(135.002)
    assert parts(result["image"])["bandwidth"].value == pytest.approx(7500 * 17e9 / 1800)
    assert (result.breaks_first.name, result.breaks_first.breaks_at_nodes) == ("address", 401)


@pytest.mark.parametrize("nodes", [1, 3, 99, 101, 1003, 7500])
def test_watch_agrees_with_the_fan_out_count(nodes):
    options = {
        "endpoints": {},
        "endpoints_truncated": {"endpoints_cut_at": 1000},
        "slices": {"remedies": ["slices"]},
        "relay": {"remedies": ["relay"]},
    }
    for mode, cost in fanout.node_change(nodes, "unready").items():
        assert gs.capacity(nodes, config=options[mode])["watch"].value == cost.by_server.bytes.max()


@pytest.mark.parametrize("spread", [0, 60])
@pytest.mark.parametrize("mode", ["endpoints", "slices"])
def test_join_breaks_shortly_before_the_storm_model_first_refuses(mode, spread):
    remedies = ["slices"] * (mode == "slices") + ["spread_joins"] * bool(spread)
    breaks = gs.capacity(1, remedies=remedies)["join"].breaks_at_nodes

    def refused(nodes):
        return fanout.Storm(nodes - nodes // 10, joining=nodes // 10, mode=mode).run(spread).refused_share

    assert refused(breaks) == 0 < refused(int(breaks * 1.25))


@settings(max_examples=40)
@given(
    st.dictionaries(st.sampled_from(list(DEFAULTS)), st.sampled_from([0.1, 0.37, 3, 50]), max_size=20),
    st.sets(st.sampled_from(REMEDIES)),
    st.integers(1, 30_000),
)
def test_a_part_is_over_exactly_from_where_it_breaks(factors, remedies, nodes):
    overrides = {}
    for key, factor in factors.items():
        c = DEFAULTS[key]
        value = min(max(c.value * factor, c.low), c.high)
        overrides[key] = math.ceil(value) if c.whole else value
    inputs = gather(None, overrides, remedies)
    for budget in gs.capacity(nodes, overrides=overrides, remedies=remedies).budgets:
        assert budget.broken == any(part.broken for part in budget.parts)
        for index, part in enumerate(budget.parts):
            first = part.breaks_at_nodes or NODE_LIMIT + 1
            for n in {1, nodes, first // 2, *range(first - 3, first + 3), NODE_LIMIT}:
                if 1 <= n <= NODE_LIMIT:
                    _, value, limit, _ = list(BUDGETS[budget.name].parts(n, inputs))[index]
                    assert (value > limit) == (n >= first)


@pytest.mark.parametrize(("name", "remedy"), [(n, r) for n, f in BUDGETS.items() for r in f.remedies])
def test_each_remedy_helps_its_budget_and_harms_none(name, remedy):
    before, after = gs.capacity(7500), gs.capacity(7500, remedies=[remedy])
    assert (after[name].breaks_at_nodes or math.inf) > before[name].breaks_at_nodes
    assert after[name].value / after[name].limit < before[name].value / before[name].limit
    assert f"{remedy} (on)" in after[name].remedy
    for old, new in zip(before.budgets, after.budgets, strict=True):
        assert (new.breaks_at_nodes or math.inf) >= old.breaks_at_nodes


def test_every_coefficient_is_used():
    results = [gs.capacity(7500), gs.capacity(7500, remedies="all")]
    assert {key for r in results for budget in r.budgets for key in budget.coefficients} == set(DEFAULTS)


@pytest.mark.parametrize("remedies", [(), "all"])
@pytest.mark.parametrize("end", ["low", "high", "worst"])
def test_extreme_numbers_give_finite_figures(end, remedies):
    overrides = {}
    for key, c in DEFAULTS.items():
        low = max(c.low, c.positive * (1 if c.whole else 1e-18))
        overrides[key] = low if end == "low" or (end == "worst" and low) else c.high
    result = gs.capacity(NODE_LIMIT, overrides=overrides, remedies=remedies)
    assert len(json.loads(json.dumps(result.to_dict(), allow_nan=False))["budgets"]) == 10


def test_a_team_breaks_its_own_budget():
    teams = {"vision": {"share": 0.25, "egress_per_node": 1e6}, "a.b": {"share": 0.5}}
    result = gs.capacity(1000, config={"teams": teams}, overrides={"teams.a.b.egress_limit": 1e9})
    assert [(p.name, p.value, p.limit, p.breaks_at_nodes) for p in result["egress"].parts] == [
        ("all teams", 437.5e6, 2.5e9, 5715),
        ("team vision", 250e6, 625e6, 2501),
        ("team a.b", 125e6, 1e9, 8001),
    ]
    assert result["egress"].part == "team vision"


@pytest.mark.parametrize(
    "text",
    [
        '# Ours\narp_limit = 4096\netcd_quota = 8e9\nremedies = ["slices"]\n[teams.a]\nshare = 0.5\n',
        "arp_limit: 4096\netcd_quota: 8e9\nremedies: [slices]\nteams:\n  a:\n    share: 0.5\n",
        '{"arp_limit": 4096, "etcd_quota": 8e9, "remedies": ["slices"], "teams": {"a": {"share": 0.5}}}',
    ],
)
def test_a_config_is_read_and_labelled_as_the_users(cli, tmp_path, text):
    (path := tmp_path / "numbers").write_text(text)
    arguments = ["--set", "arp_limit=2048", "--remedy", "mirror,dns-cache", "--json"]
    status, out, _ = cli("capacity", "--nodes", 100, "--config", path, *arguments)
    document = json.loads(out)
    own = {key: c["value"] for key, c in document["coefficients"].items() if c["label"] == "user"}
    assert (status, own) == (0, {"arp_limit": 2048, "etcd_quota": 8e9, "teams.a.share": 0.5})
    assert document["remedies"] == ["slices", "dns_cache", "mirror"]
    arp = document["budgets"][5]
    assert arp.keys() >= {"name", "value", "limit", "unit", "source", "breaks_at_nodes", "remedy"}
    assert (arp["name"], arp["value"], arp["limit"], arp["breaks_at_nodes"]) == ("arp", 131, 2048, 2018)
    assert arp["source"].endswith("user: arp_limit")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("arp_limt = 1", "unknown key 'arp_limt': did you mean 'arp_limit'"),
        ("[arp]\nlimit = 1", "unknown key 'arp': did you mean 'arp_per_peer' or 'arp_other_entries' or"),
        ("arp_limit = -1", "arp_limit must be at least 0, not -1"),
        ("heap_limit: -1.5", "heap_limit must be at least 0, not -1.5"),
        ("heap_limit = nan", "heap_limit must be finite"),
        ('{"heap_limit": Infinity}', "heap_limit must be finite"),
        ("heap_limit = true", "heap_limit must be a number"),
        ("heap_limit: 1,000", "heap_limit must be a number"),
        ("heap_limit:", "heap_limit must be a number"),
        ("servers = 0", "servers must be above 0"),
        ("servers: 3\nservers: 4", "'servers' is given twice"),
        ("gang_share = 2", "gang_share must be at most 1"),
        ("remedies = ['slice']", "unknown remedy 'slice'"),
        ("remedies = 3", "remedies must be a list"),
        ("teams = ['a']", "teams must be a mapping"),
        ("teams.a.share = -1", "teams.a.share must be at least 0"),
        ("teams.a.shar = 1", "unknown key of teams.a 'shar'"),
        ("teams.a.egress_limit = 1", "teams.a.share is missing"),
        ("teams.a.share = 0.6\nteams.b.share = 0.6", "at most 1, not 1.2"),
        ("", "the file is empty"),
        ("[1, 2]", "not one mapping"),
    ],
)
def test_a_bad_config_is_refused_by_name(cli, tmp_path, text, cause):
    (path := tmp_path / "numbers").write_text(text)
    status, out, err = cli("capacity", "--nodes", 100, "--config", path)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize("bad", ["--nodes=0", "--set=servers", "--set=servers=many", "--remedy=luck"])
def test_a_bad_option_is_refused(cli, bad):
    status, out, err = cli("capacity", "--nodes", 100, bad)
    assert (status, out) == (2, "")
    assert bad.split("=")[-1] in err


def test_the_table_says_what_breaks_first_and_that_it_is_a_model(cli):
    _, out, _ = cli("capacity", "--nodes", 7500)
    assert "Breaks first: address, at 401 nodes" in out
    assert "This is a model" in out
    assert all(word in out for word in ["measured: ", "published: ", "assumed: ", *BUDGETS])
    _, out, _ = cli("capacity", "--nodes", 7500, "--coefficients")
    assert re.search(r"arp_limit +published +Linux ip-sysctl docs, gc_thresh3 +1,024 entries", out)


def test_the_manual_lists_every_coefficient_and_remedy():
    text = PAGE.read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (\S+) (.+) \| (measured|published|assumed) \| (.+) \|$", text, re.M)
    assert {key: (float(value.replace(",", "")), *rest) for key, value, *rest in rows} == {
        key: (pytest.approx(c.value, rel=1e-3), c.unit, c.label, c.source)
        for key, c in DEFAULTS.items()
        if key not in SHARED
    }
    assert [name for name in (*SHARED, *REMEDIES) if f"`{name}`" not in text] == []

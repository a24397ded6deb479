"""Selectors, taints and tolerations, against the rules of k8s.io/apimachinery and k8s.io/api."""

import re

import pytest

import gangsched as gs

LABELS = {
    "a": {"model": "h100", "gen": "10", "example.com/zone": "eu-1.a_b"},
    "b": {"model": "h200", "gen": "9", "spot": "true"},
    "c": {"model": "", "gen": "new", "in": "notin"},
    "d": {},
    "e": {"model": "H100", "gen": "007", "spot": ""},
}


def matching(nodes, **options):
    """The names of the nodes that such a gang may use."""
    cluster, gang = gs.Cluster(nodes), gs.Gang(1, **options)
    placements = iter(lambda: cluster.place(gang), None)
    return "".join(nodes[index].name for placement in placements for index in placement.nodes)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, "abcde"),
        ("", "abcde"),
        ("model=h100", "a"),
        ("model==h100", "a"),
        ("  model = h100 ", "a"),
        ("model=h10", ""),
        ("model=", "c"),
        ("model=,gen", "c"),
        ("model!=h100", "bcde"),
        ("model!=", "abde"),
        ("model in (h100,h200)", "ab"),
        ("model in(h100 , h200, h100)", "ab"),
        ("model in (h100,)", "ac"),
        ("model notin (h100,h200)", "cde"),
        ("spot", "be"),
        ("!spot", "acd"),
        ("! spot", "acd"),
        ("unseen", ""),
        ("!unseen", "abcde"),
        ("unseen!=x", "abcde"),
        ("unseen notin (x)", "abcde"),
        ("model in (h100,h200),!spot", "a"),
        ("model=h100,model=h200", ""),
        ("gen>9", "a"),
        ("gen<9", "e"),
        ("gen>6,gen<10", "be"),
        ("example.com/zone=eu-1.a_b", "a"),
        ("in in (notin)", "c"),
        ("model=h100 || spot=true", "ab"),
        ("model,!spot||!model", "acd"),
    ],
)
def test_a_selector_matches_as_in_kubernetes(selector, expected):
    nodes = [gs.Node(name, {"gpu": 8}, labels=labels) for name, labels in LABELS.items()]
    assert matching(nodes, selector=selector) == expected


@pytest.mark.parametrize(
    "selector",
    [
        *["=a", "x==a==b", "x=a=b", "!x=a", "!", "!!x", "x y", "x=a b", "x=a,", ",x", "x,,y", "x=(a)"],
        *[
            "x in",
            "x in ()",
            "x in a",
            "x in (a",
            "x in a)",
            "x in (a b)",
            "x in ((a))",
            "x in (a) y",
            "x IN (a)",
        ],
        *["x<a", "x>", "x>1.5", "x>=1", "x>99999999999999999999", "x=a|y=b", "x=a||", "||", "x=a && y=b"],
    ],
)
def test_a_bad_selector_is_quoted(selector):
    with pytest.raises(ValueError, match=f"selector.*{re.escape(selector)}"):
        gs.Gang(1, selector=selector)


TAINTS = {
    "a": [],
    "b": ["team=a:NoSchedule"],
    "c": ["team=b"],  # NoSchedule, unless it says otherwise.
    "d": ["team=a:NoExecute"],
    "e": ["team:NoSchedule"],
    "f": ["team=a:PreferNoSchedule"],
    "g": ["team=a:NoSchedule", "example.com/gpu:NoExecute"],
}


@pytest.mark.parametrize(
    ("tolerations", "expected"),
    [
        ([], "af"),
        (["other"], "af"),
        (["team"], "abcdef"),
        (["team=a"], "abdf"),
        (["team="], "aef"),
        (["team:NoSchedule"], "abcef"),
        (["team=a:NoExecute"], "adf"),
        (["team=a:PreferNoSchedule"], "af"),
        (["example.com/gpu"], "af"),
        (["team=a", "example.com/gpu"], "abdfg"),
        (["*"], "abcdefg"),
    ],
)
def test_every_hard_taint_must_be_tolerated(tolerations, expected):
    nodes = [gs.Node(name, {"gpu": 8}, taints=taints) for name, taints in TAINTS.items()]
    assert matching(nodes, tolerations=tolerations) == expected


@pytest.mark.parametrize("taint", ["", "team=a:Never", "team:noschedule", ":NoSchedule", "a=b=c:NoExecute"])
def test_a_bad_taint_is_quoted(taint):
    with pytest.raises(ValueError, match=f"taint.*{re.escape(taint)}"):
        gs.Node("n0", {"gpu": 8}, taints=[taint])


@pytest.mark.parametrize("toleration", ["", "=a", "team=a:Never", "a=b=c", "*=a", "a b"])
def test_a_bad_toleration_is_quoted(toleration):
    with pytest.raises(ValueError, match=f"toleration.*{re.escape(toleration)}"):
        gs.Gang(1, tolerations=[toleration])

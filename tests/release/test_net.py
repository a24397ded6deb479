"""The comparison with the release can fail, and the list of intended differences hides no more than it says."""

import math
import textwrap

import pytest

import gangsched as gs
from tests.release.__main__ import compare, judge
from tests.release.changes import Intended
from tests.release.differences import INTENDED
from tests.release.install import Unavailable, install
from tests.release.observe import observe
from tests.release.sides import Broken, Setting

# Stands for the parts too, so that these tests need no build of the release.
PACKAGE = """\
import gangsched

def cases(setting):
    yield "same", lambda: {"wait": float("nan")}
    yield "first", gangsched.first
    yield "second", gangsched.second
"""
RELEASE = "first = lambda: {'starts': [0, 5], 'notes': []}\nsecond = lambda: 1\n"
CHANGED = RELEASE.replace("5", "6")
MENDED = Intended(
    "A fault was mended.", "jobs/first", "starts/*", lambda change: change.new == change.old + 1
)


@pytest.fixture
def run(tmp_path, capsys):
    """Compares two made-up packages, each in a process of its own. Returns the status and what was printed."""

    def run(tree, *, release=RELEASE, intended=(), every=False, **options):
        for side, code in {"release": release, "tree": tree}.items():
            (folder := tmp_path / side / "python/gangsched").mkdir(parents=True)
            (folder / "__init__.py").write_text(textwrap.dedent(code))
            (folder / "jobs.py").write_text(PACKAGE)
        folders = [tmp_path / name for name in ("release", "tree", "inputs", "samples")]
        status = compare(Setting(*folders, package="gangsched", **options), ["jobs"], intended, every=every)
        return status, capsys.readouterr().out

    return run


def test_equal_sides_pass(run):
    status, out = run(RELEASE)
    assert status == 0
    assert "0 of 3 cases differ" in out


@pytest.mark.parametrize("every", [False, True])
def test_a_changed_result_is_reported(run, every):
    status, out = run(CHANGED + "second = lambda: 2", every=every)
    assert status == 1
    assert "jobs/first at: starts/1 release: 5 working tree: 6" in " ".join(out.split())
    assert ("jobs/second" in out) == every


def test_a_listed_difference_is_not_reported(run):
    status, out = run(CHANGED, intended=[MENDED])
    assert status == 0
    assert "in 1 cases: A fault was mended." in out


@pytest.mark.parametrize("tree", [RELEASE.replace("5", "7"), CHANGED.replace("[]", "['A note.']")])
def test_a_listed_difference_hides_no_other(run, tree):
    assert run(tree, intended=[MENDED])[0] == 1


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("second = lambda: 1 / 0", "ZeroDivisionError"),
        ("import os; second = lambda: os._exit(0)", "the rest of jobs was not run"),
        ("import absent_module", "No module named 'absent_module'"),
    ],
)
def test_a_working_tree_that_fails_is_reported(run, code, said):
    status, out = run(RELEASE + code)
    assert status == 1
    assert said in out


def test_a_working_tree_that_hangs_is_reported(run):
    status, out = run(RELEASE + "import time; second = lambda: time.sleep(60)", case_seconds=2)
    assert status == 1
    assert "jobs/second" in out


def test_failing_alike_is_no_agreement(run):
    failing = RELEASE + "second = lambda: 1 / 0"
    with pytest.raises(Broken, match="The release itself fails in jobs/second"):
        run(failing, release=failing)


def test_a_pattern_selects_cases(run):
    assert run(CHANGED, patterns=("jobs/s*",))[0] == 0


def test_a_pattern_that_selects_nothing_is_an_error(run):
    with pytest.raises(Broken, match="No case matches"):
        run(RELEASE, patterns=("jobs/third",))


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ({"a": 1}, {"a": 1.0}, "at: a release: 1 working tree: 1.0"),
        ({"a": 1}, {}, "working tree: (absent)"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "order of keys"),
        ([{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 3}, {}], "at: 1/a lengths: 2 in the release, 3 in"),
        ([1], [1, 2], "release: (absent) working tree: 2"),
        ("x" * 900 + "old", "x" * 900 + "new", "xold' working tree: ...x"),
    ],
)
def test_a_change_is_shown_where_it_is(old, new, shown):
    change, _ = judge("case", old, new, ())
    assert shown in " ".join(str(change).split())


NOTE, ERROR = "It was read as Windows-1252: --encoding names another.", "raised ValueError: row 1"


@pytest.mark.parametrize(
    ("case", "old", "meant", "not_meant"),
    [
        ("variants/traces/cp1252", {"notes": ["A."]}, {"notes": ["A.", NOTE]}, {"notes": ["B.", NOTE]}),
        ("variants/traces/cp1252", ERROR, f"{ERROR}; try --encoding", "raised ValueError: try --encoding"),
        (
            "variants/traces/unmarked-utf-16-le",
            {"guessed": [1], "told": [1]},
            {"guessed": f"{ERROR}; try --encoding", "told": [1]},
            {"guessed": f"{ERROR}; try --encoding", "told": [2]},
        ),
        ("calls/infinite-estimate", ERROR, [math.nan, 5.0], [math.inf, 5.0]),
        ("calls/cordon-a-range", ERROR, "0-3", "0-2"),
        (
            "commands/compare/backfills-with-commas",
            {"listed": {"runs": 0}, "repeated": {"runs": 2}},
            {"listed": {"runs": 2}, "repeated": {"runs": 2}},
            {"listed": {"runs": 1}, "repeated": {"runs": 2}},
        ),
        ("files/seeds/a.toml/as-traces", ERROR, f"{ERROR} is TOML", f"{ERROR} is YAML"),
    ],
)
def test_the_listed_differences_are_narrow(case, old, meant, not_meant):
    assert judge(case, old, meant, INTENDED)[0] is None
    assert judge(case, old, not_meant, INTENDED)[0] is not None
    assert judge("variants/traces/utf8", old, meant, INTENDED)[0] is not None


def episode(nodes, *, team="a", policy="best_fit", submit_gave=None, more=0):
    """One job is submitted and starts. Only the team "limited" has a quota."""
    quotas = {"limited": {"guaranteed": {}, "limit": {"gpu": 8}}}
    start = {"kind": "start", "job": 0, "placement": nodes}
    calls = [
        {"call": "submit", "with": [0, observe(gs.Gang(1)), {"team": team}], "gave": submit_gave},
        {"call": "step", "with": [0, {}], "gave": [start], "claiming": []},
        *[{"call": "finish", "with": [0, {}], "gave": None}] * more,
    ]
    return {
        "options": {"backfill": "easy", "policy": policy, "quotas": quotas},
        "earlier": [],
        "calls": calls,
    }


@pytest.mark.parametrize("more", [0, 1])
@pytest.mark.parametrize("cause", [{"team": "limited"}, {"policy": "random"}])
def test_schedulers_may_part_only_at_a_step_that_has_a_cause(cause, more):
    def listed(old, new):
        return judge("schedulers/0", old, new, INTENDED)[0] is None

    assert listed(episode("0", **cause), episode("1", more=more, **cause))
    assert not listed(episode("0"), episode("1", more=more))
    assert not listed(episode("0", **cause), episode("1", submit_gave=1, more=more, **cause))


def test_a_replay_may_differ_only_with_a_feature_whose_rules_changed():
    old, new, fewer = (
        {"start": [start], "summary": {"finished": n}} for start, n in ((0, 1), (5, 1), (5, 0))
    )
    assert judge("replays/combined/1/near+teams", old, new, INTENDED)[0] is None
    assert judge("replays/combined/1/near+teams", old, fewer, INTENDED)[0] is not None
    assert judge("replays/combined/1/near+fair", old, new, INTENDED)[0] is not None


def test_a_commit_that_is_not_in_the_clone_is_named(tmp_path):
    with pytest.raises(Unavailable, match="commit 0000000 is not in this clone"):
        install("0000000", tmp_path / "release")

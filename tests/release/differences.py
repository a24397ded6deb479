"""The one list of the ways in which the working tree is meant to differ from the release.

An entry names cases, a path within their answers, and a test of the Change. Keep all three narrow: say what the new
value must be, not only that it may differ. Every change in a case needs an entry, so a covered one hides no other.

Where a mended fault changes decisions, all that follows changes too. So an entry for a scheduler's episode tests the
step at which the sides first part, with parting.py, and covers nothing before that step. An entry for a replay tests
the features in the case's name. `--show CASE` prints both answers.
"""

import math
import re

from tests.release import parting
from tests.release.changes import ABSENT, Intended, changes


def _is_error(value):
    return isinstance(value, str) and value.startswith("raised ValueError: ")


def _adds_a_note_on_encoding(change):
    if not (isinstance(change.old, list) and isinstance(change.new, list)):
        return False
    return [note for note in change.new if "--encoding" not in note] == change.old


def _adds_advice_on_encoding(change):
    return (
        _is_error(change.old)
        and _is_error(change.new)
        and change.new.startswith(change.old.rstrip("."))
        and "--encoding" in change.new
    )


def _asks_for_the_encoding(change):
    return _is_error(change.new) and "--encoding" in change.new


def _calls_it_toml(change):
    return _is_error(change.old) and _is_error(change.new) and "TOML" in change.new


_WAITS = re.compile(
    r"Job .+ waits (for the next step|(for room, )?behind job .+|for room"
    r"|aside, as its team's quota has no room for it under the limit of '\w+')"
)


def _names_what_it_waits_for(change):
    (old, _, rest), (new, _, same) = change.old.partition("; "), change.new.partition("; ")
    return bool(_WAITS.fullmatch(new)) and " waits " in old and rest == same


def _turns_on_a_limit(change):
    quotas = change.release["options"]["quotas"] or {}
    limited = any(quota["limit"] for quota in quotas.values())
    return limited and change.old in ("room", "queue") and change.new == "quota"


def _alike_until(change, index):
    """Lists of calls that differ in length are one change, which must not hide those before the parting."""
    earlier = [side | {"calls": side["calls"][:index]} for side in (change.release, change.tree)]
    return all(any(entry.covers(each) for entry in _EXPLANATIONS) for each in changes(change.case, *earlier))


def _parts_where(cause):
    def when(change):
        at = parting.find_parting(change.release, change.tree)
        if at is None or not (at.in_a_step and cause(at)) or "the host objects" in change.tree["calls"][-1]:
            return False
        if change.path == "calls":
            return _alike_until(change, at.index)
        return int(change.path.split("/")[1]) >= at.index

    return when


def _replay_has(*groups, without=""):
    """A feature of each group. The jobs must be the same, and as many must finish.

    Of the features that are replayed alone, only quotas may change anything.
    """

    def when(change):
        features = set(change.case.rpartition("/")[2].split("+"))
        finished = {side["summary"]["finished"] for side in (change.release, change.tree)}
        if "/alone/" in change.case:
            features &= {"teams", "limits"}
        named = all(features & set(group.split()) for group in groups) and features.isdisjoint(
            without.split()
        )
        return named and len(finished) == 1 and not change.path.startswith(("trace", "unit", "notes"))

    return when


def _adds_a_note_on_growth(change):
    return [note for note in change.new if not note.startswith("Growth threw away ")] == change.old


def _preempts_an_adopted_job(change):
    """Each job there is adopted as older than the one before, so the release took victims in the opposite order."""
    sides = (change.release, change.tree)
    preempts = all(any(each["reason"] == "preemption" for each in side["decisions"]) for side in sides)
    return preempts and len(change.release["then"]["running"]) > 1 and not change.path.startswith("adopted")


def _moves_a_figure(change):
    counted = change.path.rpartition("/")[2] in ("jobs", "started", "finished", "nodes", "runs", "failed")
    return not counted and all(isinstance(each, int | float) for each in (change.old, change.new))


def _reorders_a_fair_queue(change):
    before = change.release["earlier"] + change.release["calls"][: int(change.path.split("/")[1])]
    removed = any(call.get("call") == "remove" for call in before)
    same = sorted(change.old.split(", ")) == sorted(change.new.split(", "))
    return removed and same and change.release["options"]["order"] == "fair"


def _rewords(old, new):
    return lambda change: repr(change.new) == repr(change.old).replace(old, new)


_NEW_FIELDS = {"breaks_between", "worth_measuring", "by_watch", "watches", "truncated_range", "refused_range"}
_WATCH_KEYS = ("watch_bytes_per_node", "watch_bytes_per_node_pair")
_OF_SLURM = re.compile(
    "Slurm's configuration|a topology file gives|partitions are labels|gangsched forecast|is not KEY=VALUE"
    "|save the output of `scontrol show node`"
)


def _counts_other_watches(change):
    if change.old is ABSENT:
        return change.path.endswith(_WATCH_KEYS)
    if change.path.endswith("/value"):
        return change.old == change.new  # It is a float now.
    if isinstance(change.new, list):
        return [key for key in change.new if key not in _WATCH_KEYS] == change.old != change.new
    keys = ", ".join(_WATCH_KEYS)
    if keys not in str(change.new):
        return False
    without = change.new.replace(f", {keys}", "").replace(f"assumed: {keys}; ", "")
    # An error's list of the known keys is cut short.
    return without[:500] == change.old[:500] if _is_error(change.new) else without == change.old


def _spares_nodes_that_power_up(change):
    return change.tree["health"]["failed"] == "63" and change.path.startswith(("notes/", "health/"))


def _adds_a_note_on_workers(change):
    if not (isinstance(change.old, list) and "for the whole job" in repr(change.new)):
        return False
    old, new = ([note for note in side if "--encoding" not in note] for side in (change.old, change.new))
    return [note for note in new if "for the whole job" not in note] == old


# Public samples that the release misread or refused, and some of what each now gives. tests/formats has the rules.
_MENDED_FILES = {
    "aggregated-block.txt/as-clusters": "'block4'",
    "extra-field.swf/as-traces": "19 fields",
    "nan-cpu.json/as-clusters": "not nan",
    "one-gpu-takes-node.csv/as-traces": "'gpus': [1, 1,",
    "pbs.log/as-traces": "PBS's",
    "ring.conf/as-clusters": "ring and torus",
    "sacct-aligned-*.txt/as-traces": "dropped: a step",
    "sacct-fixed.txt/as-traces": "dropped: a step",
    "sacct-eligible.txt/as-traces": "submitted at Eligible",
    "sacct-all-P.txt/as-traces": "submitted at Eligible",
    "sacct-headerless.log/as-traces": "submitted at Eligible",
    "sacct-reqnodes.txt/as-traces": "only a minimum",
    "sacct-spaces.txt/as-traces": "'size': [2]",
    "sacct.json/as-traces": "'runtime': [",
    "sacct.txt/as-traces": "has no Submit",
    "scontrol-topology.txt/as-clusters": "'topology': ['nvl']",
    "sinfo*.txt/as-clusters": "'state': ",
    "squeue-end.txt/as-traces": "'runtime': [21255.0]",
    "squeue-l.txt/as-clusters": "this is not node pools",
    "squeue.json/as-traces": "this is the queue",
    "start-zero.csv/as-traces": "'estimate': [43200.0]",
    "still-running.csv/as-traces": "'runtime': [100.0, 90.0]",
    "workers-ignored.csv/as-traces": "'gpus': [1, 16, 32]",
    "yaml-false.yaml/as-clusters": "'free': '0-1'",
}


_EXPLANATIONS = [
    Intended(
        "A removed node no longer sets what a waiting job of whole nodes adds to its team's fair share.",
        case="schedulers/*",
        path="calls/*/then/why/(order of keys)",
        when=_reorders_a_fair_queue,
    ),
    Intended(
        "An explanation names the job ahead, or the team whose limit it waits for.",
        case="*",
        path="*why/*/text",
        when=_names_what_it_waits_for,
    ),
    Intended(
        'A job that is over its limit has the reason "quota", whether or not its gang has room.',
        case="s*",
        path="*why/*/reason",
        when=_turns_on_a_limit,
    ),
]
_RULES = {
    "A blocked job may preempt although it is not the first.": parting.a_later_job_preempts,
    "A plain gang claims its victims' nodes before idle ones.": parting.a_plain_gang_claims,
    "A limit is reserved, and can be preempted for.": parting.a_waiting_job_has_a_limit,
    "Every entitled job goes ahead of the queue, not only a team's first.": parting.a_waiting_job_has_a_guarantee,
    "Tiers decide who may be a victim, and in what order.": parting.a_victim_may_have_a_guarantee,
    "Each pool of nodes has its own reservations.": parting.gangs_wait_for_different_nodes,
    "Above depth 1, plain gangs are counted, and others reserve other nodes.": parting.shapes_are_reserved_in_depth,
    "Whether a job may start is found without its policy and `near`.": parting.a_preference_meets_a_reservation,
    "The policy is asked once, so random draws differ.": parting.nodes_are_drawn_at_random,
}
_SHAPES = "shared gpus within segment roles"
_REPLAYS = {
    "With quotas, a replay follows the rules for guarantees, tiers and limits.": _replay_has("teams limits"),
    "With priorities, later jobs preempt too, and claims take victims' nodes first.": _replay_has(
        "priorities grace", without="no_preemption"
    ),
    "Above depth 1, gangs with a shape or `near` reserve other nodes.": _replay_has(
        "depth8 conservative", f"{_SHAPES} near"
    ),
    "A backfilled gang with a shape gets the best nodes that the reservation can spare.": _replay_has(
        _SHAPES, without="none greedy"
    ),
    "In a replay the random policy draws once for each placement.": _replay_has("random"),
}

INTENDED = [
    *_EXPLANATIONS,
    *(
        Intended(reason, case=case, path="calls*", when=_parts_where(cause))
        for reason, cause in _RULES.items()
        for case in ("schedulers/*", "stored/*-episode/*")
    ),
    Intended(
        "A note says how much work growth threw away.",
        case="replays/*elastic*",
        path="notes",
        when=_adds_a_note_on_growth,
    ),
    *(Intended(reason, case="replays/*", path="*", when=when) for reason, when in _REPLAYS.items()),
    Intended(
        "Commands with --quota follow the new rules too.",
        case="commands/simulate/teams",
        path="json/*",
        when=_moves_a_figure,
    ),
    Intended(
        "Windows carry their state over.",
        case="commands/compare/windows",
        path="json/*",
        when=_moves_a_figure,
    ),
    Intended(
        "The samples of fragmentation are added up in another order.",
        case="commands/compare/*",
        path="json/*fragmentation*",
        when=lambda change: math.isclose(change.old, change.new, abs_tol=1e-12),
    ),
    Intended(
        "simulate --json says how many domains jobs spanned, and how near it comes to the log.",
        case="commands/simulate/*",
        path="json/*",
        when=lambda change: change.old is ABSENT and change.path in ("json/spanning", "json/versus_recorded"),
    ),
    Intended(
        'There is a policy "aligned".',
        case="calls/refusals/unknown-policy",
        path="",
        when=_rewords("'random' or", "'random', 'aligned' or"),
    ),
    Intended(
        "A note says how GPUs were read beside workers.", case="*", path="*", when=_adds_a_note_on_workers
    ),
    *(
        Intended(
            "A file that was misread, or refused for the wrong cause, is mended.",
            case=f"files/*/{name}",
            path="*",
            when=lambda change, text=text: text in repr(change.tree),
        )
        for name, text in _MENDED_FILES.items()
    ),
    Intended(
        "With --near under conservative backfill, the starts are now those without it.",
        case="commands/simulate/near",
        path="json/*",
        when=_moves_a_figure,
    ),
    Intended(
        "An adopted job's age counts from its start.",
        case="calls/restart/*",
        path="*",
        when=_preempts_an_adopted_job,
    ),
    Intended(
        "A note names --encoding whenever a file was not Unicode.",
        case="variants/*/cp125[12]*",
        path="*notes",
        when=_adds_a_note_on_encoding,
    ),
    Intended(
        "The error for a file that was not Unicode names --encoding.",
        case="variants/*/cp125[12]*",
        path="",
        when=_adds_advice_on_encoding,
    ),
    Intended(
        "Some UTF-16 without a byte-order mark needs --encoding. With it, the result is the release's.",
        case="variants/*/unmarked-utf-16-*",
        path="guessed",
        when=_asks_for_the_encoding,
    ),
    Intended(
        "Four kinds of compression are read, so the error for a cut-off file no longer says gzip.",
        case="variants/*/gzip+cut-off",
        path="",
        when=lambda change: change.new == change.old.replace("the gzip data", "the compressed data"),
    ),
    Intended(
        "A Trace takes an infinite estimate as none.",
        case="calls/infinite-estimate",
        path="",
        when=lambda change: repr(change.new) == repr([math.nan, 5.0]),
    ),
    Intended(
        'cordon("0-3") means those nodes, unless one has that name.',
        case="calls/cordon-a-range",
        path="",
        when=lambda change: change.new == "0-3",
    ),
    Intended(
        "compare --backfill none,easy means both.",
        case="commands/compare/backfills-with-commas",
        path="listed/*",
        when=lambda change: repr(change.tree["listed"]) == repr(change.release["repeated"]),
    ),
    Intended(
        "A TOML file given as a trace is called TOML in the error.",
        case="files/*.toml/as-traces",
        path="",
        when=_calls_it_toml,
    ),
    Intended(
        "Results have fields for watches and for ranges.",
        case="*",
        path="*",
        when=lambda change: change.old is ABSENT and change.path.rpartition("/")[2] in _NEW_FIELDS,
    ),
    Intended(
        "The watch budget has two more coefficients, which are 0.",
        case="*",
        path="*",
        when=_counts_other_watches,
    ),
    Intended(
        "Files that the release refused are read as Slurm's, or the error says what to do with them.",
        case="files/*",
        path="",
        when=lambda change: _is_error(change.old) and bool(_OF_SLURM.search(repr(change.new))),
    ),
    Intended(
        "A node that does not respond as it powers up has not failed.",
        case="files/slurm/samples/scontrol-node*",
        path="*",
        when=_spares_nodes_that_power_up,
    ),
]

"""Where the two sides of a scheduler's episode first decide otherwise, and which changed rules could apply there."""

from dataclasses import dataclass, field

from tests.release.changes import first_unequal


def is_plain(gang):
    """A number of whole nodes."""
    return not any(gang[key] for key in ("requests", "within", "spread", "segment", "roles"))


def _parts(gang):
    return list(gang["roles"].values()) or [gang]


@dataclass
class Parting:
    """The jobs, which both sides still agree on, just before the call at `index`; and each side's record of it."""

    index: int
    options: dict
    old: dict
    new: dict
    jobs: dict = field(default_factory=dict)
    running: set = field(default_factory=set)
    stopping: set = field(default_factory=set)
    claiming: set = field(default_factory=set)

    def follow(self, call):
        job = call["with"][0]
        if call["call"] == "submit":
            self.jobs[job] = {"gang": call["with"][1], **call["with"][2]}
        elif call["call"] == "step":
            self.running |= {each["job"] for each in call["gave"]}
            self.stopping |= {each["job"] for each in call["gave"] if each["kind"] == "stop"}
            self.claiming = set(call["claiming"])
        elif call["call"] == "finish" or (call["call"] == "stopped" and job in self.stopping):
            for known in (self.running, self.stopping, self.claiming):
                known.discard(job)
            if call["call"] == "finish":
                del self.jobs[job]

    @property
    def waiting(self):
        return [terms for job, terms in self.jobs.items() if job not in self.running]

    @property
    def in_a_step(self):
        return self.old.get("call") == self.new.get("call") == "step"

    @property
    def moved(self):
        """The jobs whose decisions or claims differ."""
        old, new = self.old["gave"], self.new["gave"]
        jobs = {each["job"] for each in old + new if (each in old) != (each in new)}
        return jobs | set(self.old["claiming"]) ^ set(self.new["claiming"])

    @property
    def preempts(self):
        """Whether a job has a claim before or after the step, on either side."""
        return bool(self.claiming or self.old["claiming"] or self.new["claiming"])

    @property
    def backfills(self):
        """Whether a job could be held to the reservation of another."""
        return self.options["backfill"] not in ("none", "greedy") and len(self.waiting) > 1

    def has(self, terms, kind):
        """Whether a job's team has a guarantee, or a limit."""
        return bool((self.options["quotas"] or {}).get(terms["team"], {}).get(kind))


def _decided(call):
    """Without what explanations say."""
    return {key: value for key, value in call.items() if key != "then"}


_last = [None, None, None]


def find_parting(release, tree):
    """None if they decide alike throughout. A case asks again for each of its changes, so the last answer is kept."""
    if _last[0] is not release or _last[1] is not tree:
        _last[:] = release, tree, _find_parting(release, tree)
    return _last[2]


def _find_parting(release, tree):
    old, new = ([_decided(call) for call in side["calls"]] for side in (release, tree))
    if repr(old) == repr(new):
        return None
    index, *calls = first_unequal(old, new)
    parting = Parting(index, release["options"], *(call if isinstance(call, dict) else {} for call in calls))
    for call in release["earlier"] + old[:index]:
        if "call" in call:
            parting.follow(call)
    return parting


def a_later_job_preempts(at):
    new = set(at.new["claiming"]) - at.claiming - set(at.old["claiming"])
    return bool(new) and len(at.waiting) > 1 and at.options["backfill"] != "none"


def a_plain_gang_claims(at):
    claiming = at.claiming | set(at.old["claiming"]) | set(at.new["claiming"])
    return any(is_plain(at.jobs[job]["gang"]) for job in claiming)


def a_waiting_job_has_a_limit(at):
    return any(at.has(terms, "limit") for terms in at.waiting)


def a_waiting_job_has_a_guarantee(at):
    return any(at.has(terms, "guaranteed") for terms in at.waiting)


def a_victim_may_have_a_guarantee(at):
    return at.preempts and any(at.has(at.jobs[job], "guaranteed") for job in at.running)


def gangs_wait_for_different_nodes(at):
    pools = {
        repr([(part["selector"], part["tolerations"]) for part in _parts(terms["gang"])])
        for terms in at.waiting
    }
    return at.backfills and len(pools) > 1


def shapes_are_reserved_in_depth(at):
    shaped = any(not is_plain(terms["gang"]) for terms in at.waiting)
    return at.backfills and at.options["backfill"] != "easy" and shaped


def a_preference_meets_a_reservation(at):
    gangs = [at.jobs[job]["gang"] for job in at.moved]
    near = any(part["near"] for gang in gangs for part in (gang, *_parts(gang)))
    return at.backfills and (near or at.options["policy"] not in ("best_fit", "first_fit"))


def nodes_are_drawn_at_random(at):
    return at.options["policy"] == "random"

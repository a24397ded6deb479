"""Twins taken at any moment get every call that the original gets, and must answer alike."""

from collections import Counter
from contextlib import suppress

import gangsched as gs
from tests.property.machine import WAYS, members_of, twin_of
from tests.soak.episode import TEAMS, Episode, random_node


def plain(answer):
    if isinstance(answer, gs.Decision):
        return answer.kind, answer.job, answer.reason, plain(answer.placement), plain(answer.previous)
    if isinstance(answer, list):
        return [plain(each) for each in answer]
    return members_of(answer) if isinstance(answer, gs.Placement) else answer


def visible(s):
    return s.pending, list(s.running), plain(s.cluster.placements), s.cluster.health, s.stats["passes"]


class Lockstep(Episode):
    def __init__(self, seed):
        super().__init__(seed, check_every=10)
        self.twins = []

    def call(self, method, *arguments, **options):
        answer = super().call(method, *arguments, **options)
        for twin in self.twins:
            subject = twin if method.__self__ is self.scheduler else twin.cluster
            assert plain(getattr(subject, method.__name__)(*arguments, **options)) == plain(answer)
        if self.rng.random() < (0.15 if self.owed or self.lost else 0.03):
            self.take_a_twin()
        return answer

    def take_a_twin(self):
        s = self.scheduler
        self.twins = [*self.twins[-1:], twin_of(s, self.rng.choice(WAYS))]
        assert all(visible(twin) == visible(s) for twin in self.twins)
        self.seen.update(f"twin with a {owed}" for owed in set(self.owed.values()))
        self.seen["twin with a wound"] += bool(self.lost)
        self.seen["twin with a claim"] += any(s._allocations(slot)[2] for slot in s._queued())
        self.seen["twin with a spare"] += bool(self.cluster.health["spare"])

    def sicken(self):
        super().sicken()
        index = self.rng.choice(self.nodes)
        new = random_node(self.rng, 0)
        with suppress(ValueError):  # It is busy.
            node = gs.Node(self.cluster.node(index).name, new.resources, labels=new.labels, taints=new.taints)
            self.call(self.cluster.update, node)

    def heal(self):
        super().heal()
        job, gang = ("adopted", self.operations), gs.Gang(2, {"gpu": 1}, min_size=1)
        with suppress(ValueError):  # There is no room, or no quota.
            options = {"started": self.now - 1, "estimate": 10, "team": self.rng.choice(TEAMS)}
            self.running[job] = self.call(self.scheduler.adopt, job, gang, self.some_nodes(), **options)
            self.jobs[job] = True


def run(seed):
    episode = Lockstep(seed)
    try:
        episode.run(200)
    except Exception as error:
        error.add_note(f"run({seed}) replays this")
        raise
    return episode.seen


def test_twins_decide_alike_in_every_state():
    seen = sum(map(run, range(30)), Counter())
    assert all(seen[f"twin with a {what}"] >= 5 for what in ("stop", "resize", "wound", "claim", "spare")), (
        seen
    )

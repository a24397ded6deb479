"""Random work for a host or a policy, with the checks after each step."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from gangsched import Cluster, Gang, Scheduler, _checks
from gangsched._cluster.queue_view import Order
from gangsched._cluster.view import Policy
from gangsched.testing._strategies import clusters, gangs
from gangsched.testing._whole import assert_whole

_STEPS_TO_SETTLE = 10


class Host(Protocol):
    """What `check_host` needs of your program, or of a thin wrapper around it.

    Examples:
        >>> from gangsched import testing
        >>> sorted(name for name in vars(testing.Host) if not name.startswith("_"))
        ['fail', 'finish', 'members', 'recover', 'step', 'submit']
    """

    def submit(self, job: str, gang: Gang, priority: int, /) -> object:
        """A job arrives."""

    def finish(self, job: str, /) -> object:
        """A job ends, or is cancelled while it waits."""

    def fail(self, node: int, /) -> object:
        """A node fails."""

    def recover(self, node: int, /) -> object:
        """A failed node is back."""

    def step(self, now: float, /) -> object:
        """The host decides, and carries its decisions out."""

    def members(self) -> Mapping[str, Iterable[int]]:
        """The node of each member that really runs, by job."""


class _Trial:
    def __init__(self, cluster: Cluster, host: Host) -> None:
        """`cluster` stays empty, and has the failed nodes cordoned."""
        self._cluster, self._host, self._now = cluster, host, 0
        self._gangs: dict[str, Gang] = {}

    def _tell(self, method: str, *arguments: object) -> None:
        note(f"{method}({', '.join(map(repr, arguments))})")
        getattr(self._host, method)(*arguments)

    def change(self, kind: str, pick: int, gang: Gang) -> None:
        cluster, node = self._cluster, pick % len(self._cluster)
        if kind == "health":
            is_down = node in cluster.health["cordoned"]
            (cluster.uncordon if is_down else cluster.cordon)(node)
            self._tell("recover" if is_down else "fail", node)
        elif kind == "finish" and self._gangs:
            del self._gangs[job := list(self._gangs)[pick % len(self._gangs)]]
            self._tell("finish", job)
        else:
            self._gangs[job := f"job-{self._now}"] = gang
            self._tell("submit", job, gang, pick % 3)

    def settle(self) -> None:
        """No gang may be partial after any step. The rest may take a few."""
        failed = self._cluster.health["cordoned"]
        for _ in range(_STEPS_TO_SETTLE):
            self._now += 1
            self._tell("step", float(self._now))
            members = {job: list(nodes) for job, nodes in self._host.members().items()}
            assert_whole(self._cluster, self._gangs, members)
            if any(node in failed for nodes in members.values() for node in nodes):
                fault = f"a member is still on one of the failed nodes {failed}"
            elif not any(members.values()) and any(
                self._cluster.explain(gang).verdict == "now" for gang in self._gangs.values()
            ):
                fault = "nothing runs, although a job fits"
            else:
                return
        raise AssertionError(f"after {_STEPS_TO_SETTLE} steps, {fault}")


def check_host(make_host: Callable[[Cluster], Host], *, examples: int = 100) -> None:
    """Gives a host random jobs, finishes and node failures, and checks it with `assert_whole` after each step.

    Within ten steps of each change, no member may be left on a failed node, and something must run if a job fits.
    The examples are the same on every run. Hypothesis shrinks one that fails, and prints its calls.

    Args:
        make_host: Takes a new cluster, and returns a host for it.
        examples: How many clusters to try.

    Raises:
        AssertionError: The host broke one of those rules.

    Examples:
        >>> from gangsched import testing
        >>> from unittest.mock import Mock
        >>> testing.check_host(lambda cluster: Mock(members=dict))  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        AssertionError: after 10 steps, nothing runs, although a job fits
    """
    kinds = st.sampled_from(["submit", "submit", "finish", "health"])
    changes = st.lists(st.tuples(kinds, st.integers(0, 35), gangs()), min_size=1, max_size=25)

    @settings(
        max_examples=_checks.integer("examples", examples, 1),
        deadline=None,
        derandomize=True,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(clusters(), changes)
    def holds(cluster: Cluster, drawn: list[tuple[str, int, Gang]]) -> None:
        note(f"nodes: {[cluster.node(index) for index in cluster.nodes]}")
        trial = _Trial(cluster.copy(), make_host(cluster.copy()))
        for change in drawn:
            trial.change(*change)
            trial.settle()

    holds()


class _PlainHost:
    def __init__(self, scheduler: "Scheduler[str]") -> None:
        self._scheduler = scheduler
        self.finish, self.fail, self.recover = scheduler.finish, scheduler.fail, scheduler.recover

    def submit(self, job: str, gang: Gang, priority: int) -> None:
        self._scheduler.submit(job, gang, priority=priority, estimate=[None, 5, 50][priority])

    def step(self, now: float) -> None:
        self._scheduler.step(now)
        for job in self._scheduler.unconfirmed:
            self._scheduler.stopped(job)

    def members(self) -> dict[str, list[int]]:
        return {job: placement.members.tolist() for job, placement in self._scheduler.running.items()}


def check_policy(policy: Policy = "best_fit", *, order: Order = "fifo", examples: int = 100) -> None:
    """Runs `check_host` on a scheduler with your policy or order.

    A policy cannot make a gang partial. What this finds is a case in which it raises, or returns scores that are
    not valid. The clusters have the resources `gpu` and `cpu`, the label `model`, and the level `rack`.

    Args:
        policy: As for `Scheduler`.
        order: As for `Scheduler`.
        examples: How many clusters to try.

    Raises:
        ValueError: The policy or the order gave scores that are not valid. Any error of its own is raised as it is.

    Examples:
        >>> from gangsched import testing
        >>> testing.check_policy(lambda view: view.available("gpu"), examples=5)
    """
    check_host(
        lambda cluster: _PlainHost(Scheduler(cluster, policy=policy, order=order, rng=0)), examples=examples
    )

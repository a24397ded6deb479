"""What a host tells its scheduler about the health of nodes."""

from gangsched import _checks
from gangsched._cluster.marks import CORDONED, FAILED, IDLE, PREFLIGHT, PRESENT
from gangsched._cluster.state import Nodes
from gangsched._core import NodeSet
from gangsched._scheduler.state import SchedulerState


class NodeHealth(SchedulerState):
    def fail(self, nodes: Nodes) -> None:
        """Marks nodes as failed. The members on them are lost, even if the nodes recover before the next step.

        For each job that lost members, the next step takes the first of these that works:

        1. `"repair"` replaces them all from free nodes and spares, within the gang's options and its team's
           limit. The other members stay where they are. A repair never preempts.
        2. `"resize"` shrinks an elastic gang, by whole segments, if every role keeps its minimum.
        3. `"stop"` stops the whole job, which then waits in the queue again.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4), spares=1)
            >>> scheduler.submit("train", gs.Gang(3))
            >>> decisions = scheduler.step(0)
            >>> scheduler.fail("n1")
            >>> [(decision.kind, list(decision.placement.nodes)) for decision in scheduler.step(60)]
            [('repair', [0, 2, 3])]
        """
        with self._cluster._writing():
            self._fail(self._cluster._resolve(nodes))

    def recover(self, nodes: Nodes) -> None:
        """Brings failed nodes back into use or, with `preflight=True`, into preflight. A cordon stays.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.fail("0-2")
            >>> scheduler.recover("n0")
            >>> print(scheduler.cluster.health["failed"])
            1-2
        """
        with self._cluster._writing():
            self._recover(self._cluster._resolve(nodes))

    def retest(self, nodes: Nodes | None = None) -> NodeSet:
        """Puts idle nodes into preflight, where they take no work until `report` gives their result.

        It skips nodes that are busy, have failed, or are promised to a job that is preempting. A gang that
        needs a node in preflight loses its reservation, so retest a few at a time while a large gang waits.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`. The default is every node.

        Returns:
            The nodes that the host should now test.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> placement = scheduler.adopt("train", gs.Gang(2), "0-1", started=0)
            >>> print(scheduler.retest())
            2-3
        """
        cluster = self._cluster
        with cluster._writing():
            idle = cluster._set_of(
                cluster._occupancy[IDLE] & cluster._marks[PRESENT] & ~cluster._marks[FAILED]
            )
            tested = idle if nodes is None else idle & cluster._resolve(nodes)
            for slot in self._exceptional():
                if (claim := self._allocations(slot)[2]) is not None:
                    tested -= claim.nodes  # Or else its victims would have been stopped for nothing.
            cluster._set_mark(PREFLIGHT, tested, True)
            return tested

    def report(self, nodes: Nodes, result: str) -> None:
        """Gives the result of a health check. Any result ends the nodes' preflight.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.
            result: `"degraded"` cordons the nodes, and `"failed"` acts as `fail` does. `"passed"` does nothing
                more: it neither recovers nor uncordons a node.

        Raises:
            ValueError: A node or the result is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> tested = scheduler.retest()
            >>> scheduler.report("0-2", "passed")
            >>> scheduler.report(3, "degraded")
            >>> {state: str(nodes) for state, nodes in scheduler.cluster.health.items() if nodes}
            {'cordoned': '3', 'ready': '0-2'}
        """
        _checks.choice("result", result, ("passed", "degraded", "failed"))
        cluster = self._cluster
        with (
            cluster._writing(),
            cluster._recording("report", checked := cluster._resolve(nodes), result, by=self),
        ):
            if result == "failed":
                self._fail(checked)
            elif result == "degraded":
                cluster._mark(CORDONED, checked, True)
            cluster._mark(PREFLIGHT, checked, False)

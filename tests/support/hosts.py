"""What the example-based tests of the scheduler share."""

import gangsched as gs


def scheduler(nodes, topology=None, **options):
    return gs.Scheduler(gs.Cluster.uniform(nodes, {"gpu": 8}, topology=topology), **options)


def step(s, now=0):
    """The kind of each job's decision."""
    decisions = s.step(now)
    s.check()
    return {d.job: d.kind for d in decisions}


def run(s, job, gang, now=0, **options):
    s.submit(job, gs.Gang(gang) if isinstance(gang, int) else gang, **options)
    assert step(s, now) == {job: "start"}


def nodes_of(s, job):
    return list(s.running[job].nodes)

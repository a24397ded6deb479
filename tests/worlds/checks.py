"""What must hold in each state. It is worked out from the host's own records, by trying every placement."""

import itertools
import math
from typing import NamedTuple

from tests.worlds.world import CPUS, DEPARTMENT, DEPARTMENT_GPUS, GUARANTEES, LIMITS, SHAPES, Kind


class Fault(Exception):
    """Its first argument is the kind of fault."""


class Job(NamedTuple):
    """What the host knows of a job. `members` and `leaving` have the node of each member."""

    name: int
    kind: Kind
    priority: int
    members: tuple[int, ...] = ()
    leaving: tuple[int, ...] = ()
    overdue: bool = False

    @property
    def shape(self):
        return SHAPES[self.kind.shape]

    @property
    def team(self):
        return self.kind.team

    @property
    def held(self):
        return self.members + self.leaving


def charge(world, shape, members):
    return sum(world.gpus[node] for node in members) if shape.whole else shape.gpus * len(members)


def usage(world, jobs, team):
    return sum(charge(world, job.shape, job.held) for job in jobs if job.team == team)


def left_to_department(world, jobs, team):
    inside = world.tree and team in DEPARTMENT
    return DEPARTMENT_GPUS - sum(usage(world, jobs, each) for each in DEPARTMENT) if inside else math.inf


def have_room(world, holdings):
    """Each holding is a shape and its members. Every member needs a CPU, so none fits on a node that is taken whole."""
    gpus, cpus = list(world.gpus), [CPUS] * len(world.gpus)
    for shape, members in holdings:
        for node in members:
            gpus[node] -= world.gpus[node] if shape.whole else shape.gpus
            cpus[node] -= CPUS if shape.whole else shape.cpus
    return min(gpus + cpus) >= 0


def possible_charges(world, shape, beside):
    holdings = [(job.shape, job.held) for job in beside if job.held]
    for members in itertools.combinations_with_replacement(range(len(world.gpus)), shape.min_size):
        if have_room(world, [*holdings, (shape, members)]):
            yield charge(world, shape, members)


def counted(world, shape, actual):
    """An elastic job counts against a guarantee as its minimum on the largest nodes."""
    if shape.min_size == shape.size:
        return actual
    return shape.min_size * (max(world.gpus) if shape.whole else shape.gpus)


def guaranteed(world, jobs):
    """The running jobs that their teams' guarantees cover, by priority and then age."""
    left, covered = dict(GUARANTEES), []
    for job in sorted((job for job in jobs if job.members), key=lambda job: -job.priority):
        cost = counted(world, job.shape, charge(world, job.shape, job.members))
        if 0 < cost <= left.get(job.team, 0):
            left[job.team] -= cost
            covered.append(job)
    return covered


def could_reclaim(world, jobs, job):
    own = [
        (other.shape, charge(world, other.shape, other.held))
        for other in jobs
        if other.held and other.team == job.team
    ]
    left = GUARANTEES.get(job.team, 0) - sum(max(cost, counted(world, shape, cost)) for shape, cost in own)
    if left <= 0:
        return False
    staying = {*guaranteed(world, jobs)}
    staying.update(other for other in jobs if other.team == job.team or not other.kind.preemptible)
    costs = possible_charges(world, job.shape, staying)
    return any(cost > 0 and counted(world, job.shape, cost) <= left for cost in costs)


def check_holdings(world, jobs):
    for job in jobs:
        if job.members and not job.shape.min_size <= len(job.members) <= job.shape.size:
            raise Fault("holds a partial gang", job.name)
    if not have_room(world, [(job.shape, job.held) for job in jobs]):
        raise Fault("overcommits a node")
    for team, limit in LIMITS.items():
        if usage(world, jobs, team) > limit or left_to_department(world, jobs, team) < 0:
            raise Fault("passes a limit", team)


def check_victim(world, jobs, victim):
    """`jobs` are as they were before the pass. Only a job of its own team can cost a job its guarantee."""
    rivals = (job for job in jobs if job.team == victim.team and not job.members)
    outranked = any((job.priority, -job.name) > (victim.priority, -victim.name) for job in rivals)
    if not victim.kind.preemptible or (victim in guaranteed(world, jobs) and not outranked):
        raise Fault("stops a job that is safe", victim.name)
    inside = [job for job in jobs if world.tree and job.team in DEPARTMENT]
    if (
        victim in inside
        and charge(world, victim.shape, victim.members)
        and all(job.members for job in inside)
    ):
        raise Fault("stops a job that its department covers", victim.name)


def check_rest(world, jobs, queue):
    """The scheduler has nothing more to decide, and `queue` has the waiting jobs in its order."""
    for job in queue:
        if could_reclaim(world, jobs, job):
            raise Fault("leaves a guarantee unserved", job.name)
        if job.overdue and job.team in GUARANTEES and world.backfill != "greedy":
            break  # It may hold back the entitled jobs behind it.
    if queue and not any(job.overdue and job.team in GUARANTEES for job in queue[1:]):
        first = queue[0]
        left = LIMITS.get(first.team, math.inf) - usage(world, jobs, first.team)
        left = min(left, left_to_department(world, jobs, first.team))
        if any(cost <= left for cost in possible_charges(world, first.shape, jobs)):
            raise Fault("leaves room idle that the first job fits", first.name)

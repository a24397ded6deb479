"""A scheduler, to and from its document. Nothing in a document is trusted."""

import math
from collections.abc import Callable, Hashable
from typing import Any

from gangsched._cluster.audit import meets_gang
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import IDLE, SPARE
from gangsched._core import NodeSet, Placement
from gangsched._model.gang import Gang
from gangsched._model.limit import Category
from gangsched._model.multifactor import Multifactor
from gangsched._model.quantities import show_requests
from gangsched._model.quota import checked_quotas
from gangsched._persist import rules, schema
from gangsched._persist.clusters import describe_placement, nodes_among, restore_placement
from gangsched._scheduler.rules import checked_terms
from gangsched._scheduler.scheduler import Scheduler
from gangsched._scheduler.state import JobEntry


def _describe_role(gang: Gang) -> schema.Gang:
    where = gang.selector, gang.tolerations, gang.within, gang.near, gang.segment, gang.spread
    requests, share = schema.split_needs(gang._needs)
    return schema.Gang(gang.size, gang.min_size, requests, *where, share)


def describe_gang(gang: Gang) -> schema.Gang | schema.Roles:
    roles = {name: _describe_role(role) for name, role in gang.roles.items()}
    return schema.Roles(roles, gang.within, gang.near) if roles else _describe_role(gang)


def restore_gang(saved: schema.Gang | schema.Roles) -> Gang:
    if isinstance(saved, schema.Roles):
        roles = {name: restore_gang(role) for name, role in saved.roles.items()}
        return Gang.of(roles, within=saved.within, near=saved.near)
    options = {
        name: getattr(saved, name)
        for name in saved.__struct_fields__
        if name not in ("size", "requests", "share")
    }
    return Gang(saved.size, show_requests(schema.join_needs(saved)) or None, **options)


def _describe_job(scheduler: Scheduler, slot: int, gang: int, after: list[int]) -> schema.Job:
    job, terms, fields = scheduler._jobs[slot], scheduler._terms(slot), scheduler._job_fields(slot)
    placement, surplus, claim = scheduler._allocations(slot)
    lost = None if placement is None or not fields["lost"] else fields["lost"] & placement.nodes
    return schema.Job(
        name=job.name,
        gang=gang,
        estimate=schema.real(terms["estimate"]),
        priority=terms["priority"],
        team=job.team,
        preemptible=terms["preemptible"],
        rank=schema.real(fields["rank"]) if callable(scheduler.order) else 0.0,
        submitted=None if math.isnan(terms["submitted"]) else terms["submitted"],
        started=None if placement is None else fields["started"],
        preempts=terms["preempts"],
        held=terms["held"],
        checkpointed=None if fields["checkpointed"] == -math.inf else fields["checkpointed"],
        placement=None if placement is None else placement._serial,
        ends="inf" if placement is None or fields["ends"] == math.inf else fields["ends"],
        stopping=fields["stopping"],
        surplus=None if surplus is None else surplus._serial,
        lost=str(lost) if lost else None,
        claim=None if claim is None else describe_placement(scheduler.cluster, claim),
        after=after if terms["awaited"] else None,
        eligible=None if terms["eligible"] == -math.inf else terms["eligible"],
        **(scheduler._category_at(terms["category"])._asdict() if terms["category"] >= 0 else {}),
    )


def describe_scheduler(
    scheduler: Scheduler, plain_name: Callable[[Any], Any] = lambda name: name
) -> schema.Scheduler:
    """A rule that is a function is left out. The caller holds the cluster's lock, for writing."""
    scheduler._catch_up()
    cluster, fields = scheduler.cluster, scheduler._table_fields()
    gangs: dict[Gang, int] = {}
    awaited = scheduler._dependencies()
    places = {slot: place for place, slot in enumerate(scheduler._jobs if awaited else ())}
    after = {slot: [places[each] for each in slots] for slot, slots in awaited.items()}
    jobs = scheduler._describe_jobs(
        schema.Job,
        lambda slot, gang: _describe_job(scheduler, slot, gang, after.get(slot, [])),
        lambda gang: gangs.setdefault(gang, len(gangs)),
        plain_name,
    )
    epoch, usage = scheduler._describe_usage(scheduler._now)
    quotas, spares, default = scheduler._quotas, scheduler._spares, scheduler.default_estimate
    held = cluster._set_of(cluster._marks[SPARE] & cluster._occupancy[IDLE])
    if isinstance(spares, NodeSet):
        spares &= cluster.nodes
    return schema.Scheduler(
        backfill=scheduler.backfill if isinstance(scheduler.backfill, str) else int(scheduler.backfill),
        order=scheduler.order if isinstance(scheduler.order, str) else None,
        policy=scheduler.policy if isinstance(scheduler.policy, str) else None,
        victims=scheduler.victims if isinstance(scheduler.victims, str) else None,
        quotas=None
        if quotas is None
        else {team: rules.describe_quota(quota) for team, quota in quotas.items()},
        limits=[rules.describe_limit(limit) for limit in scheduler.limits],
        min_runtime=float(scheduler.min_runtime),
        multifactor=rules.describe_multifactor(scheduler._rules.multifactor),
        usage_epoch=epoch,
        usage=usage,
        preemption=bool(scheduler.preemption),
        spares=spares if isinstance(spares, int) else str(spares),
        preflight=bool(scheduler.preflight),
        grow=bool(scheduler.grow),
        default_estimate=None if default in (None, math.inf) else float(default or 0),
        any_team=scheduler._any_team,
        reservations={
            name: rules.describe_reservation(each) for name, each in scheduler.reservations.items()
        },
        overdue=fields["overdue"],
        decided=fields["decided"],
        held_spare=str(held) if spares else "",
        teams=dict(zip(scheduler._teams, fields["teams_served"], strict=True)),
        served=fields["served"],
        gangs=[describe_gang(gang) for gang in gangs],
        jobs=jobs,
        now=None if scheduler._now == -math.inf else scheduler._now,
        settled_until=schema.real(fields["settled_until"]),
        random=f"{fields['random']:016x}",
        **scheduler._counts(),
    )


def check_suits(cluster: Cluster, gang: Gang, placement: Placement, *, whole: bool) -> None:
    _, needs, number = placement._record()
    taken = sorted((role, cluster.resources[resource], amount) for role, resource, amount in needs.tolist())
    asked = [(index, *need) for index, role in enumerate(gang._parts()) for need in role._needs]
    if taken != asked or cluster._role_names[number] != tuple(gang.roles):
        raise ValueError(f"placement {placement._serial} is not of its job's gang")
    if whole and not meets_gang(cluster._catalog, gang, placement):
        raise ValueError(f"placement {placement._serial} does not have the size or the topology of its gang")


def _restore_job(scheduler: Scheduler, saved: schema.Job, gang: Gang, unowned: dict[int, Placement]) -> None:
    """The scheduler began empty, so a job's slot is its place in the list."""
    cluster, name = scheduler.cluster, saved.name
    if not isinstance(name, Hashable) or name in scheduler._slots:
        raise ValueError(f"job {name!r} is not named once")
    running = saved.placement is not None
    if (saved.claim and running) or (
        not running
        and (saved.stopping or saved.surplus is not None or saved.lost or saved.started is not None)
    ):
        raise ValueError(f"job {name!r} both waits and runs")
    if saved.stopping and saved.surplus is not None:
        raise ValueError(f"job {name!r} has both a stop and a shrink to confirm")
    holds: list[Placement | None] = []
    for serial in (saved.placement, saved.surplus):
        if serial is not None and serial not in unowned:
            raise ValueError(f"job {name!r} has placement {serial}, which is missing or another's")
        holds.append(None if serial is None else unowned.pop(serial))
    everything = NodeSet(range(cluster._catalog.size)) if saved.claim or saved.lost else NodeSet()
    holds.append(
        None if saved.claim is None else restore_placement(cluster, saved.claim, everything, charged=False)
    )
    for placement, whole in zip(holds, (True, False, True), strict=True):
        if placement is not None:
            check_suits(cluster, gang, placement, whole=whole)
    if running and (saved.started is None or saved.submitted is None):
        raise ValueError(f"job {name!r} runs, but lacks the time at which it was submitted or started")
    if saved.started is not None and float(saved.ends) < saved.started:
        raise ValueError(f"job {name!r} ends before it starts")
    if saved.held and saved.claim:
        raise ValueError(f"job {name!r} is held, but has a claim")
    ineligible = saved.after is not None or (saved.eligible is not None and saved.eligible > scheduler._now)
    if ineligible and (running or saved.claim):
        raise ValueError(f"job {name!r} is not eligible, but runs or has a claim")
    if max(saved.after or (), default=-1) >= len(scheduler._slots):
        raise ValueError(f"job {name!r} waits for a job that does not come before it")
    terms = checked_terms(
        float(saved.estimate),
        saved.priority,
        saved.preemptible,
        saved.preempts,
        saved.submitted,
        saved.held,
        saved.eligible,
    )
    terms["awaited"] = -(saved.after is not None)
    fields = {
        "awaited": saved.after or [],
        "rank": float(saved.rank),
        "started": saved.started if running else math.nan,
        "ends": float(saved.ends),
        "stopping": saved.stopping,
        "lost": nodes_among(saved.lost, everything) if saved.lost else None,
    }
    entry = JobEntry(name, gang, scheduler._compiled(gang), saved.team)
    scheduler._enter(entry, Category(saved.user, saved.qos, saved.partition), terms, fields, *holds)
    if saved.checkpointed is not None:
        scheduler._set_checkpointed(scheduler._slots[name], saved.checkpointed)


def _rule(name: str, given: Any, saved: Any) -> Any:
    if given is None and saved is None:
        raise ValueError(f"its {name} was a function, which a file cannot hold: pass it as {name}=")
    return saved if given is None else given


def _restore_teams(scheduler: Scheduler, saved: schema.Scheduler) -> None:
    """Not through the constructor, since a quota may name a resource that no node has yet."""
    if saved.quotas is not None:
        if not (
            saved.quotas.keys() <= saved.teams.keys()
            if saved.any_team
            else saved.quotas.keys() == saved.teams.keys()
        ):
            raise ValueError("the teams are not those that have quotas")
        scheduler._quotas = checked_quotas(
            {team: rules.restore_quota(each) for team, each in saved.quotas.items()}
        )
    if max(saved.teams.values(), default=0) > saved.served:
        raise ValueError("a team has been served more than all teams together")
    scheduler._any_team = saved.any_team or saved.quotas is None
    everything = NodeSet(range(scheduler.cluster._catalog.size if saved.reservations else 0))
    scheduler._reservations = {
        name: rules.restore_reservation(each, everything) for name, each in saved.reservations.items()
    }
    if not all(team in saved.teams for each in saved.reservations.values() for team in each.teams):
        raise ValueError("a reservation is for an unknown team")
    for team in saved.teams:
        scheduler._new_team(team)
    scheduler._layout = None
    scheduler._catch_up()


def _restore_spares(scheduler: Scheduler, text: str) -> None:
    cluster = scheduler.cluster
    held = nodes_among(text, cluster.nodes)
    if held and not (scheduler._spares and held <= cluster._set_of(cluster._occupancy[IDLE])):
        raise ValueError(f"nodes {held} are held spare, but are busy or the scheduler keeps no spares")
    cluster._mark(SPARE, held, True)


def restore_scheduler(
    scheduler: Scheduler, cluster: Cluster, saved: schema.Scheduler, policy: Any, order: Any, victims: Any
) -> Scheduler:
    """Sets up a blank scheduler. The last three stand in for the saved rules, unless they are None."""
    saved_order = saved.order or rules.restore_multifactor(saved.multifactor)
    policy, order = _rule("policy", policy, saved.policy), _rule("order", order, saved_order)
    Scheduler.__init__(
        scheduler,
        cluster,
        backfill=saved.backfill,
        order=order,
        policy=policy,
        preemption=saved.preemption,
        victims=_rule("victims", victims, saved.victims),
        spares=saved.spares if isinstance(saved.spares, int) else NodeSet(saved.spares),
        preflight=saved.preflight,
        default_estimate=saved.default_estimate,
        grow=saved.grow,
        min_runtime=saved.min_runtime,
        limits=map(rules.restore_limit, saved.limits),
    )
    if saved.overdue > len(saved.jobs):
        raise ValueError(f"{saved.overdue:,} jobs are overdue, but there are only {len(saved.jobs):,}")
    gangs = [restore_gang(gang) for gang in saved.gangs]
    names = [rule if isinstance(rule, str | Multifactor) else None for rule in (policy, order)]
    with cluster._writing():
        scheduler._set_now(-math.inf if saved.now is None else saved.now)
        _restore_teams(scheduler, saved)
        scheduler._take_usage(saved_order, saved.usage_epoch, saved.usage, scheduler._now)
        unowned = {placement._serial: placement for placement in cluster._placements()}
        for job in saved.jobs:
            if job.gang >= len(gangs) or (job.team is not None and job.team not in saved.teams):
                raise ValueError(f"job {job.name!r} has an unknown gang or team")
            _restore_job(scheduler, job, gangs[job.gang], unowned)
        _restore_spares(scheduler, saved.held_spare)
        fields = {
            # Under other rules, a pass is due.
            "settled_until": float(saved.settled_until)
            if names == [saved.policy, saved_order]
            else -math.inf,
            "random": int(saved.random, 16),
            "served": saved.served,
            "teams_served": list(saved.teams.values()),
            "decided": saved.decided,
            "overdue": saved.overdue,
        }
        scheduler._resume(fields, saved.passes, saved.attempts)
    return scheduler

"""Version 1 of the saved state, and how it becomes the present one. Only a scheduler's part differs."""

import math

from msgspec import structs

from gangsched._persist import schema


class Job(schema.JobBase):
    since: schema.Time | None = None


class Scheduler(schema.SchedulerBase):
    jobs: list[Job]


class Document(schema.Part):
    cluster: schema.Cluster
    scheduler: Scheduler | None = None


def _submit_times(saved: Scheduler) -> list[float | None]:
    """Version 1 took a job's age from its place in the list, and knew only some times. These keep to that order."""
    times: list[float | None] = []
    latest = None
    for job in reversed(saved.jobs):
        known = job.since
        if known is None and (job.placement is not None or saved.order is not None):
            known = saved.now if latest is None else latest
        if known is not None:
            # An order that is a function was shown each job's own time, which was in order unless it was adopted.
            latest = known if latest is None or saved.order is None else min(known, latest)
        times.append(latest)
    return times[::-1]


def _migrate_job(job: Job, submitted: float | None, now: float | None) -> schema.Job:
    fields = structs.asdict(job)
    started = fields.pop("since") if job.placement is not None else None
    fields.pop("since", None)
    if job.placement is not None:
        began = float(job.ends) - float(job.estimate)
        started = (
            began if math.isfinite(began) else next(time for time in (started, now, 0.0) if time is not None)
        )
    return schema.Job(**fields, submitted=submitted, started=started)


def migrate_scheduler(saved: Scheduler) -> schema.Scheduler:
    times = _submit_times(saved)
    jobs = [_migrate_job(job, time, saved.now) for job, time in zip(saved.jobs, times, strict=True)]
    # The rules that it had settled under have since been corrected, so a pass is due unless its order could change.
    settled = saved.settled_until if saved.order in (None, "fair") and saved.quotas is None else "-inf"
    changes = {"jobs": jobs, "any_team": saved.quotas is None, "decided": True, "settled_until": settled}
    return schema.Scheduler(**structs.asdict(saved) | changes)


def migrate(document: Document) -> schema.Document:
    return schema.Document(document.cluster, document.scheduler and migrate_scheduler(document.scheduler))

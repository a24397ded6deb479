"""Version 1 of the saved state, and how it becomes the present one. Only a scheduler's part differs."""

import math
from typing import Any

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
    if saved.order is None:  # A function is shown how long each job has waited, so the times must stay.
        return [
            saved.now if job.since is None and job.placement is not None else job.since for job in saved.jobs
        ]
    times: list[float | None] = []
    latest = saved.now
    for job in reversed(saved.jobs):
        latest = min((time for time in (job.since, latest) if time is not None), default=None)
        times.append(latest)
    return times[::-1]


def _migrate_job(job: Job, submitted: float | None, now: float | None) -> schema.Job:
    fields = structs.asdict(job)
    since, started = fields.pop("since"), None
    if job.placement is not None:
        began = float(job.ends) - float(job.estimate)
        started = (
            began if math.isfinite(began) else next(time for time in (since, now, 0.0) if time is not None)
        )
    return schema.Job(**fields, submitted=submitted, started=started)


def migrate_scheduler(saved: Scheduler) -> schema.Scheduler:
    times = _submit_times(saved)
    jobs = [_migrate_job(job, time, saved.now) for job, time in zip(saved.jobs, times, strict=True)]
    # The rules that it had settled under have since been corrected, so a pass is due unless its order could change.
    settled = saved.settled_until if saved.order in (None, "fair") and saved.quotas is None else "-inf"
    changes = {"jobs": jobs, "any_team": saved.quotas is None, "decided": True, "settled_until": settled}
    fields: dict[str, Any] = {**structs.asdict(saved), **changes}
    return schema.Scheduler(**fields)


def migrate(document: Document) -> schema.Document:
    saved = document.scheduler
    return schema.Document(document.cluster, None if saved is None else migrate_scheduler(saved))

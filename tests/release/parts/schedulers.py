"""Schedulers driven by the soak's host: every call, decision and explanation."""

from functools import partial

import gangsched as gs
from tests.release.host import record, soak

OPERATIONS = 400


def _episode(release, seed):
    return record(soak(release).Episode(f"release.{seed}", check_every=20), OPERATIONS)


def _among_equals(release, seed):
    """With no quotas and one priority, few rules have changed, so most of these are compared to their end."""
    episode = soak(release).Episode(f"equals.{seed}", check_every=20)
    episode.options["quotas"] = None
    episode.cluster = episode.cluster.copy()
    episode.scheduler = gs.Scheduler(episode.cluster, **episode.options)
    return record(episode, OPERATIONS, priority=0)


def cases(setting):
    for seed in range(15 if setting.short else 100):
        yield f"equals/{seed}", partial(_among_equals, setting.release, seed)
    for seed in range(50 if setting.short else 400):
        yield str(seed), partial(_episode, setting.release, seed)

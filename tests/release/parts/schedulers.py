"""Schedulers driven by the soak's host: every call, decision and explanation."""

from functools import partial

from tests.release.host import record, soak

OPERATIONS = 400


def _episode(release, seed):
    return record(soak(release).Episode(f"release.{seed}", check_every=20), OPERATIONS)


def cases(setting):
    for seed in range(50 if setting.short else 400):
        yield str(seed), partial(_episode, setting.release, seed)

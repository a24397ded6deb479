"""The soak's host, from the release's own tests, so that changes to the working tree's tests change no call."""

import importlib.util
import sys
from functools import cache

from tests.release.observe import observe

NAME = "release_episode"  # Pickles of its policies and orders name it.


@cache
def soak(release):
    """The release's tests/episode.py, which imports nothing of the project but gangsched."""
    spec = importlib.util.spec_from_file_location(NAME, release / "tests/episode.py")
    module = sys.modules[NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_options(options):
    return {name: value.__name__ if callable(value) else observe(value) for name, value in options.items()}


def _state(scheduler, teams):
    return {
        "why": {
            str(job): observe(scheduler.explain(job)) for job in (*scheduler.pending, *scheduler.running)
        },
        "usage": {team: observe(scheduler.usage(team)) for team in teams or ()},
        "health": observe(scheduler.cluster.health),
    }


def listen(episode, **terms):
    """Returns a list, to which each of the episode's calls is added with its answer. Every job gets `terms`."""
    calls, plain_call, scheduler = [], episode.call, episode.scheduler

    def call(method, *arguments, **options):
        options |= terms if method.__name__ == "submit" else {}
        answer = plain_call(method, *arguments, **options)
        calls.append(
            {"call": method.__name__, "with": observe([*arguments, options]), "gave": observe(answer)}
        )
        if method.__name__ == "step":  # A claim is not a decision, and would otherwise show only later.
            waiting = scheduler.pending if answer or episode.owed else ()
            calls[-1]["claiming"] = sorted(
                job for job in waiting if scheduler.explain(job).reason == "preempting"
            )
        if episode.operations % 10 == 0:
            calls[-1]["then"] = _state(scheduler, episode.options["quotas"])
        return answer

    episode.call = call
    return calls


def record(episode, operations, **terms):
    """Runs an episode to its end. Returns its options, any calls from before it was stored, and each call since.

    The host reacts to decisions, so only the first call that differs says anything about the cause.
    """
    calls = listen(episode, **terms)
    try:
        episode.run(operations)
    except AssertionError as objection:
        calls.append({"the host objects": str(objection)})
    return {
        "options": describe_options(episode.options),
        "earlier": getattr(episode, "earlier", []),
        "calls": calls,
    }

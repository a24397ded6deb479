"""What the release saved and pickled: both sides load it, look at it, and carry on with it."""

import pickle
from functools import partial

import gangsched as gs
from tests.release.host import listen, record, soak
from tests.release.observe import observe
from tests.release.values import run_out, use, values

PROTOCOLS = range(2, pickle.HIGHEST_PROTOCOL + 1)


class _Pause(Exception):
    pass


def _paused(release, seed):
    """An episode that is stopped between two of the host's acts, with stops and repairs under way."""
    episode = soak(release).Episode(f"stored.{seed}", check_every=20)

    def submit():
        if episode.operations > 30 + seed % 7 * 20:
            raise _Pause
        type(episode).submit(episode)

    episode.submit, episode.earlier = submit, listen(episode)
    try:
        episode.run(10_000)
    except _Pause:
        del episode.submit, episode.call
    return episode


def _seeds(setting):
    return range(10 if setting.short else 80)


def prepare(setting):
    folder = setting.inputs / "stored"
    for name, value in values().items():
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            try:
                (folder / f"{name}.{protocol}.pickle").write_bytes(pickle.dumps(value, protocol))
            except TypeError:
                if protocol >= 2:  # The first two cannot hold a class with slots.
                    raise
    for seed in _seeds(setting):
        episode = _paused(setting.release, seed)
        (folder / f"{seed}.episode").write_bytes(pickle.dumps(episode, PROTOCOLS[seed % len(PROTOCOLS)]))
        gs.save(episode.scheduler, folder / f"{seed}.scheduler")
        gs.save(episode.cluster, folder / f"{seed}.cluster")


def _unpickle(path):
    return pickle.loads(path.read_bytes())


def _value(path):
    value = _unpickle(path)
    return {"repr": repr(value), **use(value)}


def _pickled_episode(folder, seed):
    """The host was pickled with its scheduler, so its placements must still be that scheduler's."""
    episode = _unpickle(folder / f"{seed}.episode")
    return {"holds": observe(episode.scheduler), **record(episode, episode.operations + 100)}


def _saved_episode(folder, seed):
    episode = _unpickle(folder / f"{seed}.episode")
    functions = {name: rule for name in ("order", "policy") if callable(rule := episode.options[name])}
    episode.scheduler = scheduler = gs.load(folder / f"{seed}.scheduler", **functions)
    episode.cluster, episode.running = scheduler.cluster, dict(scheduler.running)
    return {"holds": observe(scheduler), **record(episode, episode.operations + 100)}


def _saved_cluster(path):
    cluster = gs.load(path)
    seen = {"holds": observe(cluster)}
    for placement in cluster.placements[::2]:
        cluster.release(placement)
    seen["places"] = observe(cluster.place_many([1, gs.Gang(2, {"gpu": 1}), 2], "random"))
    cluster.check()
    return seen


def _sample(path):
    scheduler = gs.load(path)
    return {"holds": observe(scheduler), "decisions": run_out(scheduler, 100)}


def cases(setting):
    folder = setting.inputs / "stored"
    soak(setting.release)  # The pickled episodes name its module.
    for path in sorted(folder.glob("*.5.pickle" if setting.short else "*.pickle")):
        yield f"pickled/{path.stem}", partial(_value, path)
    for seed in _seeds(setting):
        yield f"pickled-episode/{seed}", partial(_pickled_episode, folder, seed)
        yield f"saved-episode/{seed}", partial(_saved_episode, folder, seed)
        yield f"saved-cluster/{seed}", partial(_saved_cluster, folder / f"{seed}.cluster")
    yield "version-1", partial(_sample, setting.release / "tests/state/version-1.gangsched")

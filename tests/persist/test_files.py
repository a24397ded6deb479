import copy
import enum
import json
import os
import random
import uuid
from contextlib import suppress

import numpy as np
import pytest

import gangsched as gs
from tests.fuzz.harnesses import sealed
from tests.persist.sample import SAMPLE, SEQUEL, go_on
from tests.property.machine import through_a_file

DATA = SAMPLE.read_bytes()
DOCUMENT = json.loads(DATA.partition(b"\n")[2])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state"


def load_bytes(path, data):
    path.write_bytes(data)
    return gs.load(path)


def keys_of(text):
    return [int(key) if key.isdigit() else key for key in text.split(".")]


def edited(*edits, sample=DOCUMENT, version=1):
    """The sample with a value at each path of keys, and a right checksum."""
    document = copy.deepcopy(sample)
    for (*keys, last), value in edits:
        part = document
        for key in keys:
            part = part[key]
        part[last] = value
    return sealed(json.dumps(document).encode(), version)


def test_version_1_is_read_and_goes_on_as_it_did():
    s = gs.load(SAMPLE)
    assert s.pending == ["urgent", "fresh", 2.5, "never", None]
    assert list(s.running) == [("roles", 1), 7, "victim", "wounded", "elastic"]
    assert s.usage("c") == {"gpu": 24, "cpu": 22.5, "memory": 0}
    assert list(map(str, s.cluster.health.values())) == ["69", "7", "74", "72", "0-6,60-68,70,73"]
    labels = {"block": "bx", "rack": "r0", "model": "é"}
    node = gs.Node("n9", {"gpu": 4, "memory": "1Ti"}, labels=labels, taints=["team=a:NoSchedule"])
    assert s.cluster.node("n9") == s.cluster.node(70) == node
    assert go_on(s) == json.loads(SEQUEL.read_text())


def test_version_1_loses_nothing_when_it_is_saved_again(path):
    gs.save(gs.load(SAMPLE), path)
    data = path.read_bytes()
    assert json.loads(data.partition(b"\n")[2])["cluster"] == DOCUMENT["cluster"]
    assert go_on(gs.load(path)) == json.loads(SEQUEL.read_text())
    gs.save(gs.load(path), path)
    assert path.read_bytes() == data


def test_no_job_of_version_1_is_younger_than_one_that_comes_after_the_load(path):
    last = len(DOCUMENT["scheduler"]["jobs"]) - 1
    s = load_bytes(path, edited((["scheduler", "jobs", last, "since"], DOCUMENT["scheduler"]["now"] + 50)))
    assert max(s.job(job).submitted for job in [*s.running, *s.pending]) == s.now


def test_an_order_function_sees_the_waits_of_version_1(path):
    def order(queue):
        waits.update(zip(queue.job, queue.waited, strict=True))
        return queue.waited

    jobs, waits = [{"name": "unseen", "gang": 0}, {"name": "seen", "gang": 0, "since": -7}], {}
    changes = {"order": None, "jobs": jobs, "settled_until": "-inf"}
    path.write_bytes(edited(*((["scheduler", key], value) for key, value in changes.items())))
    gs.load(path, order=order).step(100)
    assert waits == {"unseen": 0, "seen": 107}


def test_a_team_may_be_over_its_limit(path):
    s = load_bytes(path, edited((["scheduler", "quotas", "c"], {"limit": {"gpu": 1}})))
    assert (s.usage("c")["gpu"], s.quotas["c"]) == (24, gs.Quota(limit={"gpu": 1}))


def test_the_room_of_a_cluster_saved_alone_can_be_released():
    s = gs.load(SAMPLE)
    cluster = through_a_file(s.cluster)
    for placement in cluster.placements:
        cluster.release(placement)
    assert cluster.free == cluster.nodes - {7, 69, 74}


def test_every_cut_and_every_changed_byte_is_refused(path):
    for at in [*range(100), *range(100, len(DATA), 37), len(DATA) - 1]:
        with pytest.raises(ValueError, match="cut off" if at else "empty"):
            load_bytes(path, DATA[:at])
        with pytest.raises(ValueError, match=r"state: .*(altered|cut off|not a saved|version)"):
            load_bytes(path, DATA[:at] + bytes([DATA[at] ^ 1]) + DATA[at + 1 :])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"gangsched-state 5 anything", "version 5, but .* upgrade"),
        (DATA + b"\n", "altered"),
        (DATA.replace(b"\n", b"\r\n"), "line ends"),
        (DATA.decode().encode("utf-16"), "encoding"),
        (DATA.decode().encode("utf-8-sig"), "encoding"),
        (b"{}", "not a saved cluster"),
        (sealed(b"[" * 100_000), "Expected `object`"),
        (
            sealed(DATA.partition(b"\n")[2].replace(b'["roles",1]', b"[" * 5000 + b"]" * 5000)),
            "recursion|name",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(path, data, cause):
    with pytest.raises(ValueError, match=cause):
        load_bytes(path, data)


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        ("cluster.extra", 1, "unknown field"),
        ("cluster.numbered", 2**31 - 1, "at most"),
        ("cluster.names.0", "n3", "two nodes are named 'n3'"),
        ("cluster.names.0", "bare", "two nodes are named 'bare'"),
        ("cluster.capacity.gpu", [[1, 75]], "no room"),
        ("cluster.capacity.gpu", [[8, 74]], "each of 75 nodes"),
        ("cluster.labels.model.values", ["a", "a"], "value twice"),
        ("cluster.taints", [[["a"], "1"], [["b"], "1"]], "listed twice"),
        ("cluster.failed", "8", "unknown node 8"),
        ("cluster.placements_made", 7, "serial"),
        ("cluster.placements.0.roles.0.nodes", [[1, "1"]], "'n1' has no room"),
        ("cluster.placements.0.roles.0.nodes", [[1, "0"], [2, "0"]], "node twice"),
        ("cluster.placements.0.roles.0.nodes", [[2**30, "0"]], "at most"),
        ("cluster.placements.4.roles.0.nodes", [[1, "1-2"]], "size or the topology"),
        ("scheduler.gangs.4.within", "rack", "size or the topology"),
        ("scheduler.gangs.5.within", "rack", "size or the topology"),
        ("scheduler.gangs.1.requests", {"gpu": 1}, "not of its job's gang"),
        ("scheduler.jobs.1.name", "victim", "not named once"),
        ("scheduler.jobs.1.placement", 1, "missing or another's"),
        ("scheduler.jobs.4.stopping", True, "both a stop and a shrink"),
        ("scheduler.jobs.6.stopping", True, "both waits and runs"),
        ("scheduler.jobs.6.team", "z", "unknown gang or team"),
        ("scheduler.jobs.6.estimate", -1, "estimate"),
        ("scheduler.quotas", {}, "those that have quotas"),
        ("scheduler.held_spare", "1", "busy"),
        ("scheduler.served", 0, "served more"),
        ("scheduler.now", "inf", "now"),
        ("scheduler.policy", "os.system", "policy must be one of"),
    ],
)
def test_impossible_content_is_refused(path, keys, value, cause):
    with pytest.raises(ValueError, match=cause):
        load_bytes(path, edited((keys_of(keys), value)))


def parts(part, keys=()):
    inner = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
    for key, value in inner:
        yield (*keys, key), value
        yield from parts(value, (*keys, key))


def fuzz(path, seed, rounds, sample=DOCUMENT, version=1):
    """Returns how many of the edited files were loaded."""
    rng, loaded = random.Random(seed), 0
    places = [(keys, value) for keys, value in parts(sample) if "labels" not in keys or rng.random() < 0.2]
    odd = [None, -1, 0, 2**31, 2**63 - 1, 2**64, 1e308, "", "inf", "-inf", "0-74", "4194303", [], {}, True]
    for _ in range(rounds):
        keys, old = rng.choice(places)
        alike = [value for other, value in places if type(value) is type(old) and len(other) == len(keys)]
        edit = keys, rng.choice(rng.choice([odd, alike, alike]))
        try:
            s = load_bytes(path, edited(edit, sample=sample, version=version))
        except ValueError:
            continue
        loaded += 1
        for turn in range(4 * isinstance(s, gs.Scheduler)):
            s.step(max(s._now, 0) + 10)
            s.check()
            for job in list(s.running):
                with suppress(ValueError):  # It has nothing to confirm.
                    (s.finish if turn == 2 else s.stopped)(job)
    return loaded


def test_an_edited_file_is_refused_or_gives_a_sound_scheduler(path):
    assert 50 < fuzz(path, 0, 400) < 350


def test_names_come_back_equal():
    names = ["é\n", "1", 1, 0.5, -(2**200), None, (), ("a", (2, False)), np.int64(9), np.str_("s"), np.False_]
    s = gs.Scheduler(gs.Cluster.uniform(1))
    for name in names:
        s.submit(name, gs.Gang(1))
    assert through_a_file(s).pending == names


@pytest.mark.parametrize(
    "name",
    [
        object(),
        b"x",
        uuid.UUID(int=1),
        float("nan"),
        ("a", frozenset()),
        "\udc80",
        2**300,
        enum.Enum("E", "a").a,
    ],
    ids=lambda name: type(name).__name__,
)
def test_a_name_that_cannot_be_saved_leaves_the_old_file(path, name):
    s = load_bytes(path, DATA)
    s.submit(name, gs.Gang(1))
    with pytest.raises(TypeError, match="cannot hold the job name"):
        gs.save(s, path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (DATA, [path])
    assert name in s.pending


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(DATA)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*state"):
        gs.save(gs.Cluster.uniform(1), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (DATA, [path])


def test_functions_are_given_again_and_names_can_be_replaced(path):
    s = gs.Scheduler(gs.Cluster.uniform(4), policy=lambda view: view.nodes, backfill="none")
    for job, size in {"first": 2, "wide": 3, "narrow": 1}.items():
        s.submit(job, gs.Gang(size), estimate=size)
    s.step(0)
    gs.save(s, path)
    with pytest.raises(ValueError, match="pass it as policy="):
        gs.load(path)
    assert gs.load(path, policy=s.policy).step(0) == []
    (start,) = gs.load(path, policy=s.policy, order="shortest").step(0)
    assert (start.job, str(start.placement.nodes)) == ("narrow", "1")
    gs.save(s.cluster, path)
    with pytest.raises(ValueError, match="takes no policy"):
        gs.load(path, policy="tight")


def test_an_empty_cluster_keeps_quotas_for_resources_yet_to_come():
    s = through_a_file(gs.Scheduler(gs.Cluster(), quotas={"a": gs.Quota(limit={"gpu": 8})}))
    s.cluster.add([gs.Node(name, {"gpu": 8}) for name in "xy"])
    s.submit("job", gs.Gang(2, min_size=1), team="a")
    assert len(s.step(0)[0].placement) == 1

import pickle
import re

import numpy as np
import pytest

import gangsched as gs


def available(resource, amount):
    return gs.Cluster([gs.Node("n0", {resource: amount})]).available(resource)[0]


@pytest.mark.parametrize(
    ("resource", "amount", "expected"),
    [
        *[("cpu", amount, 96) for amount in (96, 96.0, np.int64(96), "96", "+96", "96.", "96000m", "9.6e1")],
        *[("cpu", amount, 0.5) for amount in (0.5, "500m", "0.5", ".5", "5e-1", "500000u", "500000000n")],
        ("cpu", 0.1, 0.1),
        ("cpu", "0.1m", 0.001),
        ("cpu", "0", 0),
        *[("memory", f"3{suffix}i", 3 * 1024**power) for power, suffix in enumerate("KMGTP", 1)],
        *[("memory", f"3{suffix}", 3 * 1000**power) for power, suffix in enumerate("kMGTP", 1)],
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E3", 1000),
    ],
)
def test_quantities_are_read_as_in_kubernetes(resource, amount, expected):
    assert available(resource, amount) == expected


@pytest.mark.parametrize(
    "amount",
    [
        *["", "Gi", "1K", "1ki", "1GB", "1 Gi", "1e", "1e3Ki", "1.2.3", "1_000", "0x10", "nan", "٣"],
        *[-1, "-1m", float("nan"), float("inf"), 2**63, "8Ei", "1e999999999"],
    ],
)
def test_a_bad_quantity_is_named_with_its_resource(amount):
    with pytest.raises(ValueError, match=f"memory.*{re.escape(str(amount))}"):
        gs.Node("n0", {"memory": amount})


MISTAKES = {
    "size 0": (lambda: gs.Gang(0), ValueError, r"size.*\b0"),
    "size -1": (lambda: gs.Gang(-1), ValueError, "size.*-1"),
    "size 2**63": (lambda: gs.Gang(2**63), ValueError, f"size.*{2**63}"),
    "size 2.5": (lambda: gs.Gang(2.5), TypeError, r"size.*2\.5"),
    "size True": (lambda: gs.Gang(True), TypeError, "size.*True"),
    "size as text": (lambda: gs.Gang("2"), TypeError, "size.*'2'"),
    "selector 3": (lambda: gs.Gang(1, selector=3), TypeError, "selector.*3"),
    "toleration 3": (lambda: gs.Gang(1, tolerations=[3]), TypeError, "toleration.*3"),
    "no name": (lambda: gs.Node("", {"gpu": 8}), ValueError, "name"),
    "name 3": (lambda: gs.Node(3, {"gpu": 8}), TypeError, "name.*3"),
    "resources 8": (lambda: gs.Node("n0", 8), TypeError, "resources.*8"),
    "amount None": (lambda: gs.Node("n0", {"gpu": None}), TypeError, "gpu.*None"),
    "amount True": (lambda: gs.Node("n0", {"gpu": True}), TypeError, "gpu.*True"),
    "label None": (lambda: gs.Node("n0", {}, labels={"rack": None}), TypeError, "rack.*None"),
}


@pytest.mark.parametrize(("call", "error", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def a_node():
    return gs.Node("n0", {"cpu": "500m", "gpu": 8}, labels={"model": "h100"}, taints=["team=a:NoSchedule"])


def a_gang():
    return gs.Gang(1, selector="model in (h100,h200),!spot", tolerations=["team=a"])


def test_nodes_and_gangs_cannot_be_changed():
    with pytest.raises(AttributeError):
        a_gang().size = 2
    with pytest.raises(AttributeError):
        a_node().name = "n1"
    with pytest.raises(TypeError):
        a_node().labels["model"] = "a100"


def test_nodes_and_gangs_keep_their_own_copies():
    labels, tolerations = {"model": "h100"}, ["team=a"]
    node = gs.Node("n0", {"gpu": 8}, labels=labels, taints=["team=a:NoSchedule"])
    gang = gs.Gang(1, selector="model=h100", tolerations=tolerations)
    labels.clear()
    tolerations.clear()
    assert gs.Cluster([node]).place(gang) is not None


def test_nodes_and_gangs_are_values():
    gang = a_gang()
    gs.Cluster([a_node()]).place(gang)
    node, gang = pickle.loads(pickle.dumps((a_node(), gang)))
    assert (node, gang) == (a_node(), a_gang())
    assert len({gang, a_gang(), gs.Gang(1)}) == 2
    assert list(gs.Cluster([node]).place(gang).nodes) == [0]

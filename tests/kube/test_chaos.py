"""A short form of the chaos run."""

import pytest

from tests.kube.chaos import Chaos
from tests.kube.proxy import Proxy

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("mode", ["bind", "gate"])
def test_the_promises_hold_through_a_minute_of_faults(kube, mode):
    with Proxy(kube.plane) as proxy:
        chaos = Chaos(kube, proxy, mode, seed=1)
        assert chaos.run(60, pace=2) == []
    assert all(chaos.seen[what] for what in ("crashes", "replies lost", "replies of 429"))
    kube.delete(kube.pods("stock"))  # One may have raced with a gang, and a kubelet has yet to reject it.

"""A forked child can use a cluster, unless another thread was using it. Then it gets an error, and never hangs."""

import os
import signal
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_double, c_uint64

import pytest

import gangsched as gs
from tests.capi.table import api, handles, refused

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def in_a_child(work):
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@contextmanager
def busy(cluster):
    """Another thread is in the middle of placing a gang."""
    inside, done = threading.Event(), threading.Event()

    def policy(view):
        inside.set()
        done.wait()
        return view.nodes

    thread = threading.Thread(target=cluster.place, args=(gs.Gang(1), policy))
    thread.start()
    inside.wait()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_cluster_that_another_thread_was_using_is_refused():
    cluster, other = gs.Cluster.uniform(4), gs.Cluster.uniform(4)
    s = gs.Scheduler(cluster)
    c_cluster, c_scheduler = handles(cluster, gs.Gang(1)), api.scheduler_of(s)

    def use():
        for call in (lambda: cluster.place(gs.Gang(1)), cluster.copy, lambda: s.step(0), lambda: s.pending):
            with pytest.raises(RuntimeError, match="forked while another thread"):
                call()
        refused(api.place(*c_cluster, byref(c_uint64())), "forked while another thread")
        refused(api.now(c_scheduler, byref(c_double())), "forked while another thread")
        refused(api.unreserve(c_scheduler, b"r"), "forked while another thread")
        assert other.place(gs.Gang(1))

    with busy(cluster):
        in_a_child(use)
        in_a_child(
            lambda: in_a_thread(use)
        )  # A new thread may get the address of the one that was left behind.
        in_a_child(lambda: in_a_child(use))
    assert len(cluster.free) == 3


def test_a_childs_threads_still_wait_for_each_other():
    cluster = gs.Cluster.uniform(4)

    def use():
        with ThreadPoolExecutor(1) as pool:
            with busy(cluster):
                waiting = pool.submit(cluster.place, gs.Gang(1))
                with pytest.raises(TimeoutError):
                    waiting.result(0.05)
            assert waiting.result()

    in_a_child(use)


def test_a_policy_that_forks_keeps_its_lock():
    cluster = gs.Cluster.uniform(4)

    def use():
        assert cluster.explain(gs.Gang(2)).verdict == "now"
        with pytest.raises(RuntimeError, match="may not change"):
            cluster.place(gs.Gang(1))

    def policy(view):
        in_a_child(use)
        in_a_child(lambda: in_a_child(use))
        return view.nodes

    assert cluster.place(gs.Gang(1), policy)
    assert in_a_thread(lambda: cluster.place(gs.Gang(1), policy))

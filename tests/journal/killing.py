"""Kills a host again and again at random moments, and recovers its journal. Prints how many calls were acknowledged."""

import mmap
import os
import random
import signal
import sys
import time

import gangsched as gs
from gangsched._journal import keeper
from tests.journal.busy import opened
from tests.support.journals import recovered, state_of


def act(s, number):
    """One call, which depends only on its number and on the state."""
    rng, jobs = random.Random(number), [*s.running, *s.pending]
    if s.unconfirmed:
        s.stopped(next(iter(s.unconfirmed)))
    elif (draw := rng.random()) < 0.3:
        s.step(number)
    elif draw < 0.4:
        rng.choice([s.fail, s.recover, s.recover, s.cluster.cordon, *[s.cluster.uncordon] * 2])(
            rng.randrange(10)
        )
    elif len(jobs) > rng.randrange(30):
        s.finish(rng.choice(jobs))
    else:
        gang = gs.Gang(rng.randint(1, 4), rng.choice([None, {"gpu": 2}]), min_size=1)
        s.submit(f"job {number}", gang, priority=rng.randrange(3), estimate=50)


def essence(s):
    state = state_of(s)
    return state["cluster"], state["scheduler"] | {"passes": 0, "attempts": 0}


def main(path, kills):
    keeper.LEAST_GROWTH = 5000  # So that many kills come in a compaction.
    opened(path).close()
    twin, done, rng = opened(), 0, random.Random(0)
    shared = memoryview(mmap.mmap(-1, 8)).cast("q")
    for _ in range(kills):
        shared[0] = done
        if not (child := os.fork()):
            try:
                s = gs.load(path)
                while True:
                    act(s, shared[0])
                    shared[0] += 1
            finally:
                os._exit(1)
        limit = time.monotonic() + 30 * (rng.random() > 0.1)  # Some kills come during recovery.
        while shared[0] == done and time.monotonic() < limit:
            time.sleep(0.0005)
        time.sleep(rng.random() * 0.01)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        for number in range(done, done := shared[0]):
            act(twin, number)
        if essence(found := recovered(path)) != essence(
            twin
        ):  # The last call was written, but had not returned.
            act(twin, done)
            done += 1
        assert essence(found) == essence(twin)
    print(done)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

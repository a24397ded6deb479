"""Runs seeded episodes until so many operations are done: `make soak`, or `python -m tests.soak --help`."""

import argparse
import random
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import count

from tests.soak.audited import AuditedEpisode
from tests.soak.episode import Episode

EPISODE_OPERATIONS = 1_000
BATCH_OPERATIONS = 50_000


class Failure(Exception):
    pass


def replay_command(seed, check_every):
    return f"make soak REPLAY={seed} CHECK_EVERY={check_every}"


def episode_for(seed, check_every, log=None):
    kind = AuditedEpisode if seed.endswith("a") else Episode
    return kind(seed, check_every, log, calm=random.Random(f"{seed} calm").random() < 0.3)


def run_batch(name, operations, check_every, audit_every):
    """Episode i has the seed `name`.i, with an "a" if it is audited. The last one runs to its end."""
    seen = Counter()
    for index in count():
        if seen["operations"] >= operations:
            return seen
        seed = f"{name}.{index}{'a' * (index % audit_every == audit_every // 2)}"
        try:
            episode = episode_for(seed, check_every)
            episode.run(EPISODE_OPERATIONS)
        except Exception:
            raise Failure(f"{traceback.format_exc()}Replay: {replay_command(seed, check_every)}") from None
        seen.update(episode.seen, operations=episode.operations, episodes=1)


def soak(seed, operations, check_every, audit_every, workers):
    starts = range(0, operations, BATCH_OPERATIONS)
    seen, began = Counter(), time.monotonic()
    pool = ProcessPoolExecutor(workers)
    try:
        batches = [
            pool.submit(
                run_batch, f"{seed}.{i}", min(BATCH_OPERATIONS, operations - start), check_every, audit_every
            )
            for i, start in enumerate(starts)
        ]
        for batch in batches:
            seen.update(batch.result())
            print(f"{seen['operations']:,} operations in {time.monotonic() - began:.0f} s", flush=True)
    except BrokenProcessPool:
        again = f"make soak SEED={seed} OPERATIONS={operations} CHECK_EVERY={check_every}"
        raise Failure(f"A worker died. Replay: {again} ARGS=--audit-every={audit_every}") from None
    finally:
        pool.shutdown(cancel_futures=True)
    return seen


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=positive, default=10_000_000)
    parser.add_argument("--seed", default="0")
    parser.add_argument(
        "--check-every", type=positive, default=200, help="operations between calls of check()"
    )
    parser.add_argument("--audit-every", type=positive, default=24, help="one episode in so many is audited")
    parser.add_argument("--workers", type=positive, help="processes; one for each core by default")
    parser.add_argument("--replay", metavar="SEED", help="run one episode, and print every call and decision")
    options = parser.parse_args(arguments)
    if options.replay:
        episode_for(options.replay, options.check_every, print).run(EPISODE_OPERATIONS)
        return 0
    try:
        seen = soak(
            options.seed, options.operations, options.check_every, options.audit_every, options.workers
        )
    except Failure as failure:
        print(failure, file=sys.stderr)
        return 1
    for what, times in sorted(seen.items()):
        print(f"{times:>12,} {what}")
    return 0

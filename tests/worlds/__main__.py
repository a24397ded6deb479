"""Searches every state of some small worlds, and prints how many there are and any faults."""

import argparse
import sys
from importlib import import_module

from tests.worlds.search import Search
from tests.worlds.sizes import LARGE, SMALL


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.worlds", description=__doc__)
    parser.add_argument("--small", action="store_true", help="search the worlds of `make test`")
    parser.add_argument("--public", action="store_true", help="use only names that the release has too")
    options = parser.parse_args()
    progress = None if options.public else import_module("gangsched._scheduler.audit").progress_of
    states = faults = 0
    for world in SMALL if options.small else LARGE:
        search = Search(world, progress).run()
        print(f"{search.states:>9,} states: {world}", flush=True)
        for kind, count in search.faults.items():
            print(f"{count:>9,} times the scheduler {search.examples[kind]}", flush=True)
        states, faults = states + search.states, faults + search.faults.total()
    print(f"{states:>9,} states in all, and {faults:,} faults")
    return 1 if faults else 0


sys.exit(main())

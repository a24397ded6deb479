"""Gives the released commit and the working tree the same seeded work, and prints the first difference.

    make compare-release                                  everything
    make compare-release SHORT=1                          fewer and smaller cases, as .ci/run does
    make compare-release ARGS="--all"                     every case that differs
    make compare-release ARGS="files 'replays/*near*'"    a part, and the cases that match a shell pattern
    make compare-release ARGS="--list variants"           the names of cases
    make compare-release ARGS="--show calls/cordon-a-range"    what each side gives, as JSON

The parts are the modules of tests/release/parts. Each side runs them in a process of its own, through the public
API. The exit status is 0 if all is alike, 1 for a difference, and 2 if the comparison could not be made.
A difference that is meant belongs in tests/release/differences.py, with its reason.

The release is built once, in build/release/af994c3, or in the folder that GANGSCHED_RELEASE names, which several
checkouts may share. The inputs of the last run stay in build/release/inputs. Public samples in ../shared, or in
GANGSCHED_SAMPLES, are further input where they exist.
"""

import argparse
import os
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

from tests.release.changes import changes
from tests.release.differences import INTENDED
from tests.release.install import ROOT, Unavailable, install
from tests.release.sides import Broken, Setting, answers

PARTS = ("calls", "placements", "schedulers", "replays", "stored", "files", "variants", "commands", "manual")


def judge(case, release, tree, intended):
    """The first change that no entry covers, or None; and the reasons of the entries that cover those before it."""
    reasons = set()
    for change in changes(case, release, tree):
        entry = next((entry for entry in intended if entry.covers(change)), None)
        if entry is None:
            return change, reasons
        reasons.add(entry.reason)
    return None, reasons


def compare(setting, parts, intended, *, every=False):
    """Prints what it finds, and returns the exit status."""
    cases, different, used = 0, 0, Counter()
    for part in parts:
        began, before = time.monotonic(), cases
        for case, release, tree in answers(setting, part):
            cases += 1
            # Text that is equal needs no parsing, and most is.
            change, reasons = (
                (None, ()) if release == tree else judge(case, release.value, tree.value, intended)
            )
            used.update(reasons)
            if change:
                print(f"DIFFERENT {change}", flush=True)
                different += 1
                if not every:
                    return 1
        if cases > before:
            print(f"{part}: {cases - before:,} cases in {time.monotonic() - began:.0f} s", flush=True)
    if not cases:
        raise Broken("No case matches. --list gives their names.")
    for reason, count in used.items():
        print(f"As intended, in {count:,} cases: {reason}")
    print(f"{different:,} of {cases:,} cases differ from the release in a way that is not listed.")
    return 1 if different else 0


def _show(setting, parts, with_values):
    for part in parts:
        for case, release, tree in answers(setting, part):
            print(f"{case}\n  release: {release}\n  working tree: {tree}" if with_values else case)
    return 0


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help=f"cases, or parts: {', '.join(PARTS)}")
    parser.add_argument("--short", action="store_true", help="fewer and smaller cases")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--all", action="store_true", help="go on after a difference")
    action.add_argument("--list", action="store_true", help="print the names of the cases, and run none")
    action.add_argument("--show", action="store_true", help="print what each side gives")
    options = parser.parse_args(arguments)
    patterns = [f"{each}/*" if each in PARTS else each for each in options.patterns] or ["*"]
    inputs = ROOT / "build/release/inputs"
    samples = Path(os.environ.get("GANGSCHED_SAMPLES", ROOT.parent / "shared")).resolve()
    try:
        setting = Setting(install(), ROOT, inputs, samples, options.short, tuple(patterns), options.list)
        shutil.rmtree(inputs, ignore_errors=True)
        if not samples.is_dir():
            print(f"There are no public samples in {samples}: going on without them.")
        parts = [part for part in PARTS if setting.may_select(part)]
        if options.list or options.show:
            return _show(setting, parts, options.show)
        return compare(setting, parts, INTENDED, every=options.all)
    except (Unavailable, Broken) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

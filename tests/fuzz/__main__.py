"""Fuzzes the parsers with atheris, one process at a time: `make fuzz`."""

import argparse
import hashlib
import importlib
import os
import pkgutil
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.fuzz.mutations import mutate

OUTPUT = Path("build/fuzz")
HANG_SECONDS = 3
MEMORY_BYTES = 2**30
LONGEST_INPUT = 10_000
FEW_NODES = 500


class Hang(BaseException):
    """Not an Exception, so that no parser catches it."""


def _hang(*_):
    raise Hang(f"over {HANG_SECONDS} s of processor time")


def _instrumented_harnesses(atheris):
    with atheris.instrument_imports(include=["gangsched"]):
        from gangsched import _persist, formats
        from gangsched.formats.slurm import _hostlist
        from tests.fuzz import harnesses

        for package in (formats, _persist):
            for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                module = importlib.import_module(found.name)
                # A line may rightly ask for a million nodes, which would look like a hang.
                if hasattr(module, "NODE_LIMIT"):
                    module.NODE_LIMIT = FEW_NODES
        _hostlist.expand.__defaults__ = _hostlist.parse.__defaults__ = (FEW_NODES,)
        importlib.import_module("gangsched._capacity.config")
    return harnesses


def _where(error):
    """Tells findings apart: the line of the first cause, and the kind of the last."""
    first = error
    while first.__context__:
        first = first.__context__
    frames = traceback.extract_tb(first.__traceback__)
    frame = ([each for each in frames if "gangsched" in Path(each.filename).parts] or frames)[-1]
    kind = str(error)[:60] if isinstance(error, AssertionError) else type(error).__name__
    return f"{kind} at {Path(frame.filename).name}:{frame.lineno}"


class Campaign:
    """It goes on after a finding, and keeps the first input of each."""

    def __init__(self, name, run, seconds, scratch):
        self.name, self.run, self.seconds, self.scratch = name, run, seconds, scratch
        self.began, self.inputs, self.accepted, self.found = time.process_time(), 0, 0, set()

    def __call__(self, data):
        self.inputs += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
            self.accepted += self.run(self.name, data, self.scratch)
        except (Exception, Hang) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.record(data, error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if (spent := time.process_time() - self.began) > self.seconds:
            counts = f"{self.inputs:,} inputs, {self.accepted:,} accepted, {len(self.found)} findings"
            print(f"{self.name}: {spent:.0f} s, {counts}", flush=True)
            os._exit(bool(self.found))  # libFuzzer would take any other way out for a crash.

    def record(self, data, error):
        if (where := _where(error)) not in self.found:
            self.found.add(where)
            file = OUTPUT / "findings" / f"{self.name}-{hashlib.sha256(data).hexdigest()[:8]}"
            file.write_bytes(data)
            print(f"{file}: {where}: {str(error.__context__ or error)!r:.200}", flush=True)


def fuzz(name, seconds, scratch):
    import atheris

    harnesses = _instrumented_harnesses(atheris)
    corpus = OUTPUT / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = harnesses.seeds(name)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def mutator(data, longest, seed):
        rng = random.Random(seed)
        if rng.random() < 0.2:  # The corpus fills with inputs that are refused early.
            data = rng.choice(seeds)
        changed = rng.random() < 0.75 and mutate(data, rng)
        return (changed or atheris.Mutate(data, min(longest, len(data) + 32)))[:longest]

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY_BYTES,) * 2)
    signal.signal(signal.SIGPROF, _hang)
    flags = f"-max_len={LONGEST_INPUT}", "-timeout=120", f"-artifact_prefix={OUTPUT}/findings/{name}-"
    campaign = Campaign(name, harnesses.run, seconds, scratch)
    atheris.Setup([sys.argv[0], str(corpus), *flags], campaign, custom_mutator=mutator)
    atheris.Fuzz()


def _in_a_process(name, seconds):
    log = OUTPUT / f"{name}.log"
    with tempfile.TemporaryDirectory() as folder, log.open("w") as errors:
        options = f"--seconds={seconds}", f"--scratch={folder}/input"
        status = subprocess.call([sys.executable, "-m", "tests.fuzz", name, *options], stderr=errors)
    if status:
        print(f"{name}: failed with status {status}; libFuzzer's output is in {log}", flush=True)
    return status


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", help="the harnesses to run; by default, all")
    parser.add_argument("--seconds", type=float, default=60, help="of processor time for each")
    parser.add_argument("--replay", type=Path, help="runs one finding again, and shows its traceback")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.scratch:
        return fuzz(*options.names, options.seconds, options.scratch)
    from tests.fuzz.harnesses import HARNESSES, run

    if options.replay:
        with tempfile.TemporaryDirectory() as folder:
            run(options.replay.name.partition("-")[0], options.replay.read_bytes(), Path(folder, "input"))
        return 0
    if set(options.names) - set(HARNESSES):
        parser.error(f"the harnesses are {', '.join(HARNESSES)}")
    (OUTPUT / "findings").mkdir(parents=True, exist_ok=True)
    statuses = [_in_a_process(name, options.seconds) for name in options.names or HARNESSES]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())

"""Calls everything public with hostile arguments: `python -m tests.safety.walk SEED ROUNDS`.

Any exception is a fine answer. The process must live, and it prints what it called as JSON.
"""

import contextlib
import copy
import faulthandler
import gc
import inspect
import io
import json
import os
import pickle
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import gangsched as gs
from gangsched import fanout
from tests.safety import hostile

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (gs, fanout)
    for name in module.__all__
    if callable(getattr(module, name))
}
SPECIAL = ["__init__", "__len__", "__iter__", "__repr__", "__str__", "__hash__", "__array__", "__setstate__"]
SPECIAL += ["__getitem__", "__contains__", "__eq__", "__le__", "__gt__", "__and__", "__rsub__", "__xor__"]
GANGS = [
    {"size": 2},
    {"size": 9, "min_size": 2, "near": "rack"},
    {"size": 6, "requests": {"gpu": 3}, "within": "block"},
    {"size": 5, "min_size": 1, "requests": {"gpu": gs.Share(0.3)}},
    {"size": 4, "segment": ("rack", 2)},
    {"size": 2, "requests": {"gpu": 1}, "spread": "rack"},
]
# These say how many processes to start and where, so they are never hostile.
FIXED = {"workers": 1, "executor": None}
PLAIN = {
    **{"size": 4, "min_size": 2, "requests": {"gpu": 2}, "resources": {"gpu": 8}, "resource": "gpu"},
    **{"labels": {"rack": "r"}, "taints": ["a=b:NoSchedule"], "selector": "!spot", "segment": ("rack", 2)},
    **{
        "name": "n99",
        "node": 3,
        "nodes": [1, 20],
        "members": [22, 23],
        "level": "rack",
        "topology": ["rack"],
    },
    **{
        "now": 5,
        "started": 0,
        "estimate": 9,
        "team": "a",
        "job": "running",
        "spares": 1,
        "rng": 1,
        "days": 0.01,
    },
    **{
        "submit": [0, 1, 1],
        "runtime": [5, 5, 2],
        "time": [0, 1],
        "kind": [2, 3],
        "event": "leave",
        "price": 2,
    },
    **{"interval": 2, "mask": [True, False], "length": 99, "watchers": [1, 2], "other": [1, 2], "key": 1},
    **{
        "guaranteed": {"gpu": 8},
        "limit": {"gpu": 99},
        "path": "saved",
        "source": "jobs.csv",
        "time_limit": 1,
    },
    **dict.fromkeys(["endpoints_base", "endpoints_each", "slice_base", "slice_each"], 100),
}
# Where a name means something else.
OWN = {
    "Trace": {"size": [1, 2, 3], "estimate": [9, 9, 9], "gang": None, "team": ["a", "b", "a"], "nodes": 24},
    "Faults": {"rate": 1, "node": [1, 2], "start": [0, 1], "end": [3, 4]},
    "Changes": {"node": [1, 1]},
    "Storm": {"nodes": 20, "joining": 3},
    "uniform": {"nodes": 24, "topology": {"rack": 4}},
    "submit": {"job": "new"},
    "adopt": {"job": "new", "gang": gs.Gang(2)},
    "occupy": {"gang": gs.Gang(2)},
    "nodes": {"job": 0},
    "report": {"result": "failed"},
    "node_change": {"nodes": 24, "watchers": 2},
    "load": {"path": "scheduler", "policy": "tight", "order": "fifo"},
    "read_cluster": {"path": "nodes.csv"},
    "read_faults": {"source": "faults.csv"},
    "read_services": {"path": "services.json"},
    "write_report": {"path": "report.html"},
    **{name: {"path": "out"} for name in ("to_csv", "to_parquet")},
    **{name: {"nodes": 24} for name in ("generate_trace", "capacity", "count", "rank")},
    **{name: {"nodes": [gs.Node("n99", {"gpu": 8, "tpu": 1})]} for name in ("Cluster", "add")},
    "update": {"nodes": [gs.Node("n23", {"gpu": 4})]},
}
FILES = {
    "jobs.csv": "submit,runtime,size\n0,5,2\n",
    "nodes.csv": "name,gpu,rack\na,8,r\n",
    "faults.csv": "node,start,end\n1,0,5\n",
    "services.json": '{"services": [{"name": "dns"}]}',
}


class TooLong(BaseException):
    """A huge argument may be valid and only slow. This also cuts calls short, as Ctrl-C would."""


def interrupt(*_):
    raise TooLong


@cache
def signature(function):
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return [inspect.Parameter("nodes", inspect.Parameter.POSITIONAL_ONLY)]


class Walk:
    def __init__(self, seed):
        self.rng, self.depth, self.kept, self.samples = random.Random(seed), 0, [], {}
        self.tried, self.returned = Counter(), Counter()
        self.renew()

    def gang(self):
        first, second = (gs.Gang(**self.rng.choice(GANGS)) for _ in "ab")
        return first if self.rng.random() < 0.8 else gs.Gang.of({"a": first, "b": second})

    def renew(self):
        """A busy scheduler, whose policy and order refer back to it. Parts of the last one outlive that."""
        rng, self.depth = self.rng, self.depth + 9
        self.cluster = gs.Cluster.uniform(24, {"gpu": 8}, topology={"block": 12, "rack": 4})
        self.placement, self.batch = self.cluster.place(gs.Gang(1)), self.cluster.place_many([1, 99])

        def rule(view):
            self.interfere(view, scheduler)
            return view.nodes % 3 if isinstance(view, gs.View) else view.size

        self.scheduler = scheduler = gs.Scheduler(
            self.cluster,
            backfill=rng.choice(["easy", "conservative"]),
            order=rng.choice(["fifo", "fair", rule]),
            policy=rng.choice(["best_fit", rule]),
            spares=rng.randrange(2),
        )
        scheduler.submit("running", gs.Gang(3), estimate=9, team="a")
        self.kept = [*self.kept[-20:], self.placement, self.batch, *scheduler.step(0), iter(self.batch)]
        for job in range(4):
            scheduler.submit(job, self.gang(), estimate=rng.choice([3, 20]), priority=job % 2, team="b")
        self.rule, self.depth = rule, self.depth - 9

    def interfere(self, *seen):
        """What an argument does in the middle of a call."""
        self.kept += seen[:1]
        self.samples |= {type(each): each for each in seen}
        if self.depth < 2 and self.rng.random() < 0.2:
            self.call_method(self.rng.choice([self.cluster, self.scheduler]))
            gc.collect(0)

    def proper(self, function, parameter):
        name, own = parameter.name, OWN.get(function.__name__, {})
        if name in own:
            return own[name]
        if function.__name__ == "rank" and name == "services":
            return fanout.Services()
        makers = {
            "cluster": lambda: self.cluster,
            "subject": lambda: self.samples[gs.Result] if function is gs.write_report else self.cluster,
            "result": lambda: self.samples[gs.Result],
            "gang": self.gang,
            "gangs": lambda: self.rng.choice([[1, 2, 3], [self.gang(), 2]]),
            "roles": lambda: {"a": self.gang()},
            "placement": lambda: self.rng.choice([self.placement, self.batch, self.rng.choice(self.kept)]),
            "policy": lambda: self.rng.choice(["best_fit", "random", "tight", self.rule]),
            "trace": lambda: gs.Trace([0, 1, 1], [5, 5, 2], [2, 20, 3]),
            "faults": lambda: gs.Faults(**OWN["Faults"]),
            "checkpoints": lambda: gs.Checkpoints(2, 1),
            "quotas": lambda: {"a": gs.Quota({"gpu": 8}), "b": gs.Quota()},
            "services": lambda: None if parameter.default is None else [fanout.Service("0-9", "0-9")],
            "changes": lambda: fanout.Changes([0, 1], [1, 1], [2, 3]),
            "sizes": fanout.Sizes.measured,
            "state": lambda: self.scheduler.__reduce__()[2],
        }
        return makers[name]() if name in makers else PLAIN.get(name, parameter.default)

    def arguments(self, function, spoiled):
        named, given = function, {}
        if function.__name__ == "__init__":
            named = type(function.__self__)
        parameters = signature(getattr(named, "__func__", named) if inspect.ismethod(named) else named)
        parameters = parameters[inspect.ismethod(named) :]
        parameters = [each for each in parameters if each.kind != each.VAR_KEYWORD and each.name[0] != "_"]
        for each in parameters:
            optional = each.default is not each.empty or each.kind == each.VAR_POSITIONAL
            if not optional or each.name in OWN.get(named.__name__, ()) or self.rng.random() < 0.3:
                given[each] = self.proper(named, each)
        for each in self.rng.sample(parameters, min(spoiled, len(parameters))):
            with contextlib.suppress(Exception):  # Not every value has every hostile form.
                given[each] = hostile.value(self.rng, self.proper(named, each), self.interfere)
        given |= {each: FIXED[each.name] for each in parameters if each.name in FIXED}
        listed = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL)]
        if listed:
            listed = parameters[: parameters.index(listed[-1]) + 1]
        positional = [given.pop(each) for each in listed if each in given]
        return positional, {each.name: value for each, value in given.items()}

    def attempt(self, name, action):
        self.tried[name] += 1
        if "WALK_TRACE" in os.environ:
            print("  " * self.depth + name, file=sys.stderr)
        outermost, result = self.depth == 0, None
        self.depth += 1
        try:
            try:
                if outermost:
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3 if self.returned[name] else 3, 1)
                result = action()
                self.returned[name] += 1
            finally:
                if outermost:
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except SystemError:
            traceback.print_exc()
            os.abort()  # The core broke a rule of the interpreter.
        except (Exception, TooLong):
            pass
        finally:
            self.depth -= 1
        return result

    def call(self, name, function, spoiled):
        def action():
            positional, named = self.arguments(function, spoiled)
            return function(*positional, **named)

        result = self.attempt(name, action)
        for each in result.values() if type(result) is dict else result if type(result) is list else [result]:
            if type(each) in PUBLIC.values() and (type(each) not in self.samples or not spoiled):
                self.samples[type(each)] = each
        return result

    def call_method(self, subject, name=None):
        kind = type(subject)
        name = name or self.rng.choice(methods(kind))
        label = f"{kind.__name__}.{name}"
        if inspect.isroutine(getattr(kind, name, None)):
            return self.call(label, getattr(subject, name), self.rng.choice([0, 1, 1, 2]))
        return self.attempt(label, lambda: getattr(subject, name))

    def use(self, made):
        """What was made from hostile arguments goes on to the core."""
        trace = gs.Trace([0, 1], [5, 5], [2, 20])
        uses = {
            gs.Gang: lambda: (self.cluster.explain(made), self.cluster.place(made)),
            gs.Node: lambda: self.cluster.add(made),
            gs.Cluster: lambda: made.place(gs.Gang(1)),
            gs.Scheduler: lambda: (made.submit(1, self.gang()), made.step(9)),
            gs.Trace: lambda: gs.simulate(self.cluster, made),
            gs.Faults: lambda: gs.simulate(self.cluster, trace, faults=made),
            gs.Checkpoints: lambda: gs.simulate(self.cluster, trace, checkpoints=made),
            fanout.Changes: lambda: fanout.count([fanout.Service("0-9", "0-9")], made),
            fanout.Storm: lambda: made.run(),
        }
        if type(made) in uses:
            self.attempt("use", uses[type(made)])

    def exercise(self, subject):
        for name in methods(type(subject)):
            self.use(self.call_method(subject, name))
        for duplicate in (copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))):
            self.attempt("copy", lambda duplicate=duplicate: duplicate(subject))

    def round(self, first):
        self.samples[gs.Result] = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0], [5], [2]))
        for name, function in PUBLIC.items():
            # A report takes seconds to draw, and never enters the core.
            for spoiled in [9] if function is gs.write_report else [0] * first + [1, 1, 2]:
                self.use(self.call(name, function, spoiled))
            if isinstance(function, type) and first:
                self.exercise(function.__new__(function))
        for sample in [*self.samples.values(), *self.rng.sample(self.kept, 3)]:
            self.exercise(sample)
        for name in (
            "submit",
            "step",
            "finish",
            "fail",
        ):  # Chance alone does not always spare their arguments.
            self.renew()
            for spoiled in (0, 1):
                self.call(f"Scheduler.{name}", getattr(self.scheduler, name), spoiled)
        for _ in range(8):
            self.renew()
            for _ in range(25):
                self.call_method(self.rng.choice([self.cluster, self.scheduler]))
                if self.rng.random() < 0.2:
                    self.attempt("step", lambda: self.scheduler.step(5))
            self.cluster.check()
        self.renew()
        gc.collect()


@cache
def methods(kind):
    special = [name for name in SPECIAL if getattr(kind, name, None) is not getattr(object, name, None)]
    return [name for name in dir(kind) if name[0] != "_"] + special


def main(seed, rounds):
    warnings.simplefilter("ignore")
    if "GANGSCHED_SANITIZED" not in os.environ:  # ASan maps terabytes, and has its own handlers and limit.
        faulthandler.enable()
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    signal.signal(signal.SIGVTALRM, interrupt)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in FILES.items():
            Path(name).write_text(text)
        walk = Walk(seed)
        gs.save(walk.scheduler, "scheduler")
        gc.freeze()
        with contextlib.redirect_stdout(io.StringIO()):
            for index in range(rounds):
                walk.round(first=index == 0)
    print(json.dumps({"tried": walk.tried, "returned": +walk.returned}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

"""Turns what gangsched returns into plain data, by its public names alone.

Fields are listed, not discovered, so that a new field or a renamed private class is no difference.
"""

import hashlib
import math
from collections.abc import Mapping
from functools import singledispatch

import numpy as np

import gangsched as gs
from gangsched import fanout

PLACEMENTS_SHOWN = 2000  # Of a replay's jobs, evenly spaced.


@singledispatch
def observe(value):
    """Lists, dictionaries with text for keys, text, numbers and None."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): observe(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [observe(each) for each in value]
    if isinstance(value, np.ndarray):
        return observe(value.tolist()) if value.dtype == object else value.tolist()
    if isinstance(value, Exception):
        kind = next(kind for kind in type(value).__mro__ if kind.__module__ == "builtins")
        return f"raised {kind.__name__}: {value}"
    raise TypeError(f"there is no rule for observing a {type(value).__name__}")


def attempt(function, *arguments, **options):
    """What the call returns, or the error with which it refuses."""
    try:
        answer = function(*arguments, **options)
    except (ValueError, TypeError, OSError) as error:
        answer = error
    return observe(answer)


def fields(value, names):
    return None if value is None else {name: observe(getattr(value, name)) for name in names.split()}


def fingerprint(array):
    return hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:16]


for kind, names in {
    gs.Node: "name resources labels taints",
    gs.Gang: "size min_size requests selector tolerations within near spread segment roles",
    gs.Quota: "guaranteed limit",
    gs.Checkpoints: "interval cost",
    gs.Placement: "nodes members roles",
    gs.Decision: "kind job reason placement previous",
    gs.Optimum: "fits size domains proven members roles",
    gs.QueueView: "now job size estimate priority team waited team_share",
    fanout.Service: "members watchers",
    fanout.Changes: "time node kind service",
    fanout.Sizes: "endpoints_base endpoints_each slice_base slice_each",
    fanout.StormResult: "outcome seconds requests refused joined watch_bytes list_bytes"
    " heartbeat_delay_seconds refused_share settle_seconds",
}.items():
    observe.register(kind, lambda value, names=names: fields(value, names))

observe.register(gs.NodeSet, str)


@observe.register
def _batch(batch: gs.Batch):
    return {"placed": observe(batch.placed), "placements": observe(list(batch))}


@observe.register
def _explanation(why: gs.Explanation):
    return {**fields(why, "verdict fit causes reason"), "text": str(why)}


@observe.register
def _view(view: gs.View):
    return {
        **fields(view, "nodes gang"),
        "gpu": attempt(view.available, "gpu"),
        "rack": attempt(view.domain, "rack"),
    }


@observe.register
def _cluster(cluster: gs.Cluster):
    return {
        **fields(cluster, "notes topology resources free health placements"),
        "nodes": {str(index): observe(cluster.node(index)) for index in cluster.nodes},
        "available": {name: observe(cluster.available(name)) for name in cluster.resources},
    }


@observe.register
def _scheduler(scheduler: gs.Scheduler):
    return {
        **fields(scheduler, "cluster running"),
        "pending": observe(list(scheduler.pending)),
        "why": {
            str(job): observe(scheduler.explain(job)) for job in (*scheduler.running, *scheduler.pending)
        },
    }


@observe.register
def _trace(trace: gs.Trace):
    seen = fields(trace, "notes nodes job_id submit runtime size estimate gpus team priority preemptible")
    if trace.gang is not None:
        numbers = {}
        seen["gang"] = [numbers.setdefault(gang, len(numbers)) for gang in trace.gang]
        seen["gangs"] = observe(list(numbers))
    return seen


@observe.register
def _faults(faults: gs.Faults):
    """One that was read from a log shows the rest of itself only in a replay."""
    cluster, trace = gs.Cluster.uniform(6), gs.Trace([0, 0], [2e5, 4e5], [2, 3])
    return {
        **fields(faults, "notes rate repair_time preflight_time node start end evicts"),
        "replay": attempt(lambda: fields(gs.simulate(cluster, trace, faults=faults, rng=0), "notes end")),
    }


@observe.register
def _result(result: gs.Result):
    rows = range(0, len(result.trace), math.ceil(len(result.trace) / PLACEMENTS_SHOWN) or 1)
    return {
        **fields(result, "notes start end unit trace"),
        "first_nodes": {str(row): str(result.nodes(row)) for row in rows},
        "last_nodes": {
            str(row): str(result.nodes(row, at=np.nextafter(result.end[row], -np.inf)))
            for row in rows
            if np.isfinite(result.end[row])
        },
        "deadlock": fields(result.deadlock, "time jobs held"),
        "summary": observe(result.summary()),
        "gpu_hours": observe(result.gpu_hours()),
        "waits_by_size": observe(result.waits_by_size()),
        "waits_by_team": observe(result.waits_by_team()),
    }


def _digest(digest):
    return digest and {
        **fields(digest, "span unit summary"),
        "utilization": fingerprint(digest.utilization),
        "queue": fingerprint(digest.queue),
        "pictures": [each and fingerprint(each.cells) for each in (digest.picture, digest.close_up)],
    }


@observe.register
def _comparison(comparison: gs.Comparison):
    return {
        "notes": observe(comparison.notes),
        "runs": observe(comparison.to_arrays()),
        "failures": [fields(run, "setting error") for run in comparison.failures],
        "digests": [_digest(run.digest) for run in comparison.runs],
        "summary": observe(comparison.summary()),
    }


@observe.register(type(gs.capacity(1)))
def _capacity(capacity):
    return {**observe(capacity.to_dict()), "broken": [budget.broken for budget in capacity.budgets]}


def _counts(counts):
    return fields(counts, "events bytes")


@observe.register
def _traffic(traffic: fanout.Traffic):
    seen = fields(traffic, "events bytes delivered_events delivered_bytes times")
    for name in ("by_service", "by_node", "by_server", "over_time"):
        seen[name] = _counts(getattr(traffic, name))
    return seen | (fields(traffic, "mode first_lists slices") if isinstance(traffic, fanout.Result) else {})


@observe.register
def _timeline(line: fanout.Timeline):
    return {
        **fields(line, "notes mode events bytes delivered_bytes first_list_bytes times by_service"),
        **fields(line, "interval_seconds span peak_bytes_per_second"),
        "over_time": _counts(line.over_time),
        "by_cause": {cause: _counts(counts) for cause, counts in line.by_cause.items()},
    }


@observe.register
def _ranking(ranking: fanout.Ranking):
    return {
        **fields(ranking, "notes nodes event mode"),
        "total": {mode: _counts(cost) for mode, cost in ranking.total.items()},
        "services": [
            fields(service, "name endpoints slices watches pod_bytes")
            | {mode: _counts(cost) for mode, cost in service.costs.items()}
            for service in ranking.services
        ],
        "watchers": [fields(watcher, "name pods services bytes") for watcher in ranking.watchers],
    }


@observe.register
def _services(services: fanout.Services):
    """What they hold is private, and shows in a ranking."""
    return {
        **fields(services, "notes nodes"),
        "ranking": attempt(fanout.rank, services, nodes=services.nodes or 120),
    }


@observe.register
def _storm(storm: fanout.Storm):
    return {
        "heartbeat_load": storm.heartbeat_load,
        "coefficients": {name: fields(each, "value unit label") for name, each in storm.coefficients.items()},
        "run": observe(storm.run(5)),
    }

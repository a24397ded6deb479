"""A scrape of an API server's /metrics, in Prometheus' text format."""

import math
import re
from collections.abc import Iterator

from gangsched.fanout._usage import Usage
from gangsched.formats.kubernetes._audit import kind_of
from gangsched.formats.text._text import Block, bad_row

_SAMPLE = re.compile(r"\s*([a-zA-Z_:][\w:]*)(?:\{(.*)\})?\s+(\S+)(?:\s+\d+)?\s*")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_OBJECTS = ("apiserver_storage_objects", "apiserver_resource_objects", "etcd_object_counts")
_ETCD = ("etcd_request_duration_seconds_sum", "etcd_request_duration_seconds_count")
_WANTED = (*_OBJECTS, *_ETCD, "go_memstats_heap_inuse_bytes", "apiserver_flowcontrol_nominal_limit_seats")


def recognises(line: str) -> bool:
    return bool(re.match(r"\s*(# (HELP|TYPE) \w+ |[a-z]+_\w+(\{.*\})? [-+0-9.e]+\s*$)", line[:100_000]))


def _key(metric: str, labels: dict[str, str]) -> str | None:
    if metric in _OBJECTS:
        resource, _, group = labels.get("resource", "").partition(".")
        return kind_of(resource, labels.get("group", group))
    if metric in _ETCD:
        return metric if labels.get("operation") in ("create", "update") else None
    return metric if labels.get("priority_level", "node-high") == "node-high" else None


def read(name: str, blocks: Iterator[Block], usage: Usage) -> None:
    """Keeps each kind's objects under its name, and the other metrics under theirs. Of several servers, the largest."""
    found: dict[str, float] = {}
    for first, text in blocks:
        for row, line in enumerate(text.split("\n"), first):
            if not line.lstrip().startswith(_WANTED):
                continue
            try:
                metric, labels, number = _SAMPLE.fullmatch(line).groups()  # type: ignore[union-attr]
                value = float(number)
            except (AttributeError, ValueError):
                raise bad_row(name, row, "this is not a metric and its value") from None
            key = _key(metric, dict(_LABEL.findall(labels or ""))) if metric in _WANTED else None
            if key and math.isfinite(value) and value >= 0:
                found[key] = value + found.get(key, 0) if key in _ETCD else max(value, found.get(key, 0))
    if found.keys().isdisjoint(("nodes", "pods", *_ETCD)):
        raise ValueError(
            f"{name}: these are not an API server's metrics. Take them with: kubectl get --raw /metrics"
        )
    usage.metrics |= {key: max(value, usage.metrics.get(key, 0)) for key, value in found.items()}

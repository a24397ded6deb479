"""The figures of a comparison or a benchmark, sample by sample, with what they were measured on.

What a release has written must open in every later one, and a digest must never change for the same input.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Literal, TextIO

import msgspec
import numpy as np

from gangsched._cluster.cluster import Cluster
from gangsched._model.trace import Trace
from gangsched.formats.text._documents import read_json, whole_text
from gangsched.formats.text._encoding import decoding

FORMAT, VERSION = "gangsched-baseline", 1
Figures = dict[str, float | None]


class Setting(msgspec.Struct, forbid_unknown_fields=True):
    """Only settings of one `group`, such as a load, are compared. Samples with the same key are a pair."""

    label: str
    group: str
    rules: dict[str, str]
    samples: dict[str, Figures]


class Baseline(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """`basis` has what must be the same on both sides, such as "jobs", each as a digest or in words."""

    format: str = FORMAT
    version: int = VERSION
    command: Literal["compare", "bench"]
    basis: dict[str, str]
    settings: list[Setting]


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part).encode())
    return digest.hexdigest()[:16]


def of_jobs(traces: Iterable[Trace]) -> str:
    """What they ask for and when. Their names, and the rules on where they may go, are left out."""

    def parts(trace: Trace) -> Iterable[object]:
        # To the millisecond, since processors round a generated time differently.
        times = np.nan_to_num([trace.submit, trace.runtime, trace.estimate], nan=-1)
        yield from (np.round(times * 1000).astype("<i8"), trace.size.astype("<i8"))
        yield from (
            None if each is None else each.tolist() for each in (trace.gpus, trace.priority, trace.team)
        )
        asked = [
            [role._needs for role in gang._parts()] for gang in (() if trace.gang is None else trace.gang)
        ]
        yield asked if any(any(each) for each in asked) else None

    traces = list(traces)
    return f"{sum(map(len, traces)):,} jobs, {_digest(part for trace in traces for part in parts(trace))}"


def of_nodes(cluster: Cluster) -> str:
    """Their resources and topology, and which are free."""
    catalog, nodes = cluster._catalog, cluster.nodes.to_array()
    parts: list[object] = [sorted(cluster.resources), cluster.topology, str(cluster.free)]
    parts += [
        catalog.capacity[catalog.column(name), nodes].astype("<i8") for name in sorted(cluster.resources)
    ]
    parts += [catalog.domains(catalog.level(level), nodes).astype("<i8") for level in cluster.topology]
    return f"{len(cluster):,} nodes, {_digest(parts)}"


def write(file: TextIO, baseline: Baseline) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(baseline), indent=1).decode() + "\n")


def read(name: str, command: str) -> Baseline:
    with decoding(None):
        documents = read_json(name, whole_text(name))
    if len(documents) != 1 or not isinstance(found := documents[0], dict) or found.get("format") != FORMAT:
        raise ValueError(f"{name}: this is not a baseline: write one with `gangsched {command} --save`")
    if found.get("version") != VERSION:
        raise ValueError(
            f"{name}: this gangsched reads baselines of version {VERSION}, and no other: upgrade it"
        )
    try:
        baseline = msgspec.convert(found, Baseline)
    except msgspec.ValidationError as error:
        raise ValueError(f"{name}: {error}") from None
    if baseline.command != command:
        raise ValueError(
            f"{name}: this baseline is of `gangsched {baseline.command}`, not of `gangsched {command}`"
        )
    return baseline

"""Readers of users' files. The format is told from the content, never from the name."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from typing import Any

from gangsched import _checks
from gangsched._cluster.catalog import checked_levels
from gangsched._cluster.cluster import Cluster
from gangsched._model.trace import MAX_SIZE, Trace
from gangsched.fanout import Services
from gangsched.formats.slurm import _sacct, _sacct_rows
from gangsched.formats.tables import _delimited, _json, _table
from gangsched.formats.text import _text
from gangsched.formats.text._errors import one_line_errors
from gangsched.formats.traces import _batsim, _headers, _jobs, _swf

_SWF_ROW = re.compile(r"\s*(?:[-+.0-9]+\s+){3}")


def _is_table(lines: list[str], known: _table.Known) -> bool:
    """A file that is neither is left to the reader that can best say what is wrong with it."""
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith(";")), "")
    if _delimited.best_header(lines, known) is None:
        return bool(re.match(r"[^{\[]*?[^\W\d][^,;\t|]*[,;\t|]", first[:200])) and not _SWF_ROW.match(first)
    return not _SWF_ROW.match(first)


def _peek(blocks: Iterator[_text.Block]) -> tuple[list[str], Iterator[_text.Block]]:
    """The first lines, and all the blocks still."""
    lines = _delimited.first_lines(blocks)
    return lines, chain([_text.Block(1, lines)], blocks)


@one_line_errors
def read_trace(
    source: Any,
    *,
    procs_per_node: int = 1,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> Trace:
    """Reads a job log from a path, or from a table in memory such as a DataFrame.

    A job that asks for processors takes as many whole nodes of `procs_per_node` as hold them. `columns` maps
    fields to a table's headers where those are unusual. `dayfirst` and `decimal` ("." or ",") settle dates and
    numbers that can be read two ways. The trace's `notes` count the rows that were dropped or changed.
    A ValueError names the file, the row and the cause.
    """
    procs_per_node = _checks.integer("procs_per_node", procs_per_node, 1, MAX_SIZE)
    dayfirst = None if dayfirst is None else _checks.flag("dayfirst", dayfirst)
    decimal = None if decimal is None else _checks.choice("decimal", decimal, (".", ","))
    columns = _headers.checked(columns)
    known = _jobs.known(columns)
    if not isinstance(source, str | bytes | os.PathLike) or _table.is_parquet(name := _text.name_of(source)):
        table = _table.read_table(source, known)
    else:
        with closing(_text.read_blocks(name)) as stream:
            lines, blocks = _peek(stream)
            if _json.begins(lines):
                documents = _json.load(name, blocks)
                if _batsim.is_meant(documents):
                    return _batsim.read(name, documents, procs_per_node, columns)
                table = _json.table(name, documents, known, "a Batsim workload or a list of jobs")
            elif layout := _sacct_rows.layout_of(lines):
                return _sacct.read(name, layout, blocks, procs_per_node, columns, dayfirst)
            elif not _is_table(lines, known):
                if columns:
                    raise ValueError(f"{name}: columns were named, but the file has no header that has them")
                return _swf.read(name, blocks, procs_per_node)
            else:
                table = _table.from_blocks(
                    name, blocks, known, numeric=_jobs.numeric(columns), advice=_jobs.ADVICE
                )
    table.decimal = decimal or table.decimal
    return _jobs.read(table, columns, procs_per_node, dayfirst)


@one_line_errors
def read_cluster(
    path: _text.AnyPath,
    *more_paths: _text.AnyPath,
    topology: Iterable[str] | None = None,
    decimal: str | None = None,
) -> Cluster:
    """Reads node pools, a node table, kubectl's nodes and pods, `scontrol show node` and topology.conf.

    The files come in any order, and running work is charged. `topology` lists label keys, coarse to fine; without
    it they come from the files. `decimal` ("." or ",") settles a table's numbers that can be read two ways.
    The cluster's `notes` say what was left out, changed or assumed.
    """
    from gangsched.formats.clusters import _detect

    names = [_text.name_of(each) for each in (path, *more_paths)]
    decimal = None if decimal is None else _checks.choice("decimal", decimal, (".", ","))
    return _detect.read(names, None if topology is None else checked_levels(topology), decimal)


@one_line_errors
def read_services(path: _text.AnyPath, *more_paths: _text.AnyPath) -> Services:
    """Reads services and their watchers, for `fanout.rank` and `fanout.replay`.

    Each file is a short description in TOML, YAML or JSON, or kubectl's Services, EndpointSlices and DaemonSets.
    The result's `notes` say what was left out or assumed.
    """
    from gangsched.formats import _services

    return _services.read([_text.name_of(each) for each in (path, *more_paths)])

"""Readers of users' files. The format is told from the content, never from the name."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any

from gangsched import _checks
from gangsched._cluster.catalog import checked_levels
from gangsched._cluster.cluster import Cluster
from gangsched._model.trace import MAX_SIZE, Trace
from gangsched.fanout import Services
from gangsched.formats.slurm import _sacct, _sacct_forms, _sacct_rows
from gangsched.formats.slurm._sacct_site import Given, RulesFor
from gangsched.formats.tables import _header, _json, _table
from gangsched.formats.text import _text
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._errors import one_line_errors
from gangsched.formats.traces import _batsim, _headers, _jobs, _swf

if TYPE_CHECKING:
    from gangsched.formats._site import Site

_SQUEUE = re.compile(r"\s*JOBID[ |].*\b(?:ST|STATE)\b.*(?:NODELIST\(REASON\)|TIME_LIMI)|JobId=[0-9]")
_PBS_RECORD = re.compile(r"[0-9]{2}/[0-9]{2}/[0-9]{4} [0-9:]{8};[A-Za-z];[^;]*;\S+=")
_SWF_ROW = re.compile(r"\s*(?:[-+.0-9]+\s+){3}")
_TOML_SETTING = re.compile(r"""\s*+[\w."'-]++\s*+=""")


def _is_table(lines: list[str], known: _table.Known) -> bool:
    """A file that is neither is left to the reader that can best say what is wrong with it."""
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith(";")), "")
    if _SWF_ROW.match(first):
        return False
    return bool(
        re.match(r"[^{\[]*?[^\W\d][^,;\t|]*[,;\t|]", first[:200]) or _header.best_header(lines, known)
    )


def _is_toml(lines: list[str]) -> bool:
    """A title above a log can look like TOML, so all of the first lines must be TOML."""
    if not any(map(_TOML_SETTING.match, lines[: _header.MAX_TITLE_LINES])):
        return False
    from gangsched.formats.text._documents import read_toml

    try:
        read_toml("", "\n".join(lines))
    except ValueError:
        return False
    return True


def _peek(blocks: Iterator[_text.Block]) -> tuple[list[str], Iterator[_text.Block]]:
    """The first lines, and all the blocks still."""
    lines = _header.first_lines(blocks)
    return lines, chain([_text.Block(1, "\n".join(lines))], blocks)


def _read_jobs(
    source: Any,
    procs_per_node: int,
    columns: Mapping[str, str],
    dayfirst: bool | None,
    decimal: str | None,
    shares: bool,
    rules_for: RulesFor | None,
) -> Trace:
    known = _jobs.known(columns)
    if not isinstance(source, str | bytes | os.PathLike) or _table.is_parquet(name := _text.name_of(source)):
        table = _table.read_table(source, known)
    else:
        with closing(_text.read_blocks(name)) as stream:
            lines, blocks = _peek(stream)
            if _is_toml(lines):
                raise ValueError(
                    f"{name}: this is TOML, not a trace: give a table, SWF, sacct's output or JSON"
                )
            if any(map(_PBS_RECORD.match, lines[:5])):
                raise ValueError(f"{name}: PBS's accounting log is not read: convert it to a table or to SWF")
            if any(map(_SQUEUE.match, lines[:2])) and not any(
                "START_TIME" in each and "SUBMIT" in each for each in lines[:2]
            ):
                raise ValueError(
                    f"{name}: this is the queue, and not a log: give it to `gangsched forecast`,"
                    f" or save the output of `{_sacct.ADVICE}`"
                )
            if _json.begins(lines):
                documents = _json.load(name, blocks)
                if rows := _sacct_forms.from_json(name, documents):
                    return _sacct.read(name, *rows, procs_per_node, columns, dayfirst, rules_for)
                if _batsim.is_meant(documents):
                    return _batsim.read(name, documents, procs_per_node, columns)
                table = _json.table(name, documents, known, "a Batsim workload or a list of jobs")
            elif rows := _sacct_forms.from_aligned(name, lines, blocks):
                return _sacct.read(name, *rows, procs_per_node, columns, dayfirst, rules_for)
            elif layout := _sacct_rows.layout_of(lines):
                return _sacct.read(name, layout, blocks, procs_per_node, columns, dayfirst, rules_for)
            elif not _is_table(lines, known):
                if columns:
                    raise ValueError(f"{name}: columns were named, but the file has no header that has them")
                return _swf.read(name, blocks, procs_per_node)
            else:
                table = _table.from_blocks(
                    name,
                    blocks,
                    known,
                    numeric=_jobs.numeric(columns),
                    dated=_jobs.dated(columns),
                    advice=_jobs.ADVICE,
                )
    table.decimal = decimal or table.decimal
    return _jobs.read(table, columns, procs_per_node, dayfirst, shares)


@one_line_errors
def read_trace(
    source: Any,
    *,
    procs_per_node: int = 1,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    shares: bool = False,
    site: "Site | None" = None,
) -> Trace:
    """Reads a job log from a file, or from a table in memory.

    The format is told from the content: a table in delimited text, Parquet or JSON, the Standard Workload Format
    (SWF), the output of Slurm's `sacct`, or a Batsim workload. Text may be compressed with gzip, bzip2, xz or zstd.

    Args:
        source: A path, or a table: a mapping of columns, a list of records, a structured array, or a pandas,
            Polars or Arrow table.
        procs_per_node: The processors in a node. A job that asks for processors takes as many whole nodes as
            hold them.
        columns: Maps fields to headers that are not recognised, as in `{"runtime": "Took:min"}`. A unit may
            follow the colon. An empty header leaves the field out.
        dayfirst: Whether the day comes first in dates such as `01/02/2024`. It is needed only if no date in the
            table shows the order.
        decimal: `"."` or `","`: the decimal mark in a table's numbers such as `1,234`. It is needed only if no
            cell shows it.
        encoding: The text encoding, such as `"cp1251"`. Without it, UTF-8, UTF-16 and UTF-32 are recognised,
            and any other file is read as Windows-1252, with a note.
        shares: Whether a table's job that asks for less than one GPU gets a `Share`. Otherwise it gets a whole GPU.
        site: The site whose `sacct` wrote the log. Each job then keeps to its partition, takes the cores, memory and
            GPUs that the site gave it, and has its user's association as its team.

    Returns:
        The jobs. The trace's `notes` count the rows that were dropped or changed.

    Raises:
        ValueError: The log is malformed, ambiguous or over a limit, or has no job to replay. The message names
            the file, the row and the cause.
        TypeError: `source` is neither a path nor a table, or an option has the wrong type.
        OSError: The file cannot be opened.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("jobs.csv").write_text("submit,Took,nodes\\n0,90,2\\n30,,1\\n")
        >>> trace = gs.read_trace("jobs.csv", columns={"runtime": "Took:min"})
        >>> trace.runtime.tolist(), trace.notes
        ([5400.0], ('1 row was dropped: no runtime.',))
    """
    if site is None:
        return read_log(source, None, procs_per_node, columns, dayfirst, decimal, encoding, shares)
    from gangsched.formats._site import Site

    _checks.instance("site", site, Site)
    rules_for = Given(site._rules)
    trace = read_log(source, rules_for, procs_per_node, columns, dayfirst, decimal, encoding, shares)
    plain = "This log is not sacct's, so its jobs have no partitions, and ask for what the log itself says."
    return trace if rules_for.used else trace.replace(notes=(*trace.notes, plain))


@one_line_errors
def read_log(
    source: Any,
    rules_for: RulesFor | None,
    procs_per_node: int,
    columns: Mapping[str, str] | None,
    dayfirst: bool | None,
    decimal: str | None,
    encoding: str | None,
    shares: bool,
) -> Trace:
    procs_per_node = _checks.integer("procs_per_node", procs_per_node, 1, MAX_SIZE)
    dayfirst = None if dayfirst is None else _checks.flag("dayfirst", dayfirst)
    decimal = None if decimal is None else _checks.choice("decimal", decimal, (".", ","))
    with decoding(encoding) as notes:
        trace = _read_jobs(
            source,
            procs_per_node,
            _headers.checked(columns),
            dayfirst,
            decimal,
            _checks.flag("shares", shares),
            rules_for,
        )
    return trace.replace(notes=(*trace.notes, *notes)) if notes else trace


@one_line_errors
def read_cluster(
    path: _text.AnyPath,
    *more_paths: _text.AnyPath,
    topology: Iterable[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Cluster:
    """Reads a cluster, with the work that runs on it, from one or more files.

    Each file's format is told from its content: node pools in TOML, YAML or JSON, a table of nodes, kubectl's nodes
    and pods, the output of `scontrol show node` or `sinfo`, or Slurm's `slurm.conf`, `topology.conf` or
    `topology.yaml`. Text may be compressed with gzip, bzip2, xz or zstd.

    Args:
        path: A file.
        *more_paths: Further files. Their order decides only the order of the nodes.
        topology: Label keys, from coarse to fine. Without it, the levels come from the files.
        decimal: `"."` or `","`: the decimal mark in a table's numbers such as `1,234`. It is needed only if no
            cell shows it.
        encoding: The text encoding, such as `"cp1251"`. Without it, UTF-8, UTF-16 and UTF-32 are recognised,
            and any other file is read as Windows-1252, with a note.

    Returns:
        The cluster, with running work charged to its nodes. Its `notes` say what was left out, changed or assumed.

    Raises:
        ValueError: A file is malformed, ambiguous or over a limit, or the files contradict each other. The
            message names the file and the cause.
        TypeError: A path or an option has the wrong type.
        OSError: A file cannot be opened.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("nodes.csv").write_text("name,gpu,rack\\na[1-2],8,r1\\nb1,4,r2\\n")
        >>> cluster = gs.read_cluster("nodes.csv", topology=["rack"])
        >>> len(cluster), cluster.node("b1").labels["rack"]
        (3, 'r2')
    """
    from gangsched.formats.clusters import _detect

    names = [_text.name_of(each) for each in (path, *more_paths)]
    decimal = None if decimal is None else _checks.choice("decimal", decimal, (".", ","))
    with decoding(encoding) as notes:
        cluster = _detect.read(names, None if topology is None else checked_levels(topology), decimal)
    cluster.notes += tuple(notes)
    return cluster


@one_line_errors
def read_services(path: _text.AnyPath, *more_paths: _text.AnyPath, encoding: str | None = None) -> Services:
    """Reads services and their watchers, for `fanout.rank` and `fanout.replay`.

    Each file is a short description in TOML, YAML or JSON, or kubectl's Services, EndpointSlices and DaemonSets.
    It may be compressed with gzip, bzip2, xz or zstd.

    Args:
        path: A file.
        *more_paths: Further files. Watchers in a short description replace the DaemonSets in kubectl's output.
        encoding: The text encoding, such as `"cp1251"`. Without it, UTF-8, UTF-16 and UTF-32 are recognised,
            and any other file is read as Windows-1252, with a note.

    Returns:
        The services and watchers. Their `notes` say what was left out or assumed.

    Raises:
        ValueError: A file is malformed or over a limit, there is no service, or a name is given twice. The
            message names the file and the cause.
        TypeError: A path or `encoding` has the wrong type.
        OSError: A file cannot be opened.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("services.yaml").write_text("nodes: 100\\nservices: [{name: dns, pods: 3}, {name: metrics}]")
        >>> ranking = gs.fanout.rank(gs.read_services("services.yaml"), "unready")
        >>> [service.name for service in ranking.services]
        ['metrics', 'dns']
    """
    from gangsched.formats import _services

    with decoding(encoding) as notes:
        services = _services.read([_text.name_of(each) for each in (path, *more_paths)])
    return dataclasses.replace(services, notes=(*services.notes, *notes))

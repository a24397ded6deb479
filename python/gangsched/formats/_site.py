"""A Slurm site: its cluster, and its rules as the options of a replay."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched.formats._inventory import reading
from gangsched.formats._site_files import SiteFiles, site_cluster
from gangsched.formats.slurm._accounts import Accounts
from gangsched.formats.slurm._conf import Entry
from gangsched.formats.slurm._inferred import inventory_of
from gangsched.formats.slurm._options import options_of
from gangsched.formats.slurm._requests import JobRules
from gangsched.formats.slurm._sacct_site import Records
from gangsched.formats.slurm._slurm_conf import Configuration
from gangsched.formats.text import _text
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._errors import one_line_errors


@dataclass(frozen=True, repr=False)
class Site:
    """A Slurm site's nodes and rules. `read_site` returns it, and `read_trace` takes it as `site`.

    Attributes:
        cluster: Its nodes, with nothing running. Partitions and features are labels, as in `partition/gpu`.
        options: Its rules, as keyword arguments of `simulate`.
        notes: Sentences that say what was assumed. One lists the settings that affect scheduling and are not modelled.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("slurm.conf").write_text("SchedulerType=sched/builtin\\nNodeName=n[1-4] CPUs=64\\n")
        >>> gs.read_site("slurm.conf").options
        {'backfill': 'none', 'order': 'fifo', 'preemption': False}
    """

    cluster: Cluster
    options: dict[str, Any]
    notes: tuple[str, ...]
    _rules: JobRules = field(compare=False)

    def __repr__(self) -> str:
        return f"<Site of {len(self.cluster):,} nodes in {len(self._rules.partitions):,} partitions>"


def site_of(rules: JobRules, reservations: Iterable[Entry], notes: Iterable[str]) -> Site:
    options, left_out = options_of(rules, reservations)
    ignored = [f"Not modelled: {', '.join(left_out)}."] if left_out else []
    return Site(rules.cluster, options, (*rules.cluster.notes, *ignored, *notes), rules)


@one_line_errors
def read_site(path: _text.AnyPath, *more_paths: _text.AnyPath, encoding: str | None = None) -> Site:
    """Reads a Slurm site's nodes, partitions, priorities, limits and reservations from its own files.

    Each file's kind is told from its content: `slurm.conf` with its includes, `gres.conf`, `topology.conf` or
    `topology.yaml`; the output of `scontrol show` for `config`, `node`, `partition` and `reservation`; `sacctmgr`'s
    associations and QOS; and `sshare`'s usage. Any file that `read_cluster` takes can give the nodes.

    Args:
        path: A file.
        *more_paths: Further files, in any order. Where two give one setting, the later counts.
        encoding: The text encoding, as for `read_cluster`.

    Returns:
        A `Site`.

    Raises:
        ValueError: A file is malformed, no file has the nodes, a name is unknown, or includes or accounts form a
            cycle. The message names the file and the row.
        TypeError: A path or `encoding` has the wrong type.
        OSError: A file cannot be opened.

    Examples:
        Two jobs share the one node, by its cores:

        >>> from pathlib import Path
        >>> _ = Path("slurm.conf").write_text("SelectType=select/cons_tres\\nNodeName=n1 CPUs=64\\n")
        >>> _ = Path("sacct.txt").write_text("JobID|Submit|Elapsed|NNodes|NCPUS\\n"
        ...     "1|2024-01-31T08:00:00|01:00:00|1|32\\n2|2024-01-31T08:00:00|01:00:00|1|32\\n")
        >>> site = gs.read_site("slurm.conf")
        >>> gs.simulate(site.cluster, gs.read_trace("sacct.txt", site=site), **site.options).wait.tolist()
        [0.0, 0.0]
    """
    with decoding(encoding) as notes:
        files = SiteFiles([_text.name_of(each) for each in (path, *more_paths)])
    if files.queue is not None:
        notes.append("A site has no jobs, so the queue was left out: `gangsched forecast` reads it.")
    return site_of(files.rules(), files.reservations, notes)


class Inference:
    """Makes a site up from a log that has node lists. `site` is None until that has worked."""

    def __init__(self) -> None:
        self.site: Site | None = None

    def __call__(self, records: Records) -> JobRules | None:
        hosts = [
            text if " " not in text and not text.endswith("+") else "" for text in records.text("nodelist")
        ]
        if not all(hosts) or any(map(math.isnan, records.start)):
            return None
        with reading(records.table.name):
            ends = records.start + records.runtime
            cluster = site_cluster(
                inventory_of(records.requests, hosts, records.start.tolist(), ends.tolist())
            )
        rules = JobRules(cluster, Configuration(), Accounts())
        note = (
            f"The {len(cluster):,} nodes and {len(rules.partitions):,} partitions are inferred from the log's"
            " node lists. Each node has the most CPUs and GPUs that jobs held on it at once, and the oldest job goes"
            " first. For the site's own nodes and rules, give --site slurm.conf."
        )
        self.site = site_of(rules, (), [note])
        return rules

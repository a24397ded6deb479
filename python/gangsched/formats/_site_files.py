"""Tells a Slurm site's files apart by their content, and gathers what they say."""

import os
import re

from gangsched._cluster.cluster import Cluster
from gangsched.formats._inventory import Inventory, reading
from gangsched.formats.clusters import _detect
from gangsched.formats.slurm import _json, _queue, _slurm_conf
from gangsched.formats.slurm._accounts import Accounts
from gangsched.formats.slurm._conf import Entry, Includes, paragraphs
from gangsched.formats.slurm._requests import HAS_GPUS, JobRules
from gangsched.formats.slurm._tables import Printed
from gangsched.formats.tables._table import is_parquet
from gangsched.formats.text import _documents


def _starts(key: str, text: str) -> bool:
    return bool(re.match(rf"(?:\s*+#.*)*+\s*+{key}=", text, re.IGNORECASE))


class SiteFiles:
    """`busy` has the nodes on which the files show work. That is not on the cluster."""

    def __init__(self, names: list[str]) -> None:
        self.configuration, self.accounts, self.inventory = (
            _slurm_conf.Configuration(),
            Accounts(),
            Inventory(),
        )
        self.reservations: list[Entry] = []
        self.queue: list[_queue.QueuedJob] | None = None
        self._names, self._includes = names, Includes()
        texts = {name: None if is_parquet(name) else _documents.whole_text(name) for name in names}
        # A file that slurm.conf includes may be named too, and then its defaults are those of slurm.conf.
        including = [name for name, text in texts.items() if re.search(r"(?im)^\s*+include\s", text or "")]
        of_nodes = [name for name in dict.fromkeys(including + names) if not self._take(name, texts[name])]
        self.inventory.has_reservations = bool(self.reservations)
        for name in of_nodes:
            _detect.read_file(name, texts[name], None, self.inventory, self.configuration)
        self.configuration.fill(self.inventory)
        self.busy = {work.node for work in self.inventory.work if not work.permanent} | set(
            self.inventory.taken
        )

    def _add_jobs(self, jobs: list[_queue.QueuedJob]) -> None:
        """A job that two files list counts as the first has it."""
        known = {job.name for job in self.queue or ()}
        self.queue = [*(self.queue or ()), *(job for job in jobs if job.name not in known)]

    def _take(self, name: str, text: str | None) -> bool:
        """Returns False for a file of nodes or of their topology."""
        if text is None or not text.strip():
            return False
        if text.lstrip().startswith("{"):
            jobs = _json.listed(_documents.read_json(name, text)[0], "jobs") if '"jobs"' in text else None
            if jobs is not None:
                self._add_jobs(_queue.from_json(name, jobs))
            return jobs is not None
        if _starts("JobId", text) or text.strip() == "No jobs in the system":
            self._add_jobs(_queue.from_scontrol(name, text))
        elif _starts("ReservationName", text) or text.strip() == "No reservations in the system":
            self.reservations += paragraphs(name, text, "reservationname")
        elif _starts("PartitionName", text) and "TotalNodes=" in text:
            self.configuration.add(paragraphs(name, text, "partitionname"))
        elif _slurm_conf.is_meant(text):
            if os.path.realpath(name) not in self._includes.seen:
                self.configuration.add(self._includes.entries(name, text))
        elif _queue.is_squeue(table := Printed(name, text)):
            self._add_jobs(_queue.from_table(table))
        elif Accounts.recognises(table):
            self.accounts.add(table)
        elif {"jobid", "jobidraw"} & set(table.keys):
            raise ValueError(f"{name}: this is a log of jobs, and not a part of a site or of its queue")
        else:
            return False
        return True

    def cluster(self) -> Cluster:
        inventory = self.inventory
        if not (inventory.nodes or inventory.wiring):
            raise ValueError(
                f"{', '.join(self._names)}: no file has the nodes: add slurm.conf, or `scontrol show node`"
            )
        inventory.work, inventory.taken = [work for work in inventory.work if work.permanent], []
        with reading(", ".join(self._names)):
            return site_cluster(inventory)

    def rules(self) -> JobRules:
        return JobRules(self.cluster(), self.configuration, self.accounts)


def site_cluster(inventory: Inventory) -> Cluster:
    with_gpus = [name for name, node in inventory.nodes.items() if node._units.get("gpu")]
    for name in with_gpus if len(with_gpus) < len(inventory.nodes) else ():
        inventory.relabel(name, {HAS_GPUS: "true"})
    cluster = inventory.build(None)
    cluster.notes = tuple(
        note for note in cluster.notes if not note.startswith(("partitions are", "partly used"))
    )
    return cluster

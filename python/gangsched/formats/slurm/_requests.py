"""What a site makes of a job's request: its gang, its team and its priority."""

import re
from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np

from gangsched._cluster.cluster import Cluster
from gangsched._model.gang import Gang
from gangsched._model.quantities import show_amounts
from gangsched._model.selectors import checked_selector
from gangsched.formats.slurm import _values
from gangsched.formats.slurm._accounts import ADVICE, Accounts
from gangsched.formats.slurm._conf import Entry
from gangsched.formats.slurm._slurm_conf import Configuration

HAS_GPUS = "gres/gpu"  # The label of a node that has any.
_MEMORY = re.compile(r"([0-9.]+[KMGTP]?)([cn]?)\??", re.IGNORECASE)


class Request(NamedTuple):
    """The counts are for the whole job, and 0 if they are not known."""

    partition: str = ""  # It may list several.
    nodes: int = 1
    cpus: int = 0
    memory: str = ""  # As in ReqMem: for the job, or with a c or an n for each CPU or node.
    gpus: int = 0
    gpu_type: str = ""
    constraints: str = ""
    exclusive: bool = False


class Terms(NamedTuple):
    gang: Gang
    partition: str
    priority: int
    preemptible: bool
    time_limit: float  # The partition's, for a job that has none.


class JobRules:
    """`remarks` has, for each request so far, what had to give, as the ends of sentences about such jobs."""

    def __init__(self, cluster: Cluster, configuration: Configuration, accounts: Accounts) -> None:
        self.cluster, self.configuration, self.accounts = cluster, configuration, accounts
        self.remarks: dict[Request, list[str]] = {}
        self._labels = cluster._catalog.labels
        named = [key.removeprefix("partition/") for key in self._labels if key.startswith("partition/")]
        self.partitions = {
            name: Entry("", 0, {}) for name in [*configuration.partitions, *sorted(named)]
        } | configuration.partitions
        defaults = [name for name, each in self.partitions.items() if each.get("default").upper() == "YES"]
        self._default = (
            defaults[-1] if defaults else next(iter(self.partitions)) if len(self.partitions) == 1 else ""
        )
        self._shares = (
            "linear" not in configuration.setting("selecttype").lower() and "cpu" in cluster.resources
        )
        # Slurm's topology plugins put a job under as few leaf switches as they can.
        flat = configuration.setting("topologyplugin").rpartition("/")[2].lower() in (
            "none",
            "default",
            "flat",
        )
        self._near = cluster.topology[-1] if cluster.topology and not flat else None
        self.preempts_by = configuration.setting("preempttype").lower().removeprefix("preempt/")
        self._ranks = accounts.preemption_ranks() if self.preempts_by == "qos" else {}
        self._victims = {each for qos in accounts.qos.values() for each in _values.items(qos.get("preempt"))}
        self._gangs: dict[Request, Gang] = {}
        self._terms: dict[tuple[Request, str], Terms] = {}

    def _of(self, partition: str, key: str) -> str:
        """A partition's setting, or else the cluster's."""
        own = self.partitions[partition].get(key) if partition else ""
        return own if own.upper() not in ("", "UNLIMITED", "0") else self.configuration.setting(key)

    def _partitions(self, listed: str) -> list[str]:
        names = _values.items(listed or self._default) if self.partitions else []
        for name in names:
            if name not in self.partitions:
                raise ValueError(
                    f"unknown partition {name!r:.60}: the site has {', '.join(self.partitions):.200}"
                )
        return names

    def _alternatives(self, request: Request, partitions: list[str], whole: bool) -> list[list[str]]:
        """For each thing that the job asks of a node, the selectors that would do."""
        asked = [[f"partition/{name}" for name in partitions]] if partitions else []
        if re.fullmatch(r"[\w.-]+(?:[&,|][\w.-]+)*", request.constraints):
            either = "|" in request.constraints
            features = [f"feature/{each}" for each in re.split("[&,|]", request.constraints)]
            if either and re.search("[&,]", request.constraints):
                self.remarks[request].append("have constraints that mix & and |, which were left out")
            elif not (any if either else all)(feature in self._labels for feature in features):
                self.remarks[request].append("ask for a feature that no node has, so that was left out")
            else:
                asked += [features] if either else [[feature] for feature in features]
        elif request.constraints:
            self.remarks[request].append("have constraints with counts or brackets, which were left out")
        if request.gpu_type:
            known = self._labels["model"].values if "model" in self._labels else ()
            models = {model.lower(): model for model in known}
            if request.gpu_type.lower() in models:
                asked.append([f"model={models[request.gpu_type.lower()]}"])
            else:
                self.remarks[request].append(
                    "ask for a type of GPU that no node is labelled with, and took any"
                )
        if whole and request.gpus and HAS_GPUS in self._labels:
            asked.append([HAS_GPUS])
        return [each for each in asked if not self._nodes("||".join(each)).all()]

    def _nodes(self, selector: str) -> np.ndarray:
        return self.cluster._catalog.selected(checked_selector(selector))[: self.cluster._catalog.size]

    def _memory(self, request: Request, partition: str, cpus: int) -> int:
        """For each node, in bytes."""
        if "memory" not in (self._of(partition, "selecttypeparameters") or "CR_Core_Memory").lower():
            return 0
        defaults = [(self._of(partition, f"defmemper{unit}"), unit[0]) for unit in ("cpu", "node")]
        text = request.memory or next((n + unit for n, unit in defaults if n.isdecimal() and int(n)), "0")
        if not (match := _MEMORY.fullmatch(text)):
            raise ValueError(f"the memory must be an amount such as 4G or 2800Mc, not {text!r:.40}")
        amount, per = _values.units("memory", match[1], "M"), match[2].lower()
        return amount * cpus if per == "c" else amount if per else -(-amount // request.nodes)

    def _gang(self, request: Request, partitions: list[str]) -> Gang:
        first, catalog = next(iter(partitions), ""), self.cluster._catalog
        mode = self.partitions[first].get("oversubscribe", "shared").upper() if first else ""
        whole = request.exclusive or mode == "EXCLUSIVE" or not (self._shares and request.cpus)
        self.remarks[request] = []
        selector = "||".join(map(",".join, product(*self._alternatives(request, partitions, whole)))) or None
        near = self._near if request.nodes > 1 else None
        if whole:
            return Gang(request.nodes, selector=selector, near=near)
        cpus, suitable = -(-request.cpus // request.nodes), self._nodes(selector or "")
        wanted = {
            "cpu": 1000 * cpus,
            "memory": self._memory(request, first, cpus),
            catalog.gpu or "gpu": -(-request.gpus // request.nodes),
        }
        needs = {}
        for name, amount in wanted.items():
            column = (
                catalog.capacity[catalog.column(name), : catalog.size] if name in catalog.resources else None
            )
            most = 0 if column is None else int(column[suitable].max(initial=0))
            if amount > most and (most or name != "memory"):
                self.remarks[request].append(
                    f"ask for more {name} than any of their nodes has, and took all of it"
                )
            if min(amount, most):
                needs[name] = min(amount, most)
        spread = "node" if request.nodes > 1 and needs else None
        return Gang(request.nodes, show_amounts(needs) or None, selector=selector, spread=spread, near=near)

    def terms(self, request: Request, qos: str) -> Terms:
        if (request, qos) not in self._terms:
            if qos and self.accounts.qos and qos not in self.accounts.qos:
                raise ValueError(f"unknown QOS {qos!r:.60}: the site has {', '.join(self.accounts.qos):.200}")
            partitions = self._partitions(request.partition)
            if request not in self._gangs:
                self._gangs[request] = self._gang(request, partitions)
            self._terms[request, qos] = self._standing(self._gangs[request], next(iter(partitions), ""), qos)
        return self._terms[request, qos]

    def _standing(self, gang: Gang, name: str, qos: str) -> Terms:
        """Slurm's queue has the jobs that can preempt first, and then those of the highest PriorityTier."""
        partition = self.partitions.get(name, Entry("", 0, {}))
        with partition.blamed():
            tier = min(
                _values.count("PriorityTier", partition.get("prioritytier", "priority") or "1"), 0xFFFF
            )
            limit = _values.duration("MaxTime", partition.get("defaulttime", "maxtime") or "infinite")
        mode = self.configuration.setting("preemptmode", "OFF")
        if self.preempts_by == "qos":
            own = self.accounts.qos[qos].get("preemptmode") if qos in self.accounts.qos else ""
            mode = "OFF" if qos not in self._victims else mode if own.lower() in ("", "cluster") else own
        else:
            mode = partition.get("preemptmode") or mode
        return Terms(
            gang, name, min(self._ranks.get(qos, 0), 0x7FFF) << 16 | tier, mode.upper() != "OFF", limit
        )

    def team(self, account: str, user: str) -> str:
        if not self.accounts:
            return "/".join(name.replace("/", "_") for name in (account, user) if name)
        if not (account and user):
            raise ValueError(
                "the site has associations, so a job needs both its User and its Account: add them to `sacct -o`"
            )
        if (team := self.accounts.team(account, user)) is None:
            what = f"user {user!r:.60} in the " * (self.accounts.team(account, "") is not None)
            raise ValueError(f"unknown {what}account {account!r:.60}: add it to the output of `{ADVICE}`")
        return team

    def notes(self, requests: Counter[Request]) -> list[str]:
        tally: Counter[str] = Counter()
        for request, jobs in requests.items():
            tally.update(dict.fromkeys(self.remarks[request], jobs))
        return [f"{jobs:,} of {requests.total():,} jobs {remark}." for remark, jobs in sorted(tally.items())]

"""slurm.conf and gres.conf, and what scontrol shows of the same: https://slurm.schedmd.com/slurm.conf.html"""

import re
from collections.abc import Iterable

from gangsched._core import NODE_LIMIT
from gangsched._model.node import Node
from gangsched._model.quantities import show_amounts
from gangsched.formats._inventory import Inventory
from gangsched.formats.slurm import _values
from gangsched.formats.slurm._conf import Entry
from gangsched.formats.slurm._hostlist import expand, parse
from gangsched.formats.slurm._states import health, states_of

_TELLING = re.compile(
    r"^[ \t]*+(?:(?:NodeName|PartitionName|ClusterName|SlurmctldHost|ControlMachine|SelectType|Priority\w+"
    r"|Scheduler\w+|Preempt\w+|AutoDetect|Name(?=\s*=\s*(?:gpu|mps|shard)\b))[ \t]*=|Include[ \t]+[^\s=])",
    re.IGNORECASE | re.MULTILINE,
)
_SYNONYMS = {"procs": "cpus", "features": "feature"}
_UNREAD = ("downnodes", "frontendname", "switchname", "blockname")


def is_meant(text: str) -> bool:
    """scontrol's nodes have fields that no configuration has."""
    return bool(_TELLING.search(text)) and not re.search(r"(?i)\s(?:CPUTot|CPUAlloc|CfgTRES|Arch)=", text)


def _number(entry: Entry, key: str, default: int) -> int:
    return _values.count(key, entry.get(key)) if entry.get(key) else default


def _cpus(node: Entry) -> int:
    sockets = _number(node, "sockets", _number(node, "boards", 1) * _number(node, "socketsperboard", 1))
    threads = _number(node, "threadspercore", 1)
    cpus = _number(node, "cpus", sockets * _number(node, "corespersocket", 1) * threads)
    if listed := node.get("cpuspeclist"):
        return max(cpus - parse(f"[{listed}]").size, 0)
    by_core = cpus == sockets * _number(node, "corespersocket", 1)
    return max(cpus - _number(node, "corespeccount", 0) * (1 if by_core else threads), 0)


def _counted(gres: str) -> str:
    """A resource that is named with no count has one."""
    return ",".join(each if _values.gres(each)[0] else f"{each}:1" for each in _values.items(gres))


class Configuration:
    def __init__(self) -> None:
        self.settings: dict[str, Entry] = {}  # The entry that last gave each.
        self.partitions: dict[str, Entry] = {}
        self.nodes: list[Entry] = []
        self._gres: list[Entry] = []
        self._sets: dict[str, Entry] = {}
        self._down: list[Entry] = []

    def setting(self, key: str, default: str = "") -> str:
        return (self.settings[key].get(key) if key in self.settings else "") or default

    def add(self, entries: Iterable[Entry]) -> None:
        defaults: dict[str, dict[str, str]] = {"nodename": {}, "partitionname": {}}
        for entry in entries:
            kind, fields = entry.kind, {_SYNONYMS.get(key, key): value for key, value in entry.fields.items()}
            if "name" in fields and kind in ("name", "nodename", "autodetect"):
                self._gres.append(entry)
            elif kind in defaults and fields[kind].upper() == "DEFAULT":
                defaults[kind] |= fields
            elif kind in defaults and "autodetect" not in fields:
                if not fields[kind]:
                    raise ValueError(f"{entry.where}: the {kind.removesuffix('name')} has no name")
                whole = entry._replace(fields={kind: ""} | defaults[kind] | fields)
                if kind == "nodename":
                    self.nodes.append(whole)
                else:
                    self.partitions[fields[kind]] = whole
            elif kind == "nodeset":
                self._sets[fields[kind]] = entry._replace(fields=fields)
            elif kind == "downnodes":
                self._down.append(entry)
            elif kind not in _UNREAD:
                self.settings |= dict.fromkeys(fields, entry)

    def _gres_by_node(self) -> dict[str, list[str]]:
        """As slurm.conf would write it. The lines that name no node are under the empty name."""
        found: dict[str, list[str]] = {}
        for entry in self._gres:
            with entry.blamed():
                files = parse(entry.get("file")).size
                amount = entry.get("count") or files or 1
                item = ":".join(filter(None, (entry.get("name"), entry.get("type"), str(amount))))
                for name in expand(entry.get("nodename")) or [""]:
                    found.setdefault(name, []).append(item)
        return found

    def _add_nodes(
        self, entry: Entry, gres: dict[str, list[str]], down: dict[str, str], inventory: Inventory
    ) -> None:
        memory = _number(entry, "realmemory", 0) - _number(entry, "memspeclimit", 0)
        units = {"cpu": 1000 * _cpus(entry), "memory": max(memory, 0) << 20}
        features = {f"feature/{feature}": "true" for feature in _values.items(entry.get("feature"))}
        amounts, stated = _values.gres(_counted(entry.get("gres")))
        kinds: dict[str, Node] = {}  # By their lines in gres.conf.
        for name in expand(entry.get("nodename"), NODE_LIMIT - len(inventory.nodes)):
            listed = ",".join(gres.get(name) or (gres.get("", ()) if amounts else ()))
            if listed not in kinds:
                found, models = _values.gres(listed)
                if found and not amounts:
                    inventory.note(
                        "Gres that is only in gres.conf was counted, though Slurm would not accept it"
                    )
                if len(models := stated or models) > 1:
                    inventory.note("several models of GPU on a node count as one, and give no label")
                labels = features | ({"model": min(models)} if len(models) == 1 else {})
                resources = {key: n for key, n in (units | (amounts or found)).items() if n}
                kinds[listed] = Node(name, show_amounts(resources), labels=labels)
            state = states_of(down.get(name) or entry.get("state")) - {"UNKNOWN"}
            inventory.add(kinds[listed]._like(name, {}), **health(name, state, inventory))

    def _members(self, hosts: str, inventory: Inventory) -> list[str]:
        names: list[str] = []
        for name in expand(hosts):
            if name.upper() == "ALL" and name not in inventory.nodes:
                names += inventory.nodes
            elif (chosen := self._sets.get(name)) is not None:
                label = f"feature/{chosen.get('feature')}"
                names += [each for each, node in inventory.nodes.items() if label in node.labels]
                names += expand(chosen.get("nodes"))
            else:
                names.append(name)
        return names

    def fill(self, inventory: Inventory) -> None:
        """Nodes that another file has described keep that description."""
        gres, down = self._gres_by_node(), dict[str, str]()
        for entry in self._down:
            with entry.blamed():
                down |= dict.fromkeys(expand(entry.get("downnodes")), entry.get("state") or "DOWN")
        own = Inventory() if inventory.nodes and self.nodes else inventory
        for entry in self.nodes:
            with entry.blamed():
                self._add_nodes(entry, gres, down, own)
        for node in own.nodes.values() if own is not inventory else ():
            inventory.complete(node)
        if self.partitions and not inventory.nodes:
            self._nodes_of_partitions(inventory)
        labels: dict[str, dict[str, str]] = {}
        for name, partition in self.partitions.items():
            with partition.blamed():
                for node_name in self._members(partition.get("nodes"), inventory):
                    if node_name not in inventory.nodes:
                        raise ValueError(f"the partition {name!r} has the unknown node {node_name!r}")
                    labels.setdefault(node_name, {})[f"partition/{name}"] = "true"
        for name, more in labels.items():
            inventory.relabel(name, more)

    def _nodes_of_partitions(self, inventory: Inventory) -> None:
        """`scontrol show partition` names them, though it does not describe them."""
        for partition in self.partitions.values():
            with partition.blamed():
                for name in expand(partition.get("nodes")) if "totalnodes" in partition.fields else ():
                    inventory.complete(Node(name))
        if inventory.nodes:
            inventory.note("no file describes the nodes, so jobs take whole ones: add `scontrol show node`")

    def number(self, key: str, default: int) -> int:
        if not self.setting(key):
            return default
        with self.settings[key].blamed():
            return _values.count(key, self.setting(key))

    def seconds(self, key: str, default: float) -> float:
        if not self.setting(key):
            return default
        with self.settings[key].blamed():
            return _values.duration(key, self.setting(key))

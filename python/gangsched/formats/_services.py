"""Services and their watchers, from a short file, from kubectl's dumps, or from both."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from gangsched import _checks
from gangsched._core import NodeSet
from gangsched.fanout._inputs import node_set
from gangsched.fanout._services import GANGS, Listed, Pods, Services, Watcher
from gangsched.formats._inventory import reading
from gangsched.formats.clusters._pools import _fields
from gangsched.formats.kubernetes import _kubectl
from gangsched.formats.kubernetes._objects import text
from gangsched.formats.kubernetes._service_dump import Dump, whole
from gangsched.formats.text import _documents

_PLACING = ("nodes", "per_node", "pods")
_TOP_KEYS = ("nodes", "services", "watchers", "gangs")
_KEYS = {
    "service": ("name", *_PLACING, "headless", "dual_stack"),
    "watcher": ("name", *_PLACING, "headless", "services"),
}
_TOP_SYNONYMS = {"service": "services"} | dict.fromkeys(("watcher", "daemonset", "daemonsets"), "watchers")
_SYNONYMS = {"pernode": "per_node", "podspernode": "per_node", "dualstack": "dual_stack", "members": "nodes"}
_SYNONYMS |= {"endpoints": "pods", "replicas": "pods", "watches": "services"}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_COMMAND = "kubectl get services,endpointslices,daemonsets -A -o json"


def _documents_of(name: str) -> list[Any]:
    content = _documents.whole_text(name)
    if (start := _documents.FIRST_LINE.search(content)) is None:
        raise ValueError(f"{name}: the file is empty")
    first = start[0].strip()[:1000]
    if _documents.TOML_START.match(first):
        return _documents.read_toml(name, content)
    if first[0] in "{[":
        return _documents.read_bracketed(name, content, start.start())
    if _documents.YAML_START.match(first) and not re.match(
        r"Name: +\S+\nNamespace:", content[start.start() :]
    ):
        return _documents.read_yaml(name, content)
    raise ValueError(
        f"{name}: this is not TOML, YAML or JSON, such as `{_COMMAND}` prints; it starts {first[:60]!r}"
    )


def _flag(fields: dict[str, Any], key: str) -> bool | None:
    if key not in fields:
        return None
    value = fields[key]
    return _checks.flag(key, _FLAGS.get(value.lower(), value) if isinstance(value, str) else value)


def _nodes(given: Any) -> NodeSet | int | None:
    if isinstance(given, list):
        return NodeSet(whole("nodes", each) for each in given)
    if isinstance(given, str) and given.strip().lower() == "all":
        return None
    if isinstance(given, str) and re.fullmatch(r"\d{1,3}(,\d{3})+", given.strip()):
        raise ValueError(
            f"nodes is {given!r}, which may be a count or a set: drop the comma, or write a list"
        )
    if isinstance(given, str) and re.search(r"\d\s*[-,]", given):
        return node_set("nodes", given)
    return whole("nodes", given)


def _pods(fields: dict[str, Any]) -> Pods:
    if "pods" in fields and "per_node" in fields:
        raise ValueError("give pods or per_node, not both")
    count = whole("pods", fields["pods"]) if "pods" in fields else None
    return Pods(_nodes(fields.get("nodes", "all")), whole("per_node", fields.get("per_node", 1)), count)


def _entries(kind: str, given: Any) -> list[tuple[Any, Any]]:
    """From a list of entries or of bare names, or from a mapping of names to entries."""
    if isinstance(given, dict) and not isinstance(given.get("name"), str):
        for name, entry in given.items():
            if not isinstance(entry, dict | None):
                raise ValueError(f"{kind} {name!r} must have keys such as nodes or pods, not {entry!r:.60}")
        return [(name, {"name": name} | (entry or {})) for name, entry in given.items()]
    if not isinstance(given, list | dict):
        raise ValueError(f"{kind}s must be a list, not {given!r:.60}")
    entries: list[Any] = [
        {"name": e} if isinstance(e, str) else e for e in (given if isinstance(given, list) else [given])
    ]
    return [(e.get("name", i) if isinstance(e, dict) else i, e) for i, e in enumerate(entries, 1)]


class _Files:
    """What the short files say. A watcher is `placed` if they say where its pods are."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.services: list[Listed] = []
        self.watchers: list[Watcher] | None = None
        self.placed: set[str] = set()

    def read(self, document: Any) -> None:
        top = _fields(document, _TOP_KEYS, _TOP_SYNONYMS)
        for key in top.keys() & {"nodes", "gangs"}:
            value = whole(key, top[key], 1) if key == "nodes" else _checks.choice(key, top[key], GANGS)
            if self.settings.setdefault(key, value) != value:
                raise ValueError(f"{key} is {value}, but was {self.settings[key]} before")
        if "watchers" in top:
            self.watchers = self.watchers or []
        for kind, keys in _KEYS.items():
            for label, entry in _entries(kind, top.get(f"{kind}s", [])):
                with reading(f"{kind} {label!r:.60}"):
                    self._add(kind, _fields(entry, keys, _SYNONYMS))

    def _add(self, kind: str, fields: dict[str, Any]) -> None:
        name, headless = _checks.text("name", text(fields.get("name"))), _flag(fields, "headless")
        if kind == "service":
            families = 2 if _flag(fields, "dual_stack") else 1
            self.services.append(Listed(name, _pods(fields), families, headless=bool(headless)))
            return
        given = fields.get("services", "*")
        patterns = map(text, given if isinstance(given, list) else ["*" if given == "all" else given])
        self.watchers = self.watchers or []
        self.watchers.append(Watcher(name, _pods(fields), tuple(patterns), headless))
        if fields.keys() & _PLACING:
            self.placed.add(name)


def _watchers(files: _Files, dump: Dump, nodes: int) -> list[Watcher]:
    """Those of a short file replace the DaemonSets, and take from them the pods that they do not give."""
    daemons = list(dump.watchers(nodes))
    if files.watchers is not None:
        named = {name: each for each in daemons for name in (each.name, each.name.rpartition("/")[2])}
        sources = [
            each if each.name in files.placed else named.get(each.name, each) for each in files.watchers
        ]
        return [replace(w, pods=s.pods, grows=s.grows) for w, s in zip(files.watchers, sources, strict=True)]
    for each in daemons:
        dump.note(
            "DaemonSets taken to watch services, which a dump cannot show (a file of watchers can)", each.name
        )
    if not daemons:
        dump.note("Watchers assumed on every node, as the files name none", "kube-proxy")
    return daemons or [Watcher("kube-proxy")]


def _check(services: list[Listed], watchers: list[Watcher], dump: Dump) -> None:
    if not services:
        raise ValueError(f"there is no service here: list some under services, or give `{_COMMAND}`")
    for kind, names in {
        "services": [s.name for s in services],
        "watchers": [w.name for w in watchers],
    }.items():
        for name, times in Counter(names).most_common(1):
            if times > 1:
                raise ValueError(f"two {kind} are named {name!r}")
    bare = [Listed(name) for name in ("gangs", *(service.name for service in services))]
    for watcher in watchers:
        for pattern in watcher.patterns:
            if not any(map(Watcher("", patterns=(pattern,)).sees, bare)):
                raise ValueError(f"watcher {watcher.name!r} watches {pattern!r}, which matches no service")
    for service in services:
        if not any(watcher.sees(service) for watcher in watchers):
            why = "Headless services that cost nothing, as no watcher asks for them"
            dump.note(why if service.headless else "Services that nothing watches", service.name)


def read(names: list[str]) -> Services:
    files, dump = _Files(), Dump()
    for name in names:
        for document in _documents_of(name):
            if _kubectl.recognises(document):
                dump.read(name, document)
            else:
                with reading(name):
                    files.read(document)
    with reading(", ".join(names)):
        shown = dump.nodes()
        nodes = files.settings.get("nodes", shown)
        if nodes < shown:
            raise ValueError(f"nodes is {nodes:,}, but the dump shows {shown:,}")
        services, watchers = [*dump.services(nodes), *files.services], _watchers(files, dump, nodes)
        _check(services, watchers, dump)
    notes = [
        f"{what}: {', '.join(list(which)[:3])}{f' and {len(which) - 3:,} more' * (len(which) > 3)}."
        for what, which in dump.noted.items()
    ]
    if shown and "nodes" not in files.settings:
        notes.append(
            f"The dump shows {shown:,} nodes. If there are more, add Node objects to it, or nodes in a file."
        )
    return Services(
        tuple(services),
        tuple(watchers),
        files.settings.get("gangs", "service"),
        nodes or None,
        tuple(notes),
        tuple(names),
    )

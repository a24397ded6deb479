"""Services and their watchers, from a short file, from kubectl's dumps, or from both."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from msgspec import Struct, field

from gangsched import _checks
from gangsched._core import NodeSet
from gangsched.fanout._inputs import node_set
from gangsched.fanout._services import GANGS, Listed, Pods, Services, Watcher
from gangsched.formats._inventory import reading
from gangsched.formats.kubernetes import _kubectl
from gangsched.formats.kubernetes._service_dump import Dump
from gangsched.formats.text import _documents
from gangsched.formats.text._schemas import Count, PositiveCount, Text, as_integer, as_list, convert, respell


class _File(Struct):
    """Services and watchers are each a list, a mapping of names to entries, or one entry."""

    nodes: PositiveCount | None = None
    services: list[Any] | dict[str, Any] = []
    watchers: list[Any] | dict[str, Any] | None = None
    gangs: str | None = None


class _Entry(Struct):
    """`nodes` is a count, a list, a set such as 0-99, or "all"."""

    name: Text = ""
    nodes: Count | list[Count] | str | None = None
    per_node: Count | None = None
    pods: Count | None = None
    headless: bool | None = None


class _Service(_Entry):
    dual_stack: bool = False


class _Watcher(_Entry):
    services: list[Text] = field(default_factory=lambda: ["*"])


_S = TypeVar("_S", bound=Struct)

_TOP_SYNONYMS = {"service": "services"} | dict.fromkeys(("watcher", "daemonset", "daemonsets"), "watchers")
_SYNONYMS = {"pernode": "per_node", "podspernode": "per_node", "dualstack": "dual_stack", "members": "nodes"}
_SYNONYMS |= {"endpoints": "pods", "replicas": "pods", "watches": "services"}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_COMMAND = "kubectl get services,endpointslices,daemonsets -A -o json"


def documents_of(name: str, content: str) -> list[Any]:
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


def _as_flag(value: Any) -> Any:
    return _FLAGS.get(value.lower(), value) if isinstance(value, str) else value


# How a field may be written, beside the form that the schema has.
_TOP_FORMS = {"nodes": as_integer}
_FORMS = {
    "nodes": lambda given: list(map(as_integer, given)) if isinstance(given, list) else as_integer(given),
    "per_node": as_integer,
    "pods": as_integer,
    "headless": _as_flag,
    "dual_stack": _as_flag,
    "services": lambda given: as_list("*" if given == "all" else given),
}


def _read(given: Any, schema: type[_S], synonyms: dict[str, str], forms: Mapping[str, Any]) -> _S:
    fields = respell(given, schema.__struct_fields__, lambda word, _: synonyms.get(word, word))
    return convert(fields | {key: form(fields[key]) for key, form in forms.items() if key in fields}, schema)


def _nodes(given: int | list[int] | str | None) -> NodeSet | int | None:
    if not isinstance(given, str):
        return NodeSet(given) if isinstance(given, list) else given
    if given.strip().lower() == "all":
        return None
    if re.fullmatch(r"\d{1,3}(,\d{3})+", given.strip()):
        raise ValueError(
            f"nodes is {given!r}, which may be a count or a set: drop the comma, or write a list"
        )
    if re.search(r"\d\s*[-,]", given):
        return node_set("nodes", given)
    raise ValueError(f"nodes must be an integer, a list, a set such as 0-99, or all, not {given!r:.60}")


def _pods(entry: _Entry) -> Pods:
    if entry.pods is not None and entry.per_node is not None:
        raise ValueError("give pods or per_node, not both")
    return Pods(_nodes(entry.nodes), 1 if entry.per_node is None else entry.per_node, entry.pods)


def _entries(kind: str, given: list[Any] | dict[str, Any]) -> list[tuple[Any, Any]]:
    """From a list of entries or of bare names, or from a mapping of names to entries."""
    if isinstance(given, dict) and not isinstance(given.get("name"), str):
        return [
            (
                name,
                {"name": name}
                | convert({} if entry is None else entry, dict[str, Any], f"{kind} {name!r:.60}"),
            )
            for name, entry in given.items()
        ]
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in as_list(given)]
    return [(e.get("name", i) if isinstance(e, dict) else i, e) for i, e in enumerate(entries, 1)]


class _Files:
    """What the short files say. A watcher is `placed` if they say where its pods are."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.services: list[Listed] = []
        self.watchers: list[Watcher] | None = None
        self.placed: set[str] = set()

    def read(self, document: Any) -> None:
        top = _read(document, _File, _TOP_SYNONYMS, _TOP_FORMS)
        if top.gangs is not None:
            _checks.choice("gangs", top.gangs, GANGS)
        for key, value in {"nodes": top.nodes, "gangs": top.gangs}.items():
            if value is not None and self.settings.setdefault(key, value) != value:
                raise ValueError(f"{key} is {value}, but was {self.settings[key]} before")
        for label, given in _entries("service", top.services):
            with reading(f"service {label!r:.60}"):
                self.services.append(self._service(_read(given, _Service, _SYNONYMS, _FORMS)))
        if top.watchers is not None:
            self.watchers = self.watchers or []
            for label, given in _entries("watcher", top.watchers):
                with reading(f"watcher {label!r:.60}"):
                    self.watchers.append(self._watcher(_read(given, _Watcher, _SYNONYMS, _FORMS)))

    def _service(self, entry: _Service) -> Listed:
        families = 2 if entry.dual_stack else 1
        return Listed(_checks.text("name", entry.name), _pods(entry), families, headless=bool(entry.headless))

    def _watcher(self, entry: _Watcher) -> Watcher:
        if (entry.nodes, entry.per_node, entry.pods) != (None, None, None):
            self.placed.add(entry.name)
        return Watcher(_checks.text("name", entry.name), _pods(entry), tuple(entry.services), entry.headless)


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
        for document in documents_of(name, _documents.whole_text(name)):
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

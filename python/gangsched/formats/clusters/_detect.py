"""Tells a cluster's files apart by their content, and hands each to its reader."""

import re
from collections.abc import Iterable
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched.formats._inventory import Inventory, reading
from gangsched.formats.clusters import _node_table, _pools
from gangsched.formats.kubernetes import _kubectl
from gangsched.formats.slurm import _json, _scontrol, _sinfo, _slurm_conf, _topology_conf, _topology_yaml
from gangsched.formats.slurm._conf import Includes
from gangsched.formats.tables import _header, _table
from gangsched.formats.text import _documents, _text

_SLURM = re.compile(r"^[ \t]*+(?:(NodeName)|SwitchName|BlockName)[ \t]*=", re.IGNORECASE | re.MULTILINE)
_YAML_KEY = re.compile(r"^[ -]*+(?:apiVersion|kind|items|pools|nodes):\s", re.MULTILINE)


def _with_tabs(text: str) -> str:
    """Columns lined up with spaces, as kubectl and sinfo print them, get tabs. Any other text stays as it is."""
    header = text.lstrip().partition("\n")[0]
    if len(header.split()) < 2 or re.search(r"[,;|\t]", header):
        return text
    splits = len(header.split()) - 1 if header.split()[-1] == "REASON" else -1  # sinfo's reason has spaces.
    rows = [line.strip().split(maxsplit=splits) for line in text.split("\n")]
    widths = set(map(len, rows)) - {0}
    return "\n".join(map("\t".join, rows)) if len(widths) == 1 else text


def _read_documents(name: str, documents: list[Any], inventory: Inventory) -> None:
    for document in documents:
        if _json.has_nodes(name, document):
            _json.read_nodes(name, document, inventory)
        elif _topology_yaml.recognises(document):
            _topology_yaml.read(name, document, inventory)
        else:
            (_kubectl if _kubectl.recognises(document) else _pools).read(name, document, inventory)


def read_file(
    name: str,
    text: str | None,
    decimal: str | None,
    inventory: Inventory,
    configuration: _slurm_conf.Configuration,
) -> None:
    """A Parquet file has no `text`."""
    if text is None:
        return _node_table.read(_table.read_table(name, _node_table.known, keep_all=True), inventory)
    text = _sinfo.without_date(text)
    if (start := _documents.FIRST_LINE.search(text)) is None:
        raise ValueError(f"{name}: the file is empty")
    first, head = start[0].strip()[:1000], text[start.start() : start.start() + 2**16]
    if first[0] in "{[" and not _documents.TOML_START.match(first):
        return _read_documents(name, _documents.read_bracketed(name, text, start.start()), inventory)
    if max(map(len, text.split("\n"))) > _text.MAX_LINE_LENGTH:
        raise ValueError(f"{name}: a line is over the limit of {_text.MAX_LINE_LENGTH:,} characters")
    if re.match("ReservationName=|JobId=", first) or (
        first.startswith("PartitionName=") and "TotalNodes=" in head
    ):
        raise ValueError(f"{name}: this does not describe the nodes: save the output of `scontrol show node`")
    if _slurm_conf.is_meant(text):
        inventory.note("only the nodes of Slurm's configuration are used: a site has its rules too")
        return configuration.add(Includes().entries(name, text))
    if slurm := _SLURM.search(head):
        reader = _scontrol.read if slurm[1] else _topology_conf.read
        return reader(name, text.split("\n"), inventory)
    if re.match(r"(?:Ring|Torus)Name\s*=", first, re.IGNORECASE):
        raise ValueError(f"{name}: Slurm's ring and torus topologies are not read: only trees and blocks are")
    if _documents.TOML_START.match(first) and not first.lower().startswith("sep="):
        return _read_documents(name, _documents.read_toml(name, text), inventory)
    if first.startswith("Name:") and "\nRoles:" in head:
        raise ValueError(
            f"{name}: this is from `kubectl describe`: give `kubectl get nodes,pods -A -o json` instead"
        )
    if first.split()[:3] == ["REASON", "USER", "TIMESTAMP"]:
        raise ValueError(
            f"{name}: `sinfo -R` lists only the nodes that are out: save the output of `scontrol show node`"
        )
    tabbed = text if _documents.YAML_START.match(first) else _with_tabs(text)
    header = _header.best_header(
        tabbed[start.start() if tabbed is text else 0 :][: 2**16].split("\n"), _node_table.known
    )
    columns = sum(map(_node_table.known, map(_table.key, header[1].cells))) if header else 0
    # A table's title can look like YAML.
    if _YAML_KEY.search(head) or (_documents.YAML_START.match(first) and columns < 2):
        return _read_documents(name, _documents.read_yaml(name, text), inventory)
    if not columns:
        raise ValueError(
            f"{name}: this is not node pools, a node table, kubectl's JSON or YAML, `scontrol show node` "
            f"or topology.conf; it starts {first[:60]!r}"
        )
    table = _table.from_blocks(
        name, [_text.Block(1, tabbed.removesuffix("\n"))], _node_table.known, keep_all=True
    )
    table.decimal = decimal
    return _node_table.read(table, inventory)


def read(names: list[str], topology: Iterable[str] | None, decimal: str | None) -> Cluster:
    inventory, configuration = Inventory(), _slurm_conf.Configuration()
    for name in names:
        text = None if _table.is_parquet(name) else _documents.whole_text(name)
        read_file(name, text, decimal, inventory, configuration)
    configuration.fill(inventory)
    with reading(", ".join(names)):
        return inventory.build(topology)


def read_document(name: str, document: Any) -> Cluster:
    _read_documents(name, [document], inventory := Inventory())
    with reading(name):
        return inventory.build(None)

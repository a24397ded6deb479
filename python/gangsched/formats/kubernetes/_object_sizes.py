"""How large the objects of a dump are as watch events, in JSON and by estimate in protobuf."""

import re
from typing import Any

import msgspec

from gangsched._model.share import is_gpu
from gangsched.fanout._usage import Sampled, Usage
from gangsched.formats._inventory import reading
from gangsched.formats.kubernetes import _kubectl
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.kubernetes._audit import kind_of
from gangsched.formats.text._schemas import Text, convert

# The fields that are maps, whose keys protobuf sends too. It sends the others' names as tags.
_MAPS = frozenset({"labels", "annotations", "nodeSelector", "matchLabels", "data", "binaryData"})
_AMOUNTS = frozenset({"requests", "limits", "capacity", "allocatable", "allocatedResources", "overhead"})
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_JSON_FRAME = 30
_PROTOBUF_FRAME = 95  # With the empty fields, which JSON leaves out.
_METADATA_FRAME = 90  # With the type of an object that is only metadata.
_MANAGED_SHARE, _MOST_MANAGED = 0.55, 20_000  # managedFields, beside the rest in JSON.


def _framed(size: int) -> int:
    return size + 2 + (size > 127) + (size > 16_383)


def _protobuf(value: Any, field: str = "") -> int:
    if field == "fieldsV1":  # It stays JSON.
        return _framed(_framed(len(msgspec.json.encode(value))))
    if isinstance(value, list):
        return sum(_protobuf(each) for each in value)
    if isinstance(value, dict) and (field in _MAPS or field in _AMOUNTS):
        wrapping = 2 * (field in _AMOUNTS)
        return sum(_framed(_framed(len(str(k))) + _framed(len(str(v))) + wrapping) for k, v in value.items())
    if isinstance(value, dict):
        return _framed(sum(_protobuf(each, key) for key, each in value.items()))
    if isinstance(value, str):
        return 10 if _TIME.fullmatch(value) else _framed(len(value.encode(errors="replace")))
    return 2 + (abs(value).bit_length() // 7 if isinstance(value, int) else 0)


def sizes_of(item: dict[str, Any]) -> tuple[int, int, int, int]:
    metadata, whole = item.get("metadata") or {}, len(msgspec.json.encode(item))
    body = {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}
    counted = {key: value for key, value in item.items() if key not in _MAPS}
    managed = (
        0
        if "managedFields" in metadata
        else min(round(len(msgspec.json.encode(counted)) * _MANAGED_SHARE), _MOST_MANAGED)
    )
    return (
        _protobuf(body) + _PROTOBUF_FRAME + managed,
        _protobuf(metadata) + _METADATA_FRAME + managed,
        whole + _JSON_FRAME + managed,
        len(msgspec.json.encode(metadata)) + _JSON_FRAME + _METADATA_FRAME + managed,
    )


def _plural(kind: str) -> str:
    name = kind.lower()
    return (
        name
        if name == "endpoints"
        else re.sub("(?<![aeiou])ys$", "ies", name + ("es" if name.endswith("s") else "s"))
    )


class _Account(api._Part, frozen=True):
    service_account_name: Text = "default"


def _note_particulars(kind: str, fields: dict[str, Any], namespace: str, usage: Usage) -> int:
    """Returns the addresses of an Endpoints object or of a slice."""
    if kind == "pods" and any(
        o.kind == "DaemonSet" for o in convert(fields, api.Object).metadata.owner_references
    ):
        if (account := convert(fields.get("spec") or {}, _Account).service_account_name) != "default":
            usage.daemon_users.add(f"system:serviceaccount:{namespace}:{account}")
    elif kind == "nodes":
        amounts = convert(fields, api.Node).status.allocatable.items()
        usage.gpus += sum(int(count) for name, count in amounts if is_gpu(name) and count.isdecimal())
    elif kind == "endpoints":
        return sum(
            len(each.addresses + each.not_ready_addresses) for each in convert(fields, api.Endpoints).subsets
        )
    elif kind == "endpointslices":
        return len(convert(fields, api.EndpointSlice).endpoints)
    return 0


def read(file: str, document: Any, usage: Usage) -> None:
    unmanaged = False
    with reading(file):
        items = list(_kubectl.items(document))
    for number, item in enumerate(items, 1):
        with reading(item.place(file, number)):
            metadata = convert(item.fields, api.Object).metadata
            kind = kind_of(_plural(item.kind), str(item.fields.get("apiVersion", "")).rpartition("/")[0])
            namespace = item.name.rpartition("/")[0]
            addresses = _note_particulars(kind, item.fields, namespace, usage)
            sampled = Sampled(metadata.labels | {"namespace": namespace}, sizes_of(item.fields), addresses)
        usage.objects.setdefault(kind, {})[item.name or f"{file} {number}"] = sampled
        unmanaged |= "managedFields" not in (item.fields.get("metadata") or {})
    if unmanaged:
        usage.notes.append(
            f"{file} lacks managedFields, so their size is estimated: dump with --show-managed-fields."
        )
    if _kubectl.is_one_page(document):
        usage.notes.append(f"{file} is only one page of a list, so it has too few objects.")

"""Lists and then watches one kind of object, for ever."""

import asyncio
import math
import random
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import aiohttp
import msgspec

from gangsched.kube._api import NETWORK_ERRORS, Api, back_off, log, retry_after
from gangsched.kube._objects.fields import Object

_PAGE = "500"
_PATIENCE_SECONDS = 3  # With an optional kind, which must not hold up the others.
_PROBE_SECONDS = 5  # How often a kind that is not installed is looked for.


# They leave out `managedFields`, which is half of an object, and so half of the time that a list takes.
_Metadata = TypedDict(
    "_Metadata",
    {
        "uid": str,
        "name": str,
        "namespace": str,
        "resourceVersion": str,
        "creationTimestamp": Any,
        "deletionTimestamp": str,
        "labels": Any,
        "annotations": Any,
        "ownerReferences": Any,
        "continue": str,
    },
    total=False,
)


class _Item(TypedDict, total=False):
    apiVersion: str
    metadata: _Metadata
    spec: Any
    status: Any
    data: Any
    webhooks: Any
    code: int  # Of an error.


class _Page(msgspec.Struct):
    metadata: _Metadata
    items: list[_Item] | None = None


class _Event(msgspec.Struct):
    type: str
    object: _Item


_decode_page: Callable[[bytes], Any] = msgspec.json.Decoder(_Page).decode
_decode_event: Callable[[bytes], Any] = msgspec.json.Decoder(_Event).decode


class Informer:
    """Calls `on_change(uid, object)`, with None for an object that is gone. An `optional` kind may be missing."""

    def __init__(
        self,
        api: Api,
        paths: Sequence[str],
        on_change: Callable[[str, Object | None], None],
        *,
        optional: bool = False,
        name: str | None = None,
    ) -> None:
        self._only = {"fieldSelector": f"metadata.name={name}"} if name else {}
        self._api, self._paths, self._on_change, self._optional = api, paths, on_change, optional
        self._path, self._version = paths[0], ""
        self._known: set[str] = set()
        self._refused = False
        self.listed = asyncio.Event()
        self.refusal: str | None = None  # Why the last list failed, unless the kind is not installed.
        self.current = False  # Whether no change can have been missed, beyond those on their way.

    def _apply(self, item: Object, *, gone: bool = False) -> None:
        uid = item["metadata"]["uid"]
        (self._known.discard if gone else self._known.add)(uid)
        self._on_change(uid, None if gone else item)

    def _keep_only(self, uids: set[str]) -> None:
        for uid in self._known - uids:
            self._apply({"metadata": {"uid": uid}}, gone=True)

    async def _list_pages(self, path: str) -> int:
        """Returns the status that ended it."""
        seen: set[str] = set()
        query = self._only | {"limit": _PAGE}
        while True:
            patience = _PATIENCE_SECONDS if self._optional else math.inf
            reply = await self._api.request("GET", path, None, query, patience=patience)
            self.refusal = None if reply.ok or reply.status == 404 else f"could not list {path}: {reply}"
            if not reply.ok:
                if not (self._optional and (reply.status == 404 or self._refused)):
                    log.warning("could not list %s: %s", path, reply)
                    self._refused = True
                return reply.status
            page = _decode_page(reply.body)
            for item in page.items or ():
                self._apply(item)
                seen.add(item["metadata"]["uid"])
            if not page.metadata.get("continue"):
                self._path, self._version, self._refused = path, page.metadata["resourceVersion"], False
                self._keep_only(seen)
                return 200
            query["continue"] = page.metadata["continue"]

    async def list(self) -> bool:
        """What was known stays so after a refusal, which a server that is starting may give."""
        for path in self._paths:
            if (status := await self._list_pages(path)) != 404:
                break
        if status == 404 and self._optional:
            self._keep_only(set())
        if status == 200 or self._optional:
            self.listed.set()
        return status == 200

    async def _watch(self) -> int:
        """Until the server closes it. Returns the status that ended it."""
        seconds = random.randint(240, 480)
        query = self._only | {"watch": "1", "allowWatchBookmarks": "true", "resourceVersion": self._version}
        timeout = aiohttp.ClientTimeout(total=seconds + 30, connect=30, sock_read=150)
        async with self._api.open(
            "GET", self._path, query | {"timeoutSeconds": str(seconds)}, timeout
        ) as reply:
            if reply.status != 200:
                await asyncio.sleep(retry_after(reply))
                return reply.status
            self.current, rest = True, b""
            async for data in reply.content.iter_any():
                *lines, rest = (rest + data).split(b"\n")
                for event in map(_decode_event, filter(bytes.strip, lines)):
                    if event.type == "ERROR":
                        return int(event.object.get("code", 500))
                    if event.type != "BOOKMARK":
                        self._apply(event.object, gone=event.type == "DELETED")
                    self._version = event.object["metadata"]["resourceVersion"]
        return 200

    async def run(self) -> None:
        while True:
            if not await self.list():
                await asyncio.sleep(_PROBE_SECONDS if self._optional else 1)
                continue
            failures = 0
            while True:
                try:
                    status = await self._watch()
                except (*NETWORK_ERRORS, msgspec.DecodeError) as error:
                    self._api.warn(f"the watch of {self._path} broke: {str(error) or type(error).__name__}")
                    status = 503
                self.current, failures = False, 0 if status == 200 else failures + 1
                await back_off(failures)
                # A list also settles a version that the server has never heard of, and expired credentials.
                if status not in (200, 429, 500, 502, 503) or failures > 8:
                    break

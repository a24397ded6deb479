"""Elects one leader through a Lease.

Clocks may differ between machines, so a lease counts as expired only once this replica has itself seen it go
unchanged for its duration. The leader stops writing well before another could see that.
"""

import asyncio
import math
import secrets
import socket
import time
from pathlib import Path

import msgspec
from kubernetes_asyncio.config import incluster_config

from gangsched.kube._api import Api, Reply, in_cluster, timestamp
from gangsched.kube._objects.fields import Object
from gangsched.kube._settings import Settings

FLAGS_ANNOTATION = "gangsched/flags"  # For `gangsched kube queue`, which must schedule as the leader does.


def home_of(settings: Settings) -> str:
    """The namespace of the Lease and of the ConfigMap."""
    if settings.lease_namespace or not in_cluster(settings):
        return settings.lease_namespace or "kube-system"
    return Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()


def leases_of(settings: Settings) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{home_of(settings)}/leases"


class Election:
    def __init__(self, api: Api, settings: Settings) -> None:
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._api, self._name, self._duration = api, settings.scheduler_name, settings.lease_duration
        self._leases = leases_of(settings)
        self._flags = msgspec.json.encode(settings.shared()).decode()
        self._path = f"{self._leases}/{self._name}"
        self._spec: Object = {}  # As last seen.
        self._changed_at = self._valid_until = -math.inf

    def leads(self) -> bool:
        return time.monotonic() < self._valid_until

    def follows(self) -> bool:
        """Whether another replica's lease has yet to expire. Deleting the Lease does not cut that short."""
        expiry = self._changed_at + (self._spec.get("leaseDurationSeconds") or self._duration)
        return self._spec.get("holderIdentity") not in (None, "", self.identity) and time.monotonic() < expiry

    def _see(self, reply: Reply) -> None:
        if reply.ok and (spec := reply.json().get("spec") or {}) != self._spec:
            self._spec, self._changed_at = spec, time.monotonic()
        if self._spec.get("holderIdentity") != self.identity:
            self._valid_until = -math.inf

    async def _write(self, found: Reply, changes: Object) -> Reply:
        """The version in the lease that was `found` keeps this from ousting another replica."""
        lease: Object = found.json() if found.ok else {"metadata": {"name": self._name}}
        lease["metadata"].setdefault("annotations", {})[FLAGS_ANNOTATION] = self._flags
        method, path = ("PUT", self._path) if found.ok else ("POST", self._leases)
        return await self._api.once(method, path, lease | {"spec": self._spec | changes}, as_leader=False)

    async def _try(self) -> None:
        began = time.monotonic()
        self._see(reply := await self._api.once("GET", self._path))
        if reply.ok or reply.status == 404:
            if self.follows():
                return
            changes = {
                "holderIdentity": self.identity,
                "renewTime": timestamp(),
                "leaseDurationSeconds": self._duration,
            }
            if self._spec.get("holderIdentity") != self.identity:
                changes |= {
                    "acquireTime": timestamp(),
                    "leaseTransitions": self._spec.get("leaseTransitions", -1) + 1,
                }
            self._see(reply := await self._write(reply, changes))
        if reply.ok:
            self._valid_until = began + self._duration * 2 / 3
        elif reply.status in (403, 404, 422) and not self._spec:
            raise ValueError(f"could not use the lease {self._path}: {reply}")
        elif reply.status != 409:
            self._api.warn(f"could not use the lease {self._path}: {reply}")

    async def keep_trying(self) -> None:
        while True:
            try:
                async with asyncio.timeout(self._duration / 2):
                    await self._try()
            except TimeoutError:
                self._api.warn("the lease's request timed out")
            await asyncio.sleep(self._duration / 10)

    async def resign(self) -> None:
        """So that another replica need not wait."""
        if self.leads():
            self._valid_until = -math.inf
            self._see(found := await self._api.once("GET", self._path))
            if found.ok and self._spec.get("holderIdentity") == self.identity:
                await self._write(found, {"holderIdentity": ""})

"""Requests to the API server, with kubernetes_asyncio's credentials and connections.

Its typed calls are left aside: they are half as fast, and raise after a binding that succeeded.
"""

import asyncio
import itertools
import logging
import os
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from kubernetes_asyncio import client, config

from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.fields import Object
from gangsched.kube._settings import Settings

log = logging.getLogger("gangsched.kube")
NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)
UNREACHABLE = 0  # In place of a status.
MERGE = "MERGE"  # In place of a method: a PATCH that replaces lists whole, where "PATCH" merges them by key.
_MEDIA = {"PATCH": "strategic-merge-patch+json", MERGE: "merge-patch+json"}
_TIMEOUT = aiohttp.ClientTimeout(total=70, sock_connect=10)  # The server gives up after 60 s.
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_RELOAD_SECONDS = 10
_FIRST_CONTACT_SECONDS = 5


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def passing(self) -> bool:
        """Whether the same request may fare better soon. A disruption budget's refusal is a 429 too."""
        return (
            self.doubtful
            or self.status == 401
            or (self.status == 429 and b'"DisruptionBudget"' not in self.body)
        )

    @property
    def doubtful(self) -> bool:
        """Whether the request may have taken effect all the same, or may yet."""
        return self.status in (UNREACHABLE, 408) or self.status >= 500

    def json(self) -> Object:
        return msgspec.json.decode(self.body, type=Object)

    def __str__(self) -> str:
        try:
            message = self.json().get("message", "")
        except msgspec.DecodeError:
            message = self.body.decode(errors="replace")
        return f"{self.status or 'no reply'}: {' '.join(str(message).split())[:300]}"


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def retry_after(response: aiohttp.ClientResponse) -> int:
    delay = response.headers.get("Retry-After", "")
    return min(int(delay), 60) if delay.isdecimal() else 0


async def back_off(failures: int, at_least: float = 0) -> None:
    await asyncio.sleep(max(at_least, min(0.1 * 2 ** min(failures, 5), 3)) * random.uniform(1, 1.25))


def in_cluster(settings: Settings) -> bool:
    chosen = settings.kubeconfig or settings.context or os.environ.get("KUBECONFIG")
    return not chosen and "KUBERNETES_SERVICE_HOST" in os.environ


def _unusable(settings: Settings, error: Exception) -> ValueError:
    source = settings.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    what = "the pod's service account" if in_cluster(settings) else f"the kubeconfig {source}"
    # The loader meets a file that is empty, or is other YAML, with errors of these kinds.
    malformed = isinstance(error, TypeError | AttributeError | LookupError | AssertionError)
    return ValueError(f"could not use {what}: {'it is missing or malformed' if malformed else error}")


async def _load_credentials(settings: Settings) -> client.Configuration:
    configuration = client.Configuration()
    configuration.host = ""  # It would otherwise fall back on localhost.
    try:
        if in_cluster(settings):
            config.load_incluster_config(configuration)
        else:
            await config.load_kube_config(
                settings.kubeconfig, settings.context, configuration, persist_config=False
            )
        server = urlsplit(configuration.host)
        if server.scheme not in ("http", "https") or not server.hostname:
            raise ValueError("it names no server with an http or https address")
    except Exception as error:  # Credential plugins may raise anything.
        raise _unusable(settings, error) from None
    # aiohttp would read the environment again for each request, in a thread, and also add ~/.netrc's password.
    configuration.trust_env = False
    if not (configuration.proxy or server.hostname in _LOOPBACK or proxy_bypass(server.netloc)):
        configuration.proxy = getproxies().get(server.scheme)
    return configuration


class Api:
    def __init__(self, settings: Settings, connection: client.ApiClient, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._configuration, self._session = connection.configuration, connection.rest_client.pool_manager
        self._server = str(self._configuration.host).rstrip("/")
        self._reloaded = self._warned = -float("inf")
        self.may_write: Callable[[], bool] = lambda: True

    async def _if_leading(self, data: bytes) -> AsyncIterator[bytes]:
        """The last look at the lease, once there is a connection. The server ignores a request without its body."""
        if not self.may_write():
            raise ConnectionAbortedError("this replica does not lead")
        yield data

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
        body: Object | None = None,
        *,
        as_leader: bool = True,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Accept": "application/json", "User-Agent": "gangsched"}
        for each in (await self._configuration.auth_settings()).values():
            headers[each["key"]] = each["value"].strip()
        data = None if body is None else msgspec.json.encode(body)
        if data is not None:
            kind = _MEDIA.get(method, "json")
            headers |= {"Content-Type": f"application/{kind}", "Content-Length": str(len(data))}
        async with self._session.request(
            "PATCH" if method == MERGE else method,
            self._server + path,
            params=query,
            data=self._if_leading(data) if data and as_leader else data,
            headers=headers,
            timeout=timeout,
            proxy=self._configuration.proxy,
            server_hostname=self._configuration.tls_server_name,
            allow_redirects=False,
        ) as response:
            self._metrics.replies.labels(response.status).inc()
            yield response

    async def once(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: Mapping[str, str] | None = None,
        *,
        as_leader: bool = True,
    ) -> Reply:
        try:
            async with self.open(method, path, query or {}, _TIMEOUT, body, as_leader=as_leader) as response:
                reply = Reply(response.status, await response.read(), retry_after(response))
        except NETWORK_ERRORS as error:
            self._metrics.replies.labels("none").inc()
            return Reply(UNREACHABLE, (str(error) or type(error).__name__).encode())
        if reply.status == 401 and time.monotonic() > self._reloaded + _RELOAD_SECONDS:
            await self._renew_token()
        return reply

    async def _renew_token(self) -> None:
        """A kubeconfig that has since been pointed at another cluster must not lend its token to this one."""
        self._reloaded = time.monotonic()
        try:
            fresh = await _load_credentials(self._settings)
        except ValueError as error:
            self.warn(str(error))
            return
        if fresh.host == self._configuration.host:
            self._configuration = fresh

    async def request(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: Mapping[str, str] | None = None,
        *,
        patience: float = 10,
    ) -> Reply:
        """Tries until it gets a reply that settles the matter, or for `patience` seconds."""
        deadline, failures = time.monotonic() + patience, itertools.count()
        while (reply := await self.once(method, path, body, query)).passing and time.monotonic() < deadline:
            self.warn(f"{method} {path} will be tried again after {reply}")
            await back_off(next(failures), reply.retry_after)
        return reply

    async def check(self, path: str) -> None:
        """At the start, a wrong address or a missing permission is an error. Later, all is waited out."""
        reply, failures = Reply(UNREACHABLE, b"timed out"), itertools.count()
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_CONTACT_SECONDS):
                while (reply := await self.once("GET", path, None, {"limit": "1"})).passing:
                    await back_off(next(failures), reply.retry_after)
        if reply.ok and b'"metadata"' not in reply.body:
            raise ValueError(f"{self._server} is not a Kubernetes API server")
        if not (reply.ok or reply.status == 429 or reply.status >= 500):
            raise ValueError(f"could not list {self._server}{path}: {reply}")

    def warn(self, message: str) -> None:
        """At most one in a few seconds, since an outage fails every request."""
        if time.monotonic() > self._warned + 5:
            self._warned = time.monotonic()
            log.warning("%s", message)


@asynccontextmanager
async def connect(settings: Settings, metrics: Metrics) -> AsyncIterator[Api]:
    configuration = await _load_credentials(settings)
    configuration.connection_pool_maxsize = (
        0  # The writer has the bound, so the lease never waits for a connection.
    )
    try:
        connection = client.ApiClient(configuration)
    except OSError as error:  # A certificate or a key.
        raise _unusable(settings, error) from None
    async with connection:
        yield Api(settings, connection, metrics)

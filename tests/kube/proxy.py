"""Stands between a replica and the test's API server, to count, hold, fail or lose requests."""

import asyncio
import itertools
import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from tests.support.control_plane import LOOPBACK


@dataclass
class Call:
    request: web.BaseRequest
    data: bytes
    time: float = field(default_factory=time.monotonic)
    status: int | None = None  # The real server's, once it has answered.

    @property
    def kind(self):
        """rehearsal, binding, eviction, status, watch, lease, or else the last part of the path."""
        query, last = self.request.query, self.request.path.rpartition("/")[2]
        if "/leases" in self.request.path:
            return "lease"
        return "rehearsal" if "dryRun" in query else "watch" if "watch" in query else last

    @property
    def body(self):
        return json.loads(self.data)

    @property
    def pod(self):
        return self.request.path.partition("/pods/")[2].partition("/")[0]


def refusal(status, **headers):
    return web.Response(status=status, text="refused by the test\n", headers=headers)


def hang_up(call):
    if call.request.transport is not None:
        call.request.transport.abort()
    return web.Response()


class Connector(aiohttp.TCPConnector):
    """The server does not answer a TLS goodbye on a watch, so a connection that is closed would linger."""

    def __init__(self, tls):
        super().__init__(ssl=tls, limit=0)
        self.sockets = set()

    async def connect(self, *arguments, **options):
        connection = await super().connect(*arguments, **options)
        self.sockets.add(connection.transport.get_extra_info("socket"))
        return connection

    def cut(self):
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class Proxy:
    """`rule(call)` is a coroutine that gives the reply, or None to pass the call on."""

    def __init__(self, plane):
        self.plane, self.calls, self.rule = plane, [], None
        self.held, self.most_writes, self._writes = [], 0, 0
        self._released, self._watches = False, []

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        self._session = aiohttp.ClientSession(self.plane.url, connector=Connector(self.plane.tls))
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, 0).start()
        self.url = f"http://{LOOPBACK}:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self._runner.cleanup()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._session.connector.cut()
        await self._session.close()
        await asyncio.sleep(0.05)  # TLS connections finish closing after their session does.

    async def _handle(self, request):
        try:
            self.calls.append(call := Call(request, await request.read()))
            is_write = call.kind in ("rehearsal", "binding", "eviction")
            self._writes += is_write
            self.most_writes = max(self.most_writes, self._writes)
            try:
                reply = await self.rule(call) if self.rule else None
                return await self.forward(call) if reply is None else reply
            finally:
                self._writes -= is_write
        except (aiohttp.ClientError, OSError):
            return hang_up(Call(request, b""))

    async def forward(self, call):
        request = call.request
        headers = {
            key: request.headers[key] for key in ("Authorization", "Content-Type") if key in request.headers
        }
        async with self._session.request(
            request.method, request.path_qs, data=call.data, headers=headers
        ) as real:
            if call.kind != "watch":
                body, call.status = await real.read(), real.status
                return web.Response(status=real.status, body=body)
            reply, call.status = web.StreamResponse(status=real.status), real.status
            await reply.prepare(request)
            if request.path in ("/api/v1/pods", "/api/v1/nodes"):
                self._watches.append(real)
            with suppress(aiohttp.ClientError):
                async for data in real.content.iter_any():
                    await reply.write(data)
            return reply

    def close_watches(self):
        """Those of pods and nodes, once both are open. It gives no error, as the server gives none."""

        async def close():
            while len(self._watches) < 2:
                await asyncio.sleep(0.01)
            while self._watches:
                self._watches.pop().close()

        self._run(close())

    async def hold(self, call):
        """Until `release`."""
        self.held.append(call)
        while not self._released:
            await asyncio.sleep(0.01)

    def release(self):
        self._released = True

    def seen(self, kind):
        return [call for call in self.calls if call.kind == kind]

    def hold_after(self, kind, count, then=lambda call: None):
        """Lets so many through. The rest wait for `release`, and those that did get the reply `then(call)`."""

        passed = itertools.count()

        async def rule(call):
            if call.kind == kind and next(passed) >= count and not self._released:
                await self.hold(call)
                return then(call)
            return None

        self.rule = rule

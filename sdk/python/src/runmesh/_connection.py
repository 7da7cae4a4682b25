"""The channels to one server: its address, TLS and the token."""

import asyncio
import os
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, Protocol, cast
from weakref import WeakSet

import grpc

from runmesh._errors import RunmeshError

_DEFAULT_ADDRESS = "127.0.0.1:7771"
_LOOPBACK = ("127.", "localhost:", "[::1]")
_OPTIONS = (
    # The server's limits bound a reply, and an operator may raise them.
    ("grpc.max_receive_message_length", -1),
    # Pings tell a watch of a server that vanished without closing the connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.service_config_disable_resolution", 1),
)


class Dependant(Protocol):
    def _close(self) -> Awaitable[None]: ...


class Connection:
    def __init__(self, address: str | None, token: str | None, credentials: grpc.ChannelCredentials | None) -> None:
        address = (address or os.environ.get("RUNMESH_ADDR") or _DEFAULT_ADDRESS).strip().rstrip("/")
        token = (token or os.environ.get("RUNMESH_TOKEN", "")).strip()
        if not token:
            raise ValueError("there is no token; pass token= or set RUNMESH_TOKEN (`runmesh dev` says where its is)")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token has a character that no token has; check how it was copied or read")
        self._target = address.removeprefix("https://").removeprefix("http://")
        self._credentials = credentials or (_tls() if address.startswith("https://") else None)
        self._options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not self._target.startswith(_LOOPBACK))))
        self._bearer = ("authorization", f"Bearer {token}")
        self._channels: dict[Any, Any] = {}
        self._lock = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.closed = False
        self.watches: WeakSet[Dependant] = WeakSet()
        self.unflushed: set[Dependant] = set()
        """Keeps the watches that have recorders from being collected before they are closed."""

    @property
    def channel(self) -> grpc.aio.Channel:
        loop = asyncio.get_running_loop()
        self.loop = self.loop or loop
        if loop is not self.loop:
            raise RunmeshError("this client belongs to another event loop; make one for each asyncio.run()")
        return cast(grpc.aio.Channel, self._open(grpc.aio))

    @property
    def blocking_channel(self) -> grpc.Channel:
        return cast(grpc.Channel, self._open(grpc))

    def _open(self, api: Any) -> "_Authorized":
        with self._lock:
            if self.closed:
                raise RunmeshError("the client is closed")
            if api not in self._channels:
                self._channels[api] = (
                    api.secure_channel(self._target, self._credentials, self._options)
                    if self._credentials
                    else api.insecure_channel(self._target, self._options)
                )
            return _Authorized(self._channels[api], self._bearer)

    async def close(self) -> None:
        watches = {*self.watches, *self.unflushed}
        outcomes = await asyncio.gather(*(watch._close() for watch in watches), return_exceptions=True)
        with self._lock:
            self.closed = True
        if channel := self._channels.pop(grpc, None):
            channel.close()
        if channel := self._channels.pop(grpc.aio, None):
            await channel.close()
        for outcome in outcomes:
            if outcome is not None:
                raise outcome


class _Authorized:
    """A channel whose calls carry the token. gRPC's own call credentials need TLS."""

    def __init__(self, channel: Any, bearer: tuple[str, str]) -> None:
        self._channel, self._bearer = channel, bearer

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._channel, name)
        if name not in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
            return found
        return lambda *args, **options: _Method(found(*args, **options), self._bearer)


class _Method:
    def __init__(self, method: Callable[..., Any], bearer: tuple[str, str]) -> None:
        self._method, self._bearer = method, bearer

    def __call__(self, *args: Any, metadata: Iterable[tuple[str, Any]] | None = None, **options: Any) -> Any:
        return self._method(*args, metadata=(self._bearer, *(metadata or ())), **options)

    def __getattr__(self, variant: str) -> "_Method":
        return _Method(getattr(self._method, variant), self._bearer)


def _tls() -> grpc.ChannelCredentials:
    """Trusts the system's CAs, and those in the file that RUNMESH_CA_FILE names."""
    context = ssl.create_default_context()
    roots = "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))).encode()
    if path := os.environ.get("RUNMESH_CA_FILE"):
        try:
            context.load_verify_locations(path)
            roots += Path(path).read_text(encoding="utf-8-sig").encode()
        except OSError as error:
            raise ValueError(f"RUNMESH_CA_FILE: {path} is not a file of certificates in PEM: {error}") from None
    return grpc.ssl_channel_credentials(roots or None)

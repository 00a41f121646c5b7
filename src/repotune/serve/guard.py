"""Who may talk to the server. The model holds private code, and any web page can send requests to localhost."""

import hmac
import ipaddress
import socket
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from repotune.core.progress import log
from repotune.serve.exchange import error_response, route_of

_OPEN_PATHS = {"/", "/playground.js", "/stats", "/stats.js", "/health", "/v1/health"}  # they hold nothing private
_SECONDS_BETWEEN_WARNINGS = 60  # an editor asks again at every key


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, host: str, allow_hosts: Collection[str], keys: Mapping[str, str]) -> None:
        """`keys` are by user. With none, no key is asked for."""
        self._app, self._keys = app, keys
        self._names = {name.lower() for name in (*allow_hosts, host)}
        if not is_loopback(host):
            self._names.add(socket.gethostname().lower())
        self._warned_at: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        if refusal:
            self._warn(scope, refusal[1])
        await (error_response(scope["path"], *refusal) if refusal else self._app)(scope, receive, send)

    def _warn(self, scope: Scope, reason: str) -> None:
        """Editors hide a refusal. Nothing that the request holds is logged, since that might be a key or code."""
        now = time.monotonic()
        if reason not in self._warned_at or now - self._warned_at[reason] >= _SECONDS_BETWEEN_WARNINGS:
            self._warned_at[reason] = now
            log.warning("Refused a request from %s. %s", (scope.get("client") or ("a client",))[0], reason)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        reached = (scope.get("server") or ("",))[0]
        # A page that has pointed its own name at this address still sends that name.
        if not name or not (is_loopback(name) or name in self._names or name == reached):
            return 403, "This Host header is not one of the server's. Add the name with --allow-host."
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            return 403, "Requests from other sites' pages are refused."
        if self._keys and route_of(scope["path"]) not in _OPEN_PATHS:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            given = key.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
            users = [
                user for user, own in self._keys.items() if hmac.compare_digest(given.encode("latin-1"), own.encode())
            ]
            if not users:
                return 401, "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
            scope["user"] = users[0]
        return None

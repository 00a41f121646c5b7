"""The guard decides who may talk to the server, and to which of its projects.

The model holds private code, and any web page can send requests to localhost.
"""

import hashlib
import ipaddress
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from repotune.core.config.sections import ServeSettings
from repotune.core.engine.rare_warnings import RareWarnings
from repotune.core.prompt.ownership import current_owner
from repotune.serve.exchange import Refusal, error_response, project_of, route_of
from repotune.serve.keys import AccessKey

MAX_HEADER_BYTES = 32_000

_OPEN_PATHS = {"/", "/playground.js", "/stats", "/stats.js", "/health"}  # they hold nothing private


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def guarded(app: ASGIApp, settings: ServeSettings, keys: Sequence[AccessKey]) -> ASGIApp:
    """Return `app` behind all the checks. If there are no `keys`, none is asked for."""
    if keys:
        app = _Checkpoint(app, _KeyCheck(keys))
    if settings.allow_origins:
        # A preflight carries no key, so it is answered before one is asked for, but after its origin is checked.
        app = CORSMiddleware(app, allow_origin_regex=".*", allow_methods=["GET", "POST"], allow_headers=["*"])
    return _Checkpoint(app, _SiteCheck(settings))


class _Checkpoint:
    """A request passes unless the check raises a `Refusal`, which is logged, since editors hide it."""

    def __init__(self, app: ASGIApp, check: Callable[[Scope], None]) -> None:
        self._app = app
        self._check = check
        self._warnings = RareWarnings()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        try:
            self._check(scope)
        except Refusal as refusal:  # nothing that the request holds is logged: it might be a key or code
            client = _address_of(scope, "client") or "a client"
            self._warnings.warn(str(refusal), f"Refused a request from {client}. {refusal}")
            respond = error_response(scope["path"], refusal.status, str(refusal))
        await respond(scope, receive, send)


class _SiteCheck:
    def __init__(self, settings: ServeSettings) -> None:
        self._host_names = {name.lower() for name in (*settings.allow_hosts, settings.host)}
        if not is_loopback(settings.host):
            self._host_names.add(socket.gethostname().lower())
        self._editor_origins = settings.allow_origins

    def __call__(self, scope: Scope) -> None:
        num_header_bytes = sum(len(name) + len(value) for name, value in scope["headers"])
        if len(scope["path"]) + num_header_bytes > MAX_HEADER_BYTES:
            raise Refusal(431, f"The path and the headers are over {MAX_HEADER_BYTES:,} bytes. Send fewer.")
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # A page that has pointed its own name at this address still sends that name.
        if not self._is_own_host(host, scope):
            raise Refusal(403, "This Host header is not one of the server's. Add the name with --allow-host.")
        if "origin" in headers and not self._is_allowed_origin(headers["origin"].lower(), host):
            raise Refusal(
                403,
                "Requests from other sites' pages are refused. Add an editor's own origin with --allow-origin, as in "
                "'vscode-webview://*'.",
            )

    def _is_own_host(self, host: str, scope: Scope) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        if not name:
            return False
        return is_loopback(name) or name in self._host_names or name == _address_of(scope, "server")

    def _is_allowed_origin(self, origin: str, host: str) -> bool:
        is_own_page = origin in (f"http://{host}", f"https://{host}")
        return is_own_page or any(fnmatchcase(origin, pattern) for pattern in self._editor_origins)


class _KeyCheck:
    def __init__(self, keys: Sequence[AccessKey]) -> None:
        # How long it takes to look up a digest tells nothing about a key.
        self._keys_by_digest = {hashlib.sha256(key.secret.encode()).digest(): key for key in keys}

    def __call__(self, scope: Scope) -> None:
        """Note in the scope whose key the request has, and make that user the owner of its work."""
        route = route_of(scope["path"])
        if route in _OPEN_PATHS:  # the main project answers for any name, so that no reply tells which names exist
            scope["path"] = route
            return
        key = self._key_in(Headers(scope=scope))
        if not key.opens(project_of(scope["path"])):
            raise Refusal(403, "This key opens no such project. Check the address, and the key's line in --keys.")
        scope["user"] = key
        if len(self._keys_by_digest) > 1:
            current_owner.set(key.user)

    def _key_in(self, headers: Headers) -> AccessKey:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        secret = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        key = self._keys_by_digest.get(hashlib.sha256(secret.encode("latin-1")).digest())
        if key is None:
            raise Refusal(401, "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.")
        return key


def _address_of(scope: Scope, end: Literal["client", "server"]) -> str | None:
    """Return the IP address of one end of the connection, if it is known."""
    address_and_port = scope.get(end)
    return address_and_port[0] if address_and_port else None

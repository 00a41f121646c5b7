"""The HTTP side of an upstream: asking vLLM or llama-server, and telling a whole answer from a broken one."""

import asyncio
import json
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx
import numpy as np

from repotune.errors import ModelError

_MAX_MESSAGE_BYTES = 1_000_000  # of one event, or of a reply that is no stream
_MAX_STREAM_BYTES = 64_000_000  # a token with its alternatives takes about 2,000


class UpstreamError(ModelError):
    """The other server is down, slow or not what it should be."""


class _BadReply(Exception):
    """The message goes on from the upstream's address, and says what was wrong with its reply."""


@dataclass(frozen=True)
class Upstream:
    address: str
    key: str | None = field(default=None, repr=False)
    patience: float = 30
    """The seconds to wait for each piece of an answer."""


@dataclass(frozen=True)
class Piece:
    """One event of a streamed answer."""

    text: str
    log_chance: float
    alternatives: dict[str, float]
    finish: str | None

    @classmethod
    def of(cls, choice: dict[str, Any]) -> "Piece":
        given = choice.get("logprobs") or {}
        if content := given.get("content"):  # llama-server's form
            logs = [token["logprob"] for token in content]
            others = [(other["token"], other["logprob"]) for other in content[0]["top_logprobs"]]
        else:
            logs = given.get("token_logprobs") or []
            others = list(((given.get("top_logprobs") or [{}])[0] or {}).items())
        alternatives: dict[str, float] = {}
        for text, log in others:  # all of llama-server's control tokens have the same, empty text
            so_far = alternatives.get(text, -math.inf)
            alternatives[_checked_text(text)] = float(np.logaddexp(so_far, _checked_log(log)))
        log_chance = sum(map(_checked_log, logs))
        return cls(_checked_text(choice["text"]), log_chance, alternatives, choice.get("finish_reason"))

    def log_total(self, is_equivalent: Callable[[str], bool]) -> float:
        """Return the log-probability of this piece together with its equivalent alternatives."""
        equivalents = {text: log for text, log in self.alternatives.items() if is_equivalent(text)}
        logs = {self.text: self.log_chance} | equivalents
        return math.log(max(1e-300, sum(map(math.exp, logs.values()))))


class UpstreamLink:
    """A call that is cancelled closes its connection, which ends the work on the other side."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        headers = {"Accept-Encoding": "identity"}  # a compressed reply could unpack to any size
        if upstream.key:
            headers["Authorization"] = f"Bearer {upstream.key}"
        self._client = httpx.AsyncClient(
            base_url=upstream.address.removesuffix("/v1"),
            headers=headers,
            timeout=upstream.patience,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),  # the scheduler sets the limit
            trust_env=False,
        )

    async def name_and_tokens(self, text: str) -> tuple[str, object]:
        """Return the name of the upstream's model, and the ids that it gives to `text`."""
        with self._failures():
            models = await self._ask("GET", "/v1/models")
            name = _checked_text(models["data"][0]["id"])
            asked = {"model": name, "content": text, "prompt": text, "add_special_tokens": False}
            tokenized = await self._ask("POST", "/tokenize", asked)
            return name, tokenized["tokens"]

    async def pieces(self, body: dict[str, Any]) -> AsyncGenerator[Piece]:
        """Yield the pieces of a completion, up to the one that finishes it."""
        with self._failures():
            async with (
                self._client.stream("POST", "/v1/completions", json=body) as response,
                aclosing(_pieces_in(response.raise_for_status())) as pieces,
            ):
                while True:
                    async with asyncio.timeout(self._upstream.patience):  # a proxy's pings are no answer
                        piece = await anext(pieces)
                    yield piece
                    if piece.finish:
                        return

    async def close(self) -> None:
        await self._client.aclose()

    async def _ask(self, method: str, route: str, body: dict[str, Any] | None = None) -> Any:
        content = bytearray()
        async with asyncio.timeout(self._upstream.patience), self._client.stream(method, route, json=body) as response:
            async for chunk in response.raise_for_status().aiter_raw():
                content += chunk
                _check_size(len(content), _MAX_MESSAGE_BYTES)
        return json.loads(content)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Explain what went wrong. The upstream's own messages are left out, since they may quote the prompt."""
        try:
            yield
            return
        except _BadReply as error:
            cause = str(error)
        except (httpx.TimeoutException, TimeoutError):
            cause = f"gave nothing for {self._upstream.patience:g} seconds. See how busy it is"
        except httpx.HTTPStatusError as error:
            cause = f"answered {error.response.status_code}. Check --upstream-key, its context length and its log"
        except httpx.HTTPError:
            cause = "does not answer. Start it, or check --upstream"
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            cause = "does not answer as vLLM and llama-server do. See its log"
        raise UpstreamError(f"{self._upstream.address} {cause}.")


async def _pieces_in(response: httpx.Response) -> AsyncGenerator[Piece]:
    """Yield a stream's pieces. Its reader stops at the last, so to reach the end of the reply is an error."""
    is_stream = False
    async for line in _lines_in(response):
        name, _, value = line.partition(b":")
        if name not in (b"data", b"error") or value.strip() == b"[DONE]":
            continue
        is_stream = True
        event = json.loads(value) if name == b"data" else None
        if event is None or "error" in event or event.get("object") == "error":
            raise _BadReply("reported an error in place of an answer. See its log, and check its context length")
        for piece in map(Piece.of, event["choices"]):
            if piece.finish not in (None, "stop", "length"):
                raise _BadReply("gave up on its answer. See its log")
            yield piece
    if is_stream:
        raise _BadReply("broke off its answer. See its log")
    raise _BadReply("sent a page or a document, and no stream of tokens. Check --upstream, and any proxy before it")


async def _lines_in(response: httpx.Response) -> AsyncIterator[bytes]:
    """Yield the whole lines of a reply. One that the reply's end has cut short is left out."""
    unfinished = b""
    try:
        async for chunk in response.aiter_raw():
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            _check_size(len(unfinished), _MAX_MESSAGE_BYTES)
            _check_size(response.num_bytes_downloaded, _MAX_STREAM_BYTES)
            for line in lines:
                yield line
    except (httpx.RemoteProtocolError, httpx.ReadError):
        raise _BadReply("broke off its answer. See its log") from None


def _check_size(num_bytes: int, max_bytes: int) -> None:
    if num_bytes > max_bytes:
        raise _BadReply(f"sent over {max_bytes:,} bytes, which no answer needs. Check --upstream")


def _checked_text(text: str) -> str:
    text.encode()  # raises for anything but text, and for half of a surrogate pair
    return text


def _checked_log(log: float) -> float:
    if math.isnan(log):
        raise ValueError
    return min(log, 0.0)

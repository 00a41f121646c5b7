"""An engine whose model runs in vLLM or llama-server. The prompts, healing and stop rules stay ours."""

import asyncio
import hmac
import os
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import aclosing, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import numpy as np

from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, Request, never
from repotune.core.engine.jobs import Steps
from repotune.core.engine.processors import TokenHealing
from repotune.core.engine.rare_warnings import RareWarnings
from repotune.core.engine.states import StateTrace
from repotune.core.engine.upstream_link import Piece, Upstream, UpstreamError, UpstreamLink
from repotune.core.model.loading import Model
from repotune.core.prompt.ownership import Owner, current_owner
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_PROBE = "def total_2(items):\n\treturn sum(item.price for item in items)  # 12,345 € 雪\n"
_ALTERNATIVES = 20  # the most that vLLM gives by default
_POLL_SECONDS = 0.002  # for all the answers under way together
_STALL_SECONDS = 5
_MAX_REQUESTS = 64
_OVERRIDING_BIAS = 100
# vLLM checks these two only in its worker, where an excess ends the engine for all its users.
_MAX_BIASED_TOKENS = 1024
_MAX_STOP_TOKENS = 112  # of its 128, since it adds the model's own end tokens

_Arrival = tuple[int, float] | Exception | None
"""What an answer's task hands over: a token with its log-probability, an error, or None at the end."""


class _NoDecoder:
    """The stand-in for a decoder that runs elsewhere. It refuses all work."""

    precision = "upstream"
    rolls_back = False
    can_join = False
    can_branch = False
    cache_bytes_per_token = 1

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def new_cache(self, capacity: int) -> NoReturn:
        raise ModelError("This needs the model's own logits, which an upstream does not give. Leave --upstream out.")

    def forward(self, feeds: Sequence[object]) -> NoReturn:
        self.new_cache(0)

    def join(self, target: object, source: object, start: int, stop: int) -> NoReturn:
        self.new_cache(0)


class _StallWatch:
    """Each key cancels the request before it, so a stalled upstream may never reach the timeout of any one request."""

    def __init__(self) -> None:
        self._silent_seconds = 0.0
        self._counted_until = 0.0

    def answered(self) -> None:
        self._silent_seconds = 0.0

    def is_stalled_after_waiting(self, since: float) -> bool:
        """Count a wait that was in vain, apart from the time that other waits have been counted for."""
        now = time.monotonic()
        self._silent_seconds += now - max(since, self._counted_until)
        self._counted_until = now
        return self._silent_seconds >= _STALL_SECONDS


class UpstreamEngine(Engine):
    """One thread fetches all the answers, each in a task of its event loop."""

    def __init__(self, upstream: Upstream, tokenizer: Tokenizer, context: int) -> None:
        super().__init__(Model(_NoDecoder(context), tokenizer, np.empty((0, 0))), context=context)
        self._address = upstream.address
        self._link = UpstreamLink(upstream)
        self._model_name = ""
        self._num_under_way = 0
        self._stall_watch = _StallWatch()
        self._warnings = RareWarnings()
        self._salt_key = os.urandom(32)
        end_tokens_first = sorted(self.endings.answer, key=lambda token: (token not in tokenizer.end_ids, token))
        self._stop_tokens = end_tokens_first[:_MAX_STOP_TOKENS]
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=_run_loop, args=(self._loop, self._link), name="upstream", daemon=True).start()
        weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop).atexit = False
        asyncio.run_coroutine_threadsafe(self._check(), self._loop).result()

    @property
    def batch_size(self) -> int:
        return _MAX_REQUESTS

    def generate_steps(
        self,
        generation: Generation,
        after_step: Callable[[Generation], bool | None] = never,
        trace: StateTrace | None = None,
    ) -> Steps[None]:
        """Follow an answer that a task fetches. No step waits for long, so that one scheduler can follow many."""
        arrivals: SimpleQueue[_Arrival] = SimpleQueue()
        started = time.monotonic()
        fetch = self._fetch(generation.request, current_owner.get(), arrivals)
        fetching = asyncio.run_coroutine_threadsafe(fetch, self._loop)
        self._num_under_way += 1
        try:
            while True:
                with suppress(Empty):
                    _take(arrivals.get(timeout=_POLL_SECONDS / self._num_under_way), generation)
                if after_step(generation) or generation.reason:
                    return
                yield None
        except CancelledError:
            if not generation.text and self._stall_watch.is_stalled_after_waiting(started):
                stall = f"{self._address} has answered nothing for {_STALL_SECONDS} seconds. See how busy it is."
                self._warnings.warn(stall, stall)
            raise
        finally:
            self._num_under_way -= 1
            fetching.cancel()

    async def _fetch(self, request: Request, owner: Owner, arrivals: SimpleQueue[_Arrival]) -> None:
        try:
            if not self._model_name:
                await self._check()
            async with aclosing(self._tokens(request, self._body(request, owner))) as tokens:
                async for arrival in tokens:
                    arrivals.put(arrival)
            arrivals.put(None)
        except Exception as error:
            self._model_name = ""  # what comes back up may be another model
            if isinstance(error, UpstreamError):  # editors hide the error
                self._warnings.warn(str(error), str(error))
            arrivals.put(error)

    async def _check(self) -> None:
        """Learn the name of the upstream's model, and make sure that it has our tokenizer."""
        markers = sorted(self.endings.answer)
        name, their_ids = await self._link.name_and_tokens(_PROBE + self.tokenizer.decode(markers))
        if their_ids != [*self.tokenizer.encode(_PROBE), *markers]:
            raise UpstreamError(
                f"{self._address} serves a model with another tokenizer. Give it the run's model/ folder, or its "
                "model.gguf."
            )
        self._model_name = name

    def _body(self, request: Request, owner: Owner) -> dict[str, Any]:
        """Return the fields that all of an answer's requests to the upstream have in common."""
        sampling = request.sampling
        body = {
            "model": self._model_name,
            "stream": True,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "top_k": sampling.top_k,
            "logprobs": _ALTERNATIVES,
            "stop_token_ids": self._stop_tokens,
        }
        if sampling.seed is not None:
            body["seed"] = sampling.seed % 2**32
        if owner is not None:  # each server passes over the other's field
            body["cache_salt"] = hmac.new(self._salt_key, owner.encode(), "sha256").hexdigest()  # for vLLM
            body["cache_prompt"] = False  # llama-server cannot keep its users' caches apart
        return body

    async def _tokens(self, request: Request, body: dict[str, Any]) -> AsyncGenerator[tuple[int, float]]:
        """Yield each token of the answer with its log-probability."""
        ids = list(request.prompt.ids)
        healing = TokenHealing(self.tokenizer, request.prompt)
        while allowed := healing.allowed(ids):
            token, log_chance = await self._healed(body | {"prompt": ids}, allowed, healing.pending(ids))
            ids.append(token)
            yield token, log_chance
        log_chance = 0.0
        rest = body | {"prompt": ids, "max_tokens": max(1, request.max_tokens)}
        async with aclosing(self._link.pieces(rest)) as pieces:
            async for piece in pieces:
                self._stall_watch.answered()
                # The ways to end a line split their probability, though they all agree about this line.
                log_chance += piece.log_total(self._ends_line) if self._ends_line(piece.text) else piece.log_chance
                ending = [min(self.endings.answer)] if piece.finish == "stop" else []
                for token in self.tokenizer.encode(piece.text) + ending:
                    yield token, log_chance
                    log_chance = 0.0

    def _ends_line(self, text: str) -> bool:
        # llama-server gives an end token no text, and vLLM spells it among the alternatives.
        return not text or text.lstrip(" \t\r").startswith("\n") or self.tokenizer.id_of(text) in self.endings.answer

    async def _healed(self, body: dict[str, Any], allowed: list[int], typed: bytes) -> tuple[int, float]:
        """Have the upstream choose among the tokens that write the `typed` text again, by a bias towards them.

        After a space, tens of thousands fit. That is too many for a bias, but one is nearly always among the likeliest.
        """
        if len(allowed) == 1:
            return allowed[0], 0.0
        if len(allowed) > _MAX_BIASED_TOKENS:
            if choice := await self._likeliest(body, set(allowed)):
                return choice
            # The tokens that add nothing come first, since they rule nothing out. Then lower ids are more common.
            by_use = sorted(allowed, key=lambda token: (len(self.tokenizer.to_bytes([token])) > len(typed), token))
            allowed = by_use[:_MAX_BIASED_TOKENS]
        bias = {str(token): _OVERRIDING_BIAS for token in allowed}
        return await self._likeliest(body | {"logit_bias": bias}, set(allowed)) or (allowed[0], 0.0)

    async def _likeliest(self, body: dict[str, Any], allowed: set[int]) -> tuple[int, float] | None:
        """Return the next token if it is allowed, or else the likeliest alternative that is, with its share of them."""

        def tokens_of(text: str) -> set[int]:
            return allowed.intersection(self.tokenizer.exactly(text.encode()))

        piece = await self._first_piece(body | {"max_tokens": 1})
        fitting = {text: log for text, log in piece.alternatives.items() if tokens_of(text)}
        if not tokens_of(piece.text):
            if not fitting:
                return None
            text = max(fitting, key=fitting.__getitem__)
            piece = replace(piece, text=text, log_chance=fitting[text])
        return max(tokens_of(piece.text)), piece.log_chance - piece.log_total(fitting.__contains__)

    async def _first_piece(self, body: dict[str, Any]) -> Piece:
        async with aclosing(self._link.pieces(body)) as pieces:
            piece = await anext(pieces)
        self._stall_watch.answered()
        return piece


def _run_loop(loop: asyncio.AbstractEventLoop, link: UpstreamLink) -> None:
    loop.run_forever()
    loop.run_until_complete(link.close())
    loop.close()


def _take(arrival: _Arrival, generation: Generation) -> None:
    if isinstance(arrival, Exception):
        raise arrival
    if arrival is None or not generation.request.max_tokens:
        generation.reason = "length"
    else:
        generation.append(*arrival)

"""An engine whose model runs in vLLM or llama-server. The prompts, healing and stop rules stay ours."""

import json
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import httpx
import numpy as np
import torch

from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, Request
from repotune.core.engine.processors import TokenHealing
from repotune.core.model.loading import Model
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_PROBE = "def total_2(items):\n\treturn sum(item.price for item in items)  # 12,345 € 雪\n"
_ALTERNATIVES = 20  # the most that vLLM gives by default
_POLL_SECONDS = 0.002  # for all the answers under way together
_MOST_REQUESTS = 64


class UpstreamError(ModelError):
    """The other server is down, slow or not what it should be."""


@dataclass(frozen=True)
class Upstream:
    address: str
    key: str | None = field(default=None, repr=False)
    patience: float = 30
    """Seconds, for each piece of an answer."""


@dataclass(frozen=True)
class _Piece:
    text: str
    log_chance: float
    alternatives: dict[str, float]
    finish: str | None

    @classmethod
    def of(cls, choice: dict[str, Any]) -> "_Piece":
        given = choice.get("logprobs") or {}
        if content := given.get("content"):  # llama-server's form
            logs = [token["logprob"] for token in content]
            others: dict[str, float] = {}
            for other in content[0]["top_logprobs"]:  # all its control tokens have the same, empty text
                others[other["token"]] = np.logaddexp(others.get(other["token"], -math.inf), other["logprob"])
        else:
            logs, others = given.get("token_logprobs") or [], (given.get("top_logprobs") or [{}])[0]
        return cls(choice["text"], sum(logs), others, choice.get("finish_reason"))

    def log_total(self, counts: Callable[[str], bool]) -> float:
        """Of this piece and of the alternatives that count."""
        logs = {self.text: self.log_chance} | {text: log for text, log in self.alternatives.items() if counts(text)}
        return math.log(max(1e-300, sum(map(math.exp, logs.values()))))


class _Elsewhere:
    """In the place of a decoder."""

    precision, rolls_back, cache_bytes_per_token = "upstream", False, 1

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def new_cache(self, capacity: int) -> NoReturn:
        raise ModelError("This needs the model's own logits, which an upstream does not give. Leave --upstream out.")

    def forward(self, feeds: Sequence[object]) -> NoReturn:
        self.new_cache(0)


class UpstreamEngine(Engine):
    def __init__(self, upstream: Upstream, tokenizer: Tokenizer, context: int) -> None:
        super().__init__(Model(_Elsewhere(context), tokenizer, torch.empty(0, 0)), context=context)
        headers = {"Authorization": f"Bearer {upstream.key}"} if upstream.key else {}
        self._upstream, self._model_name, self._under_way = upstream, "", 0
        address = upstream.address.removesuffix("/v1")
        self._client = httpx.Client(base_url=address, headers=headers, timeout=upstream.patience, trust_env=False)
        self._check()

    @property
    def batch_size(self) -> int:
        return _MOST_REQUESTS

    def stream(self, request: Request) -> Iterator[Generation]:
        """It never waits for long, so that one thread can follow many answers."""
        generation, stopped = self.open(request), threading.Event()
        arrivals: SimpleQueue[tuple[int, float] | Exception | None] = SimpleQueue()

        def fetch() -> None:
            try:
                for arrival in self._tokens(generation.request, stopped):
                    arrivals.put(arrival)
                arrivals.put(None)
            except Exception as error:
                self._model_name = ""  # what comes back up may be another model
                arrivals.put(error)

        threading.Thread(target=fetch, name="upstream", daemon=True).start()
        self._under_way += 1
        try:
            while generation.reason is None:
                with suppress(Empty):
                    _take(arrivals.get(timeout=_POLL_SECONDS / self._under_way), generation)
                if generation.reason is None and request.cancelled():
                    generation.reason = "cancelled"
                yield generation
        finally:
            self._under_way -= 1
            stopped.set()

    def _check(self) -> None:
        markers = sorted(self.endings.answer)
        text = _PROBE + self.tokenizer.decode(markers)
        with self._failures():
            name = self._client.get("/v1/models").raise_for_status().json()["data"][0]["id"]
            asked = {"model": name, "content": text, "prompt": text, "add_special_tokens": False}
            theirs = self._client.post("/tokenize", json=asked).raise_for_status().json()["tokens"]
        if theirs != [*self.tokenizer.encode(_PROBE), *markers]:
            raise UpstreamError(
                f"{self._upstream.address} serves a model with another tokenizer. Give it the run's model/ folder, or "
                "its model.gguf."
            )
        self._model_name = name

    def _tokens(self, request: Request, stopped: threading.Event) -> Iterator[tuple[int, float]]:
        """Each with its log-probability."""
        if not self._model_name:
            self._check()
        ids, healing = list(request.prompt.ids), TokenHealing(self.tokenizer, request.prompt)
        while (allowed := healing.allowed(ids)) and not stopped.is_set():
            token, log_chance = self._healed(request, ids, allowed)
            ids.append(token)
            yield token, log_chance
        log_chance = 0.0
        for piece in self._pieces(request, ids, max(1, request.max_tokens)) if not stopped.is_set() else ():
            if stopped.is_set():  # leaving closes the connection, which ends the work there
                return
            # The ways to end a line split their probability, though they all agree about this line.
            log_chance += piece.log_total(self._ends_line) if self._ends_line(piece.text) else piece.log_chance
            ending = [min(self.endings.answer)] * (piece.finish == "stop")
            for token in self.tokenizer.encode(piece.text) + ending:
                yield token, log_chance
                log_chance = 0.0

    def _ends_line(self, text: str) -> bool:
        """llama-server gives an end token no text, and vLLM spells it among the alternatives."""
        return not text or text.lstrip(" \t\r").startswith("\n") or self.tokenizer.id_of(text) in self.endings.answer

    def _healed(self, request: Request, ids: list[int], allowed: list[int]) -> tuple[int, float]:
        """One of the tokens that write the typed text again, by a bias that outweighs all others."""
        spellings = {self.tokenizer.decode([token]): token for token in allowed}
        if len(allowed) > 1:
            for piece in self._pieces(request, ids, 1, logit_bias=dict.fromkeys(map(str, allowed), 100)):
                if piece.text in spellings:
                    return spellings[piece.text], piece.log_chance - piece.log_total(spellings.__contains__)
        return allowed[0], 0.0

    def _pieces(self, request: Request, ids: list[int], tokens: int, **more: object) -> Iterator[_Piece]:
        sampling = request.sampling
        body = {"model": self._model_name, "prompt": ids, "max_tokens": tokens, "stream": True, **more}
        body |= {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": sampling.top_k}
        body |= {"logprobs": _ALTERNATIVES, "stop_token_ids": sorted(self.endings.answer)}
        body |= {} if sampling.seed is None else {"seed": sampling.seed % 2**32}
        with self._failures(), self._client.stream("POST", "/v1/completions", json=body) as response:
            for line in response.raise_for_status().iter_lines():
                if line.startswith("data: {"):
                    yield from map(_Piece.of, json.loads(line.removeprefix("data: "))["choices"])

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Its own messages are not passed on, since they may quote the prompt."""
        try:
            yield
            return
        except httpx.TimeoutException:
            cause = f"gave nothing for {self._upstream.patience:g} seconds. See how busy it is"
        except httpx.HTTPStatusError as error:
            cause = f"answered {error.response.status_code}. Check --upstream-key, its context length and its log"
        except httpx.HTTPError:
            cause = "does not answer. Start it, or check --upstream"
        except (ValueError, LookupError, TypeError):
            cause = "does not answer as vLLM and llama-server do. See its log"
        raise UpstreamError(f"{self._upstream.address} {cause}.")


def _take(arrival: tuple[int, float] | Exception | None, generation: Generation) -> None:
    if isinstance(arrival, Exception):
        raise arrival
    if arrival is None or not generation.request.max_tokens:
        generation.reason = "length"
    else:
        generation.append(*arrival)

"""The head as a `Drafter`, alone or together with lookup, and whether it pays on this device."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch.nn import functional

from repotune.core.engine.drafting import LONGEST_DRAFT, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.decoders.eager import EagerDecoder
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.core.model.device import choose_dtype
from repotune.core.model.loading import Model
from repotune.core.model.native.library import can_run
from repotune.core.model.weights import EMBEDDINGS, HEAD
from repotune.features.draft.head import CONTEXT, Head, fusion_inputs

_DEEPEST = 6
COLD = 2  # the target model's step pushes the head out of the caches, which makes its own this many times longer
_REMEMBERED = 4096  # tokens
_GRADES = 8  # of confidence; acceptance is counted for each


class HeadDrafter:
    longest, reads_states = LONGEST_DRAFT, True

    def __init__(
        self, head: Head, target_model: Model, device: torch.device, lookup: LookupDrafter | None = None
    ) -> None:
        self.lookup, self._embeddings, config, weights = (
            lookup,
            target_model.embeddings,
            head.record.shape,
            head.weights,
        )
        self._weights, self._vocabulary, mean = weights, weights["vocabulary"].numpy(), weights["state_mean"]
        rows = target_model.output_rows[weights["vocabulary"].to(target_model.output_rows.device)].detach().cpu()
        self._mean, self._bias = mean, (rows.float() @ mean).numpy()  # the head's norm gives a state less that mean
        # A step is a fraction of a millisecond, so all of the fusion that depends on the token alone is remembered.
        self._by_state = (weights["fuse.weight"][:, : config.hidden] * weights["state_scale"]).T.contiguous()
        self._by_token = lru_cache(_REMEMBERED)(self._fused_token)
        layers = weights | {EMBEDDINGS: rows, HEAD: rows}
        self._decoder: Decoder
        if device.type == "cpu" and can_run(config):  # a draft is only a guess, so it need never be exact
            self._decoder = KernelDecoder(config, layers)
        else:
            self._decoder = EagerDecoder(config, layers, device, choose_dtype(device), int8=False)
        self._cache = self._decoder.new_cache(config.limit)
        self._states: Sequence[torch.Tensor] = ()  # of the answer that the cache belongs to
        self._first = self._read = 0  # the stretch of them that it holds
        self.step_seconds = fastest_seconds(lambda: self._step(torch.zeros(1, config.hidden), [0], 0))

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        """At each depth, the likelier of the two guesses. The head then goes on from whichever was taken."""
        planner, draft_tokens, chance = request.planner, list[DraftToken](), 1.0
        looked, state, asking = self._look(request, draft_tokens), None, bool(request.states)
        while len(draft_tokens) < request.limit and planner.repays(chance):
            drafted = found = next(looked, None)
            needed = chance * (1 - planner.acceptance(found)) if found else chance  # only where lookup would be wrong
            asking = asking and len(draft_tokens) < _DEEPEST and planner.repays(needed, COLD * self.step_seconds)
            if asking:
                if state is None:
                    state, logits = self._catch_up(request)
                else:
                    state, logits = self._step(state, [draft_tokens[-1].token])
                if not draft_tokens and request.first is not None:
                    logits = np.where(np.isin(self._vocabulary, request.first), logits, -1e4)
                place = logits.argmax()
                belief = 1 / float(np.exp(logits - logits[place]).sum())
                drafted = _likelier(int(self._vocabulary[place]), belief, found, planner)
            if drafted is None:
                break
            draft_tokens.append(drafted)
            chance *= planner.acceptance(drafted)
            if found is None or found.token != drafted.token:
                looked = self._look(request, draft_tokens)
        return draft_tokens

    def _look(self, request: DraftRequest, draft_tokens: list[DraftToken]) -> Iterator[DraftToken]:
        if self.lookup is None:
            return iter(())
        ids = [*request.ids, *(drafted.token for drafted in draft_tokens)]
        return self.lookup.draft_tokens(replace(request, ids=ids, first=None) if draft_tokens else request)

    def _catch_up(self, request: DraftRequest) -> tuple[torch.Tensor, np.ndarray]:
        """Replace what was drafted with the target model's states, each with the token that was written after it."""
        states, count = request.states, len(request.states)
        if states is not self._states:
            self._states, self._first, self._read = states, 0, 0
        if count - self._first > CONTEXT:
            self._first = self._read = count - CONTEXT // 4
        start, self._read = min(self._read, count - 1), count
        return self._step(torch.stack([*states[start:]]), request.ids[start - count :], start - self._first)

    def _step(
        self, states: torch.Tensor, tokens: Sequence[int], kept: int | None = None
    ) -> tuple[torch.Tensor, np.ndarray]:
        """The head's own state after the last token, and its logits over the draft vocabulary."""
        if kept is not None:
            self._cache.truncate(kept)
        inputs = torch.addmm(torch.cat([self._by_token(token) for token in tokens]), states, self._by_state)
        state = torch.empty(1, inputs.shape[1])
        [logits] = self._decoder.forward([Feed(self._cache, [0] * len(tokens), 1, state, inputs)])
        return state.add_(self._mean), logits.cpu().numpy()[0] + self._bias

    def _fused_token(self, token: int) -> torch.Tensor:
        embedded = self._embeddings[token, None].detach().float().cpu()
        inputs = fusion_inputs(torch.zeros_like(embedded), embedded, self._weights)
        return functional.linear(inputs, self._weights["fuse.weight"])


def _likelier(token: int, belief: float, found: DraftToken | None, planner: DraftPlanner) -> DraftToken:
    """The priors take the two as independent witnesses. The planner's counts then correct them."""

    def graded(token: int, source: str, prior: float) -> DraftToken:
        return DraftToken(token, (source, int(prior * _GRADES)), prior)

    head = min(0.99, belief**0.8)  # being the target model's first choice is likelier than being drawn from it
    if found is None:
        return graded(token, "head", head)
    lookup = min(0.99, found.prior)
    if found.token == token:
        return graded(token, "both", 1 - (1 - head) * (1 - lookup))
    rivals = [
        graded(token, "head over lookup", head * (1 - lookup) / (1 - head * lookup)),
        graded(found.token, "lookup over head", lookup * (1 - head) / (1 - head * lookup)),
    ]
    worse, better = sorted(rivals, key=planner.acceptance)
    return replace(better, rival=worse)


def fastest_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(4):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)

"""The head as a `Drafter` and `StateDrafter`, alone or together with lookup."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from repotune.core.engine.drafting import LONGEST_DRAFT, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.decoders.states import with_states
from repotune.core.model.loading import Model, runs_in_kernel
from repotune.core.model.placement import Device
from repotune.core.model.weights import EMBEDDINGS, HEAD
from repotune.features.draft.head import CONTEXT, Head

if TYPE_CHECKING:
    from repotune.core.model.decoders.eager import EagerDecoder

COLD_SLOWDOWN = 2  # the target model's step pushes the head out of the caches, which makes its own this much longer

_MAX_HEAD_DEPTH = 6
_REMEMBERED_TOKENS = 4096
_CONFIDENCE_GRADES = 8  # acceptance is counted for each
_MAX_PRIOR = 0.99
_BARRED_LOGIT = -1e4
_TIMING_REPEATS = 4


class HeadDrafter:
    longest = LONGEST_DRAFT

    def __init__(self, head: Head, target_model: Model, device: Device, lookup: LookupDrafter | None = None) -> None:
        config = head.record.shape
        weights = head.weights
        self.lookup = lookup
        self._embeddings = target_model.embeddings
        self._weights = weights
        self._vocabulary = weights["vocabulary"]
        rows = with_states(target_model.decoder).output_rows[self._vocabulary].astype(np.float32)
        # The head's norm gives a state less the mean state, so the mean and its logits are added afterwards.
        self._state_mean = weights["state_mean"]
        self._mean_logits = rows @ self._state_mean
        # A step is a fraction of a millisecond, so all of the fusion that depends on the token alone is remembered.
        self._state_fusion = weights["fuse.weight"][:, : config.hidden] * weights["state_scale"]
        self._token_fusion = lru_cache(_REMEMBERED_TOKENS)(self._fuse_token)

        self._decoder = _head_decoder(config, weights | {EMBEDDINGS: rows, HEAD: rows}, device)
        self._cache = self._decoder.new_cache(config.limit)
        # The cache belongs to the answer with these states, and holds the stretch of them from start to end.
        self._cached_states: Sequence[np.ndarray] = ()
        self._cached_start = 0
        self._cached_end = 0
        zero_state = np.zeros((1, config.hidden), np.float32)
        self.step_seconds = fastest_seconds(lambda: self._step(zero_state, [0], num_kept=0))

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        """Draft by lookup alone, since the head can say nothing without the target model's states."""
        return self.draft_from_states(request, ())

    def draft_from_states(self, request: DraftRequest, states: Sequence[np.ndarray]) -> list[DraftToken]:
        """Take the likelier of the two guesses at each depth. The head then goes on from whichever was taken."""
        planner = request.planner
        draft: list[DraftToken] = []
        chance = 1.0
        lookups = self._look_up(request, draft)
        head_state = None
        asks_head = bool(states)
        while len(draft) < request.limit and planner.repays(chance):
            found = next(lookups, None)
            if asks_head:  # it is of use only where lookup would be wrong
                useful_chance = chance * (1 - planner.acceptance(found)) if found else chance
                head_seconds = COLD_SLOWDOWN * self.step_seconds
                asks_head = len(draft) < _MAX_HEAD_DEPTH and planner.repays(useful_chance, head_seconds)
            drafted = found
            if asks_head:
                if head_state is None:
                    head_state, logits = self._catch_up(request.ids, states)
                else:
                    head_state, logits = self._step(head_state, [draft[-1].token])
                token, probability = self._first_choice(logits, None if draft else request.first)
                drafted = _likelier(token, probability, found, planner)
            if drafted is None:
                break
            draft.append(drafted)
            chance *= planner.acceptance(drafted)
            if found is None or found.token != drafted.token:
                lookups = self._look_up(request, draft)
        return draft

    def _first_choice(self, logits: np.ndarray, allowed: Sequence[int] | None) -> tuple[int, float]:
        """Return the head's likeliest token and its probability."""
        if allowed is not None:
            logits = np.where(np.isin(self._vocabulary, allowed), logits, _BARRED_LOGIT)
        best = logits.argmax()
        return int(self._vocabulary[best]), 1 / float(np.exp(logits - logits[best]).sum())

    def _look_up(self, request: DraftRequest, draft: list[DraftToken]) -> Iterator[DraftToken]:
        """Return lookup's guesses at what follows the draft so far."""
        if self.lookup is None:
            return iter(())
        if draft:
            request = replace(request, ids=[*request.ids, *(drafted.token for drafted in draft)], first=None)
        return self.lookup.draft_tokens(request)

    def _catch_up(self, ids: Sequence[int], states: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Replace what was drafted with the target model's states, each with the token that was written after it."""
        count = len(states)
        if states is not self._cached_states:
            self._cached_states = states
            self._cached_start = 0
            self._cached_end = 0
        if count - self._cached_start > CONTEXT:
            self._cached_start = count - CONTEXT // 4
            self._cached_end = self._cached_start
        start = min(self._cached_end, count - 1)
        self._cached_end = count
        return self._step(np.stack([*states[start:]]), ids[start - count :], num_kept=start - self._cached_start)

    def _step(
        self, states: np.ndarray, tokens: Sequence[int], num_kept: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the head's own state after the last token, and its logits over the draft vocabulary."""
        if num_kept is not None:
            self._cache.truncate(num_kept)
        by_token = np.concatenate([self._token_fusion(token) for token in tokens])
        inputs = by_token + _linear(states, self._state_fusion)  # [tokens, hidden]
        [output] = self._decoder.forward_with_states([Feed(self._cache, [0] * len(tokens), 1)], inputs)
        return output.states + self._state_mean, output.logits[0] + self._mean_logits

    def _fuse_token(self, token: int) -> np.ndarray:
        """Return the fusion of a token with a state of zeros, whose inputs are those of `network.fusion_inputs`."""
        embedded = self._embeddings[token].astype(np.float32) - self._weights["embedding_mean"]
        embedded /= np.sqrt(np.square(embedded).mean() + np.finfo(np.float32).eps)
        inputs = np.concatenate([-self._state_mean * self._weights["state_scale"], embedded])
        return _linear(inputs[None], self._weights["fuse.weight"])


def _head_decoder(
    config: ModelConfig, weights: dict[str, np.ndarray], device: Device
) -> "KernelDecoder | EagerDecoder":
    if runs_in_kernel(config, device, "auto"):  # a draft is only a guess, so it need never be exact
        return KernelDecoder.of(config, weights)
    from repotune.core.model.torch_loading import plain_eager_decoder

    return plain_eager_decoder(config, weights, device)


def _linear(inputs: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Multiply without BLAS, whose threads would go on spinning while the kernel's need the cores."""
    outputs: np.ndarray = np.einsum("ti,oi->to", inputs, weight)
    return outputs


def _likelier(token: int, probability: float, found: DraftToken | None, planner: DraftPlanner) -> DraftToken:
    """Choose between the head's `token` and the guess that lookup `found`.

    The priors take the two as independent witnesses. The planner's counts then correct them.
    """
    # Being the target model's first choice is likelier than being drawn from it.
    head = min(_MAX_PRIOR, probability**0.8)
    if found is None:
        return _graded(token, "head", head)
    lookup = min(_MAX_PRIOR, found.prior)
    if found.token == token:
        return _graded(token, "both", 1 - (1 - head) * (1 - lookup))
    rivals = [
        _graded(token, "head over lookup", head * (1 - lookup) / (1 - head * lookup)),
        _graded(found.token, "lookup over head", lookup * (1 - head) / (1 - head * lookup)),
    ]
    worse, better = sorted(rivals, key=planner.acceptance)
    return replace(better, rival=worse)


def _graded(token: int, source: str, prior: float) -> DraftToken:
    return DraftToken(token, (source, int(prior * _CONFIDENCE_GRADES)), prior)


def fastest_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_TIMING_REPEATS):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)

"""The one decode loop. Completion, evaluation, sampling and serving all run on it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import torch

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.engine.caches import CachePool
from repotune.core.engine.drafting import LONGEST_DRAFT, Drafter, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.endings import Endings
from repotune.core.engine.generation import Generation, Request, never
from repotune.core.engine.processors import TokenHealing, constrained
from repotune.core.engine.sampler import log_probability
from repotune.core.model.decoders.protocol import Cache, Feed
from repotune.core.model.loading import Model
from repotune.core.prompt.builder import Prompt
from repotune.errors import ModelError

DEFAULT_CONTEXT = 4096

_CHUNK_SECONDS = 0.06  # about how long a cancelled request may go on reading its prompt
_CHUNK_TOKENS = (48, 1024)
_UNINTERRUPTED_TOKENS = 1024
_SPARE_TIME_SHARE = 0.5  # of a chunk, in reading ahead, since every key has to wait for the one under way


@dataclass(eq=False)
class _Slot:
    """A request that has been added and has not ended."""

    generation: Generation
    added: float
    cache: Cache | None = None
    """None while it waits for one."""

    @property
    def unread(self) -> int:
        """Of the tokens before its last."""
        return len(self.generation.ids) - 1 - (len(self.cache.ids) if self.cache else 0)

    @property
    def is_interactive(self) -> bool:
        return self.generation.request.cancelled is not never


class Engine:
    """Requests may be added and cancelled between steps, and each step serves them all. It is for one thread."""

    def __init__(
        self,
        model: Model,
        drafter: Drafter | None = None,
        context: int = DEFAULT_CONTEXT,
        cache_megabytes: int = CACHE_MEGABYTES,
        fixed_chunk: int | None = None,
    ) -> None:
        """A prompt is read in chunks that suit the machine's speed, or of `fixed_chunk` for repeatable rounding."""
        self.model, self.tokenizer, self.drafter = model, model.tokenizer, drafter
        self.context = min(context, model.decoder.limit)
        self.caches = CachePool(model.decoder, self.context, cache_megabytes)
        self.endings, self._planner, self._chunk = Endings(model.tokenizer), DraftPlanner(), 2 * _CHUNK_TOKENS[0]
        self._fixed_chunk = fixed_chunk
        self._slots: list[_Slot] = []
        self._steps = 0

    @property
    def batch_size(self) -> int:
        return self.caches.size

    @property
    def can_read_ahead(self) -> bool:
        return self.model.decoder.rolls_back and self.caches.size > 1

    def generate(self, request: Request) -> Generation:
        return self.generate_batch([request])[0]

    def add(self, request: Request) -> Generation:
        """It grows with each `step`, until it has a `reason`."""
        self._slots.append(_Slot(self.open(request), time.perf_counter()))
        return self._slots[-1].generation

    def cancel(self, generation: Generation) -> None:
        """What it has read stays cached."""
        generation.reason = generation.reason or "cancelled"
        self._slots = [slot for slot in self._slots if slot.generation is not generation]

    def step(self) -> None:
        """One chunk of one long prompt, and the next tokens of every request whose prompt has been read."""
        self._steps += 1
        try:
            for slot in self._slots:
                if slot.generation.request.cancelled():
                    self.cancel(slot.generation)
            self._admit()
            admitted = [slot for slot in self._slots if slot.cache is not None]
            ready = [slot for slot in admitted if not self._is_reading(slot)]
            if (reading := next(filter(self._is_reading, admitted), None)) and reading.cache is not None:
                self._read_chunk(reading.cache, reading.generation.ids[:-1], self._chunk)
            for slot in ready:
                if not slot.generation.request.max_tokens:
                    slot.generation.reason = "length"
                    slot.generation.usage.prompt_seconds = time.perf_counter() - slot.added
            if writing := [slot for slot in ready if slot.generation.reason is None]:
                self._decode(writing)
        except BaseException as error:  # their caches can no longer be trusted to match them
            for slot in self._slots:
                slot.generation.failure = error
            self._slots = []
            raise
        self._slots = [slot for slot in self._slots if slot.generation.reason is None]

    def stream(self, request: Request) -> Iterator[Generation]:
        """The same growing generation after each step. The last time, it has its `reason`.

        Several streams may be advanced in turn. They share their steps, which the first of them to ask takes.
        """
        generation, seen, ended = self.add(request), self._steps, False
        try:
            while not ended:
                if generation.failure:
                    raise generation.failure
                if seen == self._steps and generation.reason is None:
                    self.step()
                seen, ended = self._steps, generation.reason is not None
                yield generation
        finally:
            self.cancel(generation)

    def generate_batch(self, requests: Sequence[Request]) -> list[Generation]:
        """As many at a time as the caches have room for. Prompts that start alike are read once."""
        generations = [self.open(request) for request in requests]
        self._slots += [_Slot(generation, time.perf_counter()) for generation in generations]
        while any(generation.reason is None for generation in generations):
            self.step()
        return generations

    def logits(self, ids: Sequence[int], last: int) -> np.ndarray:
        """What the model predicts after each of the `last` ids: [last, vocabulary]."""
        while not self.caches.has_room(len(ids), self._busy):
            self.step()
        cache = self.caches.take(ids[: len(ids) - last], len(ids), self._busy)
        self._prefill(cache, ids[: len(ids) - last], never)
        [logits] = self.model.decoder.forward([Feed(cache, ids[len(cache.ids) :], last)])
        return logits.cpu().numpy()[:, : self.tokenizer.size]

    def read_ahead(self, ids: Sequence[int], cancelled: Callable[[], bool]) -> None:
        """Have a guess at a later prompt in the cache, as far as there is time."""
        if self.can_read_ahead and not (self._slots or cancelled()):
            self._prefill(self.caches.take_for_guess(ids), ids, cancelled, _SPARE_TIME_SHARE)

    def nll(self, prompt: Prompt, text: str) -> float:
        targets = prompt.answer_ids(self.tokenizer, text)[: self.context - len(prompt.ids)]
        healing, ids, total = TokenHealing(self.tokenizer, prompt), list(prompt.ids), 0.0
        for logits, target in zip(self.logits([*ids, *targets[:-1]], len(targets)), targets, strict=True):
            allowed, is_last = healing.allowed(ids), len(ids) + 1 == len(prompt.ids) + len(targets)
            alike = np.union1d([target], self.endings.closing(target)) if is_last else target
            total -= log_probability(constrained(logits, allowed and [target, *allowed]), alike)
            ids.append(target)
        return total

    def open(self, request: Request) -> Generation:
        """A generation that has not begun."""
        room = self.context - len(request.prompt.ids)
        if not request.prompt.ids:
            raise ModelError("The prompt is empty. Give the model some text to go on from.")
        if room < 1:
            raise ModelError(
                f"The prompt has {len(request.prompt.ids)} tokens, and the context holds {self.context} with the "
                "answer. Shorten it."
            )
        return Generation(replace(request, max_tokens=min(request.max_tokens, room)), self.tokenizer, self.endings)

    @property
    def _busy(self) -> list[Cache]:
        return [slot.cache for slot in self._slots if slot.cache is not None]

    def _admit(self) -> None:
        """In order, but only one long prompt is read at a time, so that the next can share its start."""
        for slot in self._slots:
            generation, busy = slot.generation, self._busy
            if slot.cache is not None:
                continue
            if not self.caches.has_room(length := len(generation.ids) + generation.request.max_tokens, busy):
                return
            someone_reads = any(other.cache is not None and self._is_reading(other) for other in self._slots)
            if someone_reads and slot.unread - self.caches.longest_shared(generation.ids) > _CHUNK_TOKENS[0]:
                continue
            slot.cache = self.caches.take(generation.ids[:-1], length, busy)
            generation.usage.cached_tokens = len(slot.cache.ids)
            if not slot.is_interactive and (len(self._slots) > 1 or self._is_reading(slot)):
                self._prefill(slot.cache, generation.ids[:-1], never)

    def _is_reading(self, slot: _Slot) -> bool:
        """A short remainder rides along with the first step, which saves a pass over the weights."""
        rides = (
            (LONGEST_DRAFT if len(self._slots) == 1 else _CHUNK_TOKENS[0]) if slot.generation.request.max_tokens else 0
        )
        return slot.unread > rides

    def _prefill(self, cache: Cache, ids: Sequence[int], cancelled: Callable[[], bool], share: float = 1) -> None:
        """`share` makes the chunks smaller."""
        while len(cache.ids) < len(ids) and not cancelled():
            self._read_chunk(cache, ids, _UNINTERRUPTED_TOKENS if cancelled is never else int(share * self._chunk))

    def _read_chunk(self, cache: Cache, ids: Sequence[int], size: int) -> None:
        decoder, done, started = self.model.decoder, len(cache.ids), time.perf_counter()
        chunk = ids[done : done + (self._fixed_chunk or size)] if decoder.rolls_back else ids[done:]
        decoder.forward([Feed(cache, chunk, 0)])
        if len(chunk) == self._chunk:
            fitting = len(chunk) * _CHUNK_SECONDS / (time.perf_counter() - started)
            self._chunk = int(np.clip(round(fitting / _CHUNK_TOKENS[0]) * _CHUNK_TOKENS[0], *_CHUNK_TOKENS))

    def _decode(self, slots: list[_Slot]) -> None:
        """Feed what each cache lacks, with a draft behind it. A token is kept only if the model itself chose it."""
        # A batch for scoring is wide already, so drafts would cost it more than they save.
        drafts = [self._draft(slot.generation) if slot.is_interactive or len(slots) == 1 else [] for slot in slots]
        started = time.perf_counter()
        feeds = [self._feed(slot, draft) for slot, draft in zip(slots, drafts, strict=True)]
        results = [logits.cpu().numpy() for logits in self.model.decoder.forward(feeds)]
        if len(feeds) == 1 and len(feeds[0].ids) <= LONGEST_DRAFT + 1:
            self._planner.saw_step(len(feeds[0].ids), time.perf_counter() - started)

        for slot, draft, feed, rows in zip(slots, drafts, feeds, results, strict=True):
            self._verify(slot.generation, draft, rows, feed.states)
            usage = slot.generation.usage
            feed.cache.truncate(usage.prompt_tokens + usage.written_tokens - 1)
            elapsed = time.perf_counter() - slot.added
            if usage.steps == 1:
                usage.prompt_seconds = elapsed
            usage.writing_seconds = elapsed - usage.prompt_seconds

    def _feed(self, slot: _Slot, draft: list[DraftToken]) -> Feed:
        generation, cache = slot.generation, slot.cache
        assert cache is not None
        request, unread = generation.request, generation.ids[len(cache.ids) :]
        fed = [drafted.token for drafted in self._planner.cut(draft, len(unread))]
        drafter = request.drafter or self.drafter
        wants_states = request.observe or (drafter and drafter.reads_states)
        states = torch.empty(len(fed) + 1, self.model.embeddings.shape[1]) if wants_states else None
        return Feed(cache, unread + fed, len(fed) + 1, states)

    def _verify(
        self, generation: Generation, draft: list[DraftToken], rows: np.ndarray, states: torch.Tensor | None
    ) -> None:
        """Sample from each row of logits in turn, for as long as the result is the token that was drafted there."""
        usage, observe = generation.usage, generation.request.observe
        usage.steps += 1
        usage.drafted += len(rows) - 1
        for place, logits in enumerate(rows):
            if states is not None:
                generation.states.append(states[place])
                if observe:
                    observe(states[place, None], torch.from_numpy(logits[None]))
            token = generation.sample(logits)
            right = place < len(draft) and draft[place].token == token
            if place < len(draft):  # the token just past the cut is checked for free, so a cut can grow again
                self._planner.saw_token(draft[place], token)
                usage.checked_at[place + 1] += 1
                usage.right_at[place + 1] += right
            usage.accepted += right and place < len(rows) - 1
            if not right or generation.reason:
                break

    def _draft(self, generation: Generation) -> list[DraftToken]:
        request, drafter = generation.request, generation.request.drafter or self.drafter
        room = request.max_tokens - len(generation.tokens) - 1
        if drafter is None or room < 1 or not self.model.decoder.rolls_back:
            return []
        limit, allowed = min(drafter.longest, room), generation.allowed
        asked = DraftRequest(
            generation.ids, limit, allowed, request.prompt.suffix, request.path, generation.states, self._planner
        )
        draft = drafter.draft(asked)[:limit]
        healed = 0 if allowed is None else 1  # a healed line break is behind the cursor
        useless = self.endings.line if request.one_line else self.endings.answer
        return draft[:healed] + list(takewhile(lambda drafted: drafted.token not in useless, draft[healed:]))

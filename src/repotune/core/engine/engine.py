"""The one decode loop. Completion, evaluation, sampling and serving all run on it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.engine.branches import FedBranch
from repotune.core.engine.caches import CachePool
from repotune.core.engine.drafting import LONGEST_DRAFT, Drafter, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.endings import Endings, TokenChoice
from repotune.core.engine.generation import Generation, Request, never
from repotune.core.engine.jobs import Job, StepBatch, Steps, TokenSequence
from repotune.core.engine.processors import TokenHealing, constrained
from repotune.core.engine.sampler import log_softmax, log_total
from repotune.core.engine.scheduler import MAX_CHUNK_TOKENS, MIN_CHUNK_TOKENS, Scheduler, run_all, run_one
from repotune.core.engine.search import LineSearch
from repotune.core.engine.states import StateDrafter, StateTrace
from repotune.core.model.decoders.protocol import Cache, Feed, Interrupt
from repotune.core.model.decoders.states import StateDecoder, with_states
from repotune.core.model.loading import Model
from repotune.core.prompt.blocks import Block
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.ownership import Owner
from repotune.core.prompt.reading import WHOLE
from repotune.errors import ModelError

DEFAULT_CONTEXT = 4096

_CHUNK_SECONDS = 0.06  # about how long a cancelled request may go on reading its prompt
_FIRST_CHUNK_TOKENS = 2 * MIN_CHUNK_TOKENS
_MAX_BRANCHES = 6  # in one step


@dataclass(frozen=True)
class _Asked:
    """A branch that a step writes, with its draft, of which the first `num_guesses` are fed."""

    generation: Generation
    draft: list[DraftToken]
    num_guesses: int

    @property
    def branch(self) -> FedBranch:
        return FedBranch(self.generation.ids, [drafted.token for drafted in self.draft[: self.num_guesses]])


class Engine:
    """A model with its caches. It computes the steps that a `Scheduler` chooses, for one scheduler at a time.

    The methods that end in `_steps` are work for a job. The other public ones run such work to its end.
    """

    def __init__(
        self,
        model: Model,
        drafter: Drafter | None = None,
        context: int = DEFAULT_CONTEXT,
        cache_megabytes: int = CACHE_MEGABYTES,
        fixed_chunk: int | None = None,
    ) -> None:
        """A prompt is read in chunks that suit the machine's speed, or of `fixed_chunk` for repeatable rounding."""
        self.model = model
        self.tokenizer = model.tokenizer
        self.drafter = drafter
        self.context = min(context, model.decoder.limit)
        self.caches = CachePool(model.decoder, self.context, cache_megabytes)
        self.endings = Endings(model.tokenizer)
        self.reading = WHOLE
        """How completion prompts are built for this engine. Blocks need a decoder that can join, and a trial."""
        self.chunk_tokens = _FIRST_CHUNK_TOKENS
        self._fixed_chunk_tokens = fixed_chunk
        self._planner = DraftPlanner()
        self._planners_by_owner: dict[Owner, DraftPlanner] = defaultdict(DraftPlanner)
        self._has_states = isinstance(model.decoder, StateDecoder)

    @property
    def batch_size(self) -> int:
        return self.caches.size

    @property
    def can_search(self) -> bool:
        return self.model.decoder.rolls_back

    @property
    def can_read_ahead(self) -> bool:
        return self.model.decoder.rolls_back and self.caches.size > 1

    def open(self, request: Request) -> Generation:
        """Check that a request fits the context, and return its generation, which has not begun."""
        if not request.prompt.ids:
            raise ModelError("The prompt is empty. Give the model some text to go on from.")
        room = self.context - len(request.prompt.ids)
        if room < 1:
            raise ModelError(
                f"The prompt has {len(request.prompt.ids)} tokens, and the context holds {self.context} with the "
                "answer. Shorten it."
            )
        needs_states = self._has_states and isinstance(request.drafter or self.drafter, StateDrafter)
        request = replace(request, max_tokens=min(request.max_tokens, room))
        return Generation(request, self.tokenizer, self.endings, trace=StateTrace() if needs_states else None)

    def generate(self, request: Request) -> Generation:
        return self.generate_batch([request])[0]

    def generate_batch(self, requests: Sequence[Request]) -> list[Generation]:
        """Answer as many requests at a time as the caches have room for. A start that prompts share is read once."""
        generations = [self.open(request) for request in requests]
        run_all([self.generate_steps(generation) for generation in generations])
        return generations

    def stream(self, request: Request) -> Iterator[Generation]:
        """Yield the same growing generation after each step. The engine must do nothing else in the meantime."""
        generation = self.open(request)
        job = Job(self.generate_steps(generation))
        scheduler = Scheduler()
        scheduler.add(job)
        scheduler.step()
        while not job.outcome.done():
            yield generation
            scheduler.step()
        job.outcome.result()  # raises the error of a step that failed
        yield generation

    def logits(self, ids: Sequence[int], last: int, blocks: Sequence[Block] = ()) -> np.ndarray:
        """Return what the model predicts after each of the `last` ids, which follow any blocks: [last, vocabulary]."""
        return run_one(self.logits_steps(ids, last, blocks))

    def nll(self, prompt: Prompt, text: str) -> float:
        """Return the negative log-likelihood, in nats, that the answer starts with `text`."""
        targets = prompt.answer_ids(self.tokenizer, text)[: self.context - len(prompt.ids)]
        if not targets:
            return 0.0
        healing = TokenHealing(self.tokenizer, prompt)
        ids = list(prompt.ids)
        total = 0.0
        for position, logits in enumerate(self.logits([*ids, *targets[:-1]], len(targets), prompt.blocks)):
            target = targets[position]
            allowed = healing.allowed(ids)
            logs = log_softmax(constrained(logits, None if allowed is None else [target, *allowed]))
            if position < len(targets) - 1:
                total -= log_total(logs, target)
            else:  # the text is also right if its last token holds a line break too
                total -= log_total(logs, self.endings.equivalent_tokens(target))
                total -= self.endings.line_end_log_probability(None, TokenChoice(target, logs))
            ids.append(target)
        return total

    def generate_steps(
        self,
        generation: Generation,
        after_step: Callable[[Generation], bool | None] = never,
        trace: StateTrace | None = None,
    ) -> Steps[None]:
        """Write a generation to its end, or until `after_step` returns True. A `trace` is given the model's states."""
        generation.trace = trace or generation.trace
        sequence = TokenSequence(self, generation.ids, 1, generation, blocks=generation.request.prompt.blocks)
        while generation.reason is None:
            yield sequence
            if after_step(generation):
                return

    def search_steps(self, search: LineSearch, after_step: Callable[[Generation], bool | None] = never) -> Steps[None]:
        """Search to the end. Once the best line is known, `after_step` is given its branch, and may end the work."""
        start = search.start
        start.usage.cached_tokens = len(start.ids) - 1  # as for a cached prompt, if memory has all of the answer
        sequence = TokenSequence(self, start.ids, 1, start, search, start.request.prompt.blocks)
        while search.needs_model():
            if search.ranked and after_step(search.ranked[0]):
                return
            yield sequence

    def logits_steps(self, ids: Sequence[int], last: int, blocks: Sequence[Block] = ()) -> Steps[np.ndarray]:
        sequence = TokenSequence(self, ids, last, blocks=blocks)
        while sequence.num_unread_tokens:
            yield sequence
        return sequence.logits[0] if len(sequence.logits) == 1 else np.concatenate(sequence.logits)

    def read_ahead_steps(self, ids: Sequence[int], blocks: Sequence[Block] = ()) -> Steps[None]:
        """Read a guess at a later prompt into a cache."""
        sequence = TokenSequence(self, ids, 0, blocks=blocks, is_guess=True)
        while self.can_read_ahead and sequence.num_unread_tokens:
            yield sequence

    def read_block_steps(self, block: Block) -> Steps[None]:
        """Read a block for later prompts."""
        sequence = TokenSequence(self, block.as_read, 0, is_unasked=True)
        is_cached = self.caches.longest_shared(sequence.ids, sequence.owner) == len(sequence.ids)
        while not is_cached and sequence.num_unread_tokens:
            yield sequence

    def run(self, batch: StepBatch) -> None:
        if batch.prefill and batch.prefill.has_blocks_to_join:
            self._join_blocks(batch.prefill, batch)
        elif batch.prefill:
            self._prefill(batch.prefill, batch)
        writing = []
        for sequence in batch.decode:
            if sequence.generation and not sequence.generation.usage.steps:
                sequence.generation.usage.cached_tokens = max(0, sequence.num_cached_tokens - sequence.num_read_tokens)
            if sequence.generation and sequence.max_new_tokens:
                writing.append(sequence)
            elif sequence.generation:  # a warm-up, which ends once its prompt is read
                sequence.generation.reason = "length"
                sequence.generation.usage.prompt_seconds = time.perf_counter() - sequence.created
        if writing:
            self._decode(writing, batch)

    def _join_blocks(self, sequence: TokenSequence, batch: StepBatch) -> None:
        """Add a sequence's next blocks to its cache, until one chunk has been read of those that are not cached."""
        room = self._fixed_chunk_tokens or batch.chunk_tokens
        busy = [cache for cache in batch.busy if cache is not sequence.block_cache]
        sequence.block_cache = None
        for block, num_joined in sequence.blocks_to_join():
            ids = block.as_read
            cache = self.caches.take_for_block(block, busy, sequence.owner)
            unread = ids[len(cache.ids) :]
            sequence.block_cache = cache if len(unread) > room else None
            if chunk := unread[:room]:
                self._read(cache, chunk, 0, batch.interrupt)
                sequence.num_read_tokens += len(chunk)
            room -= len(unread)
            if room < 0:
                return
            self.model.decoder.join(sequence.cache, cache, len(block.context) + num_joined, len(ids))

    def _prefill(self, sequence: TokenSequence, batch: StepBatch) -> None:
        """Read the next chunk of a sequence. Either all of a chunk's logits are needed or none is."""
        sequence.tree.clear()  # it may hold the prompt's end, if that rode along with a step
        start = sequence.num_cached_tokens
        needs_logits = start >= sequence.num_reusable_tokens
        end = len(sequence.ids) if needs_logits else sequence.num_reusable_tokens
        if self.model.decoder.rolls_back:
            end = min(end, start + (self._fixed_chunk_tokens or batch.chunk_tokens))
        logits = self._read(
            sequence.cache, sequence.ids[start:end], end - start if needs_logits else 0, batch.interrupt
        )
        sequence.num_read_tokens += end - start
        if needs_logits:
            sequence.logits.append(logits[:, : self.tokenizer.size])

    def _read(self, cache: Cache | None, chunk: Sequence[int], outputs: int, interrupt: Interrupt | None) -> np.ndarray:
        started = time.perf_counter()
        [logits] = self.model.decoder.forward([Feed(cache, chunk, outputs, interrupt)])
        if not outputs and len(chunk) == self.chunk_tokens:
            self.chunk_tokens = _chunk_tokens_at(len(chunk) / (time.perf_counter() - started))
        return logits

    def _decode(self, writing: list[TokenSequence], batch: StepBatch) -> None:
        """Feed what each cache lacks, with drafts behind it. A token is kept only if the model itself chose it."""
        fed = [self._feed(sequence, batch) for sequence in writing]
        feeds = [feed for feed, _ in fed]
        started = time.perf_counter()
        outputs = self._forward(feeds, any(asked.generation.trace for _, branches in fed for asked in branches))
        if len(feeds) == 1 and len(feeds[0].ids) <= LONGEST_DRAFT + 1:
            self._planner_of(writing[0]).saw_step(len(feeds[0].ids), time.perf_counter() - started)

        for sequence, (feed, branches), (rows, states) in zip(writing, fed, outputs, strict=True):
            sequence.tree.note(feed)
            start = 0
            for asked in branches:
                own = slice(start, start + asked.num_guesses + 1)
                num_written = self._verify(sequence, asked, rows[own], None if states is None else states[own])
                start = own.stop
            if not feed.parents:
                feed.cache.truncate(len(feed.cache.ids) - (feed.outputs - num_written))
            usage = branches[0].generation.usage
            usage.steps += 1
            elapsed = time.perf_counter() - sequence.created
            if usage.steps == 1:
                usage.prompt_seconds = elapsed
            usage.writing_seconds = elapsed - usage.prompt_seconds

    def _planner_of(self, sequence: TokenSequence) -> DraftPlanner:
        """A planner learns from the answers, and its cuts show in a reply's counts. So each owner has one."""
        return self._planner if sequence.owner is None else self._planners_by_owner[sequence.owner]

    def _feed(self, sequence: TokenSequence, batch: StepBatch) -> tuple[Feed, list[_Asked]]:
        """Return the feed of a sequence's likeliest branches, and those branches. They share the room for guesses."""
        assert sequence.cache is not None
        waiting = sequence.waiting()[: _MAX_BRANCHES if self.model.decoder.can_branch else 1]
        num_fed = len(waiting) + max(0, sequence.num_unread_tokens)
        room = LONGEST_DRAFT + 1 - len(waiting)
        branches = []
        for generation in waiting:
            draft = self._draft(sequence, generation) if batch.use_drafts and room else []
            num_guesses = min(room, len(self._planner_of(sequence).cut(draft, num_fed)))
            room -= num_guesses
            branches.append(_Asked(generation, draft, num_guesses))
        wanted = [asked.branch for asked in branches]
        feed, num_branches = sequence.tree.feed(sequence.cache, wanted, sequence.max_length, batch.interrupt)
        return feed, branches[:num_branches]

    def _forward(self, feeds: list[Feed], needs_states: bool) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Return each feed's logits, with its final states if they are needed."""
        if needs_states:
            outputs = with_states(self.model.decoder).forward_with_states(feeds)
            return [(output.logits, output.states) for output in outputs]
        return [(logits, None) for logits in self.model.decoder.forward(feeds)]

    def _verify(self, sequence: TokenSequence, asked: _Asked, rows: np.ndarray, states: np.ndarray | None) -> int:
        """Write from each row of logits for as long as the draft is right. Return the number of rows that were used."""
        generation = asked.generation
        usage = generation.usage
        usage.drafted += asked.num_guesses
        for position, logits in enumerate(rows):
            if generation.trace and states is not None:
                generation.trace.add(states[position], logits)
            children = sequence.advance(generation, logits)
            if position == len(asked.draft):
                break
            # The guess just past the cut is checked for free, so that a cut can grow again.
            drafted = asked.draft[position]
            self._planner_of(sequence).saw_token(drafted, next(iter(children)))
            usage.checked_at[position + 1] += 1
            if drafted.token not in children:
                break
            usage.right_at[position + 1] += 1
            if position < asked.num_guesses:
                usage.accepted += 1
            child = children[drafted.token]
            if child is None:
                break
            generation = child
        return position + 1

    def _draft(self, sequence: TokenSequence, generation: Generation) -> list[DraftToken]:
        request = generation.request
        drafter = request.drafter or self.drafter
        room = request.max_tokens - len(generation.tokens) - 1
        if drafter is None or room < 1 or not self.model.decoder.rolls_back:
            return []
        asked = DraftRequest(
            ids=generation.ids,
            limit=min(drafter.longest, room),
            first=generation.allowed,
            suffix=request.prompt.suffix,
            path=request.path,
            planner=self._planner_of(sequence),
            index=request.index,
        )
        if generation.trace and isinstance(drafter, StateDrafter):
            draft = drafter.draft_from_states(asked, generation.trace.states)
        else:
            draft = drafter.draft(asked)
        num_healed = 0 if asked.first is None else 1  # a healed line break is behind the cursor
        end_tokens = self.endings.line if request.one_line else self.endings.answer
        useful = takewhile(lambda drafted: drafted.token not in end_tokens, draft[num_healed : asked.limit])
        return [*draft[:num_healed], *useful]


def _chunk_tokens_at(tokens_per_second: float) -> int:
    """Return the size of a chunk that takes about `_CHUNK_SECONDS`, as a multiple of the smallest."""
    multiple = round(tokens_per_second * _CHUNK_SECONDS / MIN_CHUNK_TOKENS)
    return min(max(multiple, 1) * MIN_CHUNK_TOKENS, MAX_CHUNK_TOKENS)

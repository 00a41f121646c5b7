"""What the scheduler schedules: jobs, and the token sequences that they have an engine compute.

A job's work is a generator. It yields a sequence to wait for one step of that sequence's engine, and it returns its
result. A completion has one sequence. A next edit has several, one after another.
"""

import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import numpy as np

from repotune.core.engine.branches import FedTree
from repotune.core.engine.caches import CachePool
from repotune.core.engine.generation import Generation
from repotune.core.engine.search import LineSearch
from repotune.core.model.decoders.protocol import Cache, Interrupt
from repotune.core.prompt.blocks import Block, num_tokens_in
from repotune.core.prompt.ownership import Owner, current_owner

T = TypeVar("T")


class Runner(Protocol):
    """The part of an engine that the scheduler sees."""

    caches: CachePool
    chunk_tokens: int
    """The number of prompt tokens that this machine reads in about the time that a key can wait."""

    def run(self, batch: "StepBatch") -> None: ...


@dataclass(eq=False)
class TokenSequence:
    """Tokens for an engine to read into a cache. With a `generation`, the engine then goes on writing."""

    engine: Runner
    ids: Sequence[int]
    num_outputs: int
    """The number of tokens at the end whose logits are needed, so that no cache can stand in for them."""
    generation: Generation | None = None
    search: LineSearch | None = None
    """The search that writes the generation's branches, which leaves the generation itself at its start."""
    blocks: Sequence[Block] = ()
    """The runs at the start of `ids` that are read apart."""
    is_guess: bool = False
    """True for a guess at a later prompt, which nobody waits for."""
    is_unasked: bool = False
    """True for a block that is read ahead, in case a later prompt has it."""
    cache: Cache | None = None
    """The cache that the scheduler has given the sequence. It is None until there is room for one."""
    tree: FedTree = field(default_factory=FedTree)
    block_cache: Cache | None = None
    """The cache of a block that is half read. No other sequence may take it, or two could undo each other for ever."""
    logits: list[np.ndarray] = field(default_factory=list)
    """The outputs of a sequence without a generation, chunk by chunk: [tokens, vocabulary] each."""
    num_read_tokens: int = 0
    """The number of tokens that have been prefilled for this sequence, since no cache had them."""
    created: float = field(default_factory=time.perf_counter)
    owner: Owner = field(default_factory=current_owner.get)

    def __post_init__(self) -> None:
        joined = [token for block in self.blocks for token in block.ids]
        if joined != list(self.ids[: self.num_reusable_tokens][: len(joined)]):
            raise ValueError("the blocks are not the start of the sequence, before its outputs")

    @property
    def num_cached_tokens(self) -> int:
        return len(self.cache.ids) if self.cache else 0

    @property
    def num_reusable_tokens(self) -> int:
        return len(self.ids) - self.num_outputs

    @property
    def num_unread_tokens(self) -> int:
        """The number of tokens left to prefill. A generation's last token is left to its next decode step."""
        end = self.num_reusable_tokens if self.generation else len(self.ids)
        return end - self.num_cached_tokens

    def waiting(self) -> list[Generation]:
        """Return the branches whose next token is wanted, the likeliest first."""
        if self.search:
            return self.search.waiting
        return [self.generation] if self.generation and self.generation.reason is None else []

    def advance(self, branch: Generation, logits: np.ndarray) -> dict[int, Generation | None]:
        """Write a branch's next token. Return what it has become by each token, the greedy one first.

        A token that leads to no waiting branch has None.
        """
        if self.search:
            children = self.search.advance(branch, logits)
            return {child.last_token: child if self.search.is_waiting(child) else None for child in children}
        token = branch.sample(logits)
        return {token: None if branch.reason else branch}

    @property
    def has_blocks_to_join(self) -> bool:
        return self.num_cached_tokens < num_tokens_in(self.blocks)

    def blocks_to_join(self) -> Iterator[tuple[Block, int]]:
        """Yield each block that the cache lacks some of, with the number of its tokens that the cache has."""
        start = 0
        for block in self.blocks:
            if self.num_cached_tokens < start + len(block.ids):
                yield block, self.num_cached_tokens - start
            start += len(block.ids)

    @property
    def max_new_tokens(self) -> int:
        return self.generation.request.max_tokens if self.generation else 0

    @property
    def max_length(self) -> int:
        num_written_tokens = len(self.generation.tokens) if self.generation else 0
        return len(self.ids) - num_written_tokens + self.max_new_tokens

    def give_up_cache(self) -> None:
        """Wait for a cache again. What has been written stays, and what the pool loses meanwhile is read again."""
        self.cache = None
        self.block_cache = None
        self.logits.clear()
        self.tree.clear()


@dataclass(frozen=True)
class StepBatch:
    """What one engine computes in one step."""

    prefill: TokenSequence | None
    """The sequence that has its next chunk read."""
    chunk_tokens: int
    decode: Sequence[TokenSequence]
    """The sequences whose prompts have been read. Each one with a generation gets its next tokens."""
    use_drafts: bool
    busy: Sequence[Cache]
    """The caches that running sequences hold, which a block must not be read into."""
    interrupt: Interrupt | None
    """The signal that ends the step early, if it is of spare work."""


Steps = Generator[TokenSequence | None, None, T]
"""The work of a job. It yields None while it waits for another machine, and is then resumed at the next step."""


class Job(Generic[T]):
    def __init__(self, steps: Steps[T]) -> None:
        """The job belongs to the current owner, on whichever thread it is resumed."""
        self._steps = steps
        self._context = copy_context()
        self.owner = current_owner.get()
        self.sequence: TokenSequence | None = None
        self.is_cancelled = False
        self.outcome: Future[T] = Future()

    def resume(self, error: Exception | None = None) -> None:
        """Run the work up to its next yield. An `error`, or the job's cancellation, is raised inside the work."""
        self.sequence = None  # an ended job may wait long for the garbage collector, and must not hold logits till then
        try:
            if self.is_cancelled:
                self.sequence = self._context.run(self._steps.throw, CancelledError())
            elif error:
                self.sequence = self._context.run(self._steps.throw, error)
            else:
                self.sequence = self._context.run(next, self._steps)
        except StopIteration as returned:
            self.outcome.set_result(returned.value)
        except CancelledError:
            self.outcome.cancel()
        except Exception as raised:
            self.outcome.set_exception(raised)

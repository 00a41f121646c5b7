"""The scheduler decides which jobs run, and what each step computes for them. The engines do the computing."""

import math
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from repotune.core.engine.caches import MAX_RUNNING, CachePool
from repotune.core.engine.drafting import LONGEST_DRAFT
from repotune.core.engine.generation import never
from repotune.core.engine.jobs import Job, Runner, StepBatch, Steps, T, TokenSequence
from repotune.core.model.decoders.protocol import Cache, Interrupt, Interrupted
from repotune.core.prompt.ownership import Owner

MIN_CHUNK_TOKENS = 48
MAX_CHUNK_TOKENS = 1024


class Spare(IntEnum):
    """The kinds of work that nobody waits for, the most useful first. Any request pauses such work."""

    GUESS = 0
    FILE = 1
    TRIAL = 2


# Spare work waits so long after a request, since requests come in bursts.
_QUIET_SECONDS = {Spare.GUESS: 0.015, Spare.FILE: 0.5, Spare.TRIAL: 2.0}


class _SpareKey(NamedTuple):
    kind: Spare
    subject: Hashable = None


class QueueFull(Exception):
    pass


class Scheduler:
    """One thread calls `step`. Any thread may add and cancel jobs, and the jobs may be for several engines.

    An `interactive` scheduler has people waiting: it reads prompts in short chunks, between which the other jobs go
    on writing. Any other reads each prompt whole before it decodes, which is faster for the batch.

    One owner may use every place while no other wants one. Several share the queue and the caches evenly, and take
    turns at reading their prompts.
    """

    def __init__(
        self, interactive: bool = False, max_waiting: float = math.inf, max_running: int = MAX_RUNNING
    ) -> None:
        self.waiting: deque[Job[Any]] = deque()
        self.running: list[Job[Any]] = []
        self._interactive = interactive
        self._max_waiting = max_waiting
        self._max_running = max_running
        self._spare: dict[_SpareKey, Job[Any]] = {}
        self._dropped: list[Job[Any]] = []
        self._interrupt = Interrupt()  # of the latest step of spare work
        self._closed = False
        self._changed = threading.Condition()  # guards the above, and is never held while anything is computed
        self._last_busy = time.monotonic()
        self._last_turn: dict[Owner, float] = defaultdict(float)  # when each was last given a cache or a chunk

    @property
    def is_idle(self) -> bool:
        with self._changed:
            return not (self.running or self.waiting or self._spare)

    @property
    def num_jobs(self) -> int:
        """The number of jobs that run or wait, not counting spare work."""
        with self._changed:
            return len(self.running) + len(self.waiting)

    def add(self, job: Job[Any], replaces: Callable[[Job[Any]], bool] = never) -> None:
        """Queue a job. Spare work pauses at once, and each job that the new one `replaces` is cancelled."""
        with self._changed:
            self._interrupt.set()
            for older in (*self.running, *self.waiting):
                if replaces(older):
                    self.cancel(older)
            if len(self.waiting) >= self._max_waiting:
                self._free_a_place_for(job.owner)
            self.waiting.append(job)
            self._changed.notify()

    def add_urgent(self, job: Job[Any]) -> None:
        """Start a job with the next step, however many others run or wait."""
        with self._changed:
            if self._closed:
                job.outcome.cancel()
            else:
                self.running.append(job)
                self._changed.notify()

    def add_spare(self, job: Job[Any], kind: Spare = Spare.GUESS, subject: Hashable = None) -> None:
        """Keep a job for when there is no other. It takes the place of any other of its kind and subject."""
        with self._changed:
            self._interrupt.set()
            self._drop_spare(_SpareKey(kind, subject))
            self._spare[_SpareKey(kind, subject)] = job
            self._changed.notify()

    def cancel(self, job: Job[Any]) -> None:
        """Cancel a job. A waiting job gives up its place at once, and a running one stops within a step."""
        with self._changed:
            job.is_cancelled = True
            if job in self.waiting:
                self.waiting.remove(job)
                job.resume()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._interrupt.set()
            for key in list(self._spare):
                self._drop_spare(key)
            for job in (*self.running, *self.waiting):
                self.cancel(job)
            self._changed.notify()

    def wait_for_work(self) -> bool:
        """Block until there is a step to take. Return False once the scheduler is closed and its jobs have ended."""
        with self._changed:
            while not (self.running or self.waiting or self._closed):
                quiet_seconds = min((_QUIET_SECONDS[key.kind] for key in self._spare), default=None)
                seconds = None if quiet_seconds is None else self._last_busy + quiet_seconds - time.monotonic()
                if seconds is not None and seconds <= 0:
                    break
                self._changed.wait(seconds)
            return bool(self.running) or not self._closed

    def step(self) -> None:
        """Start the jobs that there is room for, and take a step of all that run, or else of one spare job."""
        with self._changed:
            self._start_waiting_jobs()
            spare_jobs = [self._spare[key] for key in sorted(self._spare, key=lambda key: key.kind)]
            interrupt = None if self.running else Interrupt()
            self._interrupt = interrupt or self._interrupt
            jobs = list(self.running) or spare_jobs[:1]
            dropped = self._dropped
            self._dropped = []
        self._resume([job for job in dropped if not job.outcome.done()])
        for paused in spare_jobs:
            if paused.sequence and paused not in jobs:
                paused.sequence.give_up_cache()

        self._resume([job for job in jobs if job.sequence is None or job.is_cancelled])
        for engine, own_jobs in _by_engine(jobs).items():
            try:
                engine.run(self._schedule(engine, [job.sequence for job in own_jobs if job.sequence], interrupt))
            except Interrupted:
                pass
            except Exception as error:  # the caches of these jobs can no longer be trusted to match them
                self._resume(own_jobs, error)
            else:
                self._resume(own_jobs)
        if interrupt is None:
            self._last_busy = time.monotonic()

    def _drop_spare(self, key: _SpareKey) -> None:
        """The job is left to the next step, since only the stepping thread may run the code that ends it."""
        job = self._spare.pop(key, None)
        if job:
            job.is_cancelled = True
            self._dropped.append(job)

    def _free_a_place_for(self, owner: Owner) -> None:
        """Refuse the newest job of whoever has most of the queue. That may be the job which is about to be added."""
        num_waiting = Counter(job.owner for job in self.waiting)
        newest = max(reversed(self.waiting), key=lambda job: num_waiting[job.owner])
        if num_waiting[newest.owner] <= num_waiting[owner] + 1:
            raise QueueFull
        self.waiting.remove(newest)
        newest.resume(QueueFull())

    def _start_waiting_jobs(self) -> None:
        """An owner who is short of an even share starts at once, since the others' jobs may take long to end."""
        with self._changed:
            while self.waiting:
                num_running = Counter(job.owner for job in self.running)
                job = self.waiting[0]
                if self._interactive:  # any other has one owner, and may have thousands of jobs
                    job = min(self.waiting, key=lambda job: num_running[job.owner])
                even_share = max(1, self._max_running // len({job.owner, *num_running}))
                if len(self.running) >= self._max_running and num_running[job.owner] >= even_share:
                    return
                self.waiting.remove(job)
                self.running.append(job)

    def _resume(self, jobs: Sequence[Job[Any]], error: Exception | None = None) -> None:
        for job in jobs:
            job.resume(error)
            if job.outcome.done():
                with self._changed:
                    self.running = [other for other in self.running if other is not job]
                    self._spare = {key: other for key, other in self._spare.items() if other is not job}

    def _schedule(self, engine: Runner, sequences: list[TokenSequence], interrupt: Interrupt | None) -> StepBatch:
        """Choose one chunk of one prompt, and the sequences that decode beside it."""
        # A job's next sequence goes behind those of the other jobs, so that a job of many sequences takes turns.
        sequences.sort(key=lambda sequence: sequence.created)
        is_alone = len(sequences) == 1
        self._admit(engine.caches, sequences, is_alone)
        admitted = [sequence for sequence in sequences if sequence.cache]
        reading = [sequence for sequence in admitted if self._needs_prefill(sequence, is_alone)]
        ready = [sequence for sequence in admitted if sequence not in reading]
        prefill = min(reading, key=lambda sequence: self._last_turn[sequence.owner], default=None)
        if prefill:
            self._last_turn[prefill.owner] = time.perf_counter()
        busy = _busy_caches(sequences)
        if not self._interactive:
            decode = [] if prefill else ready
            use_drafts = len(decode) == 1  # a batch for scoring is wide already, so drafts cost it more than they save
            return StepBatch(prefill, MAX_CHUNK_TOKENS, decode, use_drafts, busy, interrupt)
        # Spare work is read in half chunks, since a key has to wait for one layer of the chunk that is under way.
        chunk_tokens = engine.chunk_tokens // 2 if interrupt else engine.chunk_tokens
        return StepBatch(prefill, chunk_tokens, ready, True, busy, interrupt)

    def _admit(self, caches: CachePool, sequences: list[TokenSequence], is_alone: bool) -> None:
        """Give out caches, first to the owners who hold the fewest.

        Only one long prompt of an owner's is read at a time, so that the next can share its start.
        """
        num_held = Counter(sequence.owner for sequence in sequences if sequence.cache)
        without_cache = [sequence for sequence in sequences if not sequence.cache]
        without_cache.sort(key=lambda sequence: (num_held[sequence.owner], self._last_turn[sequence.owner]))
        for sequence in without_cache:
            owner = sequence.owner
            admitted = [other for other in sequences if other.cache and other.owner == owner]
            if any(self._needs_prefill(other, is_alone) for other in admitted):
                if not self._interactive:
                    return
                num_cached_tokens = caches.longest_shared(sequence.ids, owner, sequence.blocks)
                if sequence.num_unread_tokens - num_cached_tokens > MIN_CHUNK_TOKENS:
                    continue
            if not _make_room(sequence, caches, sequences):
                return
            _give_cache(sequence, caches, _busy_caches(sequences))
            self._last_turn[owner] = time.perf_counter()

    def _needs_prefill(self, sequence: TokenSequence, is_alone: bool) -> bool:
        """A prompt's short remainder rides along with its first decode step, which saves a pass over the weights."""
        if not sequence.max_new_tokens:
            riding_tokens = 0
        elif is_alone:
            riding_tokens = LONGEST_DRAFT
        else:
            riding_tokens = MIN_CHUNK_TOKENS if self._interactive else 0
        return sequence.has_blocks_to_join or sequence.num_unread_tokens > riding_tokens


def _by_engine(jobs: Sequence[Job[Any]]) -> dict[Runner, list[Job[Any]]]:
    by_engine: dict[Runner, list[Job[Any]]] = defaultdict(list)
    for job in jobs:
        if job.sequence:
            by_engine[job.sequence.engine].append(job)
    return by_engine


def _busy_caches(sequences: list[TokenSequence]) -> list[Cache]:
    return [cache for sequence in sequences for cache in (sequence.cache, sequence.block_cache) if cache]


def _make_room(sequence: TokenSequence, caches: CachePool, sequences: list[TokenSequence]) -> bool:
    """Return whether a sequence fits, after any owner with more than an even share has given up its newest caches."""
    while not caches.has_room(
        sequence.max_length, [other.cache for other in sequences if other.cache], sequence.blocks
    ):
        holders = [other for other in sequences if other.cache]
        num_held = Counter(holder.owner for holder in holders)
        newest = max(reversed(holders), key=lambda holder: num_held[holder.owner])
        if num_held[newest.owner] <= num_held[sequence.owner] + 1:
            return False
        newest.give_up_cache()
    return True


def _give_cache(sequence: TokenSequence, caches: CachePool, busy: list[Cache]) -> None:
    take = caches.take_for_guess if sequence.is_guess else partial(caches.take, is_unasked=sequence.is_unasked)
    reusable_ids = sequence.ids[: sequence.num_reusable_tokens]
    sequence.cache = take(reusable_ids, sequence.max_length, busy, sequence.owner, sequence.blocks)


def run_all(works: Sequence[Steps[T]]) -> list[T]:
    """Run some works to their ends on this thread, as many at a time as there is room for. Return their results."""
    scheduler = Scheduler()
    jobs = [Job(steps) for steps in works]
    for job in jobs:
        scheduler.add(job)
    results = []
    for job in jobs:
        while not job.outcome.done():
            scheduler.step()
        results.append(job.outcome.result())
    return results


def run_one(steps: Steps[T]) -> T:
    return run_all([steps])[0]

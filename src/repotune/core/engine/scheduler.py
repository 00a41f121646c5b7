"""The scheduler decides which jobs run, and what each step computes for them. The engines do the computing."""

import math
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from repotune.core.engine.caches import MAX_RUNNING, CachePool
from repotune.core.engine.drafting import LONGEST_DRAFT
from repotune.core.engine.generation import never
from repotune.core.engine.jobs import Job, Runner, StepBatch, Steps, T, TokenSequence
from repotune.core.model.decoders.protocol import Cache
from repotune.core.prompt.ownership import Owner

MIN_CHUNK_TOKENS = 48
MAX_CHUNK_TOKENS = 1024

_QUIET_SECONDS = 0.015  # before spare work, since requests come in bursts and each would wait for one of its steps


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
        self._waiting_spare: Job[Any] | None = None
        self._running_spare: Job[Any] | None = None
        self._closed = False
        self._changed = threading.Condition()  # guards the above, and is never held while anything is computed
        self._last_turn: dict[Owner, float] = defaultdict(float)  # when each was last given a cache or a chunk

    @property
    def is_idle(self) -> bool:
        with self._changed:
            return not (self.running or self.waiting or self._waiting_spare)

    @property
    def num_jobs(self) -> int:
        """The number of jobs that run or wait, not counting spare work."""
        with self._changed:
            return len([job for job in (*self.running, *self.waiting) if job is not self._running_spare])

    def add(self, job: Job[Any], replaces: Callable[[Job[Any]], bool] = never) -> None:
        """Queue a job. Spare work that is under way is cancelled, and so is each job that the new one `replaces`."""
        with self._changed:
            for older in (*self.running, *self.waiting):
                if older is self._running_spare or replaces(older):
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

    def add_spare(self, job: Job[Any]) -> None:
        """Keep a job for when there is no other. It takes the place of any spare job that has not begun."""
        with self._changed:
            self._waiting_spare = job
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
            for job in (*self.running, *self.waiting):
                self.cancel(job)
            self._changed.notify()

    def wait_for_work(self) -> bool:
        """Block until there is a step to take. Return False once the scheduler is closed and its jobs have ended."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self.is_idle)
            if self.running:
                return True
            was_disturbed = self._changed.wait_for(lambda: self._closed or self.waiting, _QUIET_SECONDS)
            if self._waiting_spare and not (was_disturbed or self.running):
                self.running.append(self._waiting_spare)
                self._running_spare = self._waiting_spare
                self._waiting_spare = None
            return bool(self.running) or not self._closed

    def step(self) -> None:
        """Start the jobs that there is room for. Then, for each engine: schedule, run, and resume its jobs."""
        self._start_waiting_jobs()
        self._resume([job for job in self.running if job.sequence is None])
        self._resume([job for job in self.running if job.is_cancelled])
        for engine, jobs in self._jobs_by_engine().items():
            try:
                engine.run(self._schedule(engine, [job.sequence for job in jobs if job.sequence]))
            except Exception as error:  # the caches of these jobs can no longer be trusted to match them
                self._resume(jobs, error)
            else:
                self._resume(jobs)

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
                    self.running.remove(job)
                    if job is self._running_spare:
                        self._running_spare = None

    def _jobs_by_engine(self) -> dict[Runner, list[Job[Any]]]:
        jobs: dict[Runner, list[Job[Any]]] = defaultdict(list)
        for job in self.running:
            if job.sequence:
                jobs[job.sequence.engine].append(job)
        return jobs

    def _schedule(self, engine: Runner, sequences: list[TokenSequence]) -> StepBatch:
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
        if not self._interactive:
            decode = [] if prefill else ready
            # A batch for scoring is wide already, so drafts would cost it more than they save.
            return StepBatch(prefill, MAX_CHUNK_TOKENS, decode, use_drafts=len(decode) == 1)
        # A guess is read in half chunks, since every key has to wait for the chunk that is under way.
        chunk_tokens = engine.chunk_tokens // 2 if prefill and prefill.is_guess else engine.chunk_tokens
        return StepBatch(prefill, chunk_tokens, ready, use_drafts=True)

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
                if sequence.num_unread_tokens - caches.longest_shared(sequence.ids, owner) > MIN_CHUNK_TOKENS:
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
        return sequence.num_unread_tokens > riding_tokens


def _busy_caches(sequences: list[TokenSequence]) -> list[Cache]:
    return [sequence.cache for sequence in sequences if sequence.cache]


def _make_room(sequence: TokenSequence, caches: CachePool, sequences: list[TokenSequence]) -> bool:
    """Return whether a sequence fits, after any owner with more than an even share has given up its newest caches."""
    while not caches.has_room(sequence.max_length, _busy_caches(sequences)):
        holders = [other for other in sequences if other.cache]
        num_held = Counter(holder.owner for holder in holders)
        newest = max(reversed(holders), key=lambda holder: num_held[holder.owner])
        if num_held[newest.owner] <= num_held[sequence.owner] + 1:
            return False
        newest.give_up_cache()
    return True


def _give_cache(sequence: TokenSequence, caches: CachePool, busy: list[Cache]) -> None:
    if sequence.is_guess:
        sequence.cache = caches.take_for_guess(sequence.ids, busy, sequence.owner)
    else:
        reusable_ids = sequence.ids[: sequence.num_reusable_tokens]
        sequence.cache = caches.take(reusable_ids, sequence.max_length, busy, sequence.owner)
    if sequence.generation and not sequence.generation.tokens:
        sequence.generation.usage.cached_tokens = sequence.num_cached_tokens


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

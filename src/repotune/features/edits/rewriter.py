"""The next edit from a model that has learned edits, which rewrites the region of an edit context."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from rapidfuzz.distance import Postfix, Prefix

from repotune.core.engine.completer import Completer, Completion
from repotune.core.engine.drafting import DraftRequest, DraftToken
from repotune.core.engine.generation import Generation, Request, Usage
from repotune.core.engine.jobs import Steps
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.sampler import log_softmax
from repotune.core.engine.scheduler import run_one
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.families import stop_ids
from repotune.features.edits.changes import EditContext
from repotune.features.edits.prompt import EditBuilder, EditPrompt
from repotune.features.edits.replays import replays

LEAST_CONFIDENCE = 0.01

_MAX_CONFIDENCE = 1 - 1e-9
_REGION_LINES = (12, 6, 3, 1, 0)  # on each side of the cursor; the most that fit are rewritten
_MAX_MATCH_TOKENS = 12
_MIN_MATCH_TOKENS = 3  # by which a rewrite is taken to have met the region again
_MAX_REPLAYS = 3
_SCORED_TAIL_TOKENS = 4  # after the stretch in which a replay differs
_REPLAY_CREDIT = 12.0  # in log odds; a briefly trained model leans far too much towards copying


@dataclass(frozen=True)
class _Candidate:
    text: str
    log_odds: float
    """The model's log odds of this text against the unchanged region."""
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class _Departure:
    """The place in the unchanged answer where the model most wants another token, and that token."""

    position: int
    token: int
    log_odds: float


class RegionDrafter:
    """A drafter of the region's present text, from where the rewrite has met it again. In a change, lookup drafts."""

    longest = 64

    def __init__(self, region: Sequence[int], answer_start: int) -> None:
        self._region = np.array(region)
        self._answer_start = answer_start
        self._lookup = LookupDrafter()

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        written = request.ids[self._answer_start :]
        recent = written[-_MAX_MATCH_TOKENS:][::-1]
        places = np.arange(len(self._region))
        behind = places[:, None] - np.arange(len(recent))  # [places, recent]
        is_equal = (self._region[behind.clip(0)] == recent) & (behind >= 0)
        match_lengths = np.logical_and.accumulate(is_equal, 1).sum(1)
        if match_lengths.max() < _MIN_MATCH_TOKENS:
            return self._lookup.draft(request)
        # The longest match wins, and among equals the one nearest to where the rewrite has got.
        place = int(np.lexsort((abs(places - len(written)), -match_lengths))[0])
        draft = []
        for depth, token in enumerate(self._region[place + 1 : place + 1 + request.limit].tolist()):
            length = min(_MAX_MATCH_TOKENS, int(match_lengths[place]) + depth)
            draft.append(DraftToken(token, kind=("region", length // 4), prior=1 - 2 / length**2))
        return draft


class Rewriter:
    """Greedy decoding would nearly always copy, since the chance of a change is spread over many places.

    So candidates are weighed against leaving the region as it is, by the model's odds. Some are the recent edits made
    again by rule. One is the model's own, written from the place where it most wants to leave the present text.
    """

    def __init__(self, completer: Completer) -> None:
        """The rewriter shares the completer's engine and lengths."""
        self.engine = completer.engine
        self.builder = EditBuilder(completer.builder)
        self._end = self.builder.markers.end
        self._stray_ends = sorted(stop_ids(self.engine.tokenizer) - {self._end})  # they end an answer, but mean nothing

    def rewrite(self, context: EditContext, threshold: float) -> Completion:
        """Return the whole region as it should read. It is unchanged if there is nothing to suggest."""
        return run_one(self.rewrite_steps(context, threshold))

    def rewrite_steps(self, context: EditContext, threshold: float) -> Steps[Completion]:
        narrowed = self._largest_that_fits(context)
        if narrowed is None or not narrowed.region:
            return Completion(context.region)
        min_confidence = min(max(threshold, LEAST_CONFIDENCE), _MAX_CONFIDENCE)
        best = yield from self._best_candidate(narrowed, math.log(min_confidence / (1 - min_confidence)))
        if best is None:
            return Completion(context.region)
        confidence = 1 / (1 + math.exp(-best.log_odds))
        return Completion(context.with_part(narrowed, best.text), confidence, usage=best.usage)

    def _largest_that_fits(self, context: EditContext) -> EditContext | None:
        is_short = context.region.count("\n") <= 2 * _REGION_LINES[0] + 1
        if is_short and self.builder.fits(context):
            return context
        for num_lines in _REGION_LINES:
            narrowed = context.narrowed(num_lines, num_lines)
            if self.builder.fits(narrowed):
                return narrowed
        return None

    def _best_candidate(self, context: EditContext, min_log_odds: float) -> Steps[_Candidate | None]:
        prompt = self.builder.prompt(context)
        copy_logs, departure = yield from self._score_unchanged(prompt)
        best = None
        for replay in replays(context.history, context.region)[:_MAX_REPLAYS]:
            model_log_odds = yield from self._log_odds(prompt, copy_logs, replay.text)
            log_odds = model_log_odds + _REPLAY_CREDIT + replay.odds
            if log_odds >= min_log_odds:
                best = _Candidate(replay.text, log_odds)
                min_log_odds = log_odds
                break  # among replays, their order is a better guide than their odds
        own = yield from self._write_own(prompt, departure, min_log_odds)
        # A tokenizer that normalises would change text that the model only copied.
        is_faithful = self.engine.tokenizer.decode(prompt.unchanged[:-1]) == prompt.lead + context.region
        if own and is_faithful and own.text.split() != context.region.split():
            return own
        return best

    def _score_unchanged(self, prompt: EditPrompt) -> Steps[tuple[np.ndarray, _Departure]]:
        """Return the log-probability of each token of the unchanged answer, and the likeliest departure from it."""
        logs = yield from self._log_probabilities(prompt, prompt.unchanged, 0)
        positions = np.arange(len(prompt.unchanged))
        copy_logs = logs[positions, prompt.unchanged]
        logs[positions, prompt.unchanged] = -np.inf
        logs[:, self._stray_ends] = -np.inf
        rivals = logs.argmax(-1)
        log_odds = np.where(positions < prompt.given, -np.inf, logs[positions, rivals] - copy_logs)
        position = int(log_odds.argmax())
        return copy_logs, _Departure(position, int(rivals[position]), float(log_odds[position]))

    def _log_odds(self, prompt: EditPrompt, copy_logs: np.ndarray, text: str) -> Steps[float]:
        """Weigh `text` against the unchanged region. Only where they differ is read, and a little of what follows."""
        answer = self.builder.answer(prompt, text)
        start = Prefix.similarity(answer, prompt.unchanged)
        num_shared_at_end = Postfix.similarity(answer[start:], prompt.unchanged[start:])
        num_skipped = max(0, num_shared_at_end - _SCORED_TAIL_TOKENS)
        answer = answer[: len(answer) - num_skipped]
        if start >= len(answer) or len(prompt.ids) + len(answer) > self.engine.context:
            return -math.inf
        logs = yield from self._log_probabilities(prompt, answer, start)
        changed = logs[np.arange(len(logs)), answer[start:]].sum()
        unchanged = copy_logs[start : len(copy_logs) - num_skipped].sum()
        return float(changed - unchanged)

    def _write_own(self, prompt: EditPrompt, departure: _Departure, min_log_odds: float) -> Steps[_Candidate | None]:
        """Write on from a departure. Give up as soon as the odds fall too low, and if the answer does not end."""
        if departure.log_odds < min_log_odds:
            return None
        copied = prompt.unchanged[: departure.position]
        if departure.token == self._end:
            return self._candidate(prompt, copied, departure.log_odds, Usage())

        def log_odds(generation: Generation) -> float:
            return departure.log_odds + math.log(max(generation.probability(len(generation.text)), 1e-300))

        request = Request(
            Prompt((*prompt.ids, *copied, departure.token)),
            len(prompt.unchanged) - departure.position + self.builder.region_tokens // 2,
            is_done=lambda generation: log_odds(generation) < min_log_odds,
            drafter=RegionDrafter(prompt.unchanged, len(prompt.ids)),
        )
        generation = self.engine.open(request)
        yield from self.engine.generate_steps(generation)
        if generation.end_token != self._end or log_odds(generation) < min_log_odds:
            return None
        answer = [*copied, departure.token, *generation.tokens]
        return self._candidate(prompt, answer, log_odds(generation), generation.usage)

    def _candidate(self, prompt: EditPrompt, answer: Sequence[int], log_odds: float, usage: Usage) -> _Candidate | None:
        """Return an answer as a candidate, unless it has lost its lead, or ends within a line or a character."""
        text = self.engine.tokenizer.decode(answer)
        present = self.engine.tokenizer.decode(prompt.unchanged[:-1])
        has_broken_character = text.count("\ufffd") > present.count("\ufffd")
        if has_broken_character or not text.startswith(prompt.lead) or not text.endswith("\n"):
            return None
        return _Candidate(text.removeprefix(prompt.lead), log_odds, usage)

    def _log_probabilities(self, prompt: EditPrompt, answer: Sequence[int], start: int) -> Steps[np.ndarray]:
        """Return what the model predicts for each token of `answer` from `start` on: [tokens, vocabulary]."""
        logits = yield from self.engine.logits_steps([*prompt.ids, *answer[:-1]], len(answer) - start)
        return np.stack([log_softmax(row) for row in logits])

"""An edit context in, its region rewritten out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from rapidfuzz.distance import Postfix, Prefix

from repotune.core.engine.completer import Completer, Completion
from repotune.core.engine.drafting import DraftRequest, DraftToken
from repotune.core.engine.generation import Generation, Request, Usage, never
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.families import stop_ids
from repotune.core.runs.opening import OpenModel
from repotune.errors import ModelError
from repotune.features.edits.changes import EditContext
from repotune.features.edits.prompt import EditBuilder, EditPrompt
from repotune.features.edits.replays import replays

LEAST_CONFIDENCE = 0.01

_LINES = (12, 6, 3, 1, 0)  # on each side of the cursor; the most that fit are rewritten
_LONGEST_MATCH, _FOUND_AGAIN = 12, 3
_MOST_REPLAYS, _TAIL = 3, 4
_REPLAY_CREDIT = 12.0  # in log odds; a briefly trained model leans far too much towards copying


@dataclass(frozen=True)
class _Candidate:
    text: str
    odds: float
    """Their logarithm."""
    usage: Usage = field(default_factory=Usage)


class RegionDrafter:
    """The region's present text, from where the rewrite has met it again. Within a change, lookup drafts."""

    longest, reads_states = 64, False

    def __init__(self, region: Sequence[int], answer_start: int) -> None:
        self._region, self._start, self._lookup = np.array(region), answer_start, LookupDrafter()

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        written, places = request.ids[self._start :], np.arange(len(self._region))
        recent = written[: -_LONGEST_MATCH - 1 : -1]
        behind = places[:, None] - np.arange(len(recent))
        matched = np.logical_and.accumulate((self._region[behind.clip(0)] == recent) & (behind >= 0), 1).sum(1)
        if matched.max() < _FOUND_AGAIN:
            return self._lookup.draft(request)
        place = int(np.lexsort((abs(places - len(written)), -matched))[0])
        following = self._region[place + 1 : place + 1 + request.limit].tolist()
        lengths = (min(_LONGEST_MATCH, int(matched[place]) + number) for number in range(len(following)))
        return [
            DraftToken(token, ("region", n // 4), 1 - 2 / n**2) for token, n in zip(following, lengths, strict=True)
        ]


class Rewriter:
    """Greedy decoding would nearly always copy, since the chance of a change is spread over many places.

    So candidates are weighed against leaving the region as it is, by the model's odds. Some are the recent edits made
    again by rule. One is the model's own, written from the place where it most wants to leave the present text.
    """

    def __init__(self, completer: Completer) -> None:
        """It shares the completer's engine and lengths."""
        self.engine, self.builder = completer.engine, EditBuilder(completer.builder)
        self._end = self.builder.markers.end
        self._stray = sorted(stop_ids(self.engine.tokenizer) - {self._end})  # they end an answer, but mean nothing

    def rewrite(self, context: EditContext, threshold: float, cancelled: Callable[[], bool] = never) -> Completion:
        """The text is the whole region, which is unchanged where there is nothing to suggest."""
        whole = [context] * (context.region.count("\n") <= 2 * _LINES[0] + 1)
        asked = next(filter(self.builder.fits, [*whole, *(context.narrowed(n, n) for n in _LINES)]), None)
        least = min(max(threshold, LEAST_CONFIDENCE), 1 - 1e-9)
        best = self._best(asked, math.log(least / (1 - least)), cancelled) if asked and asked.region else None
        if asked is None or best is None or cancelled():
            return Completion(context.region, reason="cancelled" if cancelled() else "stop")
        text = context.text[context.start : asked.start] + best.text + context.text[asked.end : context.end]
        return Completion(text, 1 / (1 + math.exp(-best.odds)), usage=best.usage)

    def _best(self, context: EditContext, least: float, cancelled: Callable[[], bool]) -> _Candidate | None:
        prompt, best = self.builder.prompt(context), None
        self.engine.generate(Request(Prompt(prompt.ids), 0, cancelled=cancelled))
        if cancelled():
            return None
        copying, others, chances = self._read_unchanged(prompt)
        for replay in replays(context.history, context.region)[:_MOST_REPLAYS]:
            credit = _REPLAY_CREDIT + replay.odds
            if not cancelled() and (odds := self._odds(prompt, copying, replay.text) + credit) >= least:
                best, least = _Candidate(replay.text, odds), odds
                break  # among replays, their order is a better guide than their odds
        turns = np.where(np.arange(len(copying)) < prompt.given, -np.inf, chances - copying)
        place = int(turns.argmax())
        own = self._write(prompt, place, int(others[place]), float(turns[place]), least, cancelled)
        # A tokenizer that normalises would change text that the model only copied.
        faithful = self.engine.tokenizer.decode(prompt.unchanged[:-1]) == prompt.lead + context.region
        return own if own and faithful and own.text.split() != context.region.split() else best

    def _read_unchanged(self, prompt: EditPrompt) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In one pass, for each token: its log-probability, the likeliest other token, and that one's."""
        logs, places = self._log_probabilities(prompt, prompt.unchanged, 0), np.arange(len(prompt.unchanged))
        copying = logs[places, prompt.unchanged]
        logs[places, prompt.unchanged], logs[:, self._stray] = -np.inf, -np.inf
        others = logs.argmax(-1)
        return copying, others, logs[places, others]

    def _odds(self, prompt: EditPrompt, copying: np.ndarray, text: str) -> float:
        """Only the stretch in which the two answers differ is read, and a little of what follows it."""
        answer = self.builder.answer(prompt, text)
        start = Prefix.similarity(answer, prompt.unchanged)
        alike = max(0, Postfix.similarity(answer[start:], prompt.unchanged[start:]) - _TAIL)
        answer = answer[: len(answer) - alike]
        if start >= len(answer) or len(prompt.ids) + len(answer) > self.engine.context:
            return -math.inf
        own = self._log_probabilities(prompt, answer, start)[np.arange(len(answer) - start), answer[start:]]
        return float(own.sum() - copying[start : len(copying) - alike].sum())

    def _write(
        self, prompt: EditPrompt, place: int, token: int, odds: float, least: float, cancelled: Callable[[], bool]
    ) -> _Candidate | None:
        """None as soon as its odds fall below `least`, and if it does not end."""

        def so_far(generation: Generation) -> float:
            return odds + math.log(max(generation.probability(len(generation.text)), 1e-300))

        tokenizer, answer, usage = self.engine.tokenizer, list(prompt.unchanged[:place]), Usage()
        if odds >= least and token != self._end:
            request = Request(
                Prompt((*prompt.ids, *answer, token)),
                len(prompt.unchanged) - place + self.builder.region_tokens // 2,
                is_done=lambda generation: so_far(generation) < least,
                cancelled=cancelled,
                drafter=RegionDrafter(prompt.unchanged, len(prompt.ids)),
            )
            if (written := self.engine.generate(request)).end_token != self._end:
                return None
            answer, odds, usage = [*answer, token, *written.tokens], so_far(written), written.usage
        text, present = tokenizer.decode(answer), tokenizer.decode(prompt.unchanged[:-1])
        whole = text.startswith(prompt.lead) and text.endswith("\n") and text.count("\ufffd") <= present.count("\ufffd")
        return _Candidate(text.removeprefix(prompt.lead), odds, usage) if odds >= least and whole else None

    def _log_probabilities(self, prompt: EditPrompt, answer: Sequence[int], start: int) -> np.ndarray:
        logits = self.engine.logits([*prompt.ids, *answer[:-1]], len(answer) - start)
        return torch.from_numpy(logits).log_softmax(-1).numpy()


def rewriter_for(model: OpenModel) -> Rewriter:
    if model.run and model.run.learned_edits and not model.knows_edits:
        raise ModelError(f"{model.name} serves its base, since tuning did not help. For edits, name {model.run.model}.")
    return Rewriter(model.completer)

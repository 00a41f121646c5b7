"""All that one pass over a replayed line says of a model, and paired differences between two models."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from headline import in_nats, in_points

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer, Options
from repotune.evaluate.cursors import right_by_cursor
from repotune.evaluate.keyboard import WANTED_SHARE_RIGHT, TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.scoring import MAX_TOKENS
from repotune.evaluate.verdict import Interval, bootstrap

THRESHOLDS = [step / 100 for step in range(30, 96)]
TOKEN_KINDS = ("a name's start", "a name's rest", "in a string", "signs and spaces")


@dataclass(frozen=True)
class LineScore:
    commit: str
    nats: float
    tokens: int
    share_exact: float
    nats_by_kind: dict[str, float]
    characters: int
    typing: list[tuple[int, int, int]]
    """For each of the `THRESHOLDS`, the characters saved, and the suggestions that were shown and that were right."""


def score_line(completer: Completer, line: Hole) -> LineScore:
    line_pass = LinePass.over(completer, line)
    cursors = right_by_cursor(completer, line, Options(MAX_TOKENS, "line"), line_pass)
    pieces = [completer.engine.tokenizer.decode([token]) for token in line_pass.tokens]
    nats_by_kind = dict.fromkeys(TOKEN_KINDS, 0.0)
    for kind, prediction in zip(_kinds_of(pieces), line_pass.predictions(), strict=False):
        nats_by_kind[kind] += prediction.nll
    typed = TypedLine.of(line_pass)
    replays = [replay_typing([typed], threshold) for threshold in THRESHOLDS]
    typing = [(replay.characters_saved, replay.shown, replay.shown_right) for replay in replays]
    share_exact = fmean(cursors.values()) if cursors else 0.0
    return LineScore(line.commit, line_pass.loss(), len(pieces) + 1, share_exact, nats_by_kind, len(typed.text), typing)


def _kinds_of(pieces: Sequence[str]) -> Iterator[str]:
    before = ""
    for piece in pieces:
        quotes = Counter(re.findall(r"[\"`]", before))
        if not re.search(r"\w", piece):
            yield "signs and spaces"
        elif any(count % 2 for count in quotes.values()):
            yield "in a string"
        else:
            yield "a name's rest" if re.fullmatch(r"\w\w", before[-1:] + piece[0]) else "a name's start"
        before += piece


def describe(scores: Sequence[LineScore]) -> str:
    loss = sum(score.nats for score in scores) / sum(score.tokens for score in scores)
    saved = sum(_characters_saved(scores)) / sum(score.characters for score in scores)
    return f"loss {loss:.3f}, exact match {fmean(score.share_exact for score in scores):.1%}, {saved:.1%} saved"


def difference(ours: Sequence[LineScore], theirs: Sequence[LineScore]) -> str:
    """Return ours less theirs, with 95% intervals over commits."""
    commits = [score.commit for score in ours]
    tokens_per_line = fmean(score.tokens for score in ours)
    characters_per_line = fmean(score.characters for score in ours)

    def paired(our_values: Sequence[float], their_values: Sequence[float], per: float = 1) -> Interval:
        return bootstrap([(our - their) / per for our, their in zip(our_values, their_values, strict=True)], commits)

    loss = paired([score.nats for score in ours], [score.nats for score in theirs], tokens_per_line)
    exact = paired([score.share_exact for score in ours], [score.share_exact for score in theirs])
    saved = paired(_characters_saved(ours), _characters_saved(theirs), characters_per_line)
    return f"loss {in_nats(loss)}, exact match {in_points(exact)}, characters saved {in_points(saved)}"


def difference_by_kind(ours: Sequence[LineScore], theirs: Sequence[LineScore]) -> str:
    """Return each kind of token's part in the change of the loss."""
    num_tokens = sum(score.tokens for score in ours)
    pairs = list(zip(ours, theirs, strict=True))
    changes = {
        kind: sum(our.nats_by_kind[kind] - their.nats_by_kind[kind] for our, their in pairs) for kind in TOKEN_KINDS
    }
    return ", ".join(f"{kind} {change / num_tokens:+.3f}" for kind, change in changes.items())


def _characters_saved(scores: Sequence[LineScore]) -> list[int]:
    """Return each line's saving at the threshold whose share of right suggestions is nearest to the usual aim."""

    def distance(number: int) -> float:
        shown = sum(score.typing[number][1] for score in scores)
        right = sum(score.typing[number][2] for score in scores)
        return abs(right / max(1, shown) - WANTED_SHARE_RIGHT)

    nearest = min(range(len(THRESHOLDS)), key=distance)
    return [score.typing[nearest][0] for score in scores]

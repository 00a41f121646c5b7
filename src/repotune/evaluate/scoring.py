"""One system's answers to the holes, and their scores."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import BatchCompleter, Options
from repotune.core.progress import bar

MAX_TOKENS = 96

_LINE_KINDS = ("rest_of_line", "mid_word")


@dataclass(frozen=True)
class Answer:
    hole: Hole
    text: str
    confidence: float
    nll: float
    """The true middle's negative log-likelihood."""
    middle_tokens: int
    parses: bool | None
    """None where the file has no grammar, or did not parse to begin with."""

    @property
    def exact_match(self) -> bool:
        return self.text.strip() == self.hole.middle.strip()

    @property
    def loss(self) -> float:
        return self.nll / max(1, self.middle_tokens)

    @property
    def first_line_match(self) -> bool:
        return _first_line(self.text) == _first_line(self.hole.middle)

    @property
    def edit_similarity(self) -> float:
        return Levenshtein.normalized_similarity(self.text.strip(), self.hole.middle.strip())


@dataclass(frozen=True)
class Scores:
    n: int
    exact_match: float
    first_line_match: float
    edit_similarity: float
    middle_perplexity: float | None
    parse_rate: float | None


def answer_holes(
    name: str,
    completer: BatchCompleter,
    clusters: Sequence[Sequence[Hole]],
    languages: Languages,
    seconds: float = math.inf,
    after_hole: Callable[[Hole], object] | None = None,
) -> list[list[Answer]]:
    """Greedy answers, cluster by cluster, until the time is up. `after_hole` finds its prompt cached."""
    deadline = time.monotonic() + seconds
    generator, answers, done = completer.generator, [], 0

    @lru_cache(64)
    def parses(language: str, text: str) -> bool | None:
        tree = languages.parse(language, text)
        return tree and not tree.root_node.has_error

    with bar(f"Scoring {name}", sum(map(len, clusters))) as advance:
        for cluster in clusters:
            asked = [(hole, Options(MAX_TOKENS, "line" if hole.kind in _LINE_KINDS else "block")) for hole in cluster]
            answered = []
            for start in range(0, len(asked), generator.batch_size):  # scored while their prompts are still cached
                batch = asked[start : start + generator.batch_size]
                for (hole, _), completion in zip(batch, completer.complete_holes(batch), strict=True):
                    nll = generator.nll(completer.prompt(hole), hole.middle) if hole.middle else 0.0
                    filled = hole.prefix + completion.text + hole.suffix
                    valid = parses(hole.language, filled) if parses(hole.language, hole.text) else None
                    tokens = len(generator.tokenizer.encode(hole.middle))
                    answered.append(Answer(hole, completion.text, completion.confidence, nll, tokens, valid))
                    if after_hole:
                        after_hole(hole)
            answers.append(answered)
            advance(done := done + len(cluster), "")
            if time.monotonic() > deadline:
                break
    return answers


def summarize(answers: Sequence[Answer]) -> Scores:
    tokens = sum(answer.middle_tokens for answer in answers)
    parsed = [answer.parses for answer in answers if answer.parses is not None]
    return Scores(
        n=len(answers),
        exact_match=fmean(answer.exact_match for answer in answers),
        first_line_match=fmean(answer.first_line_match for answer in answers),
        edit_similarity=fmean(answer.edit_similarity for answer in answers),
        middle_perplexity=math.exp(sum(answer.nll for answer in answers) / tokens) if tokens else None,
        parse_rate=fmean(parsed) if parsed else None,
    )


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].rstrip()

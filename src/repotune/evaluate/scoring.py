"""One system's answers to the holes, and their scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import BatchCompleter, Completer, Completion, Options
from repotune.core.progress import bar
from repotune.evaluate.cursors import right_by_cursor
from repotune.evaluate.holes import HEADLINE, whole_line
from repotune.evaluate.passes import LinePass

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
    cursors: Mapping[int, bool] = field(default_factory=dict)
    """By offset, exact match at each cursor of the hole's line, if the whole line was scored."""
    ran_on: bool = False
    """Whether it was cut off at the limit of tokens."""

    @property
    def share_exact(self) -> float:
        """The hole's cursor is a random one of those, so this estimates what `exact_match` does, with less noise."""
        return fmean(self.cursors.values()) if self.cursors else float(self.exact_match)

    def within(self, belongs: Callable[[Hole], bool]) -> "Answer":
        """With only the cursors that belong to a slice."""
        kept = {start: right for start, right in self.cursors.items() if belongs(replace(self.hole, start=start))}
        return replace(self, cursors=kept)

    @property
    def exact_match(self) -> bool:
        return self.text.strip() == self.hole.middle.strip()

    @property
    def loss(self) -> float:
        return self.nll / max(1, self.middle_tokens)

    @property
    def first_line_match(self) -> float:
        return self.share_exact if self.cursors else _first_line(self.text) == _first_line(self.hole.middle)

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
    cursors: int = field(default=0, kw_only=True)
    """How many exact match rests on: each of the `n` lines has several."""


def answer_holes(
    name: str,
    completer: BatchCompleter,
    clusters: Sequence[Sequence[Hole]],
    languages: Languages,
    is_enough: Callable[[int], bool] = lambda clusters_done: False,
    after_pass: Callable[[LinePass], object] = lambda line: None,
) -> list[list[Answer]]:
    """Greedy answers, cluster by cluster. `after_pass` is given the pass over each headline hole's line."""
    generator, answers, done = completer.generator, list[list[Answer]](), 0

    @lru_cache(64)
    def parses(language: str, text: str) -> bool | None:
        tree = languages.parse(language, text)
        return tree and not tree.root_node.has_error

    def score_line(hole: Hole, options: Options) -> dict[int, bool]:
        if hole.kind != HEADLINE or not isinstance(completer, Completer):  # a hosted sampler gives no logits
            return {}
        first = LinePass.over(completer, line := whole_line(hole))
        after_pass(first)
        return {} if completer.builder.layout.rereads_suffix else right_by_cursor(completer, line, options, first)

    def scored(hole: Hole, options: Options, completion: Completion) -> Answer:
        nll = generator.nll(completer.prompt(hole), hole.middle) if hole.middle else 0.0
        filled, tokens = hole.prefix + completion.text + hole.suffix, len(generator.tokenizer.encode(hole.middle))
        valid = parses(hole.language, filled) if parses(hole.language, hole.text) else None
        cursors, ran_on = score_line(hole, options), completion.reason == "length"
        return Answer(hole, completion.text, completion.confidence, nll, tokens, valid, cursors, ran_on)

    with bar(f"Scoring {name}", sum(map(len, clusters))) as advance:
        for cluster in clusters:
            asked = [(hole, Options(MAX_TOKENS, "line" if hole.kind in _LINE_KINDS else "block")) for hole in cluster]
            answers.append([])
            for start in range(0, len(asked), generator.batch_size):  # scored while their prompts are still cached
                batch = asked[start : start + generator.batch_size]
                for (hole, options), completion in zip(batch, completer.complete_holes(batch), strict=True):
                    answers[-1].append(scored(hole, options, completion))
            advance(done := done + len(cluster), "")
            if is_enough(len(answers)):
                break
    return answers


def summarize(answers: Sequence[Answer]) -> Scores:
    tokens = sum(answer.middle_tokens for answer in answers)
    parsed = [answer.parses for answer in answers if answer.parses is not None]
    return Scores(
        n=len(answers),
        exact_match=fmean(answer.share_exact for answer in answers),
        first_line_match=fmean(answer.first_line_match for answer in answers),
        edit_similarity=fmean(answer.edit_similarity for answer in answers),
        middle_perplexity=math.exp(sum(answer.nll for answer in answers) / tokens) if tokens else None,
        parse_rate=fmean(parsed) if parsed else None,
        cursors=sum(len(answer.cursors) or 1 for answer in answers),
    )


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].rstrip()

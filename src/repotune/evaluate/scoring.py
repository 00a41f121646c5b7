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
    """True if the answer was cut off at the limit of tokens."""

    @property
    def share_exact(self) -> float:
        """The share of the line's cursors that were right. It estimates what `exact_match` does, with less noise."""
        return fmean(self.cursors.values()) if self.cursors else float(self.exact_match)

    def within(self, belongs: Callable[[Hole], bool]) -> "Answer":
        """Return the answer with only the cursors that belong to a slice."""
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
    cursors: int
    """The number of cursors that exact match rests on. Each of the `n` lines has several."""


def answer_holes(
    name: str,
    completer: BatchCompleter,
    clusters: Sequence[Sequence[Hole]],
    languages: Languages,
    after_pass: Callable[[LinePass], object] = lambda line: None,
) -> list[Answer]:
    """Return the greedy answer to each hole. `after_pass` is given the pass over each headline hole's line."""
    generator = completer.generator

    @lru_cache(64)
    def parses(language: str, text: str) -> bool | None:
        tree = languages.parse(language, text)
        return None if tree is None else not tree.root_node.has_error

    def scored(hole: Hole, options: Options, completion: Completion) -> Answer:
        filled = hole.prefix + completion.text + hole.suffix
        return Answer(
            hole=hole,
            text=completion.text,
            confidence=completion.confidence,
            nll=generator.nll(completer.prompt(hole), hole.middle) if hole.middle else 0.0,
            middle_tokens=len(generator.tokenizer.encode(hole.middle)),
            parses=parses(hole.language, filled) if parses(hole.language, hole.text) else None,
            cursors=_score_cursors(completer, hole, options, after_pass),
            ran_on=completion.reason == "length",
        )

    answers: list[Answer] = []
    with bar(f"Scoring {name}", sum(map(len, clusters))) as advance:
        for cluster in clusters:
            asked = [(hole, Options(MAX_TOKENS, "line" if hole.kind in _LINE_KINDS else "block")) for hole in cluster]
            for start in range(0, len(asked), generator.batch_size):  # a batch is scored while its prompts are cached
                batch = asked[start : start + generator.batch_size]
                for (hole, options), completion in zip(batch, completer.complete_holes(batch), strict=True):
                    answers.append(scored(hole, options, completion))
            advance(len(answers), "")
    return answers


def _score_cursors(
    completer: BatchCompleter, hole: Hole, options: Options, after_pass: Callable[[LinePass], object]
) -> dict[int, bool]:
    if hole.kind != HEADLINE or not isinstance(completer, Completer):  # a hosted sampler gives no logits
        return {}
    line = whole_line(hole)
    line_pass = LinePass.over(completer, line)
    after_pass(line_pass)
    layout = completer.builder.layout
    if layout.family and layout.format.order == "prefix_first" and not layout.lead_lines:
        return {}  # each cursor moves the suffix, so each would cost a whole prompt
    return right_by_cursor(completer, line, options, line_pass)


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

"""The report's main section, from the systems' answers: their scores side by side, and the verdict."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from repotune.core.corpus.document import Corpus, Hole, line_start
from repotune.core.corpus.replay import CommitReplay
from repotune.evaluate.holes import FILES_WANTED, HEADLINE
from repotune.evaluate.report import (
    BASELINE,
    ComparedScores,
    HoleAnswer,
    Report,
    ScoredHole,
    SystemScores,
    TypingSection,
)
from repotune.evaluate.scoring import Answer, summarize
from repotune.evaluate.slices import Names, holds_a_word
from repotune.evaluate.summary import summarize_in_words
from repotune.evaluate.verdict import compare

_ENOUGH_LINES = 200
_CONTEXT_CHARACTERS = 240
_CONTEXT_LINES = 4

AnyReport = TypeVar("AnyReport", bound=Report)


@dataclass(frozen=True)
class SystemResults:
    """One system's answers and typing scores."""

    answers: Sequence[Answer]
    nothing_below: Sequence[Answer] = ()
    blend: bool = False
    typing: TypingSection | None = None

    @property
    def lines(self) -> list[Answer]:
        """The answers to the holes that run to the end of a line, on which the verdict rests."""
        return [answer for answer in self.answers if answer.hole.kind == HEADLINE]


@dataclass(frozen=True)
class _Pairing:
    """A system's answers, and the baseline's answers to the same holes."""

    ours: Sequence[Answer]
    baseline: Sequence[Answer]
    is_baseline: bool

    @classmethod
    def of(cls, ours: Sequence[Answer], baseline: Sequence[Answer], is_baseline: bool) -> "_Pairing":
        """The baseline may have gone on to further holes."""
        return cls(ours, baseline[: len(ours)], is_baseline)

    def scores(self) -> ComparedScores:
        verdict = None if self.is_baseline else compare(self.ours, self.baseline)
        return ComparedScores(**vars(summarize(self.ours)), versus_baseline=verdict)

    def within(self, belongs: Callable[[Hole], bool]) -> "_Pairing":
        """Keep only the holes, and within them the cursors, that belong to a slice."""
        ours = [answer.within(belongs) for answer in self.ours if belongs(answer.hole)]
        baseline = [answer.within(belongs) for answer in self.baseline if belongs(answer.hole)]
        return replace(self, ours=ours, baseline=baseline)

    def scores_by(self, key: Callable[[Hole], str]) -> dict[str, ComparedScores]:
        """Return the scores of each group of holes, the largest group first."""
        scores = {}
        for group, _ in Counter(key(answer.hole) for answer in self.ours).most_common():
            ours = [answer for answer in self.ours if key(answer.hole) == group]
            baseline = [answer for answer in self.baseline if key(answer.hole) == group]
            scores[group] = replace(self, ours=ours, baseline=baseline).scores()
        return scores


def with_results(report: AnyReport, results: Mapping[str, SystemResults], corpus: Corpus) -> AnyReport:
    """Fill in the report's scores and its verdict. A system has answered the baseline's holes, or the first."""
    names = Names(corpus.documents, CommitReplay(corpus) if corpus.history else None)
    baseline = results[BASELINE]
    systems = {name: _system_scores(own, baseline, name == BASELINE, names) for name, own in results.items()}
    verdict = None
    whole_gain = None
    if "tuned" in systems:
        verdict = systems["tuned"].versus_baseline
        base_lines = results["base"].lines
        whole_gain = compare(results["tuned"].lines[: len(base_lines)], base_lines)

    lines = len(baseline.lines)
    files = len({answer.hole.path for answer in baseline.lines})
    commits = len({answer.hole.commit for answer in baseline.lines} - {""})
    origin = _count_of(commits, "later commit") if commits else _count_of(files, "file")
    holes = []
    for number in range(len(baseline.answers)):
        holes.append(_scored_hole({name: own.answers[number] for name, own in results.items() if own.answers[number:]}))
    return replace(
        report.with_caveats(*_caveats(corpus, lines, commits or files, origin)),
        verdict=verdict.outcome if verdict else None,
        summary=summarize_in_words(systems, whole_gain, f"{lines} held-out lines in {origin}"),
        files=files,
        commits=commits,
        cut_off=corpus.history.cut_off if corpus.history else None,
        systems=systems,
        holes=tuple(holes),
        tuned_versus_base=whole_gain,
    )


def _caveats(corpus: Corpus, lines: int, num_groups: int, origin: str) -> list[str]:
    caveats = []
    if corpus.split_within_files:
        caveats.append("The verdict is weak: there are so few files that the held-out holes share them with training.")
    elif num_groups < FILES_WANTED:
        caveats.append(f"The holes come from only {origin}, so the interval may be too narrow.")
    if lines < _ENOUGH_LINES:
        caveats.append(f"With {lines} lines, only a large difference can show.")
    return caveats


def _count_of(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _system_scores(own: SystemResults, baseline: SystemResults, is_baseline: bool, names: Names) -> SystemScores:
    lines = _Pairing.of(own.lines, baseline.lines, is_baseline)
    all_holes = _Pairing.of(own.answers, baseline.answers, is_baseline)
    slices = {
        "with_a_word": lines.within(holds_a_word),
        "name_from_another_file": lines.within(names.needs_another_file),
        "nothing_below": _Pairing.of(own.nothing_below, baseline.nothing_below, is_baseline),
    }
    return SystemScores(
        **vars(lines.scores()),
        by_kind=all_holes.scores_by(lambda hole: hole.kind),
        by_language=lines.scores_by(lambda hole: hole.language),
        by_slice={name: pairing.scores() for name, pairing in slices.items() if pairing.ours},
        invented_names=fmean(names.invents(line.hole, line.text) for line in own.lines) if names else None,
        ran_on=fmean(answer.ran_on for answer in own.lines),
        blend=own.blend,
        typing=own.typing,
    )


def _scored_hole(answers: Mapping[str, Answer]) -> ScoredHole:
    hole = answers[BASELINE].hole
    start = line_start(hole.text, hole.start)
    above = hole.text[max(0, start - _CONTEXT_CHARACTERS) : start].split("\n")
    if start > _CONTEXT_CHARACTERS:  # the first of those lines is cut
        del above[0]
    return ScoredHole(
        path=hole.path,
        commit=hole.commit or None,
        line=hole.text.count("\n", 0, hole.start) + 1,
        column=hole.start - start + 1,
        kind=hole.kind,
        language=hole.language,
        before="\n".join(above[-_CONTEXT_LINES:]) + hole.text[start : hole.start],
        middle=hole.middle,
        answers={
            name: HoleAnswer(answer.text, answer.exact_match, round(answer.confidence, 4))
            for name, answer in answers.items()
        },
    )

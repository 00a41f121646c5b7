"""The report's main section: every system's answers to the same held-out holes, and the verdict on them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from repotune.core.corpus.document import Corpus, Hole, line_start
from repotune.core.engine.completer import BatchCompleter, Completer
from repotune.core.progress import log
from repotune.evaluate.calibration import calibrate
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import FILES_WANTED, HEADLINE
from repotune.evaluate.keyboard import TypedLine, replay_typing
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
from repotune.evaluate.systems import Systems
from repotune.evaluate.verdict import compare

_ENOUGH_HOLES = 200
_CONTEXT_CHARACTERS = 240
_LISTED_ORDER = ("base", BASELINE, "tuned", "exported")

AnyReport = TypeVar("AnyReport", bound=Report)


@dataclass(frozen=True)
class Showing:
    """All that one system gave."""

    answers: Sequence[Answer]
    nothing_below: Sequence[Answer] = ()
    blend: bool = False
    typing: TypingSection | None = None


@dataclass(frozen=True)
class CompletionScorer:
    systems: Systems
    eval_set: EvalSet

    def add_to(self, report: AnyReport) -> AnyReport:
        eval_set, showings = self.eval_set, dict[str, Showing]()
        log.info("%s", eval_set.describe())
        for model in self.systems.models:
            name = BASELINE if model == "base" else model
            showings[name] = self._ask(name, self.systems.completer(model, eval_set.codebase))
            if model == "base":
                showings["base"] = self._ask("base", self.systems.completer(model, None))
        return with_answers(
            report, {name: showings[name] for name in _LISTED_ORDER if name in showings}, eval_set.corpus
        )

    def _ask(self, name: str, completer: BatchCompleter) -> Showing:
        eval_set = self.eval_set
        if name == "exported":
            return Showing(eval_set.score(name, completer))
        if name == "base" or not isinstance(completer, Completer):  # it is never served, or it gives no logits
            return Showing(eval_set.score(name, completer), eval_set.score_with_nothing_below(name, completer))
        chosen, lines = calibrate(name, completer, eval_set.validation_lines()), list[TypedLine]()
        completer.builder.layout = replace(completer.builder.layout, blend=chosen.blend)
        # First, since it may shorten the list of holes.
        answers = eval_set.score(name, completer, lambda line: lines.append(TypedLine.of(line)))
        nothing_below = eval_set.score_with_nothing_below(name, completer)
        return Showing(answers, nothing_below, chosen.blend, replay_typing(lines, chosen.threshold))


def with_answers(report: AnyReport, showings: Mapping[str, Showing], corpus: Corpus) -> AnyReport:
    """Each system has answered the same holes."""
    names, baseline = Names(corpus.documents), showings[BASELINE]
    systems = {name: _system_scores(showing, baseline, name == BASELINE, names) for name, showing in showings.items()}
    headline = _headline(baseline.answers)
    holes, files = len(headline), len({answer.hole.path for answer in headline})
    caveats, sources = [], "1 file" if files == 1 else f"{files} files"
    if corpus.split_within_files:
        caveats.append("The verdict is weak: there are so few files that the held-out holes share them with training.")
    elif files < FILES_WANTED:
        caveats.append(f"The holes come from only {sources}, so the interval may be too narrow.")
    if holes < _ENOUGH_HOLES:
        caveats.append(f"With {holes} lines, only a large difference can show.")
    verdict = whole_gain = None
    if "tuned" in systems:
        verdict = systems["tuned"].versus_baseline
        whole_gain = compare(_headline(showings["tuned"].answers), _headline(showings["base"].answers))
    same_holes = zip(*(showing.answers for showing in showings.values()), strict=True)
    return replace(
        report.with_caveats(*caveats),
        verdict=verdict.outcome if verdict else None,
        summary=summarize_in_words(systems, whole_gain, f"{holes} held-out lines in {sources}"),
        files=files,
        systems=systems,
        holes=tuple(_scored_hole(dict(zip(showings, answers, strict=True))) for answers in same_holes),
        tuned_versus_base=whole_gain,
    )


def _system_scores(own: Showing, baseline: Showing, is_baseline: bool, names: Names) -> SystemScores:
    ours, theirs = _headline(own.answers), _headline(baseline.answers)

    def within(belongs: Callable[[Hole], bool]) -> list[list[Answer]]:
        return [[answer.within(belongs) for answer in side if belongs(answer.hole)] for side in (ours, theirs)]

    def by(key: Callable[[Hole], str], ours: Sequence[Answer], theirs: Sequence[Answer]) -> dict[str, ComparedScores]:
        """The largest group first."""
        groups = Counter(key(answer.hole) for answer in ours).most_common()
        sides = {
            group: [[answer for answer in side if key(answer.hole) == group] for side in (ours, theirs)]
            for group, _ in groups
        }
        return {group: _compared(pair[0], pair[1], is_baseline) for group, pair in sides.items()}

    slices = {
        "with_a_word": within(holds_a_word),
        "name_from_another_file": within(names.needs_another_file),
        "nothing_below": [list(own.nothing_below), list(baseline.nothing_below)],
    }
    return SystemScores(
        **vars(_compared(ours, theirs, is_baseline)),
        by_kind=by(lambda hole: hole.kind, own.answers, baseline.answers),
        by_language=by(lambda hole: hole.language, ours, theirs),
        by_slice={name: _compared(pair[0], pair[1], is_baseline) for name, pair in slices.items() if pair[0]},
        invented_names=fmean(map(names.invents, ours)) if names else None,
        ran_on=fmean(answer.ran_on for answer in ours),
        blend=own.blend,
        typing=own.typing,
    )


def _headline(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.hole.kind == HEADLINE]


def _compared(ours: Sequence[Answer], baseline: Sequence[Answer], is_baseline: bool) -> ComparedScores:
    return ComparedScores(**vars(summarize(ours)), versus_baseline=None if is_baseline else compare(ours, baseline))


def _scored_hole(answers: Mapping[str, Answer]) -> ScoredHole:
    hole = answers[BASELINE].hole
    start = line_start(hole.text, hole.start)
    above = hole.text[max(0, start - _CONTEXT_CHARACTERS) : start].split("\n")
    if start > _CONTEXT_CHARACTERS:  # the first of them is cut
        del above[0]
    return ScoredHole(
        path=hole.path,
        line=hole.text.count("\n", 0, hole.start) + 1,
        column=hole.start - start + 1,
        kind=hole.kind,
        language=hole.language,
        before="\n".join(above[-4:]) + hole.text[start : hole.start],
        middle=hole.middle,
        answers={
            name: HoleAnswer(answer.text, answer.exact_match, round(answer.confidence, 4))
            for name, answer in answers.items()
        },
    )

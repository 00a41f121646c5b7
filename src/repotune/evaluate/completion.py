"""The report's main section: every system's answers to the same held-out holes, and the verdict on them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from repotune.core.corpus.document import line_start
from repotune.core.progress import log
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import FILES_WANTED, HEADLINE
from repotune.evaluate.report import BASELINE, ComparedScores, HoleAnswer, Report, ScoredHole, SystemScores
from repotune.evaluate.scoring import Answer, summarize
from repotune.evaluate.systems import Systems
from repotune.evaluate.verdict import Verdict, compare

OPENINGS = {"better": "Tuning helped", "worse": "Tuning hurt", "inconclusive": "No clear difference"}

_ENOUGH_HOLES = 200
_CONTEXT_CHARACTERS = 240
_LISTED_ORDER = ("base", BASELINE, "tuned", "exported")

AnyReport = TypeVar("AnyReport", bound=Report)


@dataclass(frozen=True)
class CompletionScorer:
    systems: Systems
    eval_set: EvalSet

    def add_to(self, report: AnyReport) -> AnyReport:
        eval_set, answers = self.eval_set, dict[str, list[Answer]]()
        log.info("Scoring each system on %d held-out holes. --holes sets how many.", sum(map(len, eval_set.clusters)))
        for model in self.systems.models:
            name = BASELINE if model == "base" else model
            answers[name] = eval_set.score(name, self.systems.completer(model, eval_set.retriever))
            if model == "base":
                answers["base"] = eval_set.score("base", self.systems.completer(model, None))
        ordered = {name: answers[name] for name in _LISTED_ORDER if name in answers}
        return with_answers(report, ordered, eval_set.corpus.split_within_files)


def with_answers(report: AnyReport, answers: Mapping[str, Sequence[Answer]], split_within_files: bool) -> AnyReport:
    """`answers` has each system's answers to the same holes."""
    headline = {name: [answer for answer in own if answer.hole.kind == HEADLINE] for name, own in answers.items()}
    systems = {
        name: SystemScores(
            **vars(_compared(headline[name], headline[BASELINE], name == BASELINE)),
            by_kind=_breakdown(own, answers[BASELINE], lambda answer: answer.hole.kind),
            by_language=_breakdown(headline[name], headline[BASELINE], lambda answer: answer.hole.language),
        )
        for name, own in answers.items()
    }
    holes, files = len(headline[BASELINE]), len({answer.hole.path for answer in headline[BASELINE]})
    caveats, sources = [], "1 file" if files == 1 else f"{files} files"
    if split_within_files:
        caveats.append("The verdict is weak: there are so few files that the held-out holes share them with training.")
    elif files < FILES_WANTED:
        caveats.append(f"The holes come from only {sources}, so the interval may be too narrow.")
    if holes < _ENOUGH_HOLES:
        caveats.append(f"With {holes} holes, only a large difference can show. Ask for more with --holes.")
    verdict = systems["tuned"].versus_baseline if "tuned" in systems else None
    by_hole = (dict(zip(answers, same_hole, strict=True)) for same_hole in zip(*answers.values(), strict=True))
    return replace(
        report.with_caveats(*caveats),
        verdict=verdict.outcome if verdict else None,
        summary=_sentence(verdict, systems, f"{holes} held-out lines in {sources}"),
        files=files,
        systems=systems,
        holes=tuple(map(_scored_hole, by_hole)),
    )


def _sentence(verdict: Verdict | None, systems: Mapping[str, SystemScores], where: str) -> str:
    baseline = systems[BASELINE].exact_match
    if verdict is None:
        return f"With retrieval, the model finished {baseline:.1%} of {where} exactly."
    gain = verdict.exact_match
    return (
        f"{OPENINGS[verdict.outcome]}: the tuned model finished {systems['tuned'].exact_match:.1%} of {where} "
        f"exactly, against {baseline:.1%} for the base with retrieval ({gain.difference * 100:+.1f} points, "
        f"95% interval {gain.low * 100:+.1f} to {gain.high * 100:+.1f})."
    )


def _compared(ours: Sequence[Answer], baseline: Sequence[Answer], is_baseline: bool) -> ComparedScores:
    return ComparedScores(**vars(summarize(ours)), versus_baseline=None if is_baseline else compare(ours, baseline))


def _breakdown(
    own: Sequence[Answer], baseline: Sequence[Answer], key: Callable[[Answer], str]
) -> dict[str, ComparedScores]:
    """The largest group first."""
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for number, answer in enumerate(own):
        groups[key(answer)].append(number)
    return {
        name: _compared([own[number] for number in numbers], [baseline[number] for number in numbers], own is baseline)
        for name, numbers in sorted(groups.items(), key=lambda group: -len(group[1]))
    }


def _scored_hole(answers: Mapping[str, Answer]) -> ScoredHole:
    hole = answers[BASELINE].hole
    start = line_start(hole.text, hole.start)
    above = hole.text[max(0, start - _CONTEXT_CHARACTERS) : start].split("\n")[1:][-4:]
    return ScoredHole(
        path=hole.path,
        line=hole.text.count("\n", 0, hole.start) + 1,
        column=hole.start - start + 1,
        kind=hole.kind,
        language=hole.language,
        before="\n".join(above) + hole.text[start : hole.start],
        middle=hole.middle,
        answers={
            name: HoleAnswer(answer.text, answer.exact_match, round(answer.confidence, 4))
            for name, answer in answers.items()
        },
    )

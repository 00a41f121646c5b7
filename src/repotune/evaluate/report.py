"""The report: scores and verdict as plain data, in the form that `report.json` has."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from repotune.core.corpus.document import line_start
from repotune.evaluate.holes import FILES_WANTED, HEADLINE
from repotune.evaluate.scoring import Answer, summarize
from repotune.evaluate.verdict import Verdict, compare

Report = dict[str, Any]

BASELINE = "base_retrieval"
FORMAT = ("repotune-report", 1)
OPENINGS = {"better": "Tuning helped", "worse": "Tuning hurt", "inconclusive": "No clear difference"}

_ENOUGH_HOLES = 200
_CONTEXT_CHARACTERS = 240


def build_report(answers: Mapping[str, Sequence[Answer]], split_within_files: bool) -> Report:
    """`answers` has each system's answers to the same holes. Without `tuned` there is nothing to give a verdict on."""
    headline = {name: [answer for answer in own if answer.hole.kind == HEADLINE] for name, own in answers.items()}
    comparisons = {name: compare(own, headline[BASELINE]) for name, own in headline.items() if name != BASELINE}
    holes, files = len(headline[BASELINE]), len({answer.hole.path for answer in headline[BASELINE]})
    verdict = comparisons.get("tuned")
    caveats, sources = [], "1 file" if files == 1 else f"{files} files"
    if split_within_files:
        caveats.append("The verdict is weak: there are so few files that the held-out holes share them with training.")
    elif files < FILES_WANTED:
        caveats.append(f"The holes come from only {sources}, so the interval may be too narrow.")
    if holes < _ENOUGH_HOLES:
        caveats.append(f"With {holes} holes, only a large difference can show. Ask for more with --holes.")
    systems = {}
    for name, own in answers.items():
        systems[name] = asdict(summarize(headline[name])) | {
            "by_kind": _breakdown(own, answers[BASELINE], lambda answer: answer.hole.kind),
            "by_language": _breakdown(headline[name], headline[BASELINE], lambda answer: answer.hole.language),
            "versus_baseline": asdict(comparisons[name]) if name in comparisons else None,
        }
    return {
        "verdict": verdict.outcome if verdict else None,
        "summary": _sentence(verdict, systems, f"{holes} held-out lines in {sources}"),
        "caveats": caveats,
        "files": files,
        "systems": systems,
        "holes": [
            _hole(dict(zip(answers, same_hole, strict=True))) for same_hole in zip(*answers.values(), strict=True)
        ],
    }


def _sentence(verdict: Verdict | None, systems: Mapping[str, Any], where: str) -> str:
    baseline = systems[BASELINE]["exact_match"]
    if verdict is None:
        return f"With retrieval, the model finished {baseline:.1%} of {where} exactly."
    gain = verdict.exact_match
    return (
        f"{OPENINGS[verdict.outcome]}: the tuned model finished {systems['tuned']['exact_match']:.1%} of {where} "
        f"exactly, against {baseline:.1%} for the base with retrieval ({gain.difference * 100:+.1f} points, "
        f"95% interval {gain.low * 100:+.1f} to {gain.high * 100:+.1f})."
    )


def _breakdown(own: Sequence[Answer], baseline: Sequence[Answer], key: Callable[[Answer], str]) -> dict[str, Any]:
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for number, answer in enumerate(own):
        groups[key(answer)].append(number)
    parts = {}
    for name, numbers in sorted(groups.items(), key=lambda group: -len(group[1])):
        ours, theirs = [own[number] for number in numbers], [baseline[number] for number in numbers]
        versus = None if own is baseline else asdict(compare(ours, theirs))
        parts[name] = asdict(summarize(ours)) | {"versus_baseline": versus}
    return parts


def _hole(answers: Mapping[str, Answer]) -> dict[str, Any]:
    hole = answers[BASELINE].hole
    start = line_start(hole.text, hole.start)
    above = hole.text[max(0, start - _CONTEXT_CHARACTERS) : start].split("\n")[1:][-4:]
    return {
        "path": hole.path,
        "line": hole.text.count("\n", 0, hole.start) + 1,
        "column": hole.start - start + 1,
        "kind": hole.kind,
        "language": hole.language,
        "before": "\n".join(above) + hole.text[start : hole.start],
        "middle": hole.middle,
        "answers": {
            name: {"text": answer.text, "exact_match": answer.exact_match, "confidence": round(answer.confidence, 4)}
            for name, answer in answers.items()
        },
    }

"""This module turns a report into terminal text."""

import textwrap
from collections.abc import Sequence

from repotune.cli.printing import safe, table
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.next_step import advice, opening_sentence
from repotune.evaluate.report import EditSection, Report, RunReport, ScoredHole, SystemScores, TypingSection

_WIDTH = 110
_SYSTEM_TITLES = (
    ("", "lines", "exact match", "with a word", "name from", "nothing", "made-up", "typing", "right when"),
    ("", "", "", "", "elsewhere", "below", "names", "saved", "shown"),
)
_SLICES = ("with_a_word", "name_from_another_file", "nothing_below")
_EDIT_TITLES = ("", "", "edits", "exact match", "false alarms", "right when shown", "still parses")


def report_text(report: Report) -> str:
    rows = [_system_row(name, scores) for name, scores in report.systems.items()]
    lines = []
    if report.verdict:
        lines.append(f"Verdict: {report.verdict}")
    if isinstance(report, RunReport):
        lines += [textwrap.fill(opening_sentence(report), _WIDTH), *advice(report), ""]
    lines += [textwrap.fill(report.summary, _WIDTH), "", table([*_SYSTEM_TITLES, *rows]), ""]
    if isinstance(report, RunReport) and report.unrelated_code:
        lines.append(f"The loss on unrelated code changed by {report.unrelated_code.change:+.3f}.")
    lines += report.caveats
    if isinstance(report, RunReport) and report.edits:
        lines += ["", *_edit_lines(report.edits)]
    return "\n".join(lines).rstrip()


def samples_text(report: RunReport, count: int = 3) -> str:
    """Return a few lines, each from another file, on which the served system and the plain base answered differently.

    Lines on which only one of the two was right come first, and among them the longest.
    """

    def rank(hole: ScoredHole) -> tuple[bool, int]:
        is_a_tie = hole.answers[report.serves].exact_match == hole.answers["base"].exact_match
        return is_a_tie, -len(hole.middle)

    best_by_path: dict[str, ScoredHole] = {}
    for hole in sorted((hole for hole in report.holes if "base" in hole.answers), key=rank):
        differs = hole.answers[report.serves].text.strip() != hole.answers["base"].text.strip()
        if hole.kind == HEADLINE and differs:
            best_by_path.setdefault(hole.path, hole)
    samples = list(best_by_path.values())[:count]
    if not samples:
        return ""
    lines = ["Where it differs from the plain base:"]
    for hole in samples:
        lines += _sample_lines(hole, report.serves)
    return "\n".join(lines)


def _system_row(name: str, scores: SystemScores) -> list[object]:
    shares: list[float | None] = [scores.exact_match]
    for key in _SLICES:
        slice_scores = scores.by_slice.get(key)
        shares.append(slice_scores.exact_match if slice_scores else None)
    typing = scores.typing or TypingSection()
    shares += [scores.invented_names, typing.share_saved, typing.share_right]
    return [name, scores.n, *map(_percent, shares)]


def _sample_lines(hole: ScoredHole, served: str) -> list[str]:
    current_line = hole.before.rpartition("\n")[2]
    typed = safe(current_line.lstrip())
    lines = [f"  {safe(hole.path)}:{hole.line}:{hole.column}", f"    truth        {typed}▮{safe(hole.middle)}"]
    for label, system in (("now ", served), ("base", "base")):
        answer = hole.answers[system]
        mark = "right" if answer.exact_match else "wrong"
        lines.append(f"    {label}  {mark}  {typed}▮{safe(answer.text)}")
    return lines


def _edit_lines(edits: EditSection) -> list[str]:
    rows: list[Sequence[object]] = [_EDIT_TITLES]
    for kind, comparison in (("real", edits.real), ("synthetic", edits.made_up)):
        if comparison is None:
            continue
        for name, scores in comparison.systems.items():
            shares = (scores.exact_match, scores.false_alarms, scores.share_right, scores.parse_rate)
            rows.append((kind, name, comparison.due, *map(_percent, shares)))
    heading = "The next edit:"
    if edits.real:
        gain = edits.real.versus_repeat_last
        heading = (
            f"The next edit, on {safe(edits.held_out)}: {100 * gain.difference:+.1f} points against repeating the last "
            f"one (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
        )
    return [heading, "", table(rows, text_columns=2), "", *map(safe, edits.caveats)]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"

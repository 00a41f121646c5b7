"""A report as terminal text."""

import textwrap
from collections.abc import Sequence

from repotune.cli.printing import safe, table
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import EditSection, Report, RunReport, ScoredHole, TypingSection

_WIDTH = 110


def report_text(report: Report) -> str:
    titles = ("lines", "exact match", "with a word", "name from", "nothing", "made-up", "typing", "right when")
    rows: list[Sequence[object]] = [("", *titles), ("", "", "", "", "elsewhere", "below", "names", "saved", "shown")]
    for name, scores in report.systems.items():
        slices = (scores.by_slice.get(key) for key in ("with_a_word", "name_from_another_file", "nothing_below"))
        typing = scores.typing or TypingSection()
        shares = [scores.exact_match, *(part.exact_match if part else None for part in slices), scores.invented_names]
        rows.append((name, scores.n, *map(_percent, [*shares, typing.share_saved, typing.share_right])))
    lines = [f"Verdict: {report.verdict}"] if report.verdict else []
    lines += [textwrap.fill(report.summary, _WIDTH), "", table(rows), ""]
    if not isinstance(report, RunReport):
        return "\n".join([*lines, *report.caveats]).rstrip()
    if report.unrelated_code:
        lines.append(f"The loss on unrelated code changed by {report.unrelated_code.change:+.3f}.")
    lines += report.caveats
    if report.edits:
        lines += ["", *_edit_lines(report.edits)]
    return "\n".join(lines).rstrip()


def samples_text(report: RunReport, count: int = 3) -> str:
    """Lines of a few files on which the plain base answered otherwise: the longest of those where one was right."""
    pairs = [(hole, hole.answers[report.serves], hole.answers["base"]) for hole in report.holes]
    pairs.sort(key=lambda pair: (pair[1].exact_match == pair[2].exact_match, -len(pair[0].middle)))
    firsts: dict[str, ScoredHole] = {}
    for hole, now, base in pairs:
        if hole.kind == HEADLINE and now.text.strip() != base.text.strip():
            firsts.setdefault(hole.path, hole)
    lines = []
    for hole in list(firsts.values())[:count]:
        typed = safe(hole.before.rpartition("\n")[2].lstrip())
        lines += [f"  {safe(hole.path)}:{hole.line}:{hole.column}", f"    truth        {typed}▮{safe(hole.middle)}"]
        for label, system in (("now ", report.serves), ("base", "base")):
            answer = hole.answers[system]
            lines.append(f"    {label}  {'right' if answer.exact_match else 'wrong'}  {typed}▮{safe(answer.text)}")
    return "\n".join(["Where it differs from the plain base:", *lines]) if lines else ""


def _edit_lines(edits: EditSection) -> list[str]:
    rows: list[Sequence[object]] = [
        ("", "", "edits", "exact match", "false alarms", "right when shown", "still parses")
    ]
    for kind, comparison in (("real", edits.real), ("synthetic", edits.made_up)):
        if comparison:
            for name, scores in comparison.systems.items():
                shares = (scores.exact_match, scores.false_alarms, scores.share_right, scores.parse_rate)
                rows.append((kind, name, comparison.due, *map(_percent, shares)))
    said = "The next edit:"
    if edits.real:
        gain = edits.real.versus_repeat_last
        said = (
            f"The next edit, on {safe(edits.held_out)}: {100 * gain.difference:+.1f} points against repeating the last "
            f"one (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
        )
    return [said, "", table(rows, 2), "", *map(safe, edits.caveats)]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"

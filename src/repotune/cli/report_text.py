"""A report as terminal text."""

from collections.abc import Sequence

from repotune.cli.printing import safe, table
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import EditSection, Report, RunReport, ScoredHole


def report_text(report: Report) -> str:
    rows: list[Sequence[object]] = [("", "holes", "exact match", "edit similarity", "perplexity", "still parses")]
    for name, scores in report.systems.items():
        shares = map(_percent, (scores.exact_match, scores.edit_similarity))
        rows.append((name, scores.n, *shares, f"{scores.middle_perplexity:.2f}", _percent(scores.parse_rate)))
    lines = [f"Verdict: {report.verdict}"] if report.verdict else []
    lines += [report.summary, "", table(rows), ""]
    if not isinstance(report, RunReport):
        return "\n".join([*lines, *report.caveats]).rstrip()
    if report.typing.shown:
        lines.append(
            f"In a typing replay it saved {report.typing.share_saved:.0%} of the characters, and "
            f"{report.typing.share_right:.0%} of the suggestions it showed were right."
        )
    if report.unrelated_code:
        lines.append(f"The loss on unrelated code changed by {report.unrelated_code.change:+.3f}.")
    lines += report.caveats
    if report.edits:
        lines += ["", *_edit_lines(report.edits)]
    return "\n".join(lines).rstrip()


def samples_text(report: RunReport, count: int = 4) -> str:
    """The first held-out line of a few files, right or wrong."""
    firsts: dict[str, ScoredHole] = {}
    for hole in report.holes:
        if hole.kind == HEADLINE:
            firsts.setdefault(hole.path, hole)
    lines = []
    for hole in list(firsts.values())[:count]:
        typed, answer = hole.before.rpartition("\n")[2].lstrip(), hole.answers[report.serves]
        lines.append(f"  {safe(hole.path)}:{hole.line}:{hole.column}")
        lines.append(f"    {'right' if answer.exact_match else 'wrote'}  {safe(typed)}▮{safe(answer.text)}")
        if not answer.exact_match:
            lines.append(f"    truth  {safe(typed)}▮{safe(hole.middle)}")
    return "\n".join(lines)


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

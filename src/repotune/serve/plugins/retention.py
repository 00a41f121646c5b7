"""Whether accepted text is still there after the user has worked on."""

from dataclasses import dataclass

from repotune.core.corpus.diffs import hunks_between, lines_of


@dataclass(frozen=True)
class AcceptedText:
    source: str
    """The whole document, just after the text was accepted."""
    offset: int
    text: str

    def is_kept_in(self, later_source: str) -> bool:
        """Return whether its own lines still hold it, wherever they have moved and however they are spaced now."""
        old_lines = lines_of(self.source)
        new_lines = lines_of(later_source)
        start = self.source.count("\n", 0, self.offset)
        end = start + self.text.count("\n") + 1
        growth_above = 0
        growth_within = 0
        for hunk in hunks_between(old_lines, new_lines):
            growth = len(hunk.new) - (hunk.end - hunk.start)
            if hunk.end <= start:
                growth_above += growth
            elif hunk.start < end:
                start = min(start, hunk.start)
                end = max(end, hunk.end)
                growth_within += growth
        before = _without_spaces(*old_lines[start:end])
        after = _without_spaces(*new_lines[start + growth_above : end + growth_above + growth_within])
        wanted = _without_spaces(self.text)
        return not wanted or after.count(wanted) >= before.count(wanted)


def _without_spaces(*texts: str) -> str:
    return "".join("".join(texts).split())

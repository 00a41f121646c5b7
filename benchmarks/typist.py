"""Someone who types replayed commits key by key, and accepts each suggestion that is right."""

import time
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from repotune.core.corpus.diffs import lines_of
from repotune.core.corpus.document import Hole
from repotune.core.corpus.new_lines import new_starts
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.showing import num_keys


@dataclass(frozen=True)
class Passage:
    """Some new lines of one hunk, with the comments and closing brackets between them."""

    hole: Hole
    """The hole runs to the hunk's end, since a suggestion may rightly go on that far."""
    end: int
    """The offset at which the typing ends."""


def passages_of(lines: list[Hole], replay: CommitReplay) -> list[Passage]:
    """Join the lines of a run, hunk by hunk."""
    file = next(
        file for file in replay.files if (file.commit.name, file.change.path) == (lines[0].commit, lines[0].path)
    )
    text = file.after.text
    line_starts = [0, *accumulate(map(len, lines_of(text)))]
    hunk_ends = [line_starts[start + len(hunk.new)] for start, hunk in new_starts(file.change.hunks)]
    passages = []
    for hunk_end, group in groupby(lines, lambda line: next(end for end in hunk_ends if end >= line.end)):
        in_hunk = list(group)
        first = in_hunk[0]
        written = text[:hunk_end].rstrip()
        hole = Hole(written + first.suffix, first.start, len(written), first.path, commit=first.commit)
        passages.append(Passage(hole, min(in_hunk[-1].end, len(written))))
    return passages


@dataclass
class Tally:
    """What happened in one passage. An indent takes no keys, and a line break takes one."""

    keys: int = 0
    accepted_keys: int = 0
    accepted_keys_in_blocks: int = 0
    shown: list[tuple[int, str]] = field(default_factory=list)
    """The cursor and the text of each suggestion."""
    right: int = 0
    expected_right: float = 0.0
    """The sum of the chances that the shown suggestions were given."""
    seconds: list[float] = field(default_factory=list)
    """The wait at each key within a line that did not just type through a suggestion."""


def next_key(text: str, cursor: int) -> int:
    """Return where the cursor is after one more key. The editor indents a new line."""
    if text[cursor] != "\n":
        return cursor + 1
    cursor += 1
    while text[cursor : cursor + 1] in (" ", "\t"):
        cursor += 1
    return cursor


def type_passage(completer: Completer, passage: Passage, options: Options) -> Tally:
    hole = passage.hole
    tally = Tally(keys=num_keys(hole.text[hole.start : passage.end]))
    cursor = hole.start
    while cursor < passage.end:
        started = time.perf_counter()
        completion = completer.complete(hole.text[:cursor], hole.suffix, hole.path, options)
        text = completion.text
        if not completion.typed_through:
            if hole.text[:cursor].rpartition("\n")[2].strip():
                tally.seconds.append(time.perf_counter() - started)
            if text:
                tally.shown.append((cursor, text))
                tally.expected_right += completion.confidence
        if text and hole.text.startswith(text, cursor, hole.end):
            accepted_keys = num_keys(text[: passage.end - cursor])
            tally.right += 1
            tally.accepted_keys += accepted_keys
            tally.accepted_keys_in_blocks += accepted_keys if "\n" in text.strip() else 0
            cursor += len(text)
        else:
            cursor = next_key(hole.text, cursor)
    return tally

"""A commit as a run of steps, and the contexts at one step: with its change due, half typed, or with none due."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from repotune.core.corpus.diffs import Hunk, applied
from repotune.features.edits.changes import WORDS, Change, EditContext
from repotune.features.edits.history import REACH, Commit, Revision

_MAX_HUNK_LINES = 5
_MAX_HUNK_CHARACTERS = 320
_REGION_LINES = (4, 14)
_LONG_REGION_LINES = (15, 24)
_LONG_REGION_SHARE = 0.08
_AT_LAST_EDIT_SHARE = 0.35  # of the contexts where nothing is due; that is where a cursor usually is
_MAX_QUIET_DISTANCE_LINES = REACH * 3 // 4  # the other such contexts lie at most this far from the next edit
_ECHO_STEPS = 4
_MIN_TYPED_CHARACTERS = 3  # a shorter text is never half typed
_TRIES = 12


@dataclass(frozen=True)
class EditCase:
    """An edit context with its right answer."""

    context: EditContext
    target: str
    language: str
    commit: str

    @property
    def due(self) -> bool:
        return self.target != self.context.region


class _FileState(NamedTuple):
    """A file as it stands at one step."""

    lines: list[str]
    pending: list[Hunk]
    """The hunks that are still to come, moved to where they now apply."""
    hunk_start: int
    """The line at which the hunk that was asked about now starts."""


class CommitSteps:
    """The hunks of a commit, file by file and from the top down. At step n, the first n have been made."""

    def __init__(self, commit: Commit, backwards: bool = False) -> None:
        self._name = commit.name
        self._steps = [(revision, hunk) for revision in commit.revisions for hunk in revision.hunks]
        if backwards:
            self._steps.reverse()
        self.changes = [Change.of(revision.lines, hunk) for revision, hunk in self._steps]

    @cached_property
    def askable(self) -> list[int]:
        """The small steps that have a history."""
        steps = enumerate(self._steps)
        return [step for step, (revision, hunk) in steps if step > 0 and _is_small(revision.lines, hunk)]

    def echoes(self, step: int) -> bool:
        """Return True if most of the words that this step adds or removes were added or removed just before."""
        words = _moved_words(self.changes[step])
        just_before = self.changes[max(0, step - _ECHO_STEPS) : step]
        earlier_words = {word for change in just_before for word in _moved_words(change)}
        return len(words & earlier_words) > len(words) / 2

    def draw(self, step: int, due: bool, random: Random, first: int = 0) -> EditCase | None:
        """Draw a case at this step in which a change is due, or none is. Its history starts at step `first`.

        Either way, the region lies at random around some lines, and the cursor anywhere in it.
        """
        for _ in range(_TRIES):
            edit = self._try_to_draw(step, due, random, first)
            if edit is not None and edit.due == due:
                return edit
        return None

    def half_typed(self, step: int, random: Random, first: int = 0) -> EditCase | None:
        """Draw a case in which the step's new text is typed up to the cursor. The history ends with that much of it."""
        revision, hunk = self._steps[step]
        lines, pending, start = self._state(revision, step, hunk)
        old = "".join(revision.lines[hunk.start : hunk.end])
        new = "".join(hunk.new)
        # The typing happens between `head` characters at the start of the new text and `tail` at its end.
        head = Prefix.similarity(old, new)
        tail = max(1, Postfix.similarity(old[head:], new[head:]))
        head = max(head, len(new) - len(new.lstrip()))
        if len(new) - tail - head < _MIN_TYPED_CHARACTERS:
            return None
        cursor = random.randrange(head + 1, len(new) - tail)
        typed_text = new[:cursor] + new[-tail:-1]
        typed_lines = tuple(line + "\n" for line in typed_text.split("\n"))

        num_old_lines = hunk.end - hunk.start
        begun = Hunk(start, start + num_old_lines, typed_lines)
        history = [*self.changes[first:step], Change.of(lines, begun)]
        lines = applied(lines, [begun])
        region = _draw_region(lines, start, len(typed_lines), random)
        if region is None:
            return None
        region_before_typing = range(region.start, region.stop - len(typed_lines) + num_old_lines)
        if any(_touches(other, region_before_typing) for other in pending if other.start != start):
            return None
        rest = Hunk(start, start + len(typed_lines), hunk.new)
        return self._case(revision, lines, [rest], region, history, _offset_of(lines, start) + cursor)

    def _try_to_draw(self, step: int, due: bool, random: Random, first: int) -> EditCase | None:
        at_last_edit = not due and random.random() < _AT_LAST_EDIT_SHARE
        revision, hunk = self._steps[step - 1 if at_last_edit else step]
        lines, pending, start = self._state(revision, step, hunk)
        num_lines = hunk.end - hunk.start
        if at_last_edit:
            num_lines = min(len(hunk.new), _MAX_HUNK_LINES)
        elif not due:
            start += random.randint(-_MAX_QUIET_DISTANCE_LINES, _MAX_QUIET_DISTANCE_LINES)
        region = _draw_region(lines, start, num_lines, random)
        if region is None:
            return None

        touched = [other for other in pending if _touches(other, region)]
        if bool(touched) != due:
            return None
        if not all(_is_small(lines, other) and _lies_within(other, region) for other in touched):
            return None
        cursor = random.randrange(_offset_of(lines, region.start), _offset_of(lines, region.stop))
        return self._case(revision, lines, touched, region, self.changes[first:step], cursor)

    def _state(self, revision: Revision, step: int, hunk: Hunk) -> _FileState:
        done = [made for owner, made in self._steps[:step] if owner is revision]

        def moved(later: Hunk) -> Hunk:
            shift = sum(len(made.new) - (made.end - made.start) for made in done if made < later)
            return _shifted(later, shift)

        pending = [moved(other) for other in revision.hunks if other not in done]
        return _FileState(applied(revision.lines, done), pending, moved(hunk).start)

    def _case(
        self, revision: Revision, lines: list[str], due: list[Hunk], region: range, history: list[Change], cursor: int
    ) -> EditCase:
        start = _offset_of(lines, region.start)
        end = _offset_of(lines, region.stop)
        context = EditContext("".join(lines), start, end, cursor, revision.path, tuple(history))
        target = applied(lines[region.start : region.stop], [_shifted(hunk, -region.start) for hunk in due])
        return EditCase(context, "".join(target), revision.language, self._name)


def _draw_region(lines: list[str], start: int, num_lines: int, random: Random) -> range | None:
    """Draw a range of lines that holds `num_lines` from `start` on, and the line above them."""
    shortest, longest = _LONG_REGION_LINES if random.random() < _LONG_REGION_SHARE else _REGION_LINES
    length = max(num_lines + 2, random.randint(shortest, longest))
    first = start - random.randint(1, length - num_lines)
    if not lines or start < 0 or start + num_lines > len(lines) or first + length <= 0:
        return None
    return range(max(0, first), min(len(lines), first + length))


def _offset_of(lines: list[str], line: int) -> int:
    return sum(map(len, lines[:line]))


def _shifted(hunk: Hunk, num_lines: int) -> Hunk:
    return Hunk(hunk.start + num_lines, hunk.end + num_lines, hunk.new)


def _touches(hunk: Hunk, region: range) -> bool:
    if hunk.start == hunk.end:  # an insertion at either edge counts
        return region.start <= hunk.start <= region.stop
    return hunk.start < region.stop and hunk.end > region.start


def _lies_within(hunk: Hunk, region: range) -> bool:
    return region.start <= hunk.start and hunk.end <= region.stop


def _is_small(lines: list[str], hunk: Hunk) -> bool:
    """Return True for a short hunk that changes more than white space."""
    old_lines = lines[hunk.start : hunk.end]
    new = "".join(hunk.new)
    if max(len(old_lines), len(hunk.new)) > _MAX_HUNK_LINES or len(new) > _MAX_HUNK_CHARACTERS:
        return False
    return "".join(old_lines).split() != new.split()


def _moved_words(change: Change) -> set[str]:
    on_one_side = set(WORDS.findall(change.old)) ^ set(WORDS.findall(change.new))
    return {word for word in on_one_side if word.strip()}

"""A commit as a run of steps, and the contexts at one step: with its change due, half typed, or with none due."""

from dataclasses import dataclass
from functools import cached_property
from random import Random

from rapidfuzz.distance import Postfix, Prefix

from repotune.core.corpus.diffs import Hunk, applied
from repotune.features.edits.changes import WORDS, Change, EditContext
from repotune.features.edits.history import REACH, Commit, Revision

_SMALL_LINES, _SMALL_CHARACTERS = 5, 320
_REGION_LINES, _LONG_REGION_LINES, _LONG_SHARE = (4, 14), (15, 24), 0.08
_AT_LAST_EDIT = 0.35  # of the contexts where nothing is due; that is where a cursor usually is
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


class CommitSteps:
    """The hunks of a commit, file by file and from the top down. At step n, the first n have been made."""

    def __init__(self, commit: Commit, backwards: bool = False) -> None:
        self._name = commit.name
        self._steps = [(revision, hunk) for revision in commit.revisions for hunk in revision.hunks][
            :: -1 if backwards else 1
        ]
        self.changes = [Change.of(revision.lines, hunk) for revision, hunk in self._steps]

    @cached_property
    def askable(self) -> list[int]:
        """The small steps that have a history."""
        return [n for n, (revision, hunk) in enumerate(self._steps) if n and _small(revision.lines, hunk)]

    def echoes(self, step: int) -> bool:
        """Whether most of the words that this step adds or removes were added or removed just before."""
        own, earlier = _moved_words(self.changes[step]), map(_moved_words, self.changes[max(0, step - 4) : step])
        return 2 * len(own.intersection(word for words in earlier for word in words)) > len(own)

    def draw(self, step: int, due: bool, random: Random, first: int = 0) -> EditCase | None:
        """The region lies at random around some lines, and the cursor anywhere in it, whether a change is due or not.

        The history starts at step `first`.
        """
        for _ in range(_TRIES):
            at_last = not due and random.random() < _AT_LAST_EDIT
            revision, hunk = self._steps[step - at_last]
            lines, pending, line = self._state(revision, step, hunk)
            size = min(len(hunk.new), _SMALL_LINES) if at_last else hunk.end - hunk.start
            if not due and not at_last:
                line += random.randint(-REACH * 3 // 4, REACH * 3 // 4)
            if not (bounds := _place(lines, line, size, random)):
                continue
            inside = [waiting for waiting in pending if _touches(waiting, *bounds)]
            if bool(inside) == due and all(_small(lines, waiting) and _within(waiting, *bounds) for waiting in inside):
                edit = self._edit(revision, lines, inside, bounds, random, self.changes[first:step])
                if edit.due == due:
                    return edit
        return None

    def half_typed(self, step: int, random: Random, first: int = 0) -> EditCase | None:
        """The step's new text is typed up to the cursor, and the history ends with that much of it."""
        revision, hunk = self._steps[step]
        lines, pending, line = self._state(revision, step, hunk)
        old, new = "".join(revision.lines[hunk.start : hunk.end]), "".join(hunk.new)
        head = Prefix.similarity(old, new)
        tail = max(1, Postfix.similarity(old[head:], new[head:]))
        head = max(head, len(new) - len(new.lstrip()))
        if len(new) - tail - head < 3:
            return None
        cursor = random.randrange(head + 1, len(new) - tail)
        typed = tuple(text + "\n" for text in (new[:cursor] + new[-tail:-1]).split("\n"))
        begun = Hunk(line, line + hunk.end - hunk.start, typed)
        history, lines = [*self.changes[first:step], Change.of(lines, begun)], applied(lines, [begun])
        bounds = _place(lines, line, len(typed), random)
        grown = len(typed) - (hunk.end - hunk.start)
        if not bounds or any(
            _touches(waiting, bounds[0], bounds[1] - grown) for waiting in pending if waiting.start != line
        ):
            return None
        rest = Hunk(line, line + len(typed), hunk.new)
        return self._edit(revision, lines, [rest], bounds, random, history, len("".join(lines[:line])) + cursor)

    def _state(self, revision: Revision, step: int, hunk: Hunk) -> tuple[list[str], list[Hunk], int]:
        """The file's lines at this step, the hunks still to come, and the line at which `hunk` starts."""
        done = [made for owner, made in self._steps[:step] if owner is revision]

        def shift(later: Hunk) -> int:
            return sum(len(made.new) - (made.end - made.start) for made in done if made < later)

        waiting = (other for other in revision.hunks if other not in done)
        pending = [Hunk(later.start + (moved := shift(later)), later.end + moved, later.new) for later in waiting]
        return applied(revision.lines, done), pending, hunk.start + shift(hunk)

    def _edit(
        self,
        revision: Revision,
        lines: list[str],
        hunks: list[Hunk],
        bounds: tuple[int, int],
        random: Random,
        history: list[Change],
        cursor: int | None = None,
    ) -> EditCase:
        low, high = bounds
        start, end = (sum(map(len, lines[:line])) for line in bounds)
        cursor = random.randrange(start, end) if cursor is None else cursor
        target = applied(lines[low:high], [Hunk(hunk.start - low, hunk.end - low, hunk.new) for hunk in hunks])
        context = EditContext("".join(lines), start, end, cursor, revision.path, tuple(history))
        return EditCase(context, "".join(target), revision.language, self._name)


def _place(lines: list[str], line: int, size: int, random: Random) -> tuple[int, int] | None:
    """Bounds that hold `size` lines from `line` on, and the line above them."""
    length = max(size + 2, random.randint(*_LONG_REGION_LINES if random.random() < _LONG_SHARE else _REGION_LINES))
    low = line - random.randint(1, length - size)
    inside = line >= 0 and line + size <= len(lines) and lines
    return (max(0, low), min(len(lines), low + length)) if inside and low + length > 0 else None


def _touches(hunk: Hunk, low: int, high: int) -> bool:
    return low <= hunk.start <= high if hunk.start == hunk.end else hunk.start < high and hunk.end > low


def _within(hunk: Hunk, low: int, high: int) -> bool:
    return low <= hunk.start and hunk.end <= high


def _small(lines: list[str], hunk: Hunk) -> bool:
    old, new = lines[hunk.start : hunk.end], hunk.new
    short = max(len(old), len(new)) <= _SMALL_LINES and len("".join(new)) <= _SMALL_CHARACTERS
    return short and "".join(old).split() != "".join(new).split()


def _moved_words(change: Change) -> set[str]:
    return {word for word in set(WORDS.findall(change.old)) ^ set(WORDS.findall(change.new)) if word.strip()}

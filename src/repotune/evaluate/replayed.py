"""This module chooses the lines of a replay that are asked for. They follow from the history and the seed alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, zip_longest
from random import Random

from repotune.core.config.sections import Kind
from repotune.core.corpus.diffs import line_starts
from repotune.core.corpus.document import Hole, Split
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.new_lines import new_starts
from repotune.core.corpus.replay import CommitReplay, TypedFile
from repotune.evaluate.holes import HEADLINE, LONGEST_MIDDLE, OTHER_KINDS, whole_line

LINES_PER_RUN = 8

_MAX_PASSAGE_CHARACTERS = 500


class _FileHoles:
    """The holes of one changed file, as they were typed."""

    def __init__(self, file: TypedFile, languages: Languages) -> None:
        self.file = file
        self._languages = languages

    def draw(self, number: int, kind: Kind, random: Random) -> Hole | None:
        """Return a hole that opens on a line, if that is code and the hole keeps to the line's hunk."""
        hole = self._finder.draw({kind: 1}, self._line_starts[number], self._line_starts[number + 1], random)
        if hole is None or hole.text.count("\n", 0, hole.end) not in self.hunk_of(number):
            return None
        return self.file.as_typed(hole)

    def hunk_of(self, number: int) -> range:
        hunks = (range(start, start + len(hunk.new)) for start, hunk in new_starts(self.file.change.hunks))
        return next(lines for lines in hunks if number in lines)

    @cached_property
    def _finder(self) -> HoleFinder:
        return HoleFinder(self.file.after, self._languages, LONGEST_MIDDLE)

    @cached_property
    def _line_starts(self) -> list[int]:
        return line_starts(self.file.after.text)


@dataclass(frozen=True)
class _LineRun:
    """New lines that were typed one after another in one file, so that they share most of their reading."""

    holes: _FileHoles
    numbers: tuple[int, ...]

    def lines(self, random: Random) -> dict[int, Hole]:
        """Return a hole on each line of code, by its number. It runs from a random cursor to the line's end."""
        drawn = {number: self.holes.draw(number, HEADLINE, random) for number in self.numbers}
        return {number: hole for number, hole in drawn.items() if hole}


def choose_lines(replay: CommitReplay, side: Split, languages: Languages, count: int, seed: int) -> list[list[Hole]]:
    """Return `count` lines, or as many as there are, in clusters that each have one hole of another kind too."""
    random = Random(f"{seed}/replay")
    clusters: list[list[Hole]] = []
    for run in _runs_in_turns(replay, side, languages, random):
        if count <= 0:
            break
        lines = dict(list(run.lines(random).items())[:count])
        if lines:
            other = run.holes.draw(max(lines), OTHER_KINDS[len(clusters) % len(OTHER_KINDS)], random)
            clusters.append([*lines.values(), *([other] if other and other.kind != HEADLINE else [])])
            count -= len(lines)
    return clusters


def choose_typed_passages(replay: CommitReplay, side: Split, languages: Languages, seed: int) -> Iterator[Hole]:
    """Yield runs of whole new lines, each within a hunk. Their loss varies far less than that of single lines."""
    random = Random(f"{seed}/replay")
    for run in _runs_in_turns(replay, side, languages, random):
        lines = run.lines(random)
        if lines:
            start = whole_line(lines[min(lines)]).start
            hunk = run.holes.hunk_of(min(lines))
            in_hunk = [hole for number, hole in lines.items() if number in hunk]
            *_, last = (hole for hole in in_hunk if hole.end - start <= _MAX_PASSAGE_CHARACTERS or hole is in_hunk[0])
            yield replace(last, start=start, kind="lines")


def whole_hunks(replay: CommitReplay, side: Split, languages: Languages, seed: int) -> list[list[Hole]]:
    """Return every new line of code, from its indent and hunk by hunk, in the order of typing."""
    random = Random(f"{seed}/replay")
    hunks = []
    for file in replay.files:
        holes = _FileHoles(file, languages)
        for _, numbers in groupby(file.change.new_lines if file.commit.split == side else (), holes.hunk_of):
            hunks.append([whole_line(hole) for hole in _LineRun(holes, tuple(numbers)).lines(random).values()])
    return [hunk for hunk in hunks if hunk]


def _runs_in_turns(replay: CommitReplay, side: Split, languages: Languages, random: Random) -> list[_LineRun]:
    """Return one run of each commit, then a second of each, and so on. Each new line is as likely to come first."""
    runs_by_commit: dict[str, list[_LineRun]] = {commit.name: [] for commit in replay.history.commits_of(side)}
    for file in replay.files:
        numbers = file.change.new_lines if file.commit.split == side else ()
        holes = _FileHoles(file, languages)
        for start in range(0, len(numbers), LINES_PER_RUN):
            runs_by_commit[file.commit.name].append(_LineRun(holes, numbers[start : start + LINES_PER_RUN]))
    commits = random.sample(list(runs_by_commit.values()), len(runs_by_commit))
    shuffled = [sorted(runs, key=lambda run: random.expovariate(len(run.numbers))) for runs in commits]
    return [run for turn in zip_longest(*shuffled) for run in turn if run]

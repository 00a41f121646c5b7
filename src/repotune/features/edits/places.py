"""The next place: after a definition is renamed or its parameters change, each of its other uses in turn."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from repotune.core.corpus.document import Span, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.features.edits.definitions import Definition, Redefinition, definitions, redefinitions, uses

FilesWith = Callable[[str], Iterable[tuple[Path, str]]]
"""Takes a name, and gives the files that may use it, each with its present text."""

_FOLLOWED = 4


@dataclass(frozen=True)
class Place:
    file: Path
    text: str
    span: Span
    number: int
    """Among the uses in its file."""
    cause: Redefinition

    @property
    def line(self) -> str:
        return self.text[line_start(self.text, self.span[0]) : line_end(self.text, self.span[0])].strip()


class NextPlaces:
    def __init__(self, languages: Languages) -> None:
        self._languages = languages
        self._texts: dict[Path, str] = {}
        self._known: dict[Path, list[Definition] | None] = {}
        self._causes: list[tuple[str, Redefinition]] = []  # each with its language, the newest last
        self._visited: set[tuple[Redefinition, Path, int]] = set()

    def note(self, file: Path, text: str) -> None:
        """Compare a buffer with how it was when it last parsed."""
        if self._texts.get(file) == text:
            return
        self._texts[file], language = text, self._languages.of(file.name, text)
        before, after = self._known.get(file), definitions(text, language, self._languages)
        for change in redefinitions(before, after) if before and after else ():
            self._follow(language, change)
        self._known[file] = before if after is None else after

    def forget(self, file: Path) -> None:
        self._known.pop(file, None)
        self._texts.pop(file, None)

    def visit(self, place: Place) -> None:
        self._visited.add((place.cause, place.file, place.number))

    def next(self, files_with: FilesWith) -> Place | None:
        places = (self._places(language, cause, files_with) for language, cause in reversed(self._causes))
        return next((place for own in places for place in own), None)

    def _follow(self, language: str, change: Redefinition) -> None:
        """A name that is typed over in several steps is one rename, and one that is typed back is none."""
        for own, earlier in [*self._causes]:
            if earlier.new == change.old and earlier.is_rename == change.is_rename:
                self._causes.remove((own, earlier))
                change = Redefinition(earlier.old, change.new)
        if change.old != change.new:
            self._causes = [*self._causes[1 - _FOLLOWED :], (language, change)]

    def _places(self, language: str, cause: Redefinition, files_with: FilesWith) -> Iterator[Place]:
        name, languages = cause.old.name, self._languages
        for file, text in files_with(name):
            if not _can_use(own := languages.of(file.name, text), language):
                continue
            if cause.is_rename and name in {found.name for found in definitions(text, own, languages) or ()}:
                continue  # it has one of its own
            for number, span in enumerate(uses(name, text, own, languages)):
                is_call = text.startswith("(", span[1])
                if cause.is_rename or (is_call and (cause, file, number) not in self._visited):
                    yield Place(file, text, span, number, cause)


def _can_use(language: str, defining: str) -> bool:
    kin = ({"c", "cpp"}, {"javascript", "typescript", "tsx", "vue", "svelte"}, {"java", "kotlin", "scala"})
    return language == defining or any({language, defining} <= group for group in kin)

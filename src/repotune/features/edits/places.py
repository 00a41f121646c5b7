"""The next place: after a definition is renamed or its parameters change, each of its other uses in turn."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from repotune.core.corpus.document import Span, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.features.edits.definitions import Definition, Redefinition, Use, definitions, redefinitions, uses
from repotune.features.edits.receivers import bases_of, is_imported, receiver_at

FilesWith = Callable[[str], Iterable[tuple[Path, str]]]
"""A function from a name to the files that may use it, each with its present text."""

_MAX_CAUSES = 4
_MAX_ANCESTORS = 16  # of a class, which are searched for a method
_NEEDS_RECEIVER = ("python", "javascript", "typescript", "tsx", "vue", "svelte", "php", "go", "rust")
_RELATED_LANGUAGES = ({"c", "cpp"}, {"javascript", "typescript", "tsx", "vue", "svelte"}, {"java", "kotlin", "scala"})


@dataclass(frozen=True)
class Place:
    file: Path
    text: str
    span: Span
    number: int
    """The number of this use among those in its file."""
    cause: Redefinition

    @property
    def line(self) -> str:
        return self.text[line_start(self.text, self.span[0]) : line_end(self.text, self.span[0])].strip()


class NextPlaces:
    def __init__(self, languages: Languages) -> None:
        self._languages = languages
        self._texts: dict[Path, str] = {}
        self._definitions: dict[Path, list[Definition]] = {}
        self._causes: list[tuple[str, Redefinition]] = []  # each with its language, the newest last
        self._visited: set[tuple[Redefinition, Path, int]] = set()

    def note(self, file: Path, text: str) -> None:
        """Compare a buffer with how it was when it last parsed."""
        if self._texts.get(file) == text:
            return
        self._texts[file] = text
        language = self._languages.of(file.name, text)
        after = definitions(text, language, self._languages)
        if after is None:
            return
        for change in redefinitions(self._definitions.get(file, []), after):
            self._follow(language, change)
        self._definitions[file] = after

    def forget(self, file: Path) -> None:
        self._definitions.pop(file, None)
        self._texts.pop(file, None)

    def visit(self, place: Place) -> None:
        self._visited.add((place.cause, place.file, place.number))

    def next(self, files_with: FilesWith) -> Place | None:
        for language, cause in reversed(self._causes):
            for place in self._places(language, cause, files_with):
                return place
        return None

    def _follow(self, language: str, change: Redefinition) -> None:
        # A name that is typed over in several steps is one rename, and one that is typed back is none.
        for earlier_language, earlier in list(self._causes):
            if earlier.new == change.old and earlier.is_rename == change.is_rename:
                self._causes.remove((earlier_language, earlier))
                change = Redefinition(earlier.old, change.new)
        if change.old != change.new:
            self._causes.append((language, change))
            self._causes = self._causes[-_MAX_CAUSES:]

    def _places(self, defining_language: str, cause: Redefinition, files_with: FilesWith) -> Iterator[Place]:
        name = cause.old.name
        owners = _Owners(cause, defining_language, files_with, self._languages)
        for file, text in files_with(name):
            language = self._languages.of(file.name, text)
            if not _can_use(language, defining_language):
                continue
            if cause.is_rename and cause.old.owner in owners.in_text(text, language):
                continue  # the file has a definition of its own
            for number, use in enumerate(uses(name, text, language, self._languages)):
                is_call = text.startswith("(", use.span[1])
                is_due = cause.is_rename or (is_call and (cause, file, number) not in self._visited)
                if is_due and owners.is_meant(use, text, language):
                    yield Place(file, text, use.span, number, cause)


class _Owners:
    """The classes that define a changed name, and which of them a use means. A function's owner is ""."""

    def __init__(self, cause: Redefinition, language: str, files_with: FilesWith, languages: Languages) -> None:
        self._name = cause.old.name
        self._owner = cause.new.owner
        self._language = language
        self._files_with = files_with
        self._languages = languages
        self._heirs: dict[str, bool] = {}

    def in_text(self, text: str, language: str) -> set[str]:
        found = definitions(text, language, self._languages) or []
        return {definition.owner for definition in found if definition.name == self._name}

    def is_meant(self, use: Use, text: str, language: str) -> bool:
        """Return whether a use means the changed definition. One that may as well mean another class's does not."""
        receiver = receiver_at(text, use.span[0], language)
        if receiver is None:
            own_class = "" if language in _NEEDS_RECEIVER else use.enclosing_class
            if self._owner:
                return self._inherits(own_class)
            return own_class not in self._rivals
        if receiver.is_self:
            return self._inherits(use.enclosing_class)
        if receiver.type and self._owner:
            return self._inherits(receiver.type)
        if self._owner:
            return not self._rivals
        # A function's receiver is a module, and not an object.
        if receiver.type:
            return receiver.type == receiver.name and receiver.type not in self._rivals
        return not self._rivals or is_imported(receiver.name, text)

    @cached_property
    def _rivals(self) -> set[str]:
        """The other classes that have a method of this name."""
        owners = set()
        for file, text in self._files_with(self._name):
            language = self._languages.of(file.name, text)
            if _can_use(language, self._language):
                owners |= self.in_text(text, language)
        return owners - {self._owner, ""}

    def _inherits(self, class_name: str) -> bool:
        if class_name not in self._heirs:
            self._heirs[class_name] = bool(class_name) and self._owner in self._lineage(class_name)
        return self._heirs[class_name]

    def _lineage(self, class_name: str) -> Iterator[str]:
        """Yield a class and its ancestors, but not those above one that has a method of this name itself."""
        lineage = [class_name]
        for name in islice(lineage, _MAX_ANCESTORS):
            yield name
            if name not in self._rivals:
                headers = (bases_of(name, text) for _, text in self._files_with(name))
                lineage += next(filter(None, headers), [])


def _can_use(language: str, defining_language: str) -> bool:
    if language == defining_language:
        return True
    return any(language in group and defining_language in group for group in _RELATED_LANGUAGES)

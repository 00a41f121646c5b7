"""What the user names beats a guess. A broad glob such as `*.py` or `src/**` names nothing that is guessed at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from repotune.core.corpus import rules
from repotune.core.corpus.globs import Glob
from repotune.core.corpus.ignoring import Marks

_WILDCARD = re.compile(r"(?<!\\)[*?\[]")


@dataclass(frozen=True)
class Standing:
    """The guesses against a path and the user's words for it, its folders' included."""

    vendored: tuple[str, ...] = ()
    """The names of the folders that look vendored."""
    installed: tuple[tuple[str, str], ...] = ()
    """The names of the folders that a tool fills, each with its reason."""
    marks: Marks = field(default_factory=dict)
    wishes: tuple[Glob, ...] = ()
    """The include globs and `!` rules that match."""
    insisted: bool = False
    """A `!` rule matches that undoes no ignore rule, so it can only be meant for a guess."""

    def with_words(
        self, path: str, include: Sequence[Glob], ignores: Sequence[Glob], git_rule: Glob | None, marks: Marks
    ) -> "Standing":
        """One level down, at `path`. `ignores` are the user's own: .repotuneignore and the excludes."""
        matching = [glob for glob in ignores if glob.matches(path)]
        wishes = [glob for glob in include if not glob.negated and glob.matches(path)]
        wishes += [glob for glob in matching if glob.negated]
        # `!Cargo.lock` in a .gitignore is about what to commit. Only a rule on a vendored folder counts here.
        if git_rule and git_rule.negated and any(map(git_rule.spells, self.vendored)):
            wishes.append(git_rule)
        insisted = self.insisted or (bool(matching) and all(glob.negated for glob in matching))
        return replace(self, marks=self.marks | marks, wishes=(*self.wishes, *wishes), insisted=insisted)

    def folder_reason(self) -> str | None:
        """Why files here are skipped, unless something speaks for one of them."""
        for name, reason in self.installed:
            if not self._spelled(name):
                return reason
        if self.insisted:
            return None
        if self.marks.get("vendored") is not False and not all(map(self._spelled, self.vendored)):
            return "vendored"
        return next((f"{mark}: .gitattributes says so" for mark, value in self.marks.items() if value), None)

    def file_reason(self, name: str) -> str | None:
        by_name = rules.name_reason(name)
        if by_name == rules.CREDENTIAL_FILE:
            return by_name
        if self._named(name):
            return replace(self, insisted=True).folder_reason()
        asked_for_kind = any(rules.name_reason(glob.name) == by_name for glob in self.wishes if by_name)
        if asked_for_kind or (by_name == "generated" and self.vouches_for(name)):
            by_name = None
        return self.folder_reason() or by_name

    def vouches_for(self, name: str) -> bool:
        """Whether a file is read even though it looks generated."""
        return self.insisted or self._named(name) or self.marks.get("generated") is False

    def _spelled(self, folder_name: str) -> bool:
        return any(glob.spells(folder_name) for glob in self.wishes)

    def _named(self, name: str) -> bool:
        return any(not _WILDCARD.search(glob.name) and glob.name.replace("\\", "") == name for glob in self.wishes)

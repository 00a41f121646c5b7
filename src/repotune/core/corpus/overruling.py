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
    """The guesses against a path and the user's rules in its favour, with those of the folders above it."""

    vendored: tuple[str, ...] = ()
    """The names of the folders that look vendored."""
    installed: tuple[tuple[str, str], ...] = ()
    """The names of the folders that a tool fills, each with its reason."""
    marks: Marks = field(default_factory=dict)
    requests: tuple[Glob, ...] = ()
    """The include globs and `!` rules that match."""
    insisted: bool = False
    """A `!` rule matches that undoes no ignore rule, so it can only be meant for a guess."""

    def descend(
        self, path: str, include: Sequence[Glob], ignores: Sequence[Glob], git_rule: Glob | None, marks: Marks
    ) -> "Standing":
        """Return the standing one level down, at `path`. `ignores` are from .repotuneignore and the excludes."""
        matching = [glob for glob in ignores if glob.matches(path)]
        negations = [glob for glob in matching if glob.negated]
        requests = [glob for glob in include if not glob.negated and glob.matches(path)]
        requests += negations
        # `!Cargo.lock` in a .gitignore is about what to commit. Only a rule on a vendored folder counts here.
        if git_rule and git_rule.negated and any(map(git_rule.spells, self.vendored)):
            requests.append(git_rule)
        undoes_nothing = bool(negations) and len(negations) == len(matching)
        return replace(
            self,
            marks=self.marks | marks,
            requests=(*self.requests, *requests),
            insisted=self.insisted or undoes_nothing,
        )

    def folder_reason(self) -> str | None:
        """Return why the files here are skipped, unless something speaks for one of them."""
        for name, reason in self.installed:
            if not self._folder_is_named(name):
                return reason
        if self.insisted:
            return None
        if self.marks.get("vendored") is not False and not all(map(self._folder_is_named, self.vendored)):
            return "vendored"
        for mark, is_set in self.marks.items():
            if is_set:
                return f"{mark}: .gitattributes says so"
        return None

    def file_reason(self, name: str) -> str | None:
        """Return why the file of this name is skipped, or None if it is read."""
        name_reason = rules.name_reason(name)
        if name_reason == rules.CREDENTIAL_FILE:
            return name_reason
        if self._file_is_named(name):
            return replace(self, insisted=True).folder_reason()
        if name_reason is None or self._overrules(name_reason, name):
            return self.folder_reason()
        return self.folder_reason() or name_reason

    def vouches_for(self, name: str) -> bool:
        """Return whether a file is read even though it looks generated."""
        return self.insisted or self._file_is_named(name) or self.marks.get("generated") is False

    def _overrules(self, name_reason: str, name: str) -> bool:
        """Return whether the user asked for this kind of file, as `*.lock` asks for lock files."""
        if any(rules.name_reason(glob.name) == name_reason for glob in self.requests):
            return True
        return name_reason == "generated" and self.vouches_for(name)

    def _folder_is_named(self, name: str) -> bool:
        return any(glob.spells(name) for glob in self.requests)

    def _file_is_named(self, name: str) -> bool:
        return any(not _WILDCARD.search(glob.name) and glob.name.replace("\\", "") == name for glob in self.requests)

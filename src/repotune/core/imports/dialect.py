"""The interface that each language implements, and the question that it is asked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.placing import Splice
from repotune.core.imports.repository import RepositoryView, Testimony, Witness
from repotune.core.imports.syntax import Import, ImportSyntax, NameUse


@dataclass(frozen=True)
class UnboundName:
    file: ParsedFile
    use: NameUse
    repository: RepositoryView
    syntax: ImportSyntax

    @cached_property
    def testimony(self) -> Testimony:
        return self.repository.testimony(self.use.name, self.file.path, self.syntax)

    @cached_property
    def own_imports(self) -> list[Import]:
        return self.syntax.imports(self.file, self.file.root)

    def is_mostly_unimported(self) -> bool:
        """Return whether more files use the name in this way without an import than with one, as they do a global."""
        sign = self.use.follower[:1]
        balance = 0
        for witness in self.testimony.witnesses:
            if witness.imports:
                balance -= 1
            elif not witness.has_wildcard and any(follower[:1] == sign for follower in witness.followers):
                balance += 1
        return balance > 1


class Dialect(Protocol):
    """A module in `dialects/` implements this with its top-level names."""

    SYNTAX: ImportSyntax

    def needs_import(self, unbound: UnboundName) -> bool:
        """Return False if the name may be in scope without one, as through a wildcard or its package."""

    def rebased(self, unbound: UnboundName, found: Import, witness: Witness) -> Import | None:
        """Return another file's import as this file would write it, or None if it would not work here."""

    def from_definitions(self, unbound: UnboundName) -> list[Import]:
        """Return an import for each definition of the name that this file can reach."""

    def splices(self, unbound: UnboundName, chosen: Import) -> list[Splice]:
        """Return the insertions that add an import to the file."""

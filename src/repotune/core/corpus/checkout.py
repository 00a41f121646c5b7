"""A folder as it stood at an earlier commit."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from repotune.core.corpus.git import Git
from repotune.core.corpus.ignoring import IgnoreRules, folder_path, rules_in


@contextmanager
def checked_out(root: Path, reference: str, most_bytes: int) -> Iterator[Path]:
    """Yield a temporary copy of a commit, without what today's ignore files and .gitattributes rule out."""
    git = Git(root)
    blob_of = {os.fsdecode(path): blob for path, blob in git.files(git.commit(reference)).items()}
    names_of: dict[str, list[str]] = {}
    for name in _allowed_today(root, filter(_is_safe_to_write, blob_of)):
        names_of.setdefault(blob_of[name], []).append(name)
    with TemporaryDirectory(prefix="repotune-") as temporary:
        copy = Path(temporary).resolve() / (root.name or "root")
        copy.mkdir()
        for blob, data in git.read(list(names_of), most_bytes):
            for name in names_of[blob]:
                file = copy / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        yield copy


def _is_safe_to_write(name: str) -> bool:
    return {"..", ".git"}.isdisjoint(name.split("/"))


def _allowed_today(root: Path, names: Iterable[str]) -> list[str]:
    """Return the names that today's rules let through. The files need not exist any more."""
    with rules_in(root) as at_root, ExitStack() as held:

        @cache
        def rules_within(folder: Path) -> IgnoreRules | None:
            """Return None for an ignored folder, or one that has become a link, which git will not look behind."""
            if folder == root:
                return at_root
            above = rules_within(folder.parent)
            if above is None or folder.is_symlink() or _ignored(above, folder_path(folder)):
                return None
            return above.entered(folder, held)

        def allowed(file: Path) -> bool:
            in_force = rules_within(file.parent)
            path = file.as_posix()
            return in_force is not None and not _ignored(in_force, path) and not any(in_force.marks(path).values())

        return [name for name in names if allowed(root / name)]


def _ignored(in_force: IgnoreRules, path: str) -> bool:
    return in_force.reason(path, in_force.git.ignore_rule(path)) is not None

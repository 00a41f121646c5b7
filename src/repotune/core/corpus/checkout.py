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
    """A temporary copy. What today's ignore files and .gitattributes rule out is left out of it too."""
    git = Git(root)
    blobs = {os.fsdecode(path): blob for path, blob in git.files(git.commit(reference)).items()}
    names: dict[str, list[str]] = {}
    for name in _allowed_today(root, (name for name in blobs if not {"..", ".git"} & set(name.split("/")))):
        names.setdefault(blobs[name], []).append(name)
    with TemporaryDirectory(prefix="repotune-") as temporary:
        (copy := Path(temporary).resolve() / (root.name or "root")).mkdir()
        for blob, data in git.read(list(names), most_bytes):
            for file in (copy / name for name in names[blob]):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        yield copy


def _allowed_today(root: Path, names: Iterable[str]) -> list[str]:
    """The files need not exist any more."""
    with rules_in(root) as at_root, ExitStack() as held:

        @cache
        def rules_within(folder: Path) -> IgnoreRules | None:
            """None for an ignored folder, and for one that has become a link, which git will not look behind."""
            if folder == root:
                return at_root
            above = rules_within(folder.parent)
            if above is None or folder.is_symlink() or _ignored(above, folder_path(folder)):
                return None
            return above.entered(folder, held)

        def allowed(file: Path) -> bool:
            in_force, path = rules_within(file.parent), file.as_posix()
            return in_force is not None and not _ignored(in_force, path) and not any(in_force.marks(path).values())

        return [name for name in names if allowed(root / name)]


def _ignored(in_force: IgnoreRules, path: str) -> bool:
    return in_force.reason(path, in_force.git.ignore_rule(path)) is not None

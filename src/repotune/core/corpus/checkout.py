"""A folder as it stood at an earlier commit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from repotune.core.corpus.git import Git
from repotune.core.corpus.walk import ignore_test


@contextmanager
def checked_out(root: Path, reference: str, most_bytes: int) -> Iterator[Path]:
    """A temporary copy. What today's ignore files rule out is left out of it too."""
    git = Git(root)
    files = git.files(git.commit(reference))
    ignored, names = ignore_test(root), dict[str, list[str]]()
    for path, blob in files.items():
        name = os.fsdecode(path)
        if not {"..", ".git"} & set(name.split("/")) and not ignored(name):
            names.setdefault(blob, []).append(name)
    with TemporaryDirectory(prefix="repotune-") as temporary:
        (copy := Path(temporary).resolve() / (root.name or "root")).mkdir()
        for blob, data in git.read(list(names), most_bytes):
            for file in (copy / name for name in names[blob]):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        yield copy

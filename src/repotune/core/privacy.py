"""Keeping what holds the user's code from the machine's other users, whatever the umask is.

A team shares by putting its runs in a folder of its group, with mode 2770 or 2750. Modes in there are left alone.
"""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from repotune.core.progress import log

_NOT_THE_OWNER = stat.S_IRWXG | stat.S_IRWXO
_OF_A_GROUP = stat.S_ISGID | stat.S_IXGRP


def make_private_folder(folder: Path) -> None:
    """Make a folder that only its owner can open. One that is there stays as it is."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(0o777 if _is_shared(folder) else 0o700, exist_ok=True)


def restrict(path: Path) -> None:
    """Let only the owner open a file, or a folder and all that is in it. Links are not followed."""
    if _is_shared(path):
        return
    _close(path)
    if path.is_symlink() or _is_shared(path):  # root may just have closed another user's folder
        return
    for folder, subfolders, files in os.walk(path):
        for name in (*subfolders, *files):
            _close(Path(folder, name))


def restrict_own(folder: Path, patterns: Sequence[str]) -> None:
    """Restrict the entries whose names match, and the folder too unless it holds anything else."""
    folder = folder.resolve()
    entries = list(folder.iterdir())
    own = [entry for entry in entries if any(fnmatchcase(entry.name, pattern) for pattern in patterns)]
    if len(own) < len(entries):
        for entry in own:
            restrict(entry)
        return
    mode_before = folder.stat().st_mode
    restrict(folder)
    if len(entries) > 1 and folder.stat().st_mode != mode_before:
        log.warning(
            "%s holds your code, so only its owner can open it now. If another user serves or refreshes it, give it "
            "to a group of both: `chgrp -R GROUP`, `chmod -R g+rwX` and `chmod g+s`.",
            folder,
        )


def _close(path: Path) -> None:
    with suppress(OSError):  # some file systems have no modes, and only its owner may change a file's
        mode = path.lstat().st_mode
        if mode & _NOT_THE_OWNER and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_NOT_THE_OWNER)


def _is_shared(path: Path) -> bool:
    """Return whether a folder at or above the path shuts strangers out already, for someone who must still get in.

    That is a group's folder, or another user's private one in which root works, as from cron.
    """
    if sys.platform == "win32":
        return False
    path = path.resolve()
    for folder in filter(Path.is_dir, (path, *path.parents)):
        status = folder.stat()
        if status.st_mode & (_OF_A_GROUP | stat.S_IRWXO) == _OF_A_GROUP:
            return True
        if status.st_uid != os.geteuid() and not status.st_mode & _NOT_THE_OWNER:
            return True
    return False

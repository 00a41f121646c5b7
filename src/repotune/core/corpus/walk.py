"""The files under a folder that ignore rules, globs and names let through. Links are never followed."""

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import rules, text
from repotune.core.corpus.document import Skip
from repotune.errors import ConfigError


@dataclass(frozen=True)
class Found:
    path: str
    """As shown to people: relative, with forward slashes, and valid Unicode."""
    file: Path


@dataclass(frozen=True)
class _IgnoreRule:
    folder: str
    spec: GitIgnoreSpec
    reason: str


def printable(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def find_files(root: Path, label: str, settings: CorpusSettings, files: Iterable[Path]) -> list[Found]:
    """Those of these absolute paths that `walk` would yield. Nothing else under `root` is looked at."""
    wanted = {path for file in files for path in (file, *file.parents)}
    return [entry for entry in walk(root, label, settings, only=wanted) if isinstance(entry, Found)]


def walk(
    root: Path, label: str, settings: CorpusSettings, data: bool = False, only: set[Path] | None = None
) -> Iterator[Found | Skip]:
    """Everything under `root`, in a fixed order, with `label` before each path. A skipped folder is one entry.

    With `data`, files are not judged by their names, and links to files are followed, as the hub's cache needs.
    """
    include, exclude = _globs(settings.include, "include"), _globs(settings.exclude, "exclude")
    pending = [(root, "", _inherited_rules(root))]
    while pending:
        folder, relative, inherited = pending.pop()
        in_force = inherited + _rules_in(folder)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield Skip(label + printable(relative), f"unreadable: {error.strerror}")
            continue
        for entry in entries:
            if entry.name == ".git" or (only is not None and Path(entry.path) not in only):
                continue
            is_folder = entry.is_dir(follow_symlinks=False)
            path = relative + entry.name + "/" * is_folder
            reason = None if data and entry.is_file() else _kind_reason(entry)
            reason = reason or _ignored(in_force, Path(entry.path).as_posix() + "/" * is_folder)
            if not reason and exclude.match_file(path):
                reason = "excluded by a glob"
            if not reason and settings.include and not is_folder and not include.match_file(path):
                reason = "matches no include glob"
            if reason:
                yield Skip(label + printable(path), reason)
            elif is_folder:
                pending.append((Path(entry.path), path, in_force))
            else:
                yield Found(label + printable(path), Path(entry.path))


def ignore_test(root: Path) -> Callable[[str], bool]:
    """Whether the ignore files under `root` rule out a relative path, which need not exist."""

    @cache
    def rules_within(folder: Path) -> list[_IgnoreRule] | None:  # None for an ignored one
        above = _inherited_rules(root) if folder == root else rules_within(folder.parent)
        if above is None or (folder != root and _ignored(above, folder.as_posix() + "/")):
            return None
        return above + _rules_in(folder)

    def ignored(path: str) -> bool:
        in_force = rules_within((file := root / path).parent)
        return in_force is None or _ignored(in_force, file.as_posix()) is not None

    return ignored


def _kind_reason(entry: os.DirEntry[str]) -> str | None:
    if entry.is_symlink():
        return "symbolic link"
    if entry.is_dir():
        if os.path.lexists(Path(entry.path, "pyvenv.cfg")):
            return "ignored: a virtual environment"
        return rules.folder_reason(entry.name)
    return rules.name_reason(entry.name) if entry.is_file() else "not a regular file"


def _globs(patterns: tuple[str, ...], setting: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError as error:
        raise ConfigError(f"`corpus.{setting}`: {error}. Write globs as in a .gitignore.") from None


def _ignored(in_force: list[_IgnoreRule], path: str) -> str | None:
    overruled = set()
    for rule in reversed(in_force):  # as in git, the deepest file that speaks of a path decides
        matched = rule.spec.check_file(path[len(rule.folder) :]).include
        if matched and rule.reason not in overruled:
            return rule.reason
        if matched is False:
            overruled.add(rule.reason)
    return None


def _rules_in(folder: Path) -> list[_IgnoreRule]:
    attributes = [line.split() for line in _lines(folder / ".gitattributes") if line.strip()]

    def marked(attribute: str) -> list[str]:
        signs = {attribute: "", f"{attribute}=true": "", f"-{attribute}": "!", f"{attribute}=false": "!"}
        return [signs[word] + pattern for pattern, *words in attributes for word in words if word in signs]

    return [
        *_rule(folder, _lines(folder / ".gitignore"), "ignored by git"),
        *_rule(folder, _lines(folder / ".repotuneignore"), "ignored by .repotuneignore"),
        *_rule(folder, marked("linguist-generated"), "generated: .gitattributes says so"),
        *_rule(folder, marked("linguist-vendored"), "vendored: .gitattributes says so"),
    ]


def _inherited_rules(root: Path) -> list[_IgnoreRule]:
    """The rules of the repository around `root`, unless they ignore it whole: the user named it, after all."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None:
        return []
    found = _rule(top, _lines(_global_ignore_file()) + _lines(top / ".git/info/exclude"), "ignored by git")
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            found += _rules_in(folder)
    return [] if root != top and _ignored(found, root.as_posix() + "/") else found


def _global_ignore_file() -> Path:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "config", "--global", "--path", "core.excludesFile"]
        if named := subprocess.run(command, capture_output=True, timeout=5).stdout.strip():
            return Path(os.fsdecode(named)).resolve()
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore").resolve()


def _rule(folder: Path, lines: list[str], reason: str) -> list[_IgnoreRule]:
    valid = []
    for line in lines:
        with suppress(ValueError):  # git passes over a pattern that it cannot read
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return [_IgnoreRule(folder.as_posix().rstrip("/") + "/", GitIgnoreSpec.from_lines(valid), reason)] if valid else []


def _lines(file: Path) -> list[str]:
    with suppress(OSError, text.Unreadable):
        if file.is_file() and not file.is_symlink():
            return text.decode(file.read_bytes()).split("\n")
    return []

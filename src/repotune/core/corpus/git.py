"""Reading a git repository. Only plumbing runs, so no hook, filter or fetch is set off, and nothing is written."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.corpus.text import printable
from repotune.errors import CorpusError

_FILE_MODES = (b"100644", b"100755")
_BLOBS_AT_ONCE = 256
_PIPE_READ_BYTES = 1 << 16
# A hook that starts repotune has some of these set, which would overrule the folder or change how paths are read.
_OVERRULING_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
}

MAX_FILES_TYPED = 30
"""A commit that touches more files was made by a tool."""


@dataclass(frozen=True)
class Touched:
    """A file in a commit. A new file has no `old_blob`."""

    old_path: str
    path: str
    old_blob: str | None
    blob: str


class Renames:
    """Today's name for each file of earlier commits, which must be given one by one and the newest first."""

    def __init__(self, todays_paths: Mapping[str, str]) -> None:
        """Only the files in `todays_paths` are followed. It holds the name to give each, by its path in git."""
        self._todays_paths = dict(todays_paths)

    def follow(self, touched: Sequence[Touched]) -> list[Touched]:
        """Return the followed files among those that a commit has touched, each with today's name as its `path`."""
        names = self._todays_paths
        files = [replace(file, path=names[file.path]) for file in touched if file.path in names]
        for file in touched:
            if file.old_path != file.path or not file.old_blob:  # a file that had this name before is another one
                names.pop(file.path, None)
                names.pop(file.old_path, None)
        names |= {file.old_path: file.path for file in files if file.old_blob}
        return files


class Git:
    """A reader of one repository. Paths are relative to `folder`, which may lie anywhere in its work tree."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def lack(self) -> str | None:
        """Return why there is no history to read, or None if there is one."""
        try:
            self._run("rev-parse", "--verify", "HEAD^{commit}")
        except CorpusError as error:
            return str(error).rstrip(".")
        return None

    @property
    def shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def commit(self, reference: str) -> str:
        lack = self.lack()
        if lack:
            raise CorpusError(f"--until and --since need git history. {lack}. Leave the flag out.")
        try:
            return self._run("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}").decode().strip()
        except CorpusError:
            advice = "This clone is shallow: run `git fetch --unshallow`" if self.shallow else "Check `git log`"
            raise CorpusError(f"`{printable(reference)}` names no commit in {self.folder}. {advice}.") from None

    def log(self, span: str, most: int) -> Iterator[tuple[str, list[Touched]]]:
        """Return the commits that are not merges, newest first, each with the files that it touched."""
        listed = self._run("rev-list", "--no-merges", "--topo-order", f"--max-count={most}", span, "--", ".")
        return iter(self._touched(listed))

    def first_parents(self, span: str, most: int) -> list[tuple[str, str, list[Touched]]]:
        """Return the commits on the first-parent line, newest first, each with its parent and what it did to that."""
        listed = self._run("rev-list", "--first-parent", f"--max-count={most}", span, "--", ".")
        lineages = self._run("rev-list", "--no-walk=unsorted", "--parents", "--stdin", stdin=listed) if listed else b""
        parents = {}
        for line in lineages.decode().splitlines():
            commit, *own_parents = line.split()
            if own_parents:
                parents[commit] = own_parents[0]
        pairs = "".join(f"{commit} {parent}\n" for commit, parent in parents.items())
        return [(commit, parents[commit], touched) for commit, touched in self._touched(pairs.encode())]

    def _touched(self, lines: bytes) -> list[tuple[str, list[Touched]]]:
        """Each line names a commit, and may name the one to compare it with."""
        raw = self._run(
            "diff-tree", "--stdin", "--root", "-r", "-z", "-M", "--relative", "--diff-filter=AMR", stdin=lines
        )
        commits: list[tuple[str, list[Touched]]] = []
        touched: list[Touched] = []
        fields = iter(_fields(raw))
        for field in fields:
            if not field.startswith(b":"):  # a commit's id, which its changes follow
                touched = []
                commits.append((field.decode().strip(), touched))
                continue
            old_mode, mode, old_blob, blob, status = field[1:].split()
            old_path = name_of(next(fields))
            path = name_of(next(fields)) if status.startswith(b"R") else old_path
            if mode in _FILE_MODES:
                earlier_blob = old_blob.decode() if old_mode in _FILE_MODES else None
                touched.append(Touched(old_path, path, earlier_blob, blob.decode()))
        return commits

    def files(self, commit: str) -> dict[bytes, str]:
        """Return the blob of each ordinary file in a commit, by path."""
        blobs = {}
        for entry in _fields(self._run("ls-tree", "-r", "-z", commit)):
            header, path = entry.split(b"\t", 1)
            mode, _, blob = header.split()
            if mode in _FILE_MODES:
                blobs[path] = blob.decode()
        return blobs

    def uncommitted(self) -> dict[bytes, str]:
        """Return the files that may differ from HEAD, with their blobs there."""
        # Git passes a file through its filter when the date alone cannot tell whether it has changed.
        keys = self._run("config", "--list", "--name-only", "-z").split(b"\0")
        unfiltered = {os.fsdecode(key): "" for key in keys if key.startswith(b"filter.")}
        arguments = ("diff-index", "-z", "--relative", "--ignore-submodules", "--diff-filter=M", "HEAD")
        fields = _fields(self._run(*arguments, config=unfiltered))
        blobs = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            _, _, blob_at_head, *_ = header.split()
            blobs[path] = blob_at_head.decode()
        return blobs

    def tracked(self) -> list[bytes]:
        """Return the paths that git tracks, in the order of their bytes."""
        return _fields(self._run("ls-files", "-z"))

    @contextmanager
    def asking(self, num_fields: int, *arguments: str) -> Iterator[Callable[[str], list[str]]]:
        """Keep a command open that takes one path after another, and answers each with `num_fields` fields."""
        # With no index to load, git starts as fast in a large repository as in a small one.
        environment = _environment({}) | {"GIT_FLUSH": "1", "GIT_INDEX_FILE": ".git-no-index"}
        with subprocess.Popen(
            self._command(*arguments, "--stdin", "-z"),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        ) as process:

            def ask(path: str) -> list[str]:
                assert process.stdin and process.stdout
                with suppress(BrokenPipeError):
                    process.stdin.write(os.fsencode(path) + b"\0")
                answer = b""
                while answer.count(b"\0") < num_fields:
                    more = process.stdout.read(_PIPE_READ_BYTES)
                    if not more:
                        where = printable(str(self.folder / path))
                        raise CorpusError(f"`git {arguments[0]}` stopped at {where}. Run `git status` to see why.")
                    answer += more
                return os.fsdecode(answer).split("\0")[:-1]

            try:
                yield ask
            finally:
                process.kill()  # a forked worker may hold its input open

    @property
    def top(self) -> Path:
        return Path(os.fsdecode(self._run("rev-parse", "--show-toplevel").removesuffix(b"\n")))

    def origins(self) -> set[str]:
        """Return the names of this repository. A worktree, a clone or a clone of the same remote shares one of them."""
        common = os.fsdecode(self._run("rev-parse", "--path-format=absolute", "--git-common-dir")).removesuffix("\n")
        names = [common]
        if b"origin" in self._run("remote").split():
            names.append(os.fsdecode(self._run("remote", "get-url", "origin")).strip().removeprefix("file://"))
        resolved = (os.path.realpath(name) if Path(name).is_absolute() else name for name in names)
        return {name.removesuffix(".git").rstrip("/\\") for name in resolved}

    def read(self, blobs: Sequence[str], most_bytes: int) -> Iterator[tuple[str, bytes]]:
        """Yield the id and content of each blob that is in this clone and no larger than `most_bytes`."""
        small = []
        for line in self._run("cat-file", "--batch-check", stdin="\n".join(blobs).encode()).splitlines():
            blob, kind, *size = line.split()  # a missing blob has no size
            if kind == b"blob" and int(size[0]) <= most_bytes:
                small.append(blob)
        for start in range(0, len(small), _BLOBS_AT_ONCE):
            batch = b"\n".join(small[start : start + _BLOBS_AT_ONCE])
            yield from _split_batch(self._run("cat-file", "--batch", stdin=batch))

    def _command(self, *arguments: str) -> list[str]:
        return ["git", "-c", "core.fsmonitor=false", "-C", str(self.folder), *arguments]

    def _run(self, *arguments: str, stdin: bytes = b"", config: dict[str, str] | None = None) -> bytes:
        environment = _environment(config or {})
        try:
            done = subprocess.run(self._command(*arguments), input=stdin, capture_output=True, env=environment)
        except FileNotFoundError:
            raise CorpusError("git is not installed.") from None
        if done.returncode:
            raise CorpusError(f"git cannot read {printable(str(self.folder))}: {_cause(done.stderr)}.")
        return done.stdout


def _fields(output: bytes) -> list[bytes]:
    """Split the output of a command that was run with `-z`."""
    return output.split(b"\0")[:-1]


def _split_batch(output: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each blob's id and content from the output of `git cat-file --batch`."""
    position = 0
    while position < len(output):
        start = output.index(b"\n", position) + 1
        blob, _, size = output[position:start].split()
        end = start + int(size)
        yield blob.decode(), output[start:end]
        position = end + 1


def _cause(stderr: bytes) -> str:
    first_line = stderr.decode(errors="replace").strip().partition("\n")[0]
    cause = first_line.removeprefix("fatal: ").partition(" (")[0]
    if cause.startswith("Needed a single"):
        return "it has no commit"
    if "lazy fetch" in cause:
        return "it is a partial clone; clone it again without --filter"
    return cause


def _environment(config: dict[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _OVERRULING_VARIABLES}
    for key, value in config.items():
        number = int(environment.get("GIT_CONFIG_COUNT") or 0)
        environment[f"GIT_CONFIG_KEY_{number}"] = key
        environment[f"GIT_CONFIG_VALUE_{number}"] = value
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    return environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


def name_of(path: bytes) -> str:
    """Return the corpus's name for a path that git has given."""
    return printable(os.fsdecode(path))

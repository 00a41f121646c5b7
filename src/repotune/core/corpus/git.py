"""Reading a git repository. Only plumbing runs, so no hook, filter or fetch is set off, and nothing is written."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from repotune.core.corpus.text import printable
from repotune.errors import CorpusError

_FILE_MODES = (b"100644", b"100755")
_BLOBS_AT_ONCE = 256
# A hook that starts repotune has some of these set, which would overrule the folder or change how paths are read.
_OVERRULING = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"),
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
}


@dataclass(frozen=True)
class Touched:
    """A file in a commit. A new file has no `old_blob`."""

    old_path: str
    path: str
    old_blob: str | None
    blob: str


class Git:
    """Paths are relative to `folder`, which may lie anywhere in a work tree."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def lack(self) -> str | None:
        """Why there is no history to read."""
        try:
            self._run("rev-parse", "--verify", "HEAD^{commit}")
        except CorpusError as error:
            return str(error).rstrip(".")
        return None

    @property
    def shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def commit(self, reference: str) -> str:
        if lack := self.lack():
            raise CorpusError(f"--until and --since need git history. {lack}. Leave the flag out.")
        try:
            return self._run("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}").decode().strip()
        except CorpusError:
            mend = "This clone is shallow: run `git fetch --unshallow`" if self.shallow else "Check `git log`"
            raise CorpusError(f"`{printable(reference)}` names no commit in {self.folder}. {mend}.") from None

    def log(self, span: str, most: int) -> Iterator[tuple[str, list[Touched]]]:
        """The commits that are no merges, newest first."""
        listed = self._run("rev-list", "--no-merges", "--topo-order", f"--max-count={most}", span, "--", ".")
        raw = self._run(
            "diff-tree", "--stdin", "--root", "-r", "-z", "-M", "--relative", "--diff-filter=AMR", given=listed
        )
        fields, commits = iter(raw.split(b"\0")[:-1]), list[tuple[str, list[Touched]]]()
        for field in fields:
            if not field.startswith(b":"):
                commits.append((field.decode().strip(), []))
                continue
            old_mode, mode, old_blob, blob, status = field[1:].split()
            old_path = _name(next(fields))
            path = _name(next(fields)) if status.startswith(b"R") else old_path
            if mode in _FILE_MODES:
                earlier = old_blob.decode() if old_mode in _FILE_MODES else None
                commits[-1][1].append(Touched(old_path, path, earlier, blob.decode()))
        return iter(commits)

    def files(self, commit: str) -> dict[bytes, str]:
        """The blob of each ordinary file."""
        entries = (entry.split(b"\t", 1) for entry in self._run("ls-tree", "-r", "-z", commit).split(b"\0")[:-1])
        return {path: head.split()[2].decode() for head, path in entries if head.startswith(_FILE_MODES)}

    def uncommitted(self) -> dict[bytes, str]:
        """The files that may differ from HEAD, with their blobs there."""
        # Git passes a file through its filter when the date alone cannot tell whether it has changed.
        keys = self._run("config", "--list", "--name-only", "-z").split(b"\0")
        unfiltered = {os.fsdecode(key): "" for key in keys if key.startswith(b"filter.")}
        arguments = ("diff-index", "-z", "--relative", "--ignore-submodules", "--diff-filter=M", "HEAD")
        fields = self._run(*arguments, config=unfiltered).split(b"\0")[:-1]
        return {path: head.split()[2].decode() for head, path in zip(fields[::2], fields[1::2], strict=True)}

    def tracked(self) -> list[bytes]:
        """In the order of their bytes."""
        return self._run("ls-files", "-z").split(b"\0")[:-1]

    @contextmanager
    def asking(self, fields: int, *arguments: str) -> Iterator[Callable[[str], list[str]]]:
        """Keeps a command open that takes one path after another, and answers each with that many fields."""
        # With no index to load, it starts as fast in a large repository as in a small one.
        environment = _environment({}) | {"GIT_FLUSH": "1", "GIT_INDEX_FILE": ".git-no-index"}
        pipe, command = subprocess.PIPE, self._command(*arguments, "--stdin", "-z")
        with subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
        ) as process:

            def ask(path: str) -> list[str]:
                assert process.stdin and process.stdout
                with suppress(BrokenPipeError):
                    process.stdin.write(os.fsencode(path) + b"\0")
                answer = b""
                while answer.count(b"\0") < fields:
                    if not (more := process.stdout.read(1 << 16)):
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

    def read(self, blobs: Sequence[str], most_bytes: int) -> Iterator[tuple[str, bytes]]:
        """Those that are here, and no larger than that."""
        heads = map(bytes.split, self._run("cat-file", "--batch-check", given="\n".join(blobs).encode()).splitlines())
        small = [head[0] for head in heads if head[1] == b"blob" and int(head[2]) <= most_bytes]
        for start in range(0, len(small), _BLOBS_AT_ONCE):
            data, place = self._run("cat-file", "--batch", given=b"\n".join(small[start : start + _BLOBS_AT_ONCE])), 0
            while place < len(data):
                body = data.index(b"\n", place) + 1
                name, _, size = data[place:body].split()
                place = body + int(size) + 1
                yield name.decode(), data[body : place - 1]

    def _command(self, *arguments: str) -> list[str]:
        return ["git", "-c", "core.fsmonitor=false", "-C", str(self.folder), *arguments]

    def _run(self, *arguments: str, given: bytes = b"", config: dict[str, str] | None = None) -> bytes:
        environment = _environment(config or {})
        try:
            done = subprocess.run(self._command(*arguments), input=given, capture_output=True, env=environment)
        except FileNotFoundError:
            raise CorpusError("git is not installed.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
            said = "it has no commit" if said.startswith("Needed a single") else said.partition(" (")[0]
            said = "it is a partial clone; clone it again without --filter" if "lazy fetch" in said else said
            raise CorpusError(f"git cannot read {printable(str(self.folder))}: {said}.")
        return done.stdout


def _environment(config: dict[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _OVERRULING}
    for key, value in config.items():
        number = int(environment.get("GIT_CONFIG_COUNT") or 0)
        environment[f"GIT_CONFIG_KEY_{number}"], environment[f"GIT_CONFIG_VALUE_{number}"] = key, value
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    return environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


def _name(path: bytes) -> str:
    return printable(os.fsdecode(path))

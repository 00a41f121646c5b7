"""The names that a real language server offers at the cursors of replayed lines.

Each changed file gets a new server, which sees its lines in the order of typing, so no server has read what comes
later. The servers are taken from PATH and inherit the environment, which tells them where Python and Go are.
"""

import asyncio
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from repotune.core.corpus.document import Hole, line_start
from repotune.core.corpus.git import Git, Renames, Touched
from repotune.core.corpus.history import UNCOMMITTED
from repotune.core.corpus.holes import cursors_in
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.offered import Offer

MOST_NAMES = 500

_TIMEOUT_SECONDS = 120
_WORD_START = re.compile(r"[^\W\d]")
_LABEL = re.compile(r"""[&*"']*(?:\w+(?:\(\))?\.)*(?P<name>[^\W\d]\w*)(?:["']|\s*[=:({\[].*)?""")
_IGNORED_METHODS = (
    types.CLIENT_REGISTER_CAPABILITY,
    types.CLIENT_UNREGISTER_CAPABILITY,
    types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS,
    types.WINDOW_LOG_MESSAGE,
    types.WINDOW_SHOW_MESSAGE,
    types.WORKSPACE_DIAGNOSTIC_REFRESH,
)
# Pyright checks the whole file at every cursor, unless the client says that it will ask for diagnostics itself.
_CAPABILITIES = types.ClientCapabilities(
    text_document=types.TextDocumentClientCapabilities(
        diagnostic=types.DiagnosticClientCapabilities(dynamic_registration=True)
    )
)


@dataclass(frozen=True)
class _Server:
    command: tuple[str, ...]
    options: Mapping[str, str] = field(default_factory=dict)


_SERVERS = {
    "python": _Server(("pyright-langserver", "--stdio")),
    "go": _Server(("gopls",), {"diagnosticsTrigger": "Save"}),  # or else it checks the workspace at every cursor
}


def offered_names(repository: Path, replay: CommitReplay, lines: Sequence[Hole]) -> list[dict[int, list[str]]]:
    """Return for each line the names that are offered where one of its words starts, by offset and the best first."""
    lines_by_file: dict[tuple[str, str], list[Hole]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.start):
        if line.language in _SERVERS:
            lines_by_file[line.commit, line.path].append(line)
    names: dict[Hole, dict[int, list[str]]] = {}
    with TemporaryDirectory() as folder:
        workspace = _Workspace(repository, replay, Path(folder).resolve() / repository.resolve().name)
        for own_lines in lines_by_file.values():
            file = workspace.go_to(own_lines[0])
            names |= asyncio.run(_names_in_file(workspace.root, file, own_lines))
    return [names.get(line, {}) for line in lines]


class _Workspace:
    """A clone that can be put back to the moment at which a line was typed."""

    def __init__(self, repository: Path, replay: CommitReplay, root: Path) -> None:
        self.root = root
        self._replay = replay
        self._parents = {UNCOMMITTED: Git(repository).commit("HEAD")}
        # A replay calls each file by today's name. These are the names before and after each commit.
        self._then: dict[tuple[str, str], Touched] = {}
        renames = Renames({file.change.path: file.change.path for file in replay.files})
        span = f"{replay.history.cut_off}..HEAD"
        for commit, parent, touched in Git(repository).first_parents(span, len(replay.history.commits)):
            self._parents[commit] = parent
            by_old_path = {file.old_path: file for file in touched}
            self._then |= {(commit, file.path): by_old_path[file.old_path] for file in renames.follow(touched)}
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", repository, root], check=True)

    def go_to(self, line: Hole) -> Path:
        """Leave the files as they stood just before the line was typed, and return the one that it is in."""
        self._git("checkout", "--quiet", "--force", "--detach", self._parents[line.commit])
        self._git("clean", "--quiet", "--force", "-dx")
        of_commit = [file.after for file in self._replay.files if file.commit.name == line.commit]
        num_done = [file.path for file in of_commit].index(line.path)
        for file in of_commit[:num_done]:
            self._write(line.commit, file.path, file.text)
        return self._write(line.commit, line.path, line.prefix + line.suffix)

    def _write(self, commit: str, todays_path: str, text: str) -> Path:
        then = self._then.get((commit, todays_path))
        if then:
            (self.root / then.old_path).unlink(missing_ok=True)
        file = self.root / (then.path if then else todays_path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def _git(self, *arguments: str) -> None:
        subprocess.run(["git", "-C", self.root, *arguments], check=True)


async def _names_in_file(root: Path, file: Path, lines: Sequence[Hole]) -> dict[Hole, dict[int, list[str]]]:
    first = lines[0]
    uri = file.as_uri()
    versions = count()
    names: dict[Hole, dict[int, list[str]]] = {line: {} for line in lines}
    async with _running(_SERVERS[first.language], root) as client:
        opened = types.TextDocumentItem(uri, first.language, next(versions), first.prefix + first.suffix)
        client.text_document_did_open(types.DidOpenTextDocumentParams(opened))
        for line in lines:
            for cursor in _word_starts(line):
                document = types.VersionedTextDocumentIdentifier(version=next(versions), uri=uri)
                change = types.TextDocumentContentChangeWholeDocument(line.text[:cursor] + line.suffix)
                client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
                place = types.CompletionParams(types.TextDocumentIdentifier(uri), _position(line.text, cursor))
                answer = await asyncio.wait_for(client.text_document_completion_async(place), _TIMEOUT_SECONDS)
                items = answer.items if isinstance(answer, types.CompletionList) else answer
                names[line][cursor] = _bare_names(items or [])
    return names


@asynccontextmanager
async def _running(server: _Server, root: Path) -> AsyncIterator[LanguageClient]:
    client = LanguageClient("repotune-benchmark", "1")
    for method in _IGNORED_METHODS:
        client.feature(method)(lambda params: None)
    parameters = types.InitializeParams(
        _CAPABILITIES,
        process_id=os.getpid(),
        workspace_folders=[types.WorkspaceFolder(root.as_uri(), root.name)],
        initialization_options=server.options,
    )
    await client.start_io(*server.command, cwd=root)
    try:
        await asyncio.wait_for(client.initialize_async(parameters), _TIMEOUT_SECONDS)
        client.initialized(types.InitializedParams())
        yield client
        await asyncio.wait_for(client.shutdown_async(None), _TIMEOUT_SECONDS)
    finally:
        client.exit(None)
        await asyncio.wait_for(client.stop(), _TIMEOUT_SECONDS)


def _word_starts(line: Hole) -> list[int]:
    """Return the starts of words at which the server would heed the names."""
    starts = [cursor for cursor in cursors_in(line.text, line.start, line.end) if _WORD_START.match(line.text, cursor)]
    return [cursor for cursor in starts if Offer.at(line.text[line_start(line.text, cursor) : cursor], ["any"])]


def _position(text: str, offset: int) -> types.Position:
    """Return an offset as the protocol counts it, which is in UTF-16 units within a line."""
    before = text[line_start(text, offset) : offset]
    return types.Position(text.count("\n", 0, offset), len(before.encode("utf-16-le")) // 2)


def _bare_names(items: Sequence[types.CompletionItem]) -> list[str]:
    """Return each name once and in the server's order. A label that holds no single name is left out."""
    ranked = sorted(items, key=lambda item: item.sort_text or item.label)
    labels = [_LABEL.fullmatch(item.label) for item in ranked if not _is_snippet(item)]
    names = dict.fromkeys(label["name"] for label in labels if label)
    return list(names)[:MOST_NAMES]


def _is_snippet(item: types.CompletionItem) -> bool:
    return item.kind == types.CompletionItemKind.Snippet or item.insert_text_format == types.InsertTextFormat.Snippet

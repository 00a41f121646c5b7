"""`doctor --editor`: each link from a plugin to a suggestion is tried in turn."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from lsprotocol import types

from repotune.app.checks import Check
from repotune.app.editors import installs
from repotune.app.editors.installing import PLUGINS
from repotune.app.editors.trial_editor import TRIAL_EDITOR, Visit, visit
from repotune.core.corpus import text as texts
from repotune.core.corpus.git import Git
from repotune.core.corpus.languages import Languages
from repotune.core.shell import REPOTUNE
from repotune.errors import ConfigError, RepotuneError
from repotune.serve.daemon import client
from repotune.serve.protocols.lsp_input import MAX_DOCUMENT_CHARACTERS
from repotune.serve.switches import SwitchFile

_SLOW_SECONDS = 2.0
_SAMPLE = "".join(f"def get_{name}(record):\n    return record.{name}\n\n\n" for name in ("name", "size", "owner"))


def diagnose(path: Path) -> Iterator[Check]:
    """`path` is a file that gets no suggestions, or a project's folder."""
    if not path.exists():
        raise ConfigError(f"There is no {path}. Name a file that gets no suggestions, or its project's folder.")
    path = path.absolute()
    folder = path if path.is_dir() else path.parent
    root = folder if Git(folder).lack() else Git(folder).top
    document = _document(path)

    commands = []
    for editor, plugin in PLUGINS.items():
        if install := installs.recorded(editor):
            commands.append((*install.command, "lsp", *install.arguments))
            yield _plugin_check(editor, plugin.title, install)
    editors = _connected_editors(path)
    if not commands and not editors:
        yield Check("plugin", False, "None is installed. Run `repotune setup vscode --install`, or with neovim.")
    if not any("--server" in command for command in commands):  # such an editor does not use the daemon
        yield _editor_check(editors)
    if languages := sorted(SwitchFile().read().languages - {document.language_id}):
        yield Check("switches", True, f"Suggestions are off for {', '.join(languages)}.")
    for command in dict.fromkeys(commands or [(*REPOTUNE, "lsp")]):
        try:
            yield from _server_checks(visit(command, root, document))
        except ConfigError as error:
            yield Check("language server", False, str(error))


def _document(path: Path) -> types.TextDocumentItem:
    if path.is_dir():
        return types.TextDocumentItem((path / "sample.py").as_uri(), "python", 0, _SAMPLE)
    if not path.is_file() or path.stat().st_size > MAX_DOCUMENT_CHARACTERS:
        raise ConfigError(f"{path} is too large, or no plain file, so it gets no suggestions. Name another.")
    try:
        text = texts.decode(path.read_bytes())
    except texts.Unreadable as error:
        raise ConfigError(f"{path} cannot be read as text ({error}). Name a file of code.") from None
    return types.TextDocumentItem(path.as_uri(), Languages().of(path.name, text), 0, text)


def _plugin_check(editor: str, title: str, install: installs.PluginInstall) -> Check:
    try:
        fault = PLUGINS[editor].fault(install)
    except RepotuneError as error:
        fault = str(error)
    if fault:
        return Check(title, False, f"{fault} Run `repotune setup {editor} --install` again.")
    return Check(title, True, "The plugin is installed.")


def _connected_editors(path: Path) -> list[str]:
    """Return a sentence or two on each editor that has this path in its workspace."""
    described = []
    for editor in (client.status() or {}).get("editors", ()):
        is_here = any(path.resolve().is_relative_to(Path(folder).resolve()) for folder in editor["folders"])
        if is_here and editor["name"] != TRIAL_EDITOR:
            outcome = editor["last_outcome"] or "It has not asked yet, so its inline suggestions may be off."
            described.append(f"{editor['name']} is connected. {outcome}")
    return described


def _editor_check(editors: list[str]) -> Check:
    if editors:
        return Check("editor", True, " ".join(editors))
    mend = "Open this folder there, trust it if you are asked, and type. Restart an editor that ran before the install."
    return Check("editor", False, f"None is connected from this project. {mend}")


def _server_checks(visited: Visit) -> Iterator[Check]:
    assert visited.status is not None
    is_on = visited.status.state in ("ready", "busy")
    yield Check(
        "language server", is_on, f"It answers, with {visited.status.text}." if is_on else visited.status.detail
    )
    if not is_on:
        return
    seconds = median(visited.seconds)
    counted = f"{visited.num_answered} of {len(visited.seconds)} half-typed lines got one, in {seconds:.2f} s each."
    if seconds > _SLOW_SECONDS:
        yield Check("suggestions", False, f"{counted} A key cancels one that is so late. Choose a smaller --base.")
    elif visited.num_answered == 0:
        yield Check("suggestions", False, f"{counted} {visited.status.detail}")
    else:
        yield Check("suggestions", True, counted)

"""The commands of a plugin: the switches, training, and the report. A refusal is an error that the plugin shows."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import platformdirs
from pydantic import BaseModel
from pygls.exceptions import JsonRpcException

from repotune.core import storage
from repotune.core.extras import require_full_install
from repotune.core.runs.activity import training_stage
from repotune.core.runs.naming import parse_run_name
from repotune.core.runs.run import Run
from repotune.core.shell import REPOTUNE
from repotune.errors import ConfigError, RepotuneError
from repotune.serve.fields import Name
from repotune.serve.plugins.status import StatusItem
from repotune.serve.protocols.lsp_params import NoParams
from repotune.serve.suggester import ModelChoice
from repotune.serve.switches import Switches

if TYPE_CHECKING:
    from repotune.serve.protocols.lsp import EditorServer

_REQUEST_FAILED = -32803


class _Switching(BaseModel):
    to: Literal["on", "language", "folder", "hour"]
    uri: Name = ""
    """The document that the user is in."""
    folder: Name = ""
    """The folder to turn off. By default it is the workspace's folder that holds the document."""


def add_commands(server: "EditorServer", status: StatusItem) -> None:
    def switch(params: _Switching) -> str:
        server.switches.change(lambda switches: _switched(server, switches, params))
        status.update()
        if params.to == "on":
            return "Suggestions are on."
        if params.folder:
            return f"Suggestions are off in {params.folder}."
        return server.why_off(params.uri) or ""

    def training(params: NoParams) -> list[str]:
        return training_command(_own_choice(server))

    def report(params: NoParams) -> str:
        return str(report_page(_own_choice(server)))

    server.add_method("repotune/switch", _Switching, _explained(switch))
    server.add_method("repotune/trainingCommand", NoParams, _explained(training))
    server.add_method("repotune/reportPage", NoParams, _explained(report))


def training_command(choice: ModelChoice) -> list[str]:
    """Return the command that refreshes the served run, or else fits the served base to the workspace."""
    require_full_install("Training")
    if not choice.repositories:
        raise ConfigError("There is no repository to learn. Open a folder that git keeps.")
    if stage := training_stage(choice.repositories):
        raise ConfigError(f"This repository is being learned already ({stage}). Wait for that to end.")
    if run := parse_run_name(choice.name):
        return [*REPOTUNE, "refresh", str(run.folder)]
    paths = [str(path.resolve()) for path in choice.repositories]
    # Within the repository, the run's copy of the code would turn up in the editor's searches.
    name = f"{Path(paths[0]).name}-{storage.fingerprint(paths)[:6]}"
    out = platformdirs.user_data_path("repotune") / "runs" / name
    return [*REPOTUNE, "fit", *paths, "--base", choice.name, "--out", str(out)]


def report_page(choice: ModelChoice) -> Path:
    run = parse_run_name(choice.name)
    if run is None:
        raise ConfigError("There is no report yet, since the base is served as it came. Train on this repository.")
    for generation in reversed(Run.open(run.folder).lineage):
        if generation.page.is_file():
            return generation.page
    raise ConfigError(f"{run.folder} has no report. `repotune eval` on that folder writes one.")


def _own_choice(server: "EditorServer") -> ModelChoice:
    if choice := server.suggester.choice:
        return choice
    raise ConfigError("The model is a team server's, so it is trained there, and its report lies there.")


def _switched(server: "EditorServer", switches: Switches, params: _Switching) -> Switches:
    file, language = server.file_and_language(params.uri)
    if params.to == "on":
        return switches.on_for(file, language)
    if params.to == "hour":
        return switches.off_for_an_hour()
    if params.to == "language":
        if not language:
            raise ConfigError("There is no language to turn off. Open a file of it first.")
        return switches.off_for(language)
    around = [folder for folder in server.folders if file and file.is_relative_to(folder)]
    folder = Path(params.folder) if params.folder else max(around, default=None)
    if folder is None or not (folder.is_absolute() and folder.is_dir()):
        raise ConfigError("There is no such folder to turn off. Open a file in it first, or name it.")
    return switches.off_in(folder)


def _explained(handler: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def explained(params: Any) -> Any:
        try:
            return handler(params)
        except RepotuneError as error:
            raise JsonRpcException(str(error), _REQUEST_FAILED) from None

    return explained

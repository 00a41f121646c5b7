"""`repotune status` shows what the daemon holds, and `repotune stop` ends it."""

import json
from typing import Any

from repotune.cli import options
from repotune.cli.printing import safe, table

_NOT_RUNNING = "No daemon is running. An editor's `repotune lsp` starts it."


def status(as_json: options.Json = False) -> None:
    """Show the daemon that answers your editors, and its projects."""
    from repotune.serve.daemon import client

    described = client.status()
    if as_json:
        print(json.dumps({"running": described is not None, **(described or {})}, indent=1))
    else:
        print(_status_text(described) if described else _NOT_RUNNING)


def stop() -> None:
    """End the daemon. An editor that is still open starts it again when you next work there."""
    from repotune.serve.daemon import client

    print("The daemon has stopped." if client.stop() else _NOT_RUNNING)


def _status_text(described: dict[str, Any]) -> str:
    hours, minutes = divmod(described["seconds"] // 60, 60)
    lines = [
        f"repotune {described['version']} has run for {hours}:{minutes:02} as process {described['pid']}, and holds "
        f"{described['memory_bytes'] / 1e6:,.0f} MB with its weights.",
        f"Its log is {safe(described['log'])}.",
    ]
    projects = described["projects"]
    if projects:
        header = ("folders", "model", "weights", "state", "files", "editors")
        lines += ["", table([header, *map(_project_row, projects)], text_columns=4)]
    lines += [safe(project["error"]) for project in projects if project.get("error")]
    if refresh := described.get("refresh"):
        lines += ["", f"A refresh of {safe(refresh['run'])} is {refresh['state']}."]
    return "\n".join(lines)


def _project_row(project: dict[str, Any]) -> tuple[object, ...]:
    folders = ", ".join(project["folders"]) or "none"
    files = f"{project.get('files', 0):,}"
    return folders, project["model"], project.get("precision", ""), project["state"], files, project["editors"]

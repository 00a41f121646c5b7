"""The parts that the language server adds once an editor has said that it runs one of our plugins."""

from dataclasses import replace
from typing import TYPE_CHECKING

from repotune.serve.formatted import Cursor
from repotune.serve.plugins.commands import add_commands
from repotune.serve.plugins.other_servers import OtherServers
from repotune.serve.plugins.reports import Reports
from repotune.serve.plugins.status import StatusItem

if TYPE_CHECKING:
    from repotune.serve.protocols.lsp import EditorServer


class PluginSupport:
    def __init__(self, server: "EditorServer") -> None:
        self.status = StatusItem(server)
        self.reports = Reports(server)
        self._other_servers = OtherServers(server)
        add_commands(server, self.status)

    async def completed(self, uri: str, cursor: Cursor) -> Cursor:
        """Return a cursor with what the user's other language servers know there."""
        names, definitions = await self._other_servers.ask(uri, cursor.prefix)
        return replace(cursor, names=cursor.names or names, files=(*cursor.files, *definitions), is_reported=True)

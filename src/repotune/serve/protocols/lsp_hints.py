"""What an editor's plugin may add to LSP's request for an inline completion, under the key `repotune`."""

from dataclasses import dataclass, replace
from typing import Annotated

from lsprotocol import types
from pydantic import BaseModel

from repotune.core.prompt.context.snippets import Snippet
from repotune.serve.fields import Name, NameList, at_most
from repotune.serve.formatted import Cursor

_MAX_DEFINITIONS = 16


class _SentDefinition(BaseModel):
    uri: Name
    text: str


class Hints(BaseModel):
    names: NameList = ()
    """The names that the user's other language servers offer at the cursor."""
    definitions: Annotated[tuple[_SentDefinition, ...], at_most(_MAX_DEFINITIONS)] = ()
    """The code that defines what stands around the cursor."""
    progress: Name | int | None = None
    """A token under which the lines of a long suggestion are sent as `$/progress`, as soon as each is written."""


@dataclass(frozen=True)
class InlineRequest:
    params: types.InlineCompletionParams
    hints: Hints

    def applied_to(self, cursor: Cursor) -> Cursor:
        definitions = (Snippet(definition.uri, definition.text) for definition in self.hints.definitions)
        is_manual = self.params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        return replace(cursor, files=(*cursor.files, *definitions), names=self.hints.names, is_manual=is_manual)

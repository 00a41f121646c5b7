"""The params that our own methods have in common with those of LSP."""

from lsprotocol import types
from pydantic import BaseModel, Field, NonNegativeInt
from pydantic.aliases import AliasPath

from repotune.serve.fields import Name

_MAX_UINTEGER = 2**31 - 1


class AtPosition(BaseModel):
    uri: Name = Field(validation_alias=AliasPath("textDocument", "uri"))
    line: NonNegativeInt = Field(validation_alias=AliasPath("position", "line"), le=_MAX_UINTEGER)
    character: NonNegativeInt = Field(validation_alias=AliasPath("position", "character"), le=_MAX_UINTEGER)

    @property
    def lsp_position(self) -> types.Position:
        return types.Position(self.line, self.character)


class NoParams(BaseModel):
    """Whatever is sent is ignored."""

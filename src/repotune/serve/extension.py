"""What a feature may add to the servers, other than routes."""

from collections.abc import Callable
from dataclasses import dataclass

from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.service import PromptHandler


@dataclass(frozen=True)
class Extension:
    handle_prompt: PromptHandler
    extend_lsp: Callable[[EditorServer], None]

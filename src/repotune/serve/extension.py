"""What a feature may add to the servers."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import APIRouter

from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.service import PromptHandler


@dataclass(frozen=True)
class Extension:
    router: APIRouter
    handle_prompt: PromptHandler
    extend_lsp: Callable[[EditorServer], None]

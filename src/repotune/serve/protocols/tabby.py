"""Tabby's routes, as tabby-agent calls them for the JetBrains, VS Code, Vim and Eclipse plugins."""

import asyncio
import uuid
from importlib.metadata import version
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pygls.uris import to_fs_path

from repotune.core.corpus.text import normalize
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.runs.opening import OpenModel
from repotune.serve.exchange import Body, Tunable, answer, read_body, service_of
from repotune.serve.formatted import Cursor
from repotune.serve.protocols import openai
from repotune.serve.service import Limits

router = APIRouter()

_ANCHOR_LINES = 4


class _SentSnippet(Body):
    filepath: str = ""
    body: str = ""


class _Segments(Body):
    prefix: str
    suffix: str = ""
    filepath: str = ""
    clipboard: str = ""
    declarations: tuple[_SentSnippet, ...] = ()
    relevant_snippets_from_changed_files: tuple[_SentSnippet, ...] = ()
    relevant_snippets_from_recently_opened_files: tuple[_SentSnippet, ...] = ()

    def snippets(self) -> tuple[Snippet, ...]:
        """The most telling last, where other editors put the newest."""
        nearby = (*self.relevant_snippets_from_changed_files, *self.relevant_snippets_from_recently_opened_files)
        pieces = (*self.declarations, *nearby, _SentSnippet(filepath="clipboard", body=self.clipboard))
        return tuple(Snippet(piece.filepath, piece.body) for piece in reversed(pieces) if piece.body.strip())


class _Probe(Body):
    segments: Any = None


class _TabbyCompletion(Tunable):
    segments: _Segments
    mode: str = "standard"


class _Event(Body):
    type: Literal["view", "select", "dismiss"]
    completion_id: str


@router.get("/v1/health")
async def health() -> dict[str, Any]:
    """It needs no key, so it does not give the model's name. `status` is for llama-server's clients."""
    build = dict.fromkeys(("build_date", "build_timestamp", "git_sha"), "") | {"git_describe": version("repotune")}
    return {"status": "ok", "model": "repotune", "version": build}


@router.get("/v1beta/server_setting")
async def server_setting() -> dict[str, bool]:
    return {"disable_client_side_telemetry": True}


@router.post("/v1/events")
async def events(request: Request) -> Response:
    if (await read_body(request, _Event)).type == "select":
        service = service_of(request)
        service.acceptance.selected(service.client)
    return Response()


@router.post("/v1/completions")
async def completions(request: Request) -> Response:
    """OpenAI has the same path, and no `segments`."""
    if (await read_body(request, _Probe)).segments is None:
        return await openai.completions(request)
    body, service = await read_body(request, _TabbyCompletion), service_of(request)
    cursor = await asyncio.to_thread(_in_its_file, body.segments, service.model)
    # Any error would have the agent check the server's health again, so a mode that we lack gets an empty answer.
    spec = service.fill(cursor, body.limits(None) if body.mode == "standard" else Limits(max_tokens=0))
    name = f"cmpl-{uuid.uuid4()}"
    return await answer(
        request, spec, lambda completion: {"id": name, "choices": [{"index": 0, "text": completion.text}]}
    )


def _in_its_file(segments: _Segments, model: OpenModel) -> Cursor:
    """The agent sends 20 lines on each side. The rest is taken from the index, where their far ends match it."""
    prefix, suffix, index = segments.prefix, segments.suffix, model.index
    file = normalize(segments.filepath)
    if file.startswith("file:///"):  # outside a git repository, and from older agents
        file = to_fs_path(file) or file
    if saved := index and index.text_of(model.corpus_path(file), model.completer.engine.tokenizer):
        above, below = normalize(prefix).split("\n")[:-1], normalize(suffix).removesuffix("\n").split("\n")[1:]
        if top := _find_once(above[:_ANCHOR_LINES], saved):
            prefix = saved[: top.start] + prefix
        if bottom := _find_once(below[-_ANCHOR_LINES:], saved):
            suffix += saved[bottom.stop + suffix.endswith("\n") :]
    return Cursor(prefix, suffix, file, segments.snippets())


def _find_once(lines: list[str], text: str) -> range | None:
    """Where these whole lines stand, without their last break, if that is in one place only."""
    wanted, padded = "\n".join(["", *lines, ""]), f"\n{text}\n"
    if len(lines) < _ANCHOR_LINES or (start := padded.find(wanted)) < 0 or start != padded.rfind(wanted):
        return None
    return range(start, start + len(wanted) - 2)

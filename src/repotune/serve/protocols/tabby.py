"""These are Tabby's routes, as tabby-agent calls them for the JetBrains, VS Code, Vim and Eclipse plugins."""

import asyncio
import uuid
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pygls.uris import to_fs_path

from repotune.core.corpus.text import normalize
from repotune.core.engine.completer import Completion
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.runs.open_model import OpenModel
from repotune.serve.accepting import for_tabby
from repotune.serve.exchange import Body, Tunable, answer, read_body, service_of
from repotune.serve.fields import MAX_SENT_FILES, Name, at_most
from repotune.serve.formatted import Cursor
from repotune.serve.protocols import openai
from repotune.serve.service import Limits

router = APIRouter()

_ANCHOR_LINES = 4


class _SentSnippet(Body):
    filepath: Name = ""
    body: str = ""


_SentSnippets = Annotated[tuple[_SentSnippet, ...], at_most(MAX_SENT_FILES)]


class _Segments(Body):
    prefix: str
    suffix: str = ""
    filepath: Name = ""
    clipboard: str = ""
    declarations: _SentSnippets = ()
    relevant_snippets_from_changed_files: _SentSnippets = ()
    relevant_snippets_from_recently_opened_files: _SentSnippets = ()

    def snippets(self) -> tuple[Snippet, ...]:
        """Return the context that the agent sent, with the most useful last, where other editors put the newest."""
        most_useful_first = [
            *self.declarations,
            *self.relevant_snippets_from_changed_files,
            *self.relevant_snippets_from_recently_opened_files,
            _SentSnippet(filepath="clipboard", body=self.clipboard),
        ]
        return tuple(Snippet(sent.filepath, sent.body) for sent in reversed(most_useful_first) if sent.body.strip())


class _Probe(Body):
    segments: Any = None


class _TabbyCompletion(Tunable):
    segments: _Segments
    mode: Name = "standard"


class _Event(Body):
    type: Literal["view", "select", "dismiss"]
    completion_id: Name


@router.get("/v1/health")
async def health() -> dict[str, Any]:
    """Say that the server is up. The agent learns of a wrong key only here. `status` is for llama-server's clients."""
    # The agent reads any number here as Tabby's version. Below 0.9, it would not ask whether to send telemetry.
    build = {"build_date": "", "build_timestamp": "", "git_sha": "", "git_describe": "repotune"}
    return {"status": "ok", "model": "repotune", "version": build}


@router.get("/v1beta/server_setting")
async def server_setting() -> dict[str, bool]:
    return {"disable_client_side_telemetry": True}


@router.post("/v1/events")
async def events(request: Request) -> Response:
    body = await read_body(request, _Event)
    if body.type == "select":
        service = service_of(request)
        service.acceptance.selected(service.client, body.completion_id)
    return Response()


@router.post("/v1/completions")
async def completions(request: Request) -> Response:
    """Answer Tabby's agent, or one of OpenAI's clients, which use the same path and send no `segments`."""
    probe = await read_body(request, _Probe)
    if probe.segments is None:
        return await openai.completions(request)
    body = await read_body(request, _TabbyCompletion)
    service = service_of(request)
    completion_id = f"cmpl-{uuid.uuid4()}"
    cursor = await asyncio.to_thread(_cursor_in_whole_file, body.segments, service.model)
    # Any error would have the agent check the server's health again, so a mode that we lack gets an empty answer.
    limits = body.limits(None) if body.mode == "standard" else Limits(max_tokens=0)
    spec = service.fill(replace(cursor, completion_id=completion_id), limits)

    def whole_reply(completion: Completion) -> dict[str, Any]:
        return {"id": completion_id, "choices": [{"index": 0, "text": completion.text}]}

    return await answer(request, for_tabby(spec), whole_reply)


def _cursor_in_whole_file(segments: _Segments, model: OpenModel) -> Cursor:
    """Return the cursor with the rest of its file, from the index, around the 20 lines that are sent on each side."""
    path = normalize(segments.filepath)
    if path.startswith("file:///"):  # a URI comes for a file outside a git repository, and from older agents
        path = to_fs_path(path) or path
    prefix = segments.prefix
    suffix = segments.suffix
    saved_text = _indexed_text(path, model)
    if saved_text:
        prefix = _text_above(prefix, saved_text) + prefix
        suffix = suffix + _text_below(suffix, saved_text)
    return Cursor(prefix, suffix, path, segments.snippets())


def _indexed_text(path: str, model: OpenModel) -> str | None:
    index = model.index
    if not index:
        return None
    # A mask in the cursor's own text would count as the user's word, and could be suggested.
    return index.text_of(model.corpus_path(path), model.completer.engine.tokenizer, gap="")


def _text_above(prefix: str, saved_text: str) -> str:
    """Return the saved text above the prefix's first lines, or nothing if their place in it is not certain."""
    whole_lines = normalize(prefix).split("\n")[:-1]
    anchor = _find_once(whole_lines[:_ANCHOR_LINES], saved_text)
    if anchor is None:
        return ""
    return saved_text[: anchor.start]


def _text_below(suffix: str, saved_text: str) -> str:
    """Return the saved text below the suffix's last lines, or nothing if their place in it is not certain."""
    whole_lines = normalize(suffix).removesuffix("\n").split("\n")[1:]
    anchor = _find_once(whole_lines[-_ANCHOR_LINES:], saved_text)
    if anchor is None:
        return ""
    below = saved_text[anchor.stop :]
    return below.removeprefix("\n") if suffix.endswith("\n") else below


def _find_once(lines: list[str], text: str) -> range | None:
    """Return the offsets of these whole lines, without their last break, if they stand in one place only."""
    if len(lines) < _ANCHOR_LINES:
        return None
    joined = "\n".join(lines)
    wanted = f"\n{joined}\n"
    padded_text = f"\n{text}\n"
    start = padded_text.find(wanted)
    if start < 0 or start != padded_text.rfind(wanted):
        return None
    return range(start, start + len(joined))

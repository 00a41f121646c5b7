"""Our own route for the next edit, which the playground uses."""

import asyncio
from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response

from repotune.core.corpus.diffs import lines_of, outer_hunk
from repotune.core.corpus.text import normalize
from repotune.core.engine.completer import Completion
from repotune.features.edits.changes import Change, EditContext, changes_between
from repotune.features.edits.jobs import rewrite_job
from repotune.serve.exchange import Body, answer, read_body, service_of
from repotune.serve.fields import at_most

router = APIRouter()

MAX_EARLIER_VERSIONS = 16

_ENOUGH_CHANGES = 32  # a rewrite goes by far fewer, so older versions are not compared


class _EditBody(Body):
    input_prefix: str
    input_suffix: str
    earlier: Annotated[tuple[str, ...], at_most(MAX_EARLIER_VERSIONS)] = ()
    """Earlier versions of the text, the oldest first."""

    def context(self) -> EditContext:
        prefix = normalize(self.input_prefix)
        suffix = normalize(self.input_suffix)
        versions = [*map(normalize, self.earlier), prefix + suffix]
        history: list[Change] = []
        for new, old in pairwise(reversed(versions)):
            history = changes_between(old, new) + history
            if len(history) >= _ENOUGH_CHANGES:
                break
        return EditContext.at_cursor(prefix, suffix, "", history)


@router.post("/edit")
async def edit(request: Request) -> Response:
    body = await read_body(request, _EditBody)
    context = await asyncio.to_thread(body.context)  # other requests go on while long texts are compared

    def reply(completion: Completion) -> dict[str, Any]:
        lines = lines_of(context.text)
        rewritten = context.rewritten(completion.text or context.region)
        hunk = outer_hunk(lines, lines_of(rewritten))
        if not hunk:
            return {"edit": None}
        change = {
            "line": hunk.start,
            "old": "".join(lines[hunk.start : hunk.end]),
            "new": "".join(hunk.new),
            "confidence": round(completion.confidence, 4),
        }
        return {"edit": change}

    return await answer(request, rewrite_job(service_of(request), context), reply)

"""Rewrites as jobs for the server's worker."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from repotune.core.engine.completer import Completion
from repotune.features.edits.changes import EditContext
from repotune.features.edits.rewriter import rewriter_for
from repotune.features.edits.zeta import take_apart_edit
from repotune.serve.formatted import Cursor
from repotune.serve.service import JobSpec, Service


def rewrite_job(service: Service, context: EditContext, reply: Callable[[str], str] = str) -> JobSpec:
    """A client's limits do not apply, since a region that was cut short would delete code."""
    rewriter = rewriter_for(service.model)

    def work(cancelled: Callable[[], bool]) -> Iterator[Completion]:
        completion = rewriter.rewrite(context, service.model.edit_threshold, cancelled)
        yield replace(completion, text=reply(completion.text))

    return JobSpec(work, Cursor(context.text[: context.cursor], context.text[context.cursor :]))


def rewrite_if_asked(service: Service, prompt: str) -> JobSpec | None:
    """For a prompt in one of the next-edit formats that Zed and Continue send to the ordinary routes."""
    asked = take_apart_edit(prompt)
    return rewrite_job(service, asked.context, asked.reply) if asked else None

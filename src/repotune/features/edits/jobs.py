"""Rewrites as jobs for the server's scheduler."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace

from repotune.core.engine.completer import Completion, Publish
from repotune.core.engine.jobs import Steps
from repotune.features.edits.changes import EditContext
from repotune.features.edits.choosing import rewriter_for, threshold_for
from repotune.features.edits.recent import usable_history
from repotune.features.edits.zeta import take_apart_edit
from repotune.serve.formatted import Cursor
from repotune.serve.service import JobSpec, Service


def rewrite_job(service: Service, context: EditContext, reply: Callable[[str], str] = str) -> JobSpec:
    """Return the job that rewrites a region. A client's limits do not apply: a region cut short would delete code."""
    model = service.model
    rewriter = rewriter_for(model)

    def work(publish: Publish) -> Steps[Completion]:
        try:
            completion = yield from rewriter.rewrite_steps(context, threshold_for(model))
        except CancelledError:
            completion = Completion(context.region, reason="cancelled")
        return replace(completion, text=reply(completion.text))

    return JobSpec(work, Cursor(context.text[: context.cursor], context.text[context.cursor :]))


def rewrite_if_asked(service: Service, prompt: str) -> JobSpec | None:
    """Take over a prompt in one of the next-edit formats that Zed and Continue send to the ordinary routes."""
    asked = take_apart_edit(prompt)
    if asked is None:
        return None
    changes = list(zip(asked.changed_files, asked.context.history, strict=True))
    history = usable_history(changes, asked.context.path, service.model.gate)
    return rewrite_job(service, replace(asked.context, history=tuple(history)), asked.reply)

"""`load`: a run folder, a model folder or a hub model, put together with its retrieval and its drafter."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from repotune.app import wiring
from repotune.core.config.settings import Settings
from repotune.core.corpus.roots import with_held_out
from repotune.core.engine.assembly import ROOM, make_completer
from repotune.core.engine.completer import Completer
from repotune.core.engine.conversation import Conversation
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.upstream import Upstream, UpstreamEngine
from repotune.core.model.checkpoint import load_checkpoint
from repotune.core.model.device import choose_device
from repotune.core.model.loading import load_model
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.stored import load_index
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.generations import current
from repotune.core.runs.opening import UNMEASURED_THRESHOLD, OpenModel, chat_style, layout_for, model_folder
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ConfigError


class LoadedModel(OpenModel):
    @cached_property
    def rewriter(self) -> Any:
        """What predicts the next edit, for a model that has learned to."""
        return wiring.open_rewriter(self)


def open_model(name: str | Path, settings: Settings, context: int = 0) -> LoadedModel:
    device, (folder, run) = choose_device(settings.device), model_folder(name)
    model = load_model(folder, device, settings.dtype)
    codebase, lookup = _own_code(run, model.tokenizer)
    layout = layout_for(name, model, run, device, settings.prompt)
    drafter = wiring.choose_drafter(name, folder, model, lookup, settings)
    if settings.prompt.blend is False or (run and not run.record.blend):
        layout = replace(layout, blend=False)
    completer = make_completer(model, layout, codebase, drafter, context, settings.cache_megabytes)
    if run is None:
        return LoadedModel(Path(name).resolve().name, completer, lookup, UNMEASURED_THRESHOLD, None, [], set())
    return _of_run(run, completer, lookup)


def open_upstream(name: str, upstream: Upstream) -> LoadedModel:
    """A run's prompts and retrieval, for weights that another server holds."""
    run = Run.open(current(name))
    log.info("The upstream must hold generation %d: %s, or %s.", run.record.generation, run.model, run.gguf)
    tokenizer, layout = Tokenizer.load(run.adapter), run.plan.layout
    codebase, lookup = _own_code(run, tokenizer)
    layout = replace(layout, blend=False, limit=min(layout.limit, layout.context_tokens + ROOM))
    engine = UpstreamEngine(upstream, tokenizer, layout.limit)
    return _of_run(run, Completer(engine, PromptBuilder(tokenizer, layout, codebase)), lookup)


def _own_code(run: Run | None, tokenizer: Tokenizer) -> tuple[Codebase, LookupDrafter]:
    """Someone who shares a run may well delete both files, since they hold its source code."""
    documents = load_corpus(run.corpus).documents if run and run.corpus.is_file() else ()
    index = load_index(run.lookup, tokenizer)[0] if run and run.lookup.is_file() else None
    return Codebase(documents, index), LookupDrafter(index)


def _of_run(run: Run, completer: Completer, lookup: LookupDrafter) -> LoadedModel:
    record, codebase = run.record, completer.builder.codebase
    threshold = record.threshold if record.has_threshold else UNMEASURED_THRESHOLD
    sources = with_held_out(record.sources, record.settings.corpus)
    return LoadedModel(run.name, completer, lookup, threshold, run, sources, codebase.paths if codebase else set())


def open_conversation(
    name: str | None, checkpoint: Path | None, config: Path | None, tokenizer_name: str | None, settings: Settings
) -> Conversation:
    """For `sample`, which also takes a bare checkpoint."""
    device, sample = choose_device(settings.device), settings.sample
    if checkpoint and not name:
        model = load_checkpoint(checkpoint, config, tokenizer_name, device, settings.dtype)
        drafter: Drafter = LookupDrafter()
    elif name and not checkpoint and not tokenizer_name:
        folder, run = model_folder(name)
        model = load_model(folder, device, settings.dtype)
        sample = sample.model_copy(update={"prompt_format": chat_style(run, sample.prompt_format)})
        drafter = wiring.choose_drafter(name, folder, model, LookupDrafter(), settings)
    else:
        raise ConfigError("Name either a MODEL, or a --checkpoint with its --config and --tokenizer.")
    context = max(DEFAULT_CONTEXT, 2 * sample.max_new_tokens)
    return Conversation(Engine(model, drafter, context, settings.cache_megabytes), sample)

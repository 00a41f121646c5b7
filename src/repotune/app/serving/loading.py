"""`load`: a run, a model folder or a hub model, put together with its retrieval and its drafter."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from repotune.app.serving import wiring
from repotune.app.serving.sharing import SharedModels
from repotune.core.config.settings import Settings
from repotune.core.corpus.roots import with_held_out
from repotune.core.engine.assembly import ROOM, make_completer
from repotune.core.engine.completer import Completer
from repotune.core.engine.conversation import Conversation
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.extras import has_torch, require_full_install
from repotune.core.migrations.lookup import read_lookup
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.model.placement import serving_device
from repotune.core.model.untrained import stored_untrained, usable_chat_style
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import chat_template
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.attention import choose_attention
from repotune.core.runs.bases import base_of
from repotune.core.runs.default_base import default_precision
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.naming import parse_run_name
from repotune.core.runs.open_model import DEFAULT_EDIT_THRESHOLD, OpenModel, Provenance, threshold_of
from repotune.core.runs.opening import Serving, layout_for, weights_of
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.core.runs.usage import UsageLog
from repotune.errors import ConfigError

if TYPE_CHECKING:
    from repotune.core.engine.upstream_link import Upstream


def open_serving(name: str | Path) -> Serving | None:
    """Return what a run serves, having upgraded the run if need be. Return None for a model that is no run."""
    run_name = parse_run_name(name)
    if run_name is None:
        return None
    if not Run.open(run_name.folder).is_settled and has_torch():  # without it, the run is read as it is
        from repotune.export.settling import catch_up  # rarely needed, and slow to import

        catch_up(run_name.folder)
    return Serving.of(run_name)


def open_model(name: str | Path, settings: Settings, context: int = 0) -> OpenModel:
    return load(name, open_serving(name), settings, SharedModels(), context)


def load(
    name: str | Path,
    serving: Serving | None,
    settings: Settings,
    shared: SharedModels,
    context: int = 0,
    max_prompts: int | None = None,
) -> OpenModel:
    """Unless the user has sized the caches, they hold at most `max_prompts` of the longest prompts."""
    device = serving_device(settings.device)  # a wrong name is refused before any download
    settings = settings.model_copy(update={"device": device})
    folder = weights_of(name, serving)
    model = shared.model(folder, device, default_precision(str(name), device, settings.dtype))
    layout = layout_for(name, model, serving, device, settings.prompt)
    if settings.prompt.blend is False:
        layout = replace(layout, blend=False)
    codebase = _own_code(serving.generation, model.tokenizer) if serving else Codebase()
    has_index = bool(codebase.snapshot(model.tokenizer).paths)
    drafter = wiring.choose_drafter(serving.run.folder if serving else name, folder, model, has_index, settings)
    megabytes = settings.cache_megabytes
    if max_prompts and "cache_megabytes" not in settings.model_fields_set:
        prompt_bytes = (layout.context_tokens + ROOM) * model.decoder.cache_bytes_per_token
        megabytes = min(megabytes, math.ceil(max_prompts * prompt_bytes / (1 << 20)))
    completer = make_completer(model, layout, codebase, drafter, context, megabytes)
    completer = shared.on_common_engine(completer, settings.attention)
    opened = _of_run(serving, completer) if serving else OpenModel(Path(name).resolve().name, completer)
    base_fingerprint = serving.generation.record.fingerprints["base"] if serving else model_fingerprint(folder)
    chat_style = usable_chat_style(opened.chat_style, model.tokenizer, model.untrained)
    return replace(
        opened, chat_style=chat_style, trial=choose_attention(completer, settings.attention, base_fingerprint)
    )


def load_for_upstream(serving: Serving, upstream: "Upstream") -> OpenModel:
    """Put together a run's prompts and retrieval, for weights that another server holds."""
    from repotune.core.engine.upstream import UpstreamEngine

    generation = serving.generation
    tokenizer = Tokenizer.load(generation.adapter if serving.is_tuned else base_of(generation))
    log.info("The upstream must hold %s", _wanted_upstream(serving))
    layout = serving.layout()
    layout = replace(layout, blend=False, limit=min(layout.limit, layout.context_tokens + ROOM))
    engine = UpstreamEngine(upstream, tokenizer, layout.limit)
    builder = PromptBuilder(tokenizer, layout, _own_code(generation, tokenizer))
    opened = _of_run(serving, Completer(engine, builder))
    if generation.record.left_remote or not chat_template(tokenizer):
        return opened
    untrained = stored_untrained(generation.model if serving.is_tuned else base_of(generation), tokenizer)
    return replace(opened, chat_style=usable_chat_style(opened.chat_style, tokenizer, untrained))


def open_conversation(
    name: str | None, checkpoint: Path | None, config: Path | None, tokenizer_name: str | None, settings: Settings
) -> Conversation:
    """Open a model for `sample`, which also takes a bare checkpoint."""
    device = serving_device(settings.device)
    sample = settings.sample
    drafter: Drafter
    if checkpoint and not name:
        require_full_install("--checkpoint")
        from repotune.core.model.checkpoint import load_checkpoint

        model = load_checkpoint(checkpoint, config, tokenizer_name, device, settings.dtype)
        drafter = LookupDrafter()
    elif name and not checkpoint and not tokenizer_name:
        serving = open_serving(name)
        folder = weights_of(name, serving)
        model = load_model(folder, device, settings.dtype, mapped=True)
        settings = settings.model_copy(update={"device": device})
        if serving and sample.prompt_format is None:
            sample = sample.model_copy(update={"prompt_format": serving.chat_style})
        drafter = wiring.choose_drafter(serving.run.folder if serving else name, folder, model, False, settings)
    else:
        raise ConfigError("Name either a MODEL, or a --checkpoint with its --config and --tokenizer.")
    if sample.mode == "chat":
        style = usable_chat_style(sample.prompt_format, model.tokenizer, model.untrained)
        sample = sample.model_copy(update={"prompt_format": style})
    context = max(DEFAULT_CONTEXT, 2 * sample.max_new_tokens)
    return Conversation(Engine(model, drafter, context, settings.cache_megabytes), sample)


def _wanted_upstream(serving: Serving) -> str:
    generation = serving.generation
    if not serving.is_tuned:
        return f"the base, {generation.record.base}. {serving.choice.reason}"
    return f"the tuned weights of generation {generation.record.number}: {generation.model}, or {generation.gguf}."


def _own_code(generation: RunGeneration, tokenizer: Tokenizer) -> Codebase:
    """Both files hold the source code, so someone who shares a run may well have deleted them."""
    if generation.lookup.is_file():
        return Codebase(index=read_lookup(generation.lookup, tokenizer))
    if generation.corpus.is_file():
        return Codebase(load_corpus(generation.corpus).documents)
    return Codebase()


def _of_run(serving: Serving, completer: Completer) -> OpenModel:
    generation = serving.generation
    record = generation.record
    choice = serving.choice
    return OpenModel(
        name=serving.name,
        completer=completer,
        threshold=threshold_of(choice.options),
        edit_threshold=choice.edit_threshold or DEFAULT_EDIT_THRESHOLD,
        sources=tuple(with_held_out(record.sources, record.settings.corpus)),
        corpus_rules=record.settings.corpus,
        chat_style=serving.chat_style,
        provenance=Provenance(record.commit, record.number, choice.system),
        usage=UsageLog.of(serving.run),
    )
